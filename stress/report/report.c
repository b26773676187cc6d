#include "stress/report/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stress/base/clock.h"
#include "stress/base/text.h"
#include "stress/base/util.h"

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

void notes_add(struct notes *notes, const char *format, ...)
{
    va_list args;

    if (notes->count == MAX_NOTES)
        return;
    va_start(args, format);
    vsnprintf(notes->list[notes->count++].text, ERROR_TEXT_BYTES, format, args);
    va_end(args);
}

void report_remark_on_workers(struct report *report)
{
    char unlocated[96] = "";
    uint32_t instances = 0;

    for (uint32_t i = 0; i < report->worker_count; i++) {
        instances += report->workers[i].mig;
        if (report->workers[i].unlocated)
            text_join(unlocated, sizeof unlocated, ", ", report->workers[i].part.device);
    }
    if (instances > 0)
        notes_add(
            &report->remarks,
            "the run covers only %u MIG instance%s, not whole cards; switch MIG off to test those",
            instances, instances == 1 ? "" : "s");
    if (unlocated[0])
        notes_add(&report->remarks,
                  "hwloc does not find these GPUs by PCI address, so their workers may use far "
                  "CPUs, memory and NICs: %s",
                  unlocated);
}

/* What a bad partner causes takes half of the room at most, so that this node's own errors show. */
void report_add_finding(struct report *report, const struct finding_report *finding)
{
    const uint32_t room = finding->injected ? MAX_INJECTED_FINDINGS : MAX_REAL_FINDINGS;
    uint32_t listed = 0;

    for (uint32_t i = 0; i < report->finding_count; i++)
        listed += report->findings[i].injected == finding->injected;
    *(finding->injected ? &report->injected_findings : &report->real_findings) += 1;
    report->shared_findings += finding->reach != REACH_OWN;
    if (listed < (finding->reach == REACH_OWN ? room : room / 2))
        report->findings[report->finding_count++] = *finding;
}

void report_add_grievance(struct report *report, const struct grievance *grievance, uint64_t at_ms)
{
    struct link_report *const link = &report->links[grievance->peer.node];
    struct grievance *const held = &link->grievances[grievance->injected];
    uint64_t *const last_ms = &link->last_ms[grievance->injected];

    link->errors++;
    if (held->occasions == 0)
        *held = *grievance;
    grievance_end_narrow(&held->finder, &grievance->finder);
    grievance_end_narrow(&held->peer, &grievance->peer);
    held->severed |= grievance->severed;
    if (held->occasions == 0 || at_ms >= *last_ms + SAME_OCCASION_MS) {
        held->occasions++;
        *last_ms = at_ms;
    }
}

void report_add_own_finding(struct report *report, enum finding_kind kind, const struct part *part,
                            const char *detail)
{
    const struct finding_report finding = {
        .finding = finding_of(kind, WORKLOAD_NONE, detail),
        .rank = NO_RANK,
        .part = part ? *part : (struct part){.numa = -1},
        .at_ms = report->elapsed_ms,
    };

    report_add_finding(report, &finding);
}

uint64_t report_finding_total(const struct report *report)
{
    uint64_t total = report->real_findings + report->injected_findings;

    for (uint32_t i = 0; i < report->worker_count; i++)
        total += report->workers[i].tally.unlisted_findings;
    return total;
}

uint32_t report_workloads(const struct report *report)
{
    uint32_t all = 0;

    for (uint32_t i = 0; i < report->worker_count; i++)
        all |= report->workers[i].workloads;
    return all;
}

struct workload_tally report_workload_sum(const struct report *report, enum workload_id id)
{
    const bool least = report->labels[id].details_are_least;
    struct workload_tally sum = {0};
    bool first = true;

    for (uint32_t i = 0; i < report->worker_count; i++) {
        const struct workload_tally *const own = &report->workers[i].tally.workloads[id];

        if (!(report->workers[i].workloads & BIT(id)))
            continue;
        sum.ops += own->ops;
        sum.bytes += own->bytes;
        for (uint32_t j = 0; j < MAX_DETAILS; j++)
            sum.details[j] = least && !first ? min_u64(sum.details[j], own->details[j])
                                             : sum.details[j] + own->details[j];
        first = false;
    }
    return sum;
}

struct pool_tally report_pool_sum(const struct report *report)
{
    struct pool_tally sum = {0};

    for (uint32_t i = 0; i < report->worker_count; i++) {
        const struct pool_tally *const own = &report->workers[i].tally.pool;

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

struct heap_tally report_heap(const struct report *report)
{
    struct heap_tally least = {0};

    for (uint32_t i = 0; i < report->worker_count; i++) {
        if (i == 0 || report->workers[i].tally.heap.blocks < least.blocks)
            least = report->workers[i].tally.heap;
    }
    return least;
}

double pool_us_per_page(const struct pool_tally *pool)
{
    return (double)pool->registration_ns / (double)NS_PER_US / (double)pool->registered_pages;
}

const char *report_health_text(const struct report *report, const char *pci, enum reading reading)
{
    for (uint32_t i = 0; i < report->health_count; i++) {
        const struct health_sheet *const sheet = &report->health[i].sheet;

        for (uint32_t j = 0; j < sheet->count && strcmp(report->health[i].part.pci, pci) == 0;
             j++) {
            const struct health_record *const record = &sheet->records[j];

            if (record->reading == reading && record->known && !record->part[0])
                return record->text;
        }
    }
    return NULL;
}

void report_release(struct report *report)
{
    for (uint32_t i = 0; i < report->fault_count; i++)
        json_decref(report->faults[i].schedule);
    json_decref(report->options);
    json_decref(report->info);
    json_decref(report->measurements);
    json_decref(report->series);
    free(report->workers);
    free(report->health);
    free(report->links);
}
