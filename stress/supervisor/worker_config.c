#include "stress/supervisor/worker_config.h"

#include <inttypes.h>
#include <stdlib.h>

#include "stress/base/units.h"
#include "stress/process/startup.h"
#include "stress/workloads/workload.h"

uint32_t workloads_on(const struct options *options, bool gpu)
{
    uint32_t chosen = options_workloads(options);

    for (enum workload_id id = 0; id < WORKLOAD_COUNT && !gpu; id++)
        chosen &= workloads[id]->needs_gpu ? ~BIT(id) : UINT32_MAX;
    return chosen;
}

/* The ranks that have faults: all, unless one of these is set. */
struct target {
    uint32_t node;
    uint32_t rank;
};

/* A node's name wins over a number that looks like it. */
static enum status find_target(const struct options *options, const struct job_state *job,
                               struct target *target, struct error *err)
{
    uint64_t number = 0;

    *target = (struct target){VARIOUS, VARIOUS};
    for (uint32_t node = 0; node < job->node_count; node++) {
        if (strcmp(options->inject_on, job->node_names[node]) == 0)
            target->node = node;
    }
    if (!options->inject_on[0] || target->node != VARIOUS)
        return STATUS_OK;
    if (!parse_count(options->inject_on, &number) || number >= job->rank_count)
        return FAIL(err, STATUS_USAGE, "--inject-on=%s: give a rank from 0 to %" PRIu32 ", or %s%s",
                    options->inject_on, job->rank_count - 1,
                    job->node_count > 1 ? "a node of the job, such as " : "", job->node_names[0]);
    target->rank = (uint32_t)number;
    return STATUS_OK;
}

/* False if --inject-on leaves the worker out. */
static bool assign_faults(const struct options *options, const struct job_state *job,
                          const struct target *target, struct worker_config *config)
{
    bool assigned = false;

    for (uint32_t rank = 0; rank < job->rank_count; rank++) {
        if ((target->rank != VARIOUS && target->rank != rank) ||
            (target->node != VARIOUS && target->node != job->locations[rank].node))
            continue;
        if (rank == config->rank) {
            config->inject = options->inject;
            config->injected_place = config->injected_ranks;
            assigned = true;
        }
        config->injected_ranks++;
    }
    config->job_has_delays = config->injected_ranks > 0 && options->inject.of[FAULT_DELAY] > 0;
    return assigned;
}

/* The GPUs that follow it in a ring, so that at each place in their lists all workers have
 * different peers. */
static void choose_gpu_peers(const struct plan *plan, uint32_t first_rank,
                             struct worker_config *config)
{
    for (uint32_t step = 1; step < plan->count && config->gpu_peer_count < MAX_GPU_PEERS; step++) {
        const uint32_t index = (config->rank - first_rank + step) % plan->count;
        const struct placement *const other = &plan->workers[index];

        if (placements_are_gpu_peers(&config->placement, other)) {
            struct peer_gpu *const peer = &config->gpu_peers[config->gpu_peer_count++];

            *peer = (struct peer_gpu){.rank = first_rank + index, .ordinal = other->gpu.ordinal};
            text_copy(peer->device, sizeof peer->device, other->device);
        }
    }
}

/* On a GPU without peers. If such a workload is the only one, it stays, and the run is incomplete.
 */
static void drop_peer_workloads(struct worker_config *config)
{
    for (enum workload_id id = 0; id < WORKLOAD_COUNT && config->gpu_peer_count == 0; id++) {
        if (workloads[id]->needs_gpu_peers && config->workloads != BIT(id))
            config->workloads &= ~BIT(id);
    }
}

static struct worker_result describe_worker(const struct worker_config *config, struct report *run)
{
    const struct placement *const placement = &config->placement;
    struct worker_result worker = {
        .is_gpu = placement->is_gpu,
        .cpus = report_text(run, placement->cpus),
        .note = "",
        .mig = placement->gpu.mig,
        .hive = placement->gpu.hive,
        .unlocated = placement->unlocated,
        .shares_host_memory = placement->gpu.integrated,
        .threads = placement->threads,
        .workloads = config->workloads,
        .total_bytes = placement->total_bytes,
        .free_bytes = placement->gpu.free_bytes,
        .cap_bytes = placement->cap_bytes,
    };

    if (placement->is_gpu)
        worker.part = part_of_gpu(&placement->gpu);
    text_copy(worker.part.device, sizeof worker.part.device, placement->device);
    text_copy(worker.runtime, sizeof worker.runtime, placement->gpu.driver_version);
    text_copy(worker.methods.nic, sizeof worker.methods.nic, placement->nic.name);
    worker.part.numa = placement->numa;
    for (; worker.pair_count < config->gpu_peer_count; worker.pair_count++)
        worker.pair_ranks[worker.pair_count] = config->gpu_peers[worker.pair_count].rank;
    return worker;
}

enum status worker_configs_make(const struct options *options, const struct job_state *job,
                                const struct plan *plan, struct result *result,
                                struct worker_config **out, struct error *err)
{
    const uint64_t startup_timeout_ms = startup_timeout_for(options->hang_timeout_ms);
    struct target target;
    const enum status status = find_target(options, job, &target, err);

    if (status != STATUS_OK)
        return status;
    *out = calloc(plan->count, sizeof **out);
    result->workers = calloc(plan->count, sizeof *result->workers);
    if (!*out || !result->workers)
        return FAIL_NO_HEAP(err);
    result->first_rank = job->tasks[job->task].first_rank;
    result->spared = true;
    for (uint32_t i = 0; i < plan->count; i++) {
        struct worker_config *const config = &(*out)[i];

        *config = (struct worker_config){
            .rank = result->first_rank + i,
            .ranks = job->rank_count,
            .nodes = job->node_count,
            .island = job->locations[result->first_rank + i].island,
            .measure = options->measure,
            .seed = options->seed,
            .placement = plan->workers[i],
            .workloads = workloads_on(options, plan->workers[i].is_gpu),
            .node_workloads = workloads_on(options, plan->workers[0].is_gpu),
            .duration_ms = options->duration_ms,
            .hang_timeout_ms = options->hang_timeout_ms,
            .startup_timeout_ms = startup_timeout_ms,
            .put_bytes = options->put_bytes,
            .window = options->window,
            .static_pinning = options->static_pinning,
            .memlock_bytes = plan->pin_bytes,
        };
        text_copy(config->provider, sizeof config->provider, result->provider);
        result->spared &= !assign_faults(options, job, &target, config);
        choose_gpu_peers(plan, result->first_rank, config);
        drop_peer_workloads(config);
        result->workers[result->worker_count++] = describe_worker(config, result->run);
    }
    for (uint32_t i = 0; i < plan->count; i++)
        (*out)[i].drill = result_is_drilled(result);
    if (result->shares_node && plan->workers[0].is_gpu &&
        (*out)->gpu_peer_count + 1 < result->gpus_present)
        notes_add(&result->remarks, "links between the GPUs of different tasks are not tested; "
                                    "one task on each node tests them all");
    return STATUS_OK;
}
