#include "stress/workloads/mixer.h"

#include <time.h>

#include "stress/base/clock.h"
#include "stress/base/util.h"
#include "stress/workloads/links.h"

/* Long enough for workers that share a CPU to each get a turn in it. */
#define SLICE_MS 2

/* Steps between top-ups of a GPU's queues. */
#define FEED_EVERY 8

/* A few microseconds, in which a partner on another CPU often answers. */
#define IDLE_TURNS_BEFORE_YIELD 24

/* One round in this many is staggered. */
#define STAGGER_EVERY 8

/* A worker that the scheduler keeps waking in step with the clock must not starve a workload. */
#define MAX_SLICES_WITHOUT_TURN 32

enum status mixer_start(struct mixer *mixer, struct rig *rig, uint32_t chosen, struct error *err)
{
    enum status status = STATUS_OK;

    *mixer = (struct mixer){.rig = rig};
    for (enum workload_id id = 0; id < WORKLOAD_COUNT && status == STATUS_OK; id++) {
        if (chosen & BIT(id)) {
            mixer->running[mixer->count].row = workloads[id];
            mixer->turns += !workloads[id]->needs_gpu || mixer->turns == 0;
            status = workloads[id]->start(rig, &mixer->running[mixer->count++].state, err);
        }
    }
    return status;
}

struct slice {
    uint32_t turn;
    bool staggered;
    uint64_t end_ns;
};

static uint64_t slice_ms(const struct mixer *mixer, uint32_t turn)
{
    return SLICE_MS + mixer->running[turn].row->extra_slice_ms;
}

/* Monotonic clocks agree only within a host. The wall clock may step, so it only picks the turn,
 * and never says when a slice ends. */
static uint64_t shared_clock_ns(const struct rig *rig, uint64_t monotonic_ns)
{
    struct timespec wall;

    if (rig->nodes <= 1)
        return monotonic_ns;
    clock_gettime(CLOCK_REALTIME, &wall);
    return (uint64_t)wall.tv_sec * NS_PER_S + (uint64_t)wall.tv_nsec;
}

/* A software provider moves only while both ends poll. So a clock picks the turn, and
 * workers meet in their fabric slices without waiting for each other. Staggered rounds also set
 * each workload against each of the others. */
static struct slice choose_slice(struct mixer *mixer)
{
    const uint64_t start_ns = clock_ns();
    const uint64_t shared_ns = shared_clock_ns(mixer->rig, start_ns);
    const uint64_t now_ms = shared_ns / NS_PER_MS;
    uint64_t round_ms = slice_ms(mixer, 0);

    for (uint32_t i = 1; i < mixer->turns; i++)
        round_ms += slice_ms(mixer, i);

    const uint64_t round = now_ms / round_ms;
    struct slice slice = {.staggered = round % STAGGER_EVERY == 0};
    const uint64_t stagger_ms = slice.staggered ? mixer->rig->rank * (round / STAGGER_EVERY) : 0;
    uint64_t into_ms = (now_ms + stagger_ms) % round_ms;

    while (into_ms >= slice_ms(mixer, slice.turn))
        into_ms -= slice_ms(mixer, slice.turn++);
    slice.end_ns =
        start_ns + (slice_ms(mixer, slice.turn) - into_ms) * NS_PER_MS - shared_ns % NS_PER_MS;
    mixer->rig->slices++;
    for (uint32_t i = 0; i < mixer->turns; i++) {
        if (mixer->rig->slices - mixer->turn_slice[i] > MAX_SLICES_WITHOUT_TURN)
            slice.turn = i;
    }
    mixer->turn_slice[slice.turn] = mixer->rig->slices;
    return slice;
}

static uint64_t activity(const struct rig *rig)
{
    return rig->pool->jobs_done + (rig->links ? rig->links->activity : 0);
}

/* A GPU works by itself, and would run dry while other workloads have their slices. */
static enum status feed_device(const struct mixer *mixer, struct error *err)
{
    enum status status = STATUS_OK;

    for (uint32_t i = 0; i < mixer->count && status == STATUS_OK; i++) {
        if (mixer->running[i].row->feeds_device)
            status = mixer->running[i].row->step(mixer->running[i].state, err);
    }
    return status;
}

enum status mixer_run_slice(struct mixer *mixer, struct error *err)
{
    const struct rig *const rig = mixer->rig;
    const struct slice slice = choose_slice(mixer);
    const uint32_t turn = slice.turn;
    /* Partners need serving in another workload's slice only when they are out of step, as
     * other hosts may always be. */
    const bool serves =
        rig->links && (mixer->running[turn].row->needs_fabric || slice.staggered || rig->nodes > 1);
    const bool on_gpu = rig->pool->config.device->memory != MEMORY_HOST;
    uint32_t steps = 0;
    uint32_t idle_turns = 0;
    enum status status;

    do {
        const uint64_t before = activity(rig);

        status = serves ? links_progress(rig->links, err) : STATUS_OK;
        if (status == STATUS_OK)
            status = mixer->running[turn].row->step(mixer->running[turn].state, err);
        if (status == STATUS_OK && on_gpu && steps++ % FEED_EVERY == 0)
            status = feed_device(mixer, err);
        idle_turns = activity(rig) == before ? idle_turns + 1 : 0;

        if (idle_turns >= IDLE_TURNS_BEFORE_YIELD) {
            idle_give_way(&mixer->idle);
            idle_turns = 0;
        }
    } while (status == STATUS_OK && clock_ns() < slice.end_ns);
    return status;
}

void mixer_stop(struct mixer *mixer)
{
    mixer->rig->stopping = true;
    mixer->rig->stopping_since_ms = rig_now_ms(mixer->rig);
}

bool mixer_drained(const struct mixer *mixer)
{
    bool drained = mixer->rig->stopping;

    for (uint32_t i = 0; i < mixer->count && drained; i++)
        drained = mixer->running[i].row->drained(mixer->running[i].state);
    return drained;
}

void mixer_finish(struct mixer *mixer)
{
    for (uint32_t i = 0; i < mixer->count; i++) {
        if (mixer->running[i].state)
            mixer->running[i].row->finish(mixer->running[i].state);
    }
    mixer->count = 0;
}
