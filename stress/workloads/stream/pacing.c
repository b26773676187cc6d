/* Times the transfers of a fabric peak on shm, for a rank that checks on its driving thread.
 *
 * A rank reads no message while it copies, and in libfabric 1.17 nothing can even be sent to it. If
 * one rank begins to copy before its partner has posted, the partner waits out the copy, and from
 * then on the two copy in turn. So a paced rank sends from one source, and takes it through each
 * lease together with its target. This decides only when a transfer starts. */
#include "stress/base/clock.h"
#include "stress/workloads/stream/stream.h"

/* How long a put waits for this rank to grant one as well: on a free CPU, tens of microseconds. */
#define MOST_HELD_STEPS 128

/* Time for a partner to read this rank's last message, and to get ready to post as well. On Zen 5,
 * 2 microseconds lose 4% of the rate, and with no lead the slowest stretches get slower still. */
#define LEAD_NS 400

/* A GPU or other threads check one payload while the next is copied, which takes more sources. */
bool pacing_applies(const struct context *context)
{
    return context->peers && context->peers->fabric->stalls_together &&
           context->pool->config.device->memory == MEMORY_HOST && !context->has_sweep_threads;
}

/* The target to keep in step with, or NULL. A sender that is not paced fills several. */
static const struct stream_slot *counterpart(const struct streamer *stream)
{
    const struct stream_slot *found = NULL;

    if (!stream->paced || !stream_is_in_peak(stream))
        return NULL;
    for (uint32_t i = 0; i < stream->peak_slots; i++) {
        if (stream->targets.slots[i].state == SLOT_EMPTY)
            continue;
        if (found)
            return NULL;
        found = &stream->targets.slots[i];
    }
    return found;
}

bool pacing_lets_ask(const struct streamer *stream)
{
    const struct stream_slot *const target = counterpart(stream);

    return !target || (target->state != SLOT_MOVING && target->state != SLOT_CHECKING);
}

bool pacing_lets_post(const struct streamer *stream, struct stream_slot *slot)
{
    const struct stream_slot *const target = counterpart(stream);

    if (!target)
        return true;
    if (slot->terms.way == WAY_PUT && target->state != SLOT_WAITING &&
        slot->held_steps < MOST_HELD_STEPS) {
        slot->held_steps++;
        return false;
    }

    /* It must not poll the fabric meanwhile, which could begin the copy of the partner's put. */
    const uint64_t ready_ns = clock_ns();
    while (clock_ns() - ready_ns < LEAD_NS)
        continue;
    return true;
}
