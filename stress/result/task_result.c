#include "stress/result/task_result.h"

#include <string.h>

#include "stress/base/text.h"
#include "stress/result/hardware/pairs.h"
#include "stress/workloads/workload.h"

static bool give(struct reason *reason, enum reason_code code, const char *text)
{
    reason->code = code;
    text_copy(reason->text, sizeof reason->text, text);
    return true;
}

static bool give_values(struct reason *reason, enum reason_code code, uint64_t first,
                        uint64_t second)
{
    reason->code = code;
    reason->values[0] = first;
    reason->values[1] = second;
    return true;
}

static bool is_in_every_nic_finding(const struct result *result, const char *nic, bool injected)
{
    for (uint32_t i = 0; i < result->finding_count; i++) {
        const struct finding_result *const entry = &result->findings[i];

        if (entry->part.kind == PART_NIC && entry->injected == injected &&
            strcmp(entry->part.nic, nic) != 0 &&
            (entry->reach == REACH_ACROSS || strcmp(entry->peer_nic, nic) != 0))
            return false;
    }
    return true;
}

/* An operation between two NICs of this node speaks against both, unless only one of them is in
 * all the other failures too. */
static void narrow_to_one_nic(const struct result *result, struct reason *reason)
{
    const bool own = is_in_every_nic_finding(result, reason->part.nic, reason->injected);
    const bool peer = is_in_every_nic_finding(result, reason->peer_nic, reason->injected);

    if (reason->part.kind != PART_NIC || !reason->peer_nic[0] || own == peer)
        return;
    if (peer)
        part_set_nic(&reason->part, reason->peer_nic, "");
    reason->peer_nic[0] = '\0';
}

static bool find_failure(const struct result *result, bool injected, struct reason *reason)
{
    for (uint32_t i = 0; i < result->finding_count; i++) {
        const struct finding_result *const entry = &result->findings[i];

        if (entry->injected != injected || entry->reach != REACH_OWN)
            continue;
        reason->injected = injected;
        reason->rank = entry->rank;
        reason->part = entry->part;
        reason->finding = entry->finding;
        text_copy(reason->peer_device, sizeof reason->peer_device, entry->peer_device);
        text_copy(reason->peer_nic, sizeof reason->peer_nic, entry->peer_nic);
        narrow_to_one_nic(result, reason);
        give_values(reason, REASON_FINDING, result_finding_total(result), 0);
        pairs_narrow_blame(result, reason);
        return true;
    }
    return false;
}

/* Whether every fault had its chance to fire and to be seen. */
static bool ran_its_course(const struct result *result)
{
    return result_workers_finished(result) && result->run->finished && !result->cut_short.text[0];
}

/* One task's failing kinds may be seen by another, so the job answers for those. */
static bool answers_for(const struct result *result, const struct fault_result *fault)
{
    return fault->recoverable ? !result->spared : result->task_count <= 1;
}

/* One bit for each failing kind that no finding matched, of those that the task answers for, or of
 * the others. */
static uint32_t unseen_faults(const struct result *result, bool own)
{
    uint32_t unseen = 0;

    for (uint32_t i = 0; i < result->run->fault_count; i++) {
        const struct fault_result *const fault = &result->run->faults[i];

        if (!fault->recoverable && fault->detected == 0 && answers_for(result, fault) == own)
            unseen |= BIT(i);
    }
    return unseen;
}

static bool find_idle_fault(const struct result *result, struct reason *reason)
{
    for (uint32_t i = 0; i < result->run->fault_count; i++) {
        const struct fault_result *const fault = &result->run->faults[i];
        const bool fell_short =
            fault->recoverable ? fault->recovered < fault->fired : fault->detected == 0;

        if (!answers_for(result, fault) || (fault->fired > 0 && !fell_short))
            continue;
        reason->faults = BIT(i);
        return give_values(reason,
                           fault->fired == 0    ? REASON_FAULT_NEVER_FIRED
                           : fault->recoverable ? REASON_FAULT_UNRECOVERED
                                                : REASON_FAULT_UNSEEN,
                           fault->fired, fault->recovered);
    }
    return false;
}

static bool crosses_nodes(const struct worker_result *worker)
{
    for (enum workload_id id = 0; id < WORKLOAD_COUNT; id++) {
        if ((worker->workloads & BIT(id)) && workloads[id]->crosses_nodes)
            return true;
    }
    return false;
}

static bool find_staging(const struct result *result, const struct worker_result *worker,
                         struct reason *reason)
{
    return worker->is_gpu && result->require_direct && crosses_nodes(worker) &&
           strcmp(worker->methods.rma_path, "direct") != 0 &&
           give(reason, REASON_NOT_DIRECT, result->provider);
}

/* What is missing from the work of a worker that finished. */
static bool find_shortfall(const struct result *result, const struct worker_result *worker,
                           struct reason *reason)
{
    const struct pool_counters *const pool = &worker->counters.pool;
    /* The job does not pass then, and the leases of a bad partner say nothing against this node. */
    const bool partner_failed = result->lost_peers > 0 || result->shared_findings > 0;

    if (pool->covered_bytes == 0 ||
        pool->covered_bytes * 100 < worker->cap_bytes * COVERAGE_FLOOR_PERCENT) {
        give(reason, REASON_LOW_COVERAGE, worker->note);
        return give_values(reason, REASON_LOW_COVERAGE, pool->covered_bytes, worker->cap_bytes);
    }
    if (worker->is_gpu && result->whole_gpus && !worker->shares_host_memory &&
        pool->covered_bytes * 100 < worker->total_bytes * WHOLE_GPU_PERCENT) {
        reason->values[2] = excess(worker->total_bytes, worker->free_bytes);
        reason->values[3] = worker->mig;
        return give_values(reason, REASON_GPU_IN_USE, pool->covered_bytes, worker->total_bytes);
    }
    if (pool->set_aside_bytes > 0 && !partner_failed)
        return give_values(reason, REASON_UNCHECKED_LEASES, pool->set_aside_bytes, 0);
    if (find_staging(result, worker, reason))
        return true;
    if (strcmp(worker->methods.copy_peer, "unavailable") == 0)
        return give(reason, REASON_NO_PEER_COPIES, "");
    if (pairs_find_detour(result, worker, reason))
        return true;
    for (enum workload_id id = 0; id < WORKLOAD_COUNT; id++) {
        if ((worker->workloads & BIT(id)) && worker->counters.workloads[id].ops == 0 &&
            !(workloads[id]->needs_gpu_peers && worker->workloads != BIT(id) &&
              pairs_are_all_unreached(worker)))
            return give(reason, REASON_IDLE_WORKLOAD, workloads[id]->name);
    }
    if (result_patterns_left(result, worker) > 0)
        return give_values(reason, REASON_PATTERNS_LEFT, result_patterns_left(result, worker), 0);
    return result->node_count > 1 && crosses_nodes(worker) && !worker->crossed &&
           give(reason, REASON_NO_CROSSING, "");
}

static bool find_lack(const struct result *result, const struct worker_result *worker,
                      struct reason *reason)
{
    if (worker->state != WORKER_FINISHED)
        return give(reason, REASON_WORKER_UNFINISHED,
                    worker->note[0] ? worker->note : worker_state_name(worker->state));
    if (!result->run->measurements)
        return find_shortfall(result, worker, reason);
    return find_staging(result, worker, reason) ||
           (worker->note[0] && give(reason, REASON_MEASUREMENT_SHORT, worker->note));
}

static bool find_lacking_worker(const struct result *result, struct reason *reason)
{
    /* A cause before its effects: the others are interrupted or blocked because of these. */
    static const enum worker_state states[] = {WORKER_UNABLE, WORKER_KILLED, WORKER_STATE_COUNT,
                                               WORKER_FINISHED};

    for (size_t pass = 0; pass < COUNT_OF(states); pass++) {
        for (uint32_t i = 0; i < result->worker_count; i++) {
            const struct worker_result *const worker = &result->workers[i];
            const bool any_unfinished =
                states[pass] == WORKER_STATE_COUNT && worker->state != WORKER_FINISHED;

            if ((worker->state == states[pass] || any_unfinished) &&
                find_lack(result, worker, reason)) {
                reason->rank = result->first_rank + i;
                reason->part = worker->part;
                return true;
            }
        }
    }
    return false;
}

static bool find_health_gap(const struct result *result, enum health_level level,
                            struct reason *reason)
{
    for (uint32_t i = 0; i < result->health_count; i++) {
        const struct health_result *const health = &result->health[i];

        for (uint32_t j = 0; j < health->sheet->count; j++) {
            const struct health_judgment judged =
                health_judgment_of(result, &health->sheet->records[j]);

            if (judged.level >= level) {
                reason->part = health->part;
                return give(reason, level == HEALTH_WARN ? REASON_WARNING : REASON_HEALTH_IN_DOUBT,
                            judged.sentence);
            }
        }
    }
    return false;
}

static bool find_gap(const struct result *result, struct reason *reason)
{
    if (result->cut_short.text[0])
        return give(reason, REASON_CUT_SHORT, result->cut_short.text);
    if (!result->run->finished && !result->dry_run)
        return give(reason, REASON_UNFINISHED, "");
    if (result->gaps.count > 0)
        return give(reason, REASON_GAP, result->gaps.list[0]);
    if (result->dry_run)
        return give(reason, REASON_DRY_RUN, "");
    if (result->worker_count == 0 && !result->info)
        return give(reason, REASON_NOTHING_TESTED, "");
    return find_lacking_worker(result, reason) ||
           find_health_gap(result, HEALTH_INCOMPLETE, reason) || find_idle_fault(result, reason) ||
           (result->require_clean && find_health_gap(result, HEALTH_WARN, reason)) ||
           (result->run->drill && result->task_count <= 1 &&
            give(reason, REASON_DRILL_WITHOUT_FINDING, ""));
}

static enum verdict weigh_own_evidence(const struct result *result, struct reason *reason)
{
    if (find_failure(result, false, reason))
        return VERDICT_FAIL;
    /* A drill in which one kind went unseen must not look like a drill that worked. */
    if (result->injected_findings > 0 && ran_its_course(result) && find_idle_fault(result, reason))
        return VERDICT_INCOMPLETE;
    if (find_failure(result, true, reason)) {
        /* One that ended early has failed as it should, but shows nothing about these kinds. */
        reason->faults = unseen_faults(result, true);
        return VERDICT_FAIL;
    }
    if (result_finding_total(result) > 0 && result->shared_findings == 0) {
        give_values(reason, REASON_ERRORS_COUNTED, result_finding_total(result), 0);
        return VERDICT_FAIL;
    }
    if (find_gap(result, reason))
        return VERDICT_INCOMPLETE;
    give_values(reason,
                result->info                ? REASON_NOTHING_SEEN
                : result->run->measurements ? REASON_NO_WRONG_DATA
                                            : REASON_NO_ERRORS,
                result->duration_ms, result->extended ? result->ran_ms : 0);
    return VERDICT_PASS;
}

/* Whether the reading's value keeps the node from passing. One that could not be read, or was
 * never read under load, does not count. */
static bool shows_unfit(const struct result *result, const struct health_record *record)
{
    struct health_record as_read = *record;

    as_read.unreadable = false;
    return record->known && !record->idle &&
           health_judgment_of(result, &as_read).level >= HEALTH_INCOMPLETE;
}

/* Looks at all the evidence again, since a run's reason names only the first thing that is wrong.
 */
static bool is_unfit(const struct result *result)
{
    struct reason ignored;
    bool unfit = result->lacks_required || result->lacks_gpu;

    for (uint32_t i = 0; i < result->worker_count; i++)
        unfit |=
            (result->workers[i].methods.rma_path[0] &&
             find_staging(result, &result->workers[i], &ignored)) ||
            (result->run->finished && pairs_find_detour(result, &result->workers[i], &ignored));
    for (uint32_t i = 0; i < result->health_count; i++) {
        const struct health_sheet *const sheet = result->health[i].sheet;

        for (const struct health_record *at = sheet->records; at < sheet->records + sheet->count;
             at++) {
            if (at->provisional && !result->run->finished)
                continue;
            unfit |=
                shows_unfit(result, at) || (result->require_clean && !at->idle &&
                                            health_judgment_of(result, at).level == HEALTH_WARN);
        }
    }
    return unfit;
}

static void note_findings(const struct result *result, struct task_result *out)
{
    for (uint32_t i = 0; i < result->finding_count; i++) {
        const struct finding_result *const entry = &result->findings[i];
        const bool hurts =
            entry->finding.kind != FINDING_HEALTH && entry->finding.kind != FINDING_MISSING;

        out->vague |= entry->reach == REACH_UNKNOWN;
        out->faulty[0] |= entry->reach == REACH_OWN && hurts && !entry->injected;
        out->faulty[1] |= entry->reach == REACH_OWN && hurts;
    }
}

static void note_links(const struct result *result, struct task_result *out)
{
    for (uint32_t injected = 0; injected <= 1; injected++) {
        for (uint32_t i = 0; result->partners && i < result->node_count; i++) {
            const struct partner_totals *const link = &result->partners[i];

            if (link->link_errors[injected].occasions > 0 &&
                out->link_error_count < MAX_LINK_ERRORS)
                out->link_errors[out->link_error_count++] = link->link_errors[injected];
            if (!injected && link_was_used(&link->counters)) {
                out->partners++;
                out->clean_partners += link->errors == 0;
            }
        }
    }
}

static size_t offset_of_traits(const struct task_result *task)
{
    const size_t end = TASK_RESULT_HEAD_BYTES + task->link_error_count * sizeof *task->link_errors;

    return task->trait_count > 0 ? round_up(end, _Alignof(struct trait)) : end;
}

static size_t bytes_used(const struct task_result *task)
{
    return offset_of_traits(task) + task->trait_count * sizeof(struct trait);
}

const struct trait *task_result_traits(const struct task_result *task)
{
    return (const void *)((const char *)task + offset_of_traits(task));
}

size_t task_result_make(const struct result *result, struct task_result *out)
{
    memset(out, 0, sizeof *out);
    out->own.reason.nodes[0] = result->own_node;
    out->own.verdict = weigh_own_evidence(result, &out->own.reason);
    out->own.drain = out->own.verdict == VERDICT_FAIL && !out->own.reason.injected;
    out->scope = scope_measure(result);
    out->armed = result_is_drilled(result);
    out->unfit = is_unfit(result);
    out->ran_its_course = ran_its_course(result);
    out->unseen_faults = unseen_faults(result, false);
    note_findings(result, out);
    note_links(result, out);
    out->trait_count = traits_of(result, ran_its_course(result), out->room);
    memmove((char *)out + offset_of_traits(out), out->room, out->trait_count * sizeof *out->room);
    return bytes_used(out);
}

static bool judgment_is_well_formed(const struct judgment *own, uint32_t nodes)
{
    const struct reason *const reason = &own->reason;
    const struct part *const part = &reason->part;
    const struct finding *const finding = &reason->finding;
    const bool *const flags[] = {&own->drain,         &reason->injected,    &finding->has_place,
                                 &finding->has_words, &finding->has_reread, &finding->has_physical};

    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (*(const unsigned char *)flags[i] > 1)
            return false;
    }
    return (own->verdict == VERDICT_PASS || own->verdict == VERDICT_INCOMPLETE ||
            own->verdict == VERDICT_FAIL) &&
           reason->code > REASON_NONE && reason->code < REASON_COUNT && reason->nodes[0] < nodes &&
           reason->nodes[1] < nodes && finding_is_well_formed(finding) && IS_TEXT(reason->text) &&
           IS_TEXT(reason->peer_device) && IS_TEXT(reason->peer_nic) && IS_TEXT(part->device) &&
           IS_TEXT(part->uuid) && IS_TEXT(part->pci) && IS_TEXT(part->place) && IS_TEXT(part->nic);
}

const struct task_result *task_result_read(const void *body, size_t bytes, uint32_t nodes)
{
    const struct task_result *const task = body;

    if (bytes < TASK_RESULT_HEAD_BYTES || task->link_error_count > MAX_LINK_ERRORS ||
        task->trait_count > MAX_TRAITS || bytes != bytes_used(task) ||
        !judgment_is_well_formed(&task->own, nodes) || !IS_TEXT(task->scope.memory_limit))
        return NULL;
    for (uint32_t i = 0; i < task->link_error_count; i++) {
        const struct link_error *const link_error = &task->link_errors[i];

        if (link_error->finder.node >= nodes || link_error->peer.node >= nodes ||
            link_error->finder.node == link_error->peer.node)
            return NULL;
    }
    for (uint32_t i = 0; i < task->trait_count; i++) {
        if (!trait_is_well_formed(&task_result_traits(task)[i]))
            return NULL;
    }
    return task;
}
