#include "stress/worker/phases.h"

#include "stress/base/clock.h"
#include "stress/base/util.h"
#include "stress/workloads/workload.h"

/* Cycles double in length, so that even a short run has several peaks, with different partners. */
#define FIRST_CYCLE_NS NS_PER_S
#define LONGEST_CYCLE_NS (10 * NS_PER_S)
#define DOUBLINGS 4

/* A cycle opens with a mixed phase: a fifth of it, or in a short cycle up to this long. */
#define SHORT_MIXED_NS (200 * NS_PER_MS)

/* With fewer threads, sweeps would take the CPUs that check what the fabric brings. */
#define THREADS_TO_SWEEP_BESIDE_FABRIC 4

/* The rest of a cycle. A phase whose workload does not run on the node is mixed instead, except
 * that a worker with no compute peak stays in its memory peak. */
static const struct {
    enum phase phase;
    enum workload_id workload;
    uint32_t parts;
} steps[] = {
    {PHASE_COPIES, WORKLOAD_COPIES, 10}, {PHASE_IDLE, WORKLOAD_MEMORY, 1},
    {PHASE_MEMORY, WORKLOAD_MEMORY, 26}, {PHASE_COMPUTE, WORKLOAD_COMPUTE, 10},
    {PHASE_FABRIC, WORKLOAD_STREAM, 33},
};

#define STEP_PARTS 80

/* The last cycle ends with the run. */
static uint64_t cycle_ns(uint64_t cycle, uint64_t left_ns)
{
    const uint64_t usual = min_u64(FIRST_CYCLE_NS << min_u64(cycle, DOUBLINGS), LONGEST_CYCLE_NS);

    return left_ns < usual + usual / 2 ? left_ns : usual;
}

/* A workload that runs alone is always at its peak. */
static enum phase mixed_phase(uint32_t node_workloads)
{
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (node_workloads == BIT(steps[i].workload) && steps[i].phase != PHASE_IDLE)
            return steps[i].phase;
    }
    return PHASE_MIXED;
}

static enum phase phase_at(uint32_t node_workloads, bool on_gpu, uint64_t into_ns,
                           uint64_t length_ns)
{
    const uint64_t mixed_ns = max_u64(length_ns / 5, min_u64(SHORT_MIXED_NS, length_ns / 4 * 3));

    if (into_ns < mixed_ns)
        return mixed_phase(node_workloads);

    uint64_t part = (into_ns - mixed_ns) * STEP_PARTS / (length_ns - mixed_ns);
    size_t step = 0;
    while (part >= steps[step].parts)
        part -= steps[step++].parts;
    if (steps[step].phase == PHASE_COMPUTE && !(on_gpu && (node_workloads & BIT(WORKLOAD_COMPUTE))))
        step--;
    return node_workloads & BIT(steps[step].workload) ? steps[step].phase
                                                      : mixed_phase(node_workloads);
}

/* What does not compete with a peak goes on beside it. */
static uint32_t workloads_in(const struct context *context, enum phase phase)
{
    const struct device *const device = context->pool->config.device;
    const bool on_gpu = device->memory != MEMORY_HOST;
    const bool has_threads =
        context->has_sweep_threads && device->lanes >= THREADS_TO_SWEEP_BESIDE_FABRIC;

    switch (phase) {
    case PHASE_IDLE:
        return 0;
    case PHASE_MEMORY:
        return BIT(WORKLOAD_MEMORY);
    case PHASE_COMPUTE:
        return BIT(WORKLOAD_COMPUTE);
    case PHASE_FABRIC:
        return BIT(WORKLOAD_STREAM) | (on_gpu || has_threads ? BIT(WORKLOAD_MEMORY) : 0);
    case PHASE_COPIES:
        return BIT(WORKLOAD_COPIES) | (on_gpu ? BIT(WORKLOAD_MEMORY) : 0);
    default:
        return UINT32_MAX;
    }
}

static void end_fabric_peak(struct context *context, uint64_t ns)
{
    const struct phase_traffic *const traffic = &context->traffic;

    path_add_peak(&context->counters->paths[PATH_NIC],
                  (struct peak){context->cycle, traffic->sent_bytes, ns});
    /* Where nodes differ, a rank may have no sender. */
    if (traffic->received_bytes > 0)
        path_add_peak(&context->counters->nic_received,
                      (struct peak){context->cycle, traffic->received_bytes, ns});
    if (traffic->partner_bytes > 0 && !context_shares_node(context, traffic->partner)) {
        const uint32_t node = context->locations[traffic->partner].node;

        link_add_peak(&context->link_counters[node],
                      (struct peak){context->cycle, traffic->partner_bytes, ns});
        context_publish_link(context, node);
    }
}

static void end_timed_peak(const struct context *context, struct path_counters *path,
                           struct peak peak)
{
    peak.cycle = context->cycle;
    if (peak.ns > 0)
        path_add_peak(path, peak);
}

/* A rate that injected delays have lowered would fail a healthy NIC. Delays on one rank also lower
 * the rates of its partners, and of the NIC that it shares. */
static bool is_delayed(const struct fault_schedule *faults)
{
    return faults->job_has_delays && !faults->in_peak;
}

static void end_phase(const struct phases *phases, uint64_t now_ns)
{
    struct context *const context = phases->context;
    const struct pool *const pool = context->pool;
    const uint64_t ns = now_ns - phases->phase_start_ns;
    const enum path_kind memory = pool->config.device->memory == MEMORY_HOST ? PATH_HOST : PATH_GPU;

    if (context->counters->phase == PHASE_MEMORY)
        path_add_peak(&context->counters->paths[memory],
                      (struct peak){context->cycle, pool->swept_bytes - phases->swept_bytes, ns});
    if (context->counters->phase == PHASE_FABRIC && !is_delayed(phases->faults))
        end_fabric_peak(context, ns);
    if (context->counters->phase == PHASE_COPIES)
        end_timed_peak(context, &context->counters->paths[PATH_PCIE], context->traffic.host_copies);
    if (context->counters->phase == PHASE_COMPUTE)
        end_timed_peak(context, &context->counters->arithmetic, context->traffic.arithmetic);
}

static void begin_phase(struct phases *phases, enum phase phase, uint64_t cycle, uint64_t now_ns)
{
    struct context *const context = phases->context;

    context->counters->phase = phase;
    context->cycle = cycle;
    context->paused = ~workloads_in(context, phase);
    context->traffic = (struct phase_traffic){0};
    /* A workload that runs alone has no other phase in which its faults could fire. */
    phases->faults->in_peak =
        phase != PHASE_MIXED && mixed_phase(phases->node_workloads) == PHASE_MIXED;
    phases->phase_start_ns = now_ns;
    phases->swept_bytes = context->pool->swept_bytes;
}

void phases_follow_clock(struct phases *phases, uint64_t now_ns)
{
    const struct context *const context = phases->context;
    const uint64_t duration_ns = context->duration_ms * NS_PER_MS;
    uint64_t cycle = context->cycle;
    enum phase phase = PHASE_MIXED;

    if (!phases->begun)
        phases->run_start_ns = now_ns;
    phases->begun = true;

    const uint64_t run_ns = now_ns - phases->run_start_ns;
    while (!context->stopping && run_ns < duration_ns) {
        const uint64_t length_ns = cycle_ns(cycle, duration_ns - phases->cycle_start_ns);

        if (run_ns - phases->cycle_start_ns < length_ns) {
            phase = phase_at(phases->node_workloads,
                             context->pool->config.device->memory != MEMORY_HOST,
                             run_ns - phases->cycle_start_ns, length_ns);
            break;
        }
        phases->cycle_start_ns += length_ns;
        cycle++;
    }
    if (phase != context->counters->phase || cycle != context->cycle) {
        end_phase(phases, now_ns);
        begin_phase(phases, phase, cycle, now_ns);
    }
}
