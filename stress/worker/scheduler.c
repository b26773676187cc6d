#include "stress/worker/scheduler.h"

#include <time.h>

#include "stress/base/clock.h"
#include "stress/base/util.h"
#include "stress/comm/peers.h"

/* Long enough for workers that share a CPU to each get a turn in it. */
#define SLICE_MS 2

/* Steps between top-ups of a device that works by itself. */
#define FEED_EVERY 8

/* Steps between polls of a silent fabric. They are few, since a partner's puts and atomics raise no
 * event here and yet move only during a poll. */
#define SILENT_POLL_EVERY 4

/* A few microseconds, in which a partner on another CPU often answers. */
#define IDLE_TURNS_BEFORE_YIELD 24

/* How long a worker with nothing to begin sleeps between looks at its partners. */
#define PAUSED_NAP_NS (200 * NS_PER_US)

/* One round in this many is staggered. */
#define STAGGER_EVERY 8

/* If the kernel always wakes a worker at the same point of a round, a workload could get no turn.
 */
#define MAX_SLICES_WITHOUT_TURN 32

static enum status start_each(struct scheduler *scheduler, uint32_t chosen, struct error *err)
{
    enum status status = STATUS_OK;

    for (enum workload_id id = 0; id < WORKLOAD_COUNT && status == STATUS_OK; id++) {
        if (chosen & BIT(id)) {
            scheduler->running[scheduler->count].row = workloads[id];
            status = workloads[id]->start(scheduler->context,
                                          &scheduler->running[scheduler->count++].state, err);
        }
    }
    return status;
}

/* Workloads that need a GPU are stepped by feed_device, so they get a slice only if no other runs.
 */
enum status scheduler_start(struct scheduler *scheduler, struct context *context, uint32_t chosen,
                            uint32_t on_node, struct fault_schedule *faults, struct error *err)
{
    *scheduler = (struct scheduler){
        .context = context, .chosen = chosen, .phases = {context, on_node, faults}};

    const enum status status = start_each(scheduler, chosen & ~workloads_needing_gpu(), err);
    scheduler->turns = (uint32_t)max_u64(scheduler->count, 1);
    return status == STATUS_OK ? start_each(scheduler, chosen & workloads_needing_gpu(), err)
                               : status;
}

struct slice {
    uint32_t turn;
    bool staggered;
    uint64_t end_ns;
};

static uint64_t slice_ms(const struct scheduler *scheduler, uint32_t turn)
{
    return SLICE_MS + scheduler->running[turn].row->extra_slice_ms;
}

/* Monotonic clocks agree only within a host. The wall clock may step, so it only picks the turn,
 * and never says when a slice ends. */
static uint64_t shared_clock_ns(const struct context *context, uint64_t monotonic_ns)
{
    struct timespec wall;

    if (context->nodes <= 1)
        return monotonic_ns;
    clock_gettime(CLOCK_REALTIME, &wall);
    return (uint64_t)wall.tv_sec * NS_PER_S + (uint64_t)wall.tv_nsec;
}

/* A software provider moves only while both ends poll. So a clock picks the turn, and
 * workers meet in their fabric slices without waiting for each other. Staggered rounds also set
 * each workload against each of the others. */
static struct slice choose_slice(struct scheduler *scheduler)
{
    const uint64_t start_ns = clock_ns();
    const uint64_t shared_ns = shared_clock_ns(scheduler->context, start_ns);
    const uint64_t now_ms = shared_ns / NS_PER_MS;
    uint64_t round_ms = slice_ms(scheduler, 0);

    for (uint32_t i = 1; i < scheduler->turns; i++)
        round_ms += slice_ms(scheduler, i);

    const uint64_t round = now_ms / round_ms;
    struct slice slice = {.staggered = round % STAGGER_EVERY == 0};
    const uint64_t stagger_ms =
        slice.staggered ? scheduler->context->rank * (round / STAGGER_EVERY) : 0;
    uint64_t into_ms = (now_ms + stagger_ms) % round_ms;

    while (into_ms >= slice_ms(scheduler, slice.turn))
        into_ms -= slice_ms(scheduler, slice.turn++);
    slice.end_ns =
        start_ns + (slice_ms(scheduler, slice.turn) - into_ms) * NS_PER_MS - shared_ns % NS_PER_MS;
    scheduler->context->slices++;
    scheduler->context->slice_ms = now_ms;
    for (uint32_t i = 0; i < scheduler->turns; i++) {
        if (scheduler->context->slices - scheduler->turn_slice[i] > MAX_SLICES_WITHOUT_TURN)
            slice.turn = i;
    }
    scheduler->turn_slice[slice.turn] = scheduler->context->slices;
    return slice;
}

static uint64_t fabric_activity(const struct context *context)
{
    return context->peers ? context->peers->activity : 0;
}

static uint64_t activity(const struct context *context)
{
    return context->pool->sweeps_done + fabric_activity(context);
}

/* A GPU or other threads would finish their queued work while other workloads have their slices. */
static enum status feed_device(const struct scheduler *scheduler, struct error *err)
{
    enum status status = STATUS_OK;

    for (uint32_t i = 0; i < scheduler->count && status == STATUS_OK; i++) {
        if (scheduler->running[i].row->feeds_device)
            status = scheduler->running[i].row->step(scheduler->running[i].state, err);
    }
    return status;
}

/* Those that are paused only end their leases and serve partners, who may be in another phase. */
static enum status step_all(const struct scheduler *scheduler, struct error *err)
{
    struct peers *const peers = scheduler->context->peers;
    enum status status = peers ? peers_progress(peers, err) : STATUS_OK;

    for (uint32_t i = 0; i < scheduler->count && status == STATUS_OK; i++)
        status = scheduler->running[i].row->step(scheduler->running[i].state, err);
    return status;
}

/* To poll a silent fabric after each sweep would cost a memory peak up to 6%. So once it has been
 * silent for a whole slice, it is polled less often. */
static enum status step_peak(const struct scheduler *scheduler, uint32_t steps, struct error *err)
{
    const struct context *const context = scheduler->context;
    const bool only_sweeps = context->counters->phase == PHASE_MEMORY &&
                             steps % SILENT_POLL_EVERY != 0 &&
                             fabric_activity(context) == scheduler->earlier_activity;

    return only_sweeps ? feed_device(scheduler, err) : step_all(scheduler, err);
}

static enum status step_one(const struct scheduler *scheduler, const struct slice *slice,
                            bool feeds, struct error *err)
{
    const struct context *const context = scheduler->context;
    const struct workload *const row = scheduler->running[slice->turn].row;
    /* Partners need serving in another workload's slice only when they are out of step, as
     * other hosts may always be. */
    const bool serves = context->peers && (row->rma || slice->staggered || context->nodes > 1);
    enum status status = serves ? peers_progress(context->peers, err) : STATUS_OK;

    if (status == STATUS_OK)
        status = row->step(scheduler->running[slice->turn].state, err);
    return status == STATUS_OK && feeds ? feed_device(scheduler, err) : status;
}

/* The slice of a workload that has drained goes to those that have not. */
static bool is_for_one(const struct scheduler *scheduler, uint32_t turn)
{
    const struct context *const context = scheduler->context;

    return context->counters->phase == PHASE_MIXED &&
           !(context->stopping &&
             scheduler->running[turn].row->drained(scheduler->running[turn].state));
}

enum status scheduler_run_slice(struct scheduler *scheduler, struct error *err)
{
    struct context *const context = scheduler->context;
    struct pool *const pool = context->pool;

    phases_follow_clock(&scheduler->phases, clock_ns());
    /* In a memory peak there is no fabric to drive. */
    pool->sweeps_in_background =
        context->has_sweep_threads && context->peers && context->counters->phase != PHASE_MEMORY;

    const struct slice slice = choose_slice(scheduler);
    const bool for_one = is_for_one(scheduler, slice.turn);
    const bool naps = (scheduler->chosen & ~context->paused) == 0;
    const bool feeds = pool->config.device->memory != MEMORY_HOST || pool->sweeps_in_background;
    const uint64_t activity_at_start = fabric_activity(context);
    uint32_t steps = 0;
    uint32_t idle_turns = 0;
    enum status status;

    do {
        const uint64_t before = activity(context);

        status = for_one ? step_one(scheduler, &slice, feeds && steps % FEED_EVERY == 0, err)
                         : step_peak(scheduler, steps, err);
        steps++;
        idle_turns = activity(context) == before ? idle_turns + 1 : 0;
        if (idle_turns < IDLE_TURNS_BEFORE_YIELD)
            continue;
        if (naps)
            clock_sleep_ns(PAUSED_NAP_NS);
        else
            idle_give_way(&scheduler->idle);
        idle_turns = 0;
    } while (status == STATUS_OK && clock_ns() < slice.end_ns);
    scheduler->earlier_activity = activity_at_start;
    return status;
}

void scheduler_stop(struct scheduler *scheduler)
{
    scheduler->context->stopping = true;
    scheduler->context->stopping_since_ms = context_now_ms(scheduler->context);
}

bool scheduler_drained(const struct scheduler *scheduler)
{
    bool drained = scheduler->context->stopping;

    for (uint32_t i = 0; i < scheduler->count && drained; i++)
        drained = scheduler->running[i].row->drained(scheduler->running[i].state);
    return drained;
}

void scheduler_finish(struct scheduler *scheduler)
{
    for (uint32_t i = 0; i < scheduler->count; i++) {
        if (scheduler->running[i].state)
            scheduler->running[i].row->finish(scheduler->running[i].state);
    }
    if (scheduler->count > 0)
        scheduler->context->pool->sweeps_in_background = false;
    scheduler->count = 0;
}
