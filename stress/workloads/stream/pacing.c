/* Times the transfers of a fabric peak on shm, for a rank that checks on its driving thread.
 *
 * In libfabric 1.17 a copy holds an endpoint's lock, which every message and post to that endpoint
 * needs. If one rank begins to copy before its partner has posted, the partner waits out the copy,
 * and from then on the two copy in turn. So a paced rank has one source and one target, and takes
 * them through each lease together. This decides only when a transfer starts. */
#include "stress/base/clock.h"
#include "stress/workloads/stream/stream.h"

/* How long a put waits for this rank to grant one as well: some tens of microseconds. */
#define MOST_HELD_STEPS 128

/* Time for a partner to read this rank's last message, and to get ready to post as well. */
#define LEAD_NS (4 * NS_PER_US)

/* A GPU or other threads check one payload while the next is copied, which takes more slots. */
bool pacing_applies(const struct context *context)
{
    return context->peers && context->peers->fabric->stalls_together &&
           context->pool->config.device->memory == MEMORY_HOST && !context->has_sweep_threads;
}

static bool is_pacing(const struct streamer *stream)
{
    return stream->paced && stream->context->counters->phase == PHASE_FABRIC;
}

bool pacing_lets_ask(const struct streamer *stream)
{
    const enum slot_state target = stream->targets.slots[0].state;

    return !is_pacing(stream) || (target != SLOT_MOVING && target != SLOT_CHECKING);
}

bool pacing_lets_post(const struct streamer *stream, struct stream_slot *slot)
{
    if (!is_pacing(stream))
        return true;
    if (slot->terms.way == WAY_PUT && stream->targets.slots[0].state != SLOT_WAITING &&
        slot->held_steps++ < MOST_HELD_STEPS)
        return false;
    slot->held_steps = 0;

    /* It must not poll the fabric meanwhile, which could begin the copy of the partner's put. */
    const uint64_t ready_ns = clock_ns();
    while (clock_ns() - ready_ns < LEAD_NS)
        continue;
    return true;
}
