/* The sender's side of a stream. */
#include <string.h>

#include "stress/base/text.h"
#include "stress/base/util.h"
#include "stress/verify/scan.h"
#include "stress/workloads/puts/cells.h"
#include "stress/workloads/stream/stream.h"

/* Each lease starts a cache line further into its source, so that it differs in every word from the
 * one before, which the target most likely still holds. */
#define SHIFT_BYTES 64
#define SHIFTS 7

#define WAY_MS 16

_Static_assert((SHIFTS - 1) * SHIFT_BYTES + WORD_BYTES < 2 * STREAM_GUARD_BYTES,
               "more than a word of the source follows each payload");

static struct payload own_payload(const struct streamer *stream, const struct stream_slot *source)
{
    return stream_payload(stream, &source->terms, stream->context->rank);
}

static enum status sweep(const struct streamer *stream, struct stream_slot *source, bool filling,
                         struct error *err)
{
    const struct payload payload = own_payload(stream, source);

    work_clear(&source->work);
    work_add(&source->work, mapping_sweep(&source->mapping, 0, source->mapping.span.bytes,
                                          payload_pattern(&payload), filling));
    source->state = filling ? SLOT_FILLING : SLOT_RESTORING;
    return work_submit(&source->work, err);
}

static enum status fill(struct streamer *stream, struct stream_slot *source, struct error *err)
{
    const enum status status =
        stream_slot_open(stream, &stream->sources, source, MAPPING_STREAM_SOURCE, err);

    if (status != STATUS_OK)
        return status;
    source->terms.filling = ++stream->fillings;
    source->terms.previous =
        extent_pattern_at(source->mapping.extent, source->mapping.span.address);
    return sweep(stream, source, true, err);
}

static enum status end_sweep(const struct streamer *stream, struct stream_slot *source,
                             struct error *err)
{
    const enum status status = work_poll(&source->work, err);

    if (status != STATUS_OK)
        return status;
    work_report(&source->work);
    if (source->state == SLOT_RESTORING) {
        source->state = SLOT_EMPTY;
        return peers_close_source(stream->context->peers, &source->mapping, source->abandoned, err);
    }
    source->state = SLOT_IDLE;
    return mapping_publish(stream->context->pool, &source->mapping, err);
}

static uint32_t choose_partner(struct streamer *stream)
{
    struct context *const context = stream->context;

    if (!stream_is_in_peak(stream))
        return peers_next_partner(context->peers, &stream->tour);

    const uint32_t partner = partners_of_turn(&context->peers->partners, context->cycle);
    if (partner != context->traffic.partner)
        context->traffic.partner_bytes = 0;
    context->traffic.partner = partner;
    return partner;
}

/* A put one way and a get the other way take the same lock on shm, and on tcp they are slower than
 * two of a kind. So in a peak on a software provider, all workers put, and then all get. */
static uint32_t choose_way(const struct streamer *stream, const struct stream_slot *source)
{
    const struct context *const context = stream->context;

    if (stream_is_in_peak(stream) && context->peers->fabric->copies_by_cpu)
        return (uint32_t)(context->slice_ms / WAY_MS % WAY_COUNT);
    return (source->uses + source->terms.filling + 1) % WAY_COUNT;
}

static enum status ask(struct streamer *stream, struct stream_slot *source, struct error *err)
{
    struct peers *const peers = stream->context->peers;
    struct stream_terms *const terms = &source->terms;

    terms->way = choose_way(stream, source);
    terms->offset = source->uses % SHIFTS * SHIFT_BYTES;
    terms->bytes = (uint32_t)source->mapping.span.bytes - 2 * STREAM_GUARD_BYTES;
    terms->remote = terms->way == WAY_GET ? mapping_remote(&source->mapping, terms->offset)
                                          : (struct remote){0};
    source->state = terms->way == WAY_GET ? SLOT_CHECKING : SLOT_WAITING;
    source->held_steps = 0;
    lease_begin(peers, &source->lease, WORKLOAD_STREAM, choose_partner(stream));
    return lease_send(peers, &source->lease, VERB_ASK, terms, sizeof *terms, err);
}

static uint64_t last_word(const struct streamer *stream, const struct stream_slot *source)
{
    const struct payload payload = own_payload(stream, source);
    const struct pattern pattern = payload_pattern(&payload);

    return pattern_word(&pattern, (source->terms.offset + source->terms.bytes) / WORD_BYTES - 1);
}

/* A NIC may report a put complete before it has landed. A get forces it into the target's memory.
 */
static enum status flush(const struct streamer *stream, struct stream_slot *source,
                         struct error *err)
{
    const struct op get = {.kind = OP_GET,
                           .remote = source->terms.remote,
                           .offset = source->terms.bytes - WORD_BYTES,
                           .bytes = WORD_BYTES};
    const struct atomic_args landing = {.operand = ~last_word(stream, source)};
    const enum status status =
        lease_post(stream->context->peers, &source->lease, &get, &landing, err);

    if (status == STATUS_OK)
        source->state = SLOT_FLUSHING;
    return status;
}

void stream_source_complete(void *state, struct lease *lease, const struct transfer *transfer)
{
    (void)state;
    if (!transfer->op.streams)
        CONTAINER_OF(lease, struct stream_slot, lease)->read_back = transfer->args.operand;
}

static void check_read_back(const struct streamer *stream, const struct stream_slot *source)
{
    const struct payload payload = own_payload(stream, source);
    const uint64_t address = host_address(&source->read_back);
    const struct slot slot = {address, WORD_BYTES,
                              source->terms.offset + source->terms.bytes - WORD_BYTES};
    const struct sweep_op check = {address, WORD_BYTES, .kind = SWEEP_CHECK,
                                   .expect = {.bits = last_word(stream, source)}};
    struct mismatches found;

    mismatches_clear(&found);
    scan_sweep(sweeper_fastest(), &check, 0, &found);
    if (found.count == 0)
        return;

    struct finding finding =
        transfer_finding(stream->context, &found.list[0], &slot, &payload, WORKLOAD_STREAM);
    finding.peer = source->lease.peer;
    text_append(finding.detail, sizeof finding.detail,
                " after a get of a word that is right at the peer");
    pool_report(stream->context->pool, finding);
}

static void end_lease(const struct streamer *stream, struct stream_slot *source, bool clean)
{
    struct context *const context = stream->context;
    struct workload_counters *const counters = &context->counters->workloads[WORKLOAD_STREAM];
    const uint32_t bytes = source->terms.bytes;

    if (clean && source->terms.way == WAY_PUT && source->flushes)
        check_read_back(stream, source);
    counters->ops++;
    counters->bytes += bytes;
    counters->details[source->terms.way]++;
    context->traffic.sent_bytes += bytes;
    context->traffic.partner_bytes += source->lease.peer == context->traffic.partner ? bytes : 0;
    source->lease.counters.puts = 1;
    lease_count(context->peers, &source->lease);
    lease_end(&source->lease);
    source->uses++;
    /* If the fault lies in the source, that is best checked at once. */
    source->spent = !clean;
    source->state = SLOT_IDLE;
}

/* A peer that is only late may yet get the source and check it, so that must keep its payload. */
static void abandon(const struct streamer *stream, struct stream_slot *source)
{
    if (source->terms.way == WAY_GET) {
        stream_slot_set_aside(stream, source);
        return;
    }
    source->abandoned = source->lease.serial;
    source->spent = true;
    source->state = SLOT_IDLE;
    lease_end(&source->lease);
}

static enum status put(struct streamer *stream, struct stream_slot *source, struct error *err)
{
    struct peers *const peers = stream->context->peers;
    const enum status status = lease_reassure(peers, &source->lease, VERB_STAY, err);

    if (status != STATUS_OK || source->lease.in_flight > 0)
        return status;
    if (source->state == SLOT_POSTING)
        return stream_slot_post(stream, &stream->sources, source, source->terms.offset, err);
    if (source->state == SLOT_MOVING && source->flushes)
        return flush(stream, source, err);
    source->state = SLOT_CHECKING;
    return lease_send(peers, &source->lease, VERB_DONE, NULL, 0, err);
}

enum status stream_source_advance(struct streamer *stream, struct stream_slot *source,
                                  struct error *err)
{
    const struct context *const context = stream->context;

    if (source->work.running)
        return end_sweep(stream, source, err);
    if (lease_is_active(&source->lease)) {
        if (lease_has_failed(context->peers, &source->lease))
            abandon(stream, source);
        else if (source->state != SLOT_WAITING && source->state != SLOT_CHECKING)
            return put(stream, source, err);
        return STATUS_OK;
    }

    const bool more =
        context_wants_more(context, WORKLOAD_STREAM) && peers_has_partner(context->peers);
    if (source->state == SLOT_EMPTY)
        return more ? fill(stream, source, err) : STATUS_OK;
    if (!more || stream_slot_is_spent(stream, source))
        return sweep(stream, source, false, err);
    return pacing_lets_ask(stream) ? ask(stream, source, err) : STATUS_OK;
}

static void hear(const struct streamer *stream, struct stream_slot *source,
                 const struct message *message)
{
    const bool has_only_asked = source->terms.way == WAY_GET || source->state == SLOT_WAITING;
    const bool granted = message->verb == VERB_GRANT && source->state == SLOT_WAITING;
    const bool checked = message->verb == VERB_CHECKED && source->state == SLOT_CHECKING;
    struct stream_answer answer;

    if (message->verb == VERB_DECLINE && has_only_asked) {
        lease_end(&source->lease);
        source->state = SLOT_IDLE;
    }
    if (!granted && !checked)
        return;
    memcpy(&answer, message->body, sizeof answer);
    if (answer.bytes == 0 || answer.bytes > source->terms.bytes || answer.bytes % WORD_BYTES != 0) {
        peers_reject(stream->context->peers, message);
        return;
    }
    source->terms.bytes = answer.bytes;
    if (checked) {
        end_lease(stream, source, answer.clean);
        return;
    }
    source->terms.remote = answer.remote;
    source->flushes = answer.needs_flush;
    source->state = SLOT_POSTING;
}

void stream_sources_hear(struct streamer *stream, const struct message *message)
{
    for (uint32_t i = 0; i < stream->peak_slots; i++) {
        struct stream_slot *const source = &stream->sources.slots[i];

        if (lease_hears(stream->context->peers, &source->lease, message))
            hear(stream, source, message);
    }
}
