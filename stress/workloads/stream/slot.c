/* What a stream's sources and targets both do with their spans. */
#include "stress/base/util.h"
#include "stress/workloads/stream/stream.h"

/* Leases after which a span gives way to another. In a peak, they pay for its two fillings and its
 * registration many times over. */
#define PEAK_USES 2048
#define MIXED_USES 32

static bool has_room(const struct streamer *stream, const struct stream_side *side, uint32_t *taken)
{
    *taken = 0;
    for (uint32_t i = 0; i < stream->peak_slots; i++)
        *taken += side->slots[i].state != SLOT_EMPTY;
    if (!stream_is_in_peak(stream))
        return *taken < stream->mixed_slots;
    return *taken < (stream->paced && side == &stream->sources ? 1 : stream->peak_slots);
}

enum status stream_slot_open(struct streamer *stream, struct stream_side *side,
                             struct stream_slot *slot, enum mapping_use use, struct error *err)
{
    struct pool *const pool = stream->context->pool;
    const uint64_t page_bytes = pool->config.device->page_bytes;
    const uint64_t span_bytes = stream->span_bytes;
    uint32_t taken;

    /* A short span only where there would be none at all. */
    if (!has_room(stream, side, &taken) ||
        (!mapping_take(pool, &slot->mapping, &side->rng, use, span_bytes, span_bytes) &&
         (taken > 0 ||
          !mapping_take(pool, &slot->mapping, &side->rng, use, page_bytes, span_bytes))))
        return STATUS_BUSY;

    const enum status status = mapping_open(pool, &slot->mapping, err);
    if (status != STATUS_OK) {
        mapping_close(pool, &slot->mapping);
        return status == STATUS_REFUSED ? STATUS_BUSY : status;
    }
    slot->uses = 0;
    slot->phase = stream->context->counters->phase;
    slot->spent = false;
    slot->abandoned = 0;
    return STATUS_OK;
}

bool stream_slot_is_spent(const struct streamer *stream, const struct stream_slot *slot)
{
    return slot->spent || slot->phase != stream->context->counters->phase ||
           slot->uses >= (stream_is_in_peak(stream) ? PEAK_USES : MIXED_USES);
}

void stream_slot_set_aside(const struct streamer *stream, struct stream_slot *slot)
{
    mapping_set_aside(stream->context->pool, &slot->mapping);
    lease_end(&slot->lease);
    slot->state = SLOT_EMPTY;
}

/* A lease that may be hung does not count, or one silent peer would stop the stream. */
static bool may_post(const struct streamer *stream, const struct stream_side *side)
{
    struct load load = {0};

    for (uint32_t i = 0; i < stream->peak_slots; i++) {
        if (side->slots[i].state == SLOT_MOVING)
            lease_weigh(stream->context->peers, &side->slots[i].lease, &load);
    }
    return load.moving < stream->most_in_flight;
}

enum status stream_slot_post(struct streamer *stream, struct stream_side *side,
                             struct stream_slot *slot, uint64_t offset, struct error *err)
{
    const struct op op = {
        .kind = slot->terms.way == WAY_PUT ? OP_PUT : OP_GET,
        .local = slot->mapping.local + offset,
        .local_region = slot->mapping.region,
        .remote = slot->terms.remote,
        .bytes = slot->terms.bytes,
        .streams = true,
    };

    if (!may_post(stream, side)) {
        lease_waits_its_turn(stream->context->peers, &slot->lease);
        return STATUS_BUSY;
    }
    if (!pacing_lets_post(stream, slot))
        return STATUS_BUSY;

    const enum status status = lease_post(stream->context->peers, &slot->lease, &op, NULL, err);
    if (status == STATUS_OK) {
        slot->state = SLOT_MOVING;
        side->first = (uint32_t)(slot - side->slots) + 1;
    }
    return status;
}

struct payload stream_payload(const struct streamer *stream, const struct stream_terms *terms,
                              uint32_t sender)
{
    return (struct payload){stream->key, sender, terms->filling, terms->previous, .weyl = true};
}
