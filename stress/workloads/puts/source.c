/* The initiator's side of a puts lease. */
#include <string.h>

#include "stress/base/clock.h"
#include "stress/workloads/puts/puts.h"

/* The source is swept in pieces, between which the fabric is driven. */
#define PIECE_BYTES (16 * KIB)

/* Where nothing has to be registered anew, one filling of a source serves this many leases. */
#define LEASES_PER_STATIC_SOURCE 16

/* A bit that flips in a prefilled slot is overwritten unseen. So the next lease is asked for only
 * once the puts that have yet to land are down to one part in this many of the cap. */
#define CAP_PER_UNLANDED 512

static bool take_source(struct puts *puts, struct put_source *source)
{
    const struct context *const context = puts->context;
    const uint64_t page_bytes = context->pool->config.device->page_bytes;
    const uint64_t longest =
        min_u64(mapping_room(context->pool, MAPPING_SOURCE), context->pool->extent_bytes);
    struct put_side *const side = &source->side;

    if (!mapping_has_source_room(context->pool))
        return false;

    struct rng rng = {rng_next(&puts->rng)};
    const struct layout layout = context->put_bytes ? layout_fixed(context->put_bytes)
                                                    : layout_mixed(&rng, page_bytes, longest);
    if (!mapping_take(context->pool, &side->mapping, &rng, MAPPING_SOURCE,
                      layout_span(&layout, 1, page_bytes),
                      min_u64(layout_span(&layout, MAX_SLOTS, page_bytes), MAX_PAYLOAD_BYTES)))
        return false;
    side->terms = (struct put_terms){
        .layout = layout,
        .order_seed = rng_next(&rng),
        .payload = {payload_key(context->seed), context->rank, ++puts->payloads,
                    extent_pattern_at(side->mapping.extent, side->mapping.span.address)},
    };
    source->abandoned = 0;
    source->leases_left = context->pool->registration.dynamic ? 1 : LEASES_PER_STATIC_SOURCE;
    return true;
}

static enum status ask(struct puts *puts, struct put_side *side, struct error *err)
{
    struct peers *const peers = puts->context->peers;

    side->terms.layout.slots = layout_slots_in(&side->terms.layout, side->mapping.span.bytes);
    side->terms.order_seed = mix64(side->terms.order_seed + 1);
    lease_begin(peers, &side->lease, WORKLOAD_PUTS, peers_next_partner(peers, &puts->tour));
    return lease_send(peers, &side->lease, VERB_ASK, &side->terms, sizeof side->terms, err);
}

static enum status sweep_source(struct put_side *side, bool filling, struct error *err)
{
    const struct pattern payload = payload_pattern(&side->terms.payload);
    const uint64_t bytes = side->mapping.span.bytes;
    const uint64_t piece = round_up(bytes / MAX_SLOTS + 1, PIECE_BYTES);

    work_clear(&side->work);
    for (uint64_t done = 0; done < bytes; done += piece)
        work_add(&side->work, mapping_sweep(&side->mapping, done, min_u64(piece, bytes - done),
                                            pattern_from(payload, done), filling));
    return work_submit(&side->work, err);
}

static enum status fill(struct puts *puts, struct put_source *source, struct error *err)
{
    struct put_side *const side = &source->side;
    struct rng rng;

    put_side_shuffle(side, &rng);
    rng_shuffle(&rng, source->order, side->terms.layout.slots);
    if (source->filled) {
        source->state = SOURCE_PUTTING;
        return STATUS_OK;
    }

    const enum status status = put_side_open(puts, side, &rng, err);
    if (status != STATUS_OK)
        return status == STATUS_REFUSED ? STATUS_BUSY : status;
    source->filled = true;
    source->state = SOURCE_FILLING;
    return sweep_source(side, true, err);
}

static uint32_t room_for(const struct puts *puts, struct lease *lease)
{
    struct load load = {0};

    for (uint32_t i = 0; i < PUT_LEASES; i++)
        lease_weigh(puts->context->peers, &puts->sources[i].side.lease, &load);
    return lease_room(puts->context->peers, lease, load);
}

static enum status post_puts(struct puts *puts, struct put_source *source, struct error *err)
{
    struct put_side *const side = &source->side;
    const struct layout *const layout = &side->terms.layout;
    uint32_t room = room_for(puts, &side->lease);
    struct op op = {
        .kind = OP_PUT,
        .local_region = side->mapping.region,
        .remote = source->remote,
        .bytes = layout->bytes,
    };

    if (source->posted == 0 && room > 0 && side->lease.crosses_nodes)
        source->began_ns = clock_ns();
    for (; source->posted < layout->slots; source->posted++) {
        const uint32_t slot = source->order[source->posted];

        if (room-- == 0)
            return STATUS_BUSY;
        op.local = side->mapping.local + layout_offset(layout, side->source_of[slot]);
        op.offset = layout_offset(layout, slot);

        const enum status status = lease_post(puts->context->peers, &side->lease, &op, NULL, err);
        if (status != STATUS_OK)
            return status;
    }
    return side->lease.in_flight == 0 ? STATUS_OK : STATUS_BUSY;
}

static void end_lease(struct puts *puts, struct put_source *source, bool target_is_clean)
{
    const struct layout *const layout = &source->side.terms.layout;
    struct lease *const lease = &source->side.lease;
    const bool pages = layout->bytes == puts->context->pool->config.device->page_bytes;

    /* What the target found wrong would only be found a second time. And if the fault lies in the
     * source, that is best checked at once. */
    if (target_is_clean)
        put_get_check(puts, source);
    source->leases_left = target_is_clean ? source->leases_left - 1 : 0;
    lease->counters.puts = layout->slots;
    lease->counters.put_bytes = (uint64_t)layout->slots * layout->bytes;
    lease_count(puts->context->peers, lease);
    lease_end(lease);
    puts->counters->ops += lease->counters.puts;
    puts->counters->bytes += lease->counters.put_bytes;
    puts->counters->details[pages ? DETAIL_PAGE_PUTS : DETAIL_ODD_PUTS] += layout->slots;
    puts->counters->details[DETAIL_GETS] += target_is_clean;
    puts->counters->details[DETAIL_LEASES]++;
}

static enum status end_sweep(struct puts *puts, struct put_source *source, struct error *err)
{
    struct put_side *const side = &source->side;
    const enum status status = put_side_poll(puts, side, err);

    if (status != STATUS_OK)
        return status;
    work_report(&side->work);
    if (!lease_is_active(&side->lease)) {
        source->filled = false;
        return peers_close_source(puts->context->peers, &side->mapping, source->abandoned, err);
    }
    side->lease.heard_ms = context_now_ms(puts->context);
    source->state = SOURCE_PUTTING;
    return mapping_publish(puts->context->pool, &side->mapping, err);
}

/* Leases that cross nodes must overlap, to hide the latency and to meet many nodes. And nothing is
 * held back while a lease may be hung, or one silent peer would stop all puts. */
static bool may_ask(const struct puts *puts)
{
    uint64_t unlanded_bytes = 0;

    for (uint32_t i = 0; i < PUT_LEASES; i++) {
        const struct put_source *const source = &puts->sources[i];
        const struct layout *const layout = &source->side.terms.layout;
        const struct lease *const lease = &source->side.lease;

        if (!lease_is_active(lease) || lease->crosses_nodes)
            continue;
        if (lease_may_be_hung(puts->context->peers, lease))
            return true;
        if (source->state <= SOURCE_PUTTING)
            unlanded_bytes +=
                (uint64_t)layout->bytes * (layout->slots - source->posted + lease->in_flight);
    }
    return unlanded_bytes <= puts->context->pool->config.cap_bytes / CAP_PER_UNLANDED;
}

/* Between leases: asks for the next, or checks the source and gives it its own pattern back. */
static enum status move_on(struct puts *puts, struct put_source *source, struct error *err)
{
    struct put_side *const side = &source->side;
    const bool more =
        context_wants_more(puts->context, WORKLOAD_PUTS) && peers_has_partner(puts->context->peers);

    if (source->filled && (!more || source->leases_left == 0))
        return sweep_source(side, false, err);
    if (!source->filled && side->mapping.extent)
        mapping_close(puts->context->pool, &side->mapping);
    if (!more || !may_ask(puts) || (!source->filled && !take_source(puts, source)))
        return STATUS_OK;
    source->state = SOURCE_ASKED;
    source->posted = 0;
    return ask(puts, side, err);
}

/* The fabric only reads the source, so that is checked like any other. */
static void abandon(struct put_source *source)
{
    if (source->state > SOURCE_GRANTED) {
        source->abandoned = source->side.lease.serial;
        source->leases_left = 0;
    }
    if (source->state == SOURCE_GETTING)
        source->landing = NULL;
    lease_end(&source->side.lease);
}

static enum status advance(struct puts *puts, struct put_source *source, struct error *err)
{
    struct peers *const peers = puts->context->peers;
    struct put_side *const side = &source->side;
    const bool at_work = lease_is_active(&side->lease) && source->state > SOURCE_ASKED &&
                         source->state < SOURCE_DONE;
    enum status status = at_work ? lease_reassure(peers, &side->lease, VERB_STAY, err) : STATUS_OK;

    if (status != STATUS_OK)
        return status;
    if (side->work.running)
        return end_sweep(puts, source, err);
    if (lease_is_active(&side->lease) && lease_has_failed(peers, &side->lease))
        abandon(source);
    if (!lease_is_active(&side->lease))
        return move_on(puts, source, err);
    if (source->state == SOURCE_GRANTED)
        status = fill(puts, source, err);
    if (source->state == SOURCE_PUTTING && lease_may_post(peers, &side->lease)) {
        status = post_puts(puts, source, err);
        if (status == STATUS_OK)
            status = put_get_post(puts, source, err);
        if (status == STATUS_OK)
            source->state = SOURCE_GETTING;
    }
    if (source->state == SOURCE_GETTING && side->lease.in_flight == 0) {
        source->state = SOURCE_DONE;
        status = lease_send(peers, &side->lease, VERB_DONE, NULL, 0, err);
    }
    return status;
}

static uint32_t oldest_putting(const struct puts *puts)
{
    uint64_t least = UINT64_MAX;
    uint32_t oldest = 0;

    for (uint32_t i = 0; i < PUT_LEASES; i++) {
        const struct put_source *const source = &puts->sources[i];

        if (source->state == SOURCE_PUTTING && source->side.lease.serial < least) {
            least = source->side.lease.serial;
            oldest = i;
        }
    }
    return oldest;
}

enum status put_sources_step(struct puts *puts, struct error *err)
{
    /* The oldest gets the window first, so that leases end one after another and none starves. */
    const uint32_t first = oldest_putting(puts);

    for (uint32_t i = 0; i < PUT_LEASES; i++) {
        const enum status status = advance(puts, &puts->sources[(first + i) % PUT_LEASES], err);

        if (status != STATUS_OK && status != STATUS_BUSY)
            return status;
    }
    return STATUS_OK;
}

static void hear(struct puts *puts, struct put_source *source, const struct message *message)
{
    if (source->state == SOURCE_ASKED && message->verb == VERB_DECLINE) {
        lease_end(&source->side.lease);
    } else if (source->state == SOURCE_ASKED && message->verb == VERB_GRANT) {
        struct put_grant grant;

        memcpy(&grant, message->body, sizeof grant);
        if (grant.slots == 0 || grant.slots > source->side.terms.layout.slots) {
            peers_reject(puts->context->peers, message);
            return;
        }
        source->remote = grant.remote;
        source->side.terms.layout.slots = (uint32_t)grant.slots;
        source->state = SOURCE_GRANTED;
    } else if (source->state == SOURCE_DONE && message->verb == VERB_CHECKED) {
        end_lease(puts, source, message->body[0]);
    }
}

void put_sources_hear(struct puts *puts, const struct message *message)
{
    for (uint32_t i = 0; i < PUT_LEASES; i++) {
        if (lease_hears(puts->context->peers, &puts->sources[i].side.lease, message))
            hear(puts, &puts->sources[i], message);
    }
}
