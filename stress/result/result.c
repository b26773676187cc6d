#include "stress/result/result.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "stress/base/clock.h"
#include "stress/base/text.h"
#include "stress/base/util.h"
#include "stress/result/fields.h"
#include "stress/workloads/workload.h"

/* One bad lease makes many findings at once. */
#define SAME_OCCASION_MS 50

const char *worker_state_name(enum worker_state state)
{
    static const char *const names[WORKER_STATE_COUNT] = {
        [WORKER_PLANNED] = "planned",
        [WORKER_STARTING] = "starting",
        [WORKER_FILLING] = "filling",
        [WORKER_RUNNING] = "running",
        [WORKER_DRAINED] = "checking",
        [WORKER_FINISHED] = "finished",
        [WORKER_INTERRUPTED] = "interrupted",
        [WORKER_UNABLE] = "unable",
        [WORKER_KILLED] = "killed",
        [WORKER_BLOCKED] = "blocked",
        [WORKER_HUNG] = "hung",
        [WORKER_CRASHED] = "crashed",
        [WORKER_FAILED] = "failed",
    };

    return names[state];
}

const char *verdict_name(enum verdict verdict)
{
    if (verdict == VERDICT_PASS)
        return "pass";
    return verdict == VERDICT_FAIL ? "fail" : "incomplete";
}

const char *report_kind_name(enum report_kind kind)
{
    static const char *const names[] = {"burn-in", "measure", "info", "dry-run"};

    return names[kind];
}

enum report_kind report_kind_of(const struct report *report)
{
    enum report_kind kind = REPORT_BURN_IN;

    if (true_at(report->options, "dry_run"))
        return REPORT_DRY_RUN;
    while (GET(report->options, "command") && kind < REPORT_KIND_COUNT &&
           !text_is(report->options, "command", report_kind_name(kind)))
        kind++;
    return kind;
}

double report_started_at(const struct report *report)
{
    struct tm parts = {0};
    char *rest = strptime(report->started, "%Y-%m-%dT%H:%M:%S", &parts);
    const double fraction = rest && *rest == '.' ? strtod(rest, &rest) : 0;

    rest = rest ? strptime(rest, "%z", &parts) : NULL;
    if (!rest || *rest)
        return -1;

    const long offset = parts.tm_gmtoff;
    return (double)(timegm(&parts) - offset) + fraction;
}

const char *report_text(struct report *report, const char *text)
{
    if (!text || !*text)
        return "";
    if (!report->texts)
        report->texts = json_object();

    const char *const kept = text_intern(report->texts, text);
    report->starved |= !kept;
    return kept ? kept : "";
}

void *report_append(struct report *report, void *list_pointer, uint32_t *count, const void *item,
                    size_t bytes)
{
    char *list = NULL;

    memcpy(&list, list_pointer, sizeof list);
    /* A list has room up to the next power of two. */
    if ((*count & (*count - 1)) == 0)
        list = reallocarray(list, max_u64(2 * (uint64_t)*count, 1), bytes);
    report->starved |= !list;
    if (!list)
        return NULL;
    memcpy(list_pointer, &list, sizeof list);
    return memcpy(list + (*count)++ * bytes, item, bytes);
}

struct result *report_add_result(struct report *report, const char *node)
{
    struct result result = {.stated = NO_STATED_VERDICT, .serial = "", .kernel = ""};

    text_copy(result.node, sizeof result.node, node);
    return REPORT_APPEND(report, report->results, report->result_count, &result);
}

void notes_add(struct notes *notes, const char *format, ...)
{
    va_list args;

    if (!notes->list)
        notes->list = calloc(MAX_NOTES, sizeof *notes->list);
    if (notes->count == MAX_NOTES)
        return;
    va_start(args, format);
    /* A gap that went unrecorded would turn into a pass. */
    if (!notes->list || vasprintf(&notes->list[notes->count++], format, args) < 0)
        abort();
    va_end(args);
}

static void notes_release(struct notes *notes)
{
    for (uint32_t i = 0; i < notes->count; i++)
        free(notes->list[i]);
    free(notes->list);
}

void result_remark_on_workers(struct result *result)
{
    char unlocated[96] = "";
    uint32_t instances = 0;

    for (uint32_t i = 0; i < result->worker_count; i++) {
        instances += result->workers[i].mig;
        if (result->workers[i].unlocated)
            text_join(unlocated, sizeof unlocated, ", ", result->workers[i].part.device);
    }
    if (instances > 0)
        notes_add(
            &result->remarks,
            "the run covers only %u MIG instance%s, not whole cards; switch MIG off to test those",
            instances, instances == 1 ? "" : "s");
    if (unlocated[0])
        notes_add(&result->remarks,
                  "hwloc does not find these GPUs by PCI address, so their workers may use far "
                  "CPUs, memory and NICs: %s",
                  unlocated);
}

/* What a bad partner causes takes half of the room at most, so that this node's own errors show. */
void result_add_finding(struct result *result, const struct finding_result *finding)
{
    const uint32_t room = finding->injected ? MAX_INJECTED_FINDINGS : MAX_REAL_FINDINGS;
    struct finding_result entry = *finding;
    uint32_t listed = 0;

    for (uint32_t i = 0; i < result->finding_count; i++)
        listed += result->findings[i].injected == finding->injected;
    *(finding->injected ? &result->injected_findings : &result->real_findings) += 1;
    result->shared_findings += finding->reach != REACH_OWN;
    entry.node = result->node;
    if (listed < (finding->reach == REACH_OWN ? room : room / 2))
        REPORT_APPEND(result->run, result->findings, result->finding_count, &entry);
}

void result_add_link_error(struct result *result, const struct link_error *link_error,
                           uint64_t at_ms)
{
    struct partner_totals *const link = &result->partners[link_error->peer.node];
    struct link_error *const held = &link->link_errors[link_error->injected];
    uint64_t *const last_ms = &link->last_ms[link_error->injected];

    link->errors++;
    if (held->occasions == 0)
        *held = *link_error;
    link_error_end_narrow(&held->finder, &link_error->finder);
    link_error_end_narrow(&held->peer, &link_error->peer);
    held->severed |= link_error->severed;
    if (held->occasions == 0 || at_ms >= *last_ms + SAME_OCCASION_MS) {
        held->occasions++;
        *last_ms = at_ms;
    }
}

void result_add_own_finding(struct result *result, enum finding_kind kind, const struct part *part,
                            const char *detail)
{
    const struct finding_result finding = {
        .finding = finding_of(kind, WORKLOAD_NONE, detail),
        .rank = NO_RANK,
        .part = part ? *part : (struct part){.numa = -1},
        .at_ms = result->elapsed_ms,
    };

    result_add_finding(result, &finding);
}

bool result_has_link_peaks(const struct result *result)
{
    for (uint32_t i = 0; i < result->link_count; i++) {
        if (result->links[i].peak_bytes_per_second > 0)
            return true;
    }
    return false;
}

uint64_t result_finding_total(const struct result *result)
{
    uint64_t total = result->real_findings + result->injected_findings;

    for (uint32_t i = 0; i < result->worker_count; i++)
        total += result->workers[i].counters.unlisted_findings;
    return total;
}

uint32_t result_workloads(const struct result *result)
{
    uint32_t all = 0;

    for (uint32_t i = 0; i < result->worker_count; i++)
        all |= result->workers[i].workloads;
    return all;
}

void workload_counters_add(enum workload_id id, struct workload_counters *sum,
                           const struct workload_counters *more, bool first)
{
    const bool least = workloads[id]->details_are_least && !first;

    sum->ops += more->ops;
    sum->bytes += more->bytes;
    for (uint32_t i = 0; i < MAX_DETAILS; i++)
        sum->details[i] =
            least ? min_u64(sum->details[i], more->details[i]) : sum->details[i] + more->details[i];
}

struct workload_counters result_workload_sum(const struct result *result, enum workload_id id)
{
    struct workload_counters sum = {0};
    uint32_t added = 0;

    for (uint32_t i = 0; i < result->worker_count; i++) {
        if (result->workers[i].workloads & BIT(id))
            workload_counters_add(id, &sum, &result->workers[i].counters.workloads[id],
                                  added++ == 0);
    }
    return sum;
}

bool result_workers_finished(const struct result *result)
{
    for (uint32_t i = 0; i < result->worker_count; i++) {
        if (result->workers[i].state != WORKER_FINISHED)
            return false;
    }
    return true;
}

bool result_is_drilled(const struct result *result)
{
    return result->run->drill && !result->spared;
}

uint32_t result_patterns_left(const struct result *result, const struct worker_result *worker)
{
    uint32_t left = 0;

    if (result_is_drilled(result) || result->run->measurements)
        return 0;
    for (enum workload_id id = 0; id < WORKLOAD_COUNT; id++) {
        for (uint32_t i = 0; (worker->workloads & BIT(id)) && i < workloads[id]->pattern_count; i++)
            left += worker->counters.workloads[id].details[i] == 0;
    }
    return left;
}

uint32_t result_most_patterns_left(const struct result *result)
{
    uint64_t most = 0;

    for (uint32_t i = 0; i < result->worker_count; i++) {
        if (result->workers[i].state == WORKER_RUNNING)
            most = max_u64(most, result_patterns_left(result, &result->workers[i]));
    }
    return (uint32_t)most;
}

struct pool_counters result_pool_sum(const struct result *result)
{
    struct pool_counters sum = {0};

    for (uint32_t i = 0; i < result->worker_count; i++) {
        const struct pool_counters *const own = &result->workers[i].counters.pool;

        sum.held_bytes += own->held_bytes;
        sum.peak_bytes += own->peak_bytes;
        sum.covered_bytes += own->covered_bytes;
        sum.peak_open_bytes += own->peak_open_bytes;
        sum.set_aside_bytes += own->set_aside_bytes;
        sum.refusals += own->refusals;
        sum.registrations += own->registrations;
        sum.registered_pages += own->registered_pages;
        sum.registration_ns += own->registration_ns;
        sum.peak_pinned_bytes += own->peak_pinned_bytes;
    }
    return sum;
}

struct health_judgment health_judgment_of(const struct result *result,
                                          const struct health_record *record)
{
    /* Early errors are held against what the whole run may have. */
    const uint64_t ms = max_u64(result->elapsed_ms, result->duration_ms);

    /* Of the records about PCIe links, only a NIC's names a part. */
    return health_judge(
        record, (double)ms / (double)MS_PER_S,
        (struct health_limits){result->max_corrected,
                               expected_pcie(&result->expect, record->part[0] != '\0')});
}

const char *result_health_text(const struct result *result, const char *pci, enum reading reading)
{
    for (uint32_t i = 0; i < result->health_count; i++) {
        const struct health_sheet *const sheet = result->health[i].sheet;

        for (uint32_t j = 0; j < sheet->count && strcmp(result->health[i].part.pci, pci) == 0;
             j++) {
            const struct health_record *const record = &sheet->records[j];

            if (record->reading == reading && record->known && !record->part[0])
                return record->text;
        }
    }
    return NULL;
}

/* EDAC labels a DIMM with its slot, or with its bank and its slot. */
static bool is_dimm_at(const struct component *dimm, const char *label)
{
    const size_t bank = strlen(dimm->name);

    return strcmp(label, dimm->place) == 0 ||
           (strncmp(label, dimm->name, bank) == 0 && label[bank] == ' ' &&
            strcmp(label + bank + 1, dimm->place) == 0);
}

static bool is_part(const struct component *component, const struct part *part)
{
    if (component->kind == PART_DIMM)
        return part->kind == PART_DIMM && is_dimm_at(component, part->place);
    if (component->kind == PART_NODE || !part->place[0])
        return false;
    return strcmp(component->place, part->place) == 0 || strcmp(component->name, part->place) == 0;
}

const struct component *result_component_of(const struct result *result, const struct part *part)
{
    const struct component *found = NULL;

    for (uint32_t i = 0; i < result->component_count; i++) {
        if (!is_part(&result->components[i], part))
            continue;
        /* Some boards give the slots of every bank the same labels. */
        if (found)
            return NULL;
        found = &result->components[i];
    }
    return found;
}

const struct component *result_component_at(const struct result *result, const char *place)
{
    struct part part = {.kind = PART_NODE};

    text_copy(part.place, sizeof part.place, place);
    return result_component_of(result, &part);
}

const struct component *result_node_component(const struct result *result)
{
    return result->component_count > 0 && result->components->kind == PART_NODE ? result->components
                                                                                : NULL;
}

void result_release(struct result *result)
{
    for (uint32_t i = 0; i < result->health_count; i++) {
        free(result->health[i].readings);
        free(result->health[i].sheet);
    }
    json_decref(result->drivers);
    json_decref(result->firmware);
    json_decref(result->info);
    json_decref(result->series);
    json_decref(result->kernel_log);
    notes_release(&result->gaps);
    notes_release(&result->remarks);
    free(result->workers);
    free(result->links);
    free(result->findings);
    free(result->health);
    free(result->components);
    free(result->paths);
    free(result->partners);
}

void report_release(struct report *report)
{
    for (uint32_t i = 0; i < report->result_count; i++)
        result_release(&report->results[i]);
    for (uint32_t i = 0; i < report->fault_count; i++)
        json_decref(report->faults[i].schedule);
    json_decref(report->options);
    json_decref(report->measurements);
    json_decref(report->texts);
    json_decref(report->merged_texts);
    free(report->results);
    free(report->blame);
    *report = (struct report){0};
}
