#include "stress/app/prepare.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "stress/app/restate.h"
#include "stress/app/survey.h"
#include "stress/base/text.h"
#include "stress/base/units.h"
#include "stress/pool/loan.h"
#include "stress/workloads/put_layout.h"
#include "stress/workloads/stages.h"
#include "stress/workloads/workload.h"

#define OWN_FILES 32

/* Too large for a stack. */
struct groundwork {
    struct survey survey;
    struct plan plan;
};

void prepare_report(const struct options *options, struct report *report)
{
    const time_t now = time(NULL);
    struct tm utc;

    gmtime_r(&now, &utc);
    strftime(report->started, sizeof report->started, "%Y-%m-%dT%H:%M:%SZ", &utc);
    strftime(report->run_id, sizeof report->run_id, "%Y%m%dT%H%M%SZ", &utc);
    text_append(report->run_id, sizeof report->run_id, "-%08" PRIx32, (uint32_t)random_secret());
    text_copy(report->node, sizeof report->node, options->node_name);
    report->seed = options->seed;
    report->dry_run = options->dry_run;
    report->drill = faults_make_a_drill(&options->inject);
    report->whole_gpus = !options->gpu_cap.bytes && (options->gpu_cap.share <= 0 ||
                                                     options->gpu_cap.share >= DEFAULT_GPU_SHARE);
    report->require_direct = options->require_direct;
    report->max_corrected = options->max_corrected;
    report->measurements = options->measure.chosen ? json_array() : NULL;
    report->duration_ms = options->duration_ms;
    for (enum workload_id id = 0; id < WORKLOAD_COUNT; id++) {
        const struct workload *const row = workloads[id];

        report->labels[id] = (struct workload_label){row->name, row->details_name, row->details,
                                                     row->details_are_least,
                                                     id == WORKLOAD_MEMORY ? FAMILY_COUNT : 0};
    }
    for (enum fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        if (options->inject.of[kind] > 0)
            report->faults[report->fault_count++] =
                (struct fault_report){fault_rows[kind].name, fault_rows[kind].recoverable,
                                      options->inject.of[kind], .schedule = json_array()};
    }
    restate_options(options, report);
}

static uint32_t workloads_on(const struct options *options, bool gpu)
{
    uint32_t chosen = options_workloads(options);

    for (enum workload_id id = 0; id < WORKLOAD_COUNT && !gpu; id++)
        chosen &= workloads[id]->needs_gpu ? ~BIT(id) : UINT32_MAX;
    return chosen;
}

static enum status make_plan(const struct options *options, const struct limits *limits,
                             struct groundwork *work, struct error *err)
{
    struct survey *const survey = &work->survey;
    const struct plan_request request = {
        .gpus = survey->selection.gpus,
        .gpu_count = survey->selection.gpu_count,
        .host = survey->selection.host && workloads_on(options, false),
        .host_workers = options->workers,
        .threads = options->threads,
        .host_cap = options->host_cap,
        .gpu_cap = options->gpu_cap,
        .fabric = workloads_need_fabric(options_workloads(options)),
        .peer_map_bytes = provider_named(survey->provider).shared_memory ? SHM_FILE_BYTES : 0,
    };

    if (request.gpu_count == 0 &&
        (!request.host || options->require_direct || (options->workloads & BIT(WORKLOAD_COPIES))))
        return FAIL(err, STATUS_UNAVAILABLE, "%s needs a GPU, and there is none to test",
                    options->require_direct  ? "--require=direct"
                    : survey->selection.host ? "--workloads=copies"
                                             : "--devices");

    enum status status = plan_make(&request, limits, &work->plan, err);
    if (status != STATUS_OK)
        return status;
    if (survey->no_provider.text[0])
        return FAIL(err, STATUS_UNAVAILABLE, "%s", survey->no_provider.text);
    status = provider_check_room(survey->provider, work->plan.count, err);
    if (status == STATUS_OK || options->provider[0])
        return status;
    text_copy(survey->provider, sizeof survey->provider, "tcp");
    return STATUS_OK;
}

static enum status check_puts_fit(const struct options *options, const struct plan *plan,
                                  struct error *err)
{
    const uint64_t page_bytes = plan->limits.page_bytes;
    const uint64_t span =
        put_span(options->put_bytes ? options->put_bytes : page_bytes, page_bytes);

    if (!(options_workloads(options) & BIT(WORKLOAD_PUTS)))
        return STATUS_OK;
    for (uint32_t i = 0; i < plan->count; i++) {
        if (plan->workers[i].cap_bytes < pool_least_cap(span, page_bytes))
            return FAIL(err, STATUS_USAGE,
                        "--put-size=%s: each worker needs a cap of %s for that, and has %s, since "
                        "under 2%% of memory may be open to puts; lower it or raise --memory",
                        show_exact_size(options->put_bytes).text,
                        show_size(pool_least_cap(span, page_bytes)).text,
                        show_size(plan->workers[i].cap_bytes).text);
    }
    if (!options->static_pinning &&
        loan_longest_pinned(plan->limits.memlock_bytes, page_bytes) < span)
        return FAIL(
            err, STATUS_UNAVAILABLE,
            "cannot pin the %s that these puts need: the memlock limit is %s; raise it with "
            "`ulimit -l`, or use --pin=static",
            show_size(span * 2 * MAX_SOURCE_LOANS).text,
            show_size(plan->limits.memlock_bytes).text);
    return STATUS_OK;
}

/* Out of descriptors, a socket provider just never connects, which would look like a dead link. */
static enum status check_open_files(const struct groundwork *work, struct error *err)
{
    const long limit = sysconf(_SC_OPEN_MAX);
    const long needed = OWN_FILES + 2 * (long)work->plan.count;

    if (!provider_named(work->survey.provider).sockets || limit < 0 || limit >= needed)
        return STATUS_OK;
    return FAIL(err, STATUS_UNAVAILABLE,
                "provider %s needs %ld open files, and the limit is %ld; raise it with `ulimit -n`",
                work->survey.provider, needed, limit);
}

/* NO_RANK means all. A node's name wins over a number that looks like it. */
static enum status find_injected_rank(const struct options *options, uint32_t ranks, uint32_t *rank,
                                      struct error *err)
{
    uint64_t number = 0;

    *rank = NO_RANK;
    if (!options->inject_on[0] || strcmp(options->inject_on, options->node_name) == 0)
        return STATUS_OK;
    if (!parse_count(options->inject_on, &number) || number >= ranks)
        return FAIL(err, STATUS_USAGE, "--inject-on=%s: give a rank from 0 to %" PRIu32 ", or %s",
                    options->inject_on, ranks - 1, options->node_name);
    *rank = (uint32_t)number;
    return STATUS_OK;
}

/* The next GPU of the same driver, in a ring. MIG instances cannot reach each other. */
static void choose_copy_peer(const struct plan *plan, struct orders *orders)
{
    const struct placement *const self = &orders->placement;

    orders->copy_peer_rank = NO_RANK;
    for (uint32_t step = plan->count - 1; step > 0 && self->is_gpu && !self->gpu.mig; step--) {
        const uint32_t rank = (orders->rank + step) % plan->count;
        const struct placement *const other = &plan->workers[rank];

        if (other->is_gpu && other->gpu.vendor == self->gpu.vendor && !other->gpu.mig) {
            orders->copy_peer_rank = rank;
            orders->copy_peer_ordinal = other->gpu.ordinal;
        }
    }
}

static struct worker_report describe_worker(const struct orders *orders)
{
    const struct placement *const placement = &orders->placement;
    struct worker_report worker = {
        .is_gpu = placement->is_gpu,
        .mig = placement->gpu.mig,
        .unlocated = placement->unlocated,
        .shares_host_memory = placement->gpu.integrated,
        .threads = placement->threads,
        .workloads = orders->workloads,
        .total_bytes = placement->total_bytes,
        .free_bytes = placement->gpu.free_bytes,
        .cap_bytes = placement->cap_bytes,
    };

    if (placement->is_gpu)
        worker.part = part_of_gpu(&placement->gpu);
    text_copy(worker.part.device, sizeof worker.part.device, placement->device);
    text_copy(worker.runtime, sizeof worker.runtime, placement->gpu.driver_version);
    text_copy(worker.cpus, sizeof worker.cpus, placement->cpus);
    worker.part.numa = placement->numa;
    return worker;
}

static enum status write_orders(const struct options *options, const struct groundwork *work,
                                struct report *report, struct orders **out, struct error *err)
{
    const struct plan *const plan = &work->plan;
    uint32_t injected = NO_RANK;
    const enum status status = find_injected_rank(options, plan->count, &injected, err);

    if (status != STATUS_OK)
        return status;
    *out = calloc(plan->count, sizeof **out);
    report->workers = calloc(plan->count, sizeof *report->workers);
    if (!*out || !report->workers)
        return FAIL_NO_HEAP(err);
    for (uint32_t rank = 0; rank < plan->count; rank++) {
        struct orders *const orders = &(*out)[rank];

        *orders = (struct orders){
            .rank = rank,
            .ranks = plan->count,
            .nodes = 1,
            .injected_ranks = injected == NO_RANK ? plan->count : 1,
            .injected_place = injected == NO_RANK ? rank : 0,
            .measure = options->measure,
            .seed = options->seed,
            .placement = plan->workers[rank],
            .workloads = workloads_on(options, plan->workers[rank].is_gpu),
            .duration_ms = options->duration_ms,
            .hang_timeout_ms = options->hang_timeout_ms,
            .put_bytes = options->put_bytes,
            .window = options->window,
            .static_pinning = options->static_pinning,
            .memlock_bytes = plan->limits.memlock_bytes,
        };
        text_copy(orders->provider, sizeof orders->provider, work->survey.provider);
        if (injected == NO_RANK || injected == rank)
            orders->inject = options->inject;
        choose_copy_peer(plan, orders);
        report->workers[report->worker_count++] = describe_worker(orders);
    }
    return STATUS_OK;
}

static void note_limits(const struct limits *limits, struct report *report)
{
    report->installed_bytes = limits->installed_bytes;
    report->available_bytes = limits->available_bytes;
    report->memlock_bytes = limits->memlock_bytes;
    text_copy(report->memory_limit, sizeof report->memory_limit, limits->limited_by);
}

/* --memory is named only where the default would have tested more. A size is then the whole
 * cause, while a share is a share of what another limit leaves. */
static void note_host_cap(const struct cap *cap, const struct plan *plan, struct report *report)
{
    const double usual = DEFAULT_HOST_SHARE * (double)plan->limits.available_bytes;
    const bool lower =
        cap->bytes ? (double)cap->bytes < usual : cap->share > 0 && cap->share < DEFAULT_HOST_SHARE;

    if (!lower || plan->host_cap_bytes == 0)
        return;
    if (cap->bytes)
        report->memory_limit[0] = '\0';
    text_join(report->memory_limit, sizeof report->memory_limit, " and ", "--memory");
}

/* A replay names what the plan chose, since the node may choose otherwise next time. */
static void note_choices(const struct options *options, const struct groundwork *work,
                         struct report *report)
{
    const struct plan *const plan = &work->plan;
    struct options chosen = *options;

    note_limits(&plan->limits, report);
    note_host_cap(&options->host_cap, plan, report);
    report_remark_on_workers(report);
    report->planned_remarks = report->remarks.count;
    text_copy(report->provider, sizeof report->provider, work->survey.provider);
    text_copy(chosen.provider, sizeof chosen.provider, work->survey.provider);
    chosen.workers = plan->count - work->survey.selection.gpu_count;
    chosen.workloads = report_workloads(report);
    if (chosen.workers > 0)
        chosen.host_cap = (struct cap){.bytes = plan->host_cap_bytes};
    restate_options(&chosen, report);
}

enum status prepare_orders(const struct options *options, struct watch *watch,
                           struct report *report, struct orders **orders, struct error *err)
{
    struct groundwork *const work = calloc(1, sizeof *work);
    struct limits limits;

    limits_raise_soft();

    enum status status = work ? limits_read("", &limits, err) : FAIL_NO_HEAP(err);
    if (status == STATUS_OK) {
        note_limits(&limits, report);
        status = survey_node(options, watch, &work->survey, report, err);
        report->bus_readable = work->survey.inventory.census.readable;
    }
    if (status == STATUS_OK)
        status = make_plan(options, &limits, work, err);
    if (status == STATUS_OK)
        status = check_puts_fit(options, &work->plan, err);
    if (status == STATUS_OK)
        status = check_open_files(work, err);
    if (status == STATUS_OK)
        status = write_orders(options, work, report, orders, err);
    if (status == STATUS_OK)
        note_choices(options, work, report);
    free(work);
    return status;
}
