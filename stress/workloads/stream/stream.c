/* The stream workload: large puts and gets that load a NIC to its limit. */
#include "stress/workloads/stream/stream.h"

#include <stdlib.h>

#include "stress/base/util.h"
#include "stress/workloads/self_test.h"

#define MAX_SPAN_BYTES (2 * MIB)

/* What a CPU has copied is then still in its cache for the check. A paced rank has only one
 * transfer under way in each direction, so that may be longer. */
#define CPU_SPAN_BYTES MIB

/* Sockets copy twice, and their buffers must fit in the cache too. Between nodes, a shorter
 * transfer would lose more to the round trip that follows it. */
#define LOOPBACK_SPAN_BYTES (512 * KIB)

/* Enough for one payload to move while others are asked for and checked. A software provider gains
 * nothing from more, since its CPUs do the moving too. */
#define FEW_SLOTS 4

/* Of a side's slots, one in so many has its payload in flight. Messages queue behind the payload,
 * so with more the slots would move in step, and all be checked while the link stands idle. */
#define SLOTS_PER_FLIGHT 4
#define LEAST_IN_FLIGHT 2

/* Each slot of a staged device has a host buffer beside it. */
#define STAGED_SLOTS 8

/* A side holds at most this share of the cap in extents, however little of each it uses. */
#define CAP_PER_HELD 64

/* The tours before it are those of puts and atomics. */
#define TOUR 8

#define SWEEPS_PER_SLOT 3

static enum status on_message(void *state, const struct message *message, struct error *err)
{
    if (message->verb == VERB_ASK || message->verb == VERB_DONE || message->verb == VERB_STAY)
        return stream_targets_hear(state, message, err);
    stream_sources_hear(state, message);
    return STATUS_OK;
}

typedef enum status advance_slot(struct streamer *, struct stream_slot *, struct error *);

static enum status step_side(struct streamer *stream, struct stream_side *side,
                             advance_slot *advance, struct error *err)
{
    for (uint32_t i = 0, at = side->first; i < stream->peak_slots; i++, at++) {
        at = at < stream->peak_slots ? at : 0;

        const enum status status = advance(stream, &side->slots[at], err);
        if (status != STATUS_OK && status != STATUS_BUSY)
            return status;
    }
    return STATUS_OK;
}

static enum status stream_step(void *state, struct error *err)
{
    struct streamer *const stream = state;
    const enum status status = step_side(stream, &stream->sources, stream_source_advance, err);

    return status == STATUS_OK ? step_side(stream, &stream->targets, stream_target_advance, err)
                               : status;
}

static bool stream_drained(const void *state)
{
    const struct streamer *const stream = state;

    for (uint32_t i = 0; i < stream->peak_slots; i++) {
        if (stream->sources.slots[i].state != SLOT_EMPTY ||
            stream->targets.slots[i].state != SLOT_EMPTY)
            return false;
    }
    return !context_wants_more(stream->context, WORKLOAD_STREAM) ||
           !peers_has_partner(stream->context->peers);
}

static uint64_t usual_span_bytes(const struct streamer *stream, bool by_cpu)
{
    const struct context *const context = stream->context;

    if (!by_cpu || stream->paced)
        return MAX_SPAN_BYTES;
    return context->peers && !context->peers->fabric->stalls_together && context->nodes <= 1
               ? LOOPBACK_SPAN_BYTES
               : CPU_SPAN_BYTES;
}

static void choose_sizes(struct streamer *stream, bool by_cpu)
{
    const struct pool *const pool = stream->context->pool;
    const uint64_t page_bytes = pool->config.device->page_bytes;
    const uint64_t peak_bytes = mapping_stream_budget(pool, true);
    const uint64_t mixed_bytes = mapping_stream_budget(pool, false);
    const uint64_t longest = min_u64(min_u64(usual_span_bytes(stream, by_cpu), pool->extent_bytes),
                                     min_u64(peak_bytes / FEW_SLOTS, mixed_bytes));
    const uint64_t span_bytes = max_u64(round_down(longest, page_bytes), page_bytes);
    const uint64_t wanted = pool->registration.direct ? MAX_STREAM_SLOTS : STAGED_SLOTS;
    const uint64_t affordable = min_u64(peak_bytes / span_bytes,
                                        pool->config.cap_bytes / CAP_PER_HELD / pool->extent_bytes);
    const uint64_t slots = max_u64(min_u64(by_cpu ? FEW_SLOTS : wanted, affordable), 1);

    stream->context->counters->nic_starved =
        !by_cpu && slots * span_bytes < wanted * MAX_SPAN_BYTES / 2;
    stream->span_bytes = span_bytes;
    stream->peak_slots = (uint32_t)slots;
    stream->mixed_slots =
        (uint32_t)max_u64(min_u64(min_u64(slots, FEW_SLOTS), mixed_bytes / span_bytes), 1);
    stream->most_in_flight = (uint32_t)min_u64(
        by_cpu ? 1 : max_u64(slots / SLOTS_PER_FLIGHT, LEAST_IN_FLIGHT), stream->context->window);
}

static enum status open_side(struct streamer *stream, struct stream_side *side, struct error *err)
{
    enum status status = STATUS_OK;

    for (uint32_t i = 0; i < stream->peak_slots && status == STATUS_OK; i++) {
        side->slots[i].work.workload = WORKLOAD_STREAM;
        status = work_init(&side->slots[i].work, stream->context->pool, SWEEPS_PER_SLOT, true, err);
    }
    return status;
}

static enum status create(struct context *context, void **state, struct error *err)
{
    const bool by_cpu = !context->peers || context->peers->fabric->copies_by_cpu;
    struct streamer *const stream = calloc(1, sizeof *stream);

    if (!stream)
        return FAIL_NO_HEAP(err);
    *state = stream;
    stream->context = context;
    stream->key = rng_stream(context->seed, STREAM_PAYLOAD, 2).state;
    stream->sources.rng = rng_stream(context->seed, STREAM_BULK, context->rank);
    stream->targets.rng = (struct rng){rng_next(&stream->sources.rng)};
    stream->paced = pacing_applies(context);
    stream->cpu_fills_targets = by_cpu && context->pool->config.device->memory == MEMORY_HOST;
    choose_sizes(stream, by_cpu);

    const enum status status = open_side(stream, &stream->sources, err);
    return status == STATUS_OK ? open_side(stream, &stream->targets, err) : status;
}

static enum status stream_start(struct context *context, void **state, struct error *err)
{
    const enum status status = create(context, state, err);
    struct streamer *const stream = *state;

    if (status != STATUS_OK)
        return status;
    context->peers->listeners[WORKLOAD_STREAM] =
        (struct listener){stream, on_message, stream_source_complete};
    stream->tour = partners_tour(&context->peers->partners, TOUR);
    return STATUS_OK;
}

static void close_side(const struct streamer *stream, struct stream_side *side)
{
    for (uint32_t i = 0; i < stream->peak_slots; i++) {
        work_free(&side->slots[i].work);
        if (side->slots[i].mapping.extent)
            stream_slot_set_aside(stream, &side->slots[i]);
    }
}

static void stream_finish(void *state)
{
    struct streamer *const stream = state;

    /* A rank that has drained still serves others, and may be restoring their last targets. */
    for (uint32_t i = 0; i < stream->peak_slots; i++) {
        struct stream_slot *const target = &stream->targets.slots[i];
        struct error ignored;

        if (target->state == SLOT_RESTORING && target->work.running &&
            work_wait(&target->work, &ignored) == STATUS_OK)
            stream_target_close(stream, target);
    }
    close_side(stream, &stream->sources);
    close_side(stream, &stream->targets);
    free(stream);
}

static enum status stream_prove(struct self_test *self_test, struct error *err)
{
    void *state = NULL;
    enum status status = create(&self_test->context, &state, err);

    if (status == STATUS_OK)
        status = stream_targets_prove(state, self_test, err);
    if (state)
        stream_finish(state);
    return status;
}

const struct workload stream_workload = {
    .name = "stream",
    .summary = "large puts and gets through every NIC at once",
    .rma = RMA_STREAM,
    .crosses_nodes = true,
    .progress_in_bytes = true,
    .details_name = "transfers",
    .details = {[WAY_PUT] = "puts", [WAY_GET] = "gets"},
    .prove = stream_prove,
    .start = stream_start,
    .step = stream_step,
    .drained = stream_drained,
    .finish = stream_finish,
};
