/* The receiver's side of a stream. A target's guards keep the extent's own pattern. */
#include <inttypes.h>
#include <string.h>

#include "stress/base/text.h"
#include "stress/base/util.h"
#include "stress/verify/scan.h"
#include "stress/workloads/self_test.h"
#include "stress/workloads/stream/stream.h"

/* It lies between those of the two guards. */
#define PAYLOAD_SWEEP 1

static struct pattern incoming(const struct streamer *stream, const struct stream_slot *target)
{
    const struct payload payload = stream_payload(stream, &target->terms, target->lease.peer);

    return pattern_from(payload_pattern(&payload), target->terms.offset);
}

static struct pattern own_pattern(const struct stream_slot *target, uint64_t offset)
{
    return extent_pattern_at(target->mapping.extent, target->mapping.span.address + offset);
}

/* Checks and mends the guards, and does `between` to what lies between them. */
static enum status sweep(struct stream_slot *target, enum slot_state state, struct sweep_op between,
                         struct error *err)
{
    const struct mapping *const mapping = &target->mapping;
    const uint64_t end = STREAM_GUARD_BYTES + target->terms.bytes;

    between.address = mapping->span.address + STREAM_GUARD_BYTES;
    between.bytes = target->terms.bytes;
    work_clear(&target->work);
    work_add(&target->work,
             mapping_sweep(mapping, 0, STREAM_GUARD_BYTES, own_pattern(target, 0), true));
    work_add(&target->work, between);
    work_add(&target->work,
             mapping_sweep(mapping, end, STREAM_GUARD_BYTES, own_pattern(target, end), true));
    target->state = state;
    return work_submit(&target->work, err);
}

/* For a new target, and for one that already holds what is to come. */
static enum status prefill(const struct streamer *stream, struct stream_slot *target,
                           struct error *err)
{
    const struct sweep_op rewrite = {.kind = SWEEP_REWRITE,
                                     .expect = target->held,
                                     .write = pattern_inverse(incoming(stream, target))};

    target->held = rewrite.write;
    return sweep(target, SLOT_FILLING, rewrite, err);
}

/* Whether the host copy has the extent's own pattern from `from` to `to`. */
static bool copy_is_intact(const struct stream_slot *target, uint64_t from, uint64_t to)
{
    const struct sweep_op check = {target->mapping.local + from, to - from, .kind = SWEEP_CHECK,
                                   .expect = own_pattern(target, from)};
    struct mismatches found;

    mismatches_clear(&found);
    scan_sweep(sweeper_fastest(), &check, 0, &found);
    return found.count == 0;
}

/* Only the payload goes from a host copy to the device, so that what has gone wrong in the device's
 * guards is not overwritten. If the fabric wrote beside the payload, the check must see that too.
 */
static enum status collect(const struct streamer *stream, const struct stream_slot *target,
                           struct error *err)
{
    const uint64_t end = STREAM_GUARD_BYTES + target->terms.bytes;
    struct mapping part = target->mapping;

    if (part.copy && copy_is_intact(target, 0, STREAM_GUARD_BYTES) &&
        copy_is_intact(target, end, part.span.bytes)) {
        part.span = (struct block){part.span.address + STREAM_GUARD_BYTES, target->terms.bytes};
        part.local += STREAM_GUARD_BYTES;
    }
    return mapping_collect(stream->context->pool, &part, err);
}

/* Where a CPU has copied the payload, its end is still in the nearest cache, and is read first. */
static enum status check(const struct streamer *stream, struct stream_slot *target,
                         struct error *err)
{
    const struct sweep_op compare = {.kind = SWEEP_CHECK,
                                     .expect = incoming(stream, target),
                                     .descending = stream->cpu_fills_targets};
    const enum status status = collect(stream, target, err);

    return status == STATUS_OK ? sweep(target, SLOT_CHECKING, compare, err) : status;
}

/* Whether each wrong byte of a word is what the target held before. */
static bool is_old_data(const struct stream_slot *target, uint64_t offset, uint64_t expected,
                        uint64_t actual)
{
    const uint64_t old = pattern_word(&target->held, offset / WORD_BYTES);

    for (uint64_t byte = 0xff; byte != 0; byte <<= 8) {
        if ((actual ^ expected) & byte && (actual ^ old) & byte)
            return false;
    }
    return true;
}

/* A check stops once too much is wrong, so the payload's two ends tell how much of it is missing.
 */
static enum status classify_missing(const struct streamer *stream, const struct stream_slot *target,
                                    const struct mismatch *wrong, enum finding_class *class,
                                    struct error *err)
{
    const uint64_t ends[] = {0, target->terms.bytes - WORD_BYTES};
    const uint64_t start = target->mapping.span.address + STREAM_GUARD_BYTES;
    bool whole = wrong->cut_short || wrong->bytes == target->terms.bytes;
    enum status status = STATUS_OK;

    for (size_t i = 0; i < COUNT_OF(ends) && whole && status == STATUS_OK; i++) {
        uint64_t word = 0;

        status = device_read(stream->context->pool->config.device,
                             (struct block){start + ends[i], WORD_BYTES}, &word, err);
        whole = word == pattern_word(&target->held, ends[i] / WORD_BYTES);
    }
    *class = whole ? CLASS_LOST : CLASS_TORN;
    return status;
}

/* As for a put, but for a prefill that is the payload before. A run of wrong words is judged by its
 * middle one, since foreign data may begin within the first, or after it. */
static enum status classify(const struct streamer *stream, const struct stream_slot *target,
                            struct mismatch wrong, enum finding_class *class, struct error *err)
{
    const struct payload payload = stream_payload(stream, &target->terms, target->lease.peer);
    const struct pattern expected = incoming(stream, target);
    const struct slot slot = {target->mapping.span.address + STREAM_GUARD_BYTES,
                              target->terms.bytes, target->terms.offset};

    wrong.foreign_address = wrong.address + round_down(wrong.bytes / 2, WORD_BYTES);

    const uint64_t offset = wrong.foreign_address - slot.address;
    const enum status status =
        device_read(stream->context->pool->config.device,
                    (struct block){wrong.foreign_address, WORD_BYTES}, &wrong.foreign, err);
    const uint64_t right = pattern_word(&expected, offset / WORD_BYTES);

    *class = classify_put(&wrong, &slot, &payload, stream->context->ranks);
    if (status == STATUS_OK && *class != CLASS_BIT_FLIP && wrong.foreign != right &&
        is_old_data(target, offset, right, wrong.foreign))
        return classify_missing(stream, target, &wrong, class, err);
    return status;
}

static enum status report(const struct streamer *stream, const struct stream_slot *target,
                          const struct mismatch *wrong, struct error *err)
{
    const bool in_payload = wrong->sweep == PAYLOAD_SWEEP;
    struct finding finding = finding_of_mismatch(wrong, classify_guard(wrong), WORKLOAD_STREAM);
    const enum status status =
        in_payload ? classify(stream, target, *wrong, &finding.class, err) : STATUS_OK;

    finding.peer = target->lease.peer;
    text_append(finding.detail, sizeof finding.detail, " %s a %s of %" PRIu32 " bytes",
                in_payload ? "of" : "beside", target->terms.way == WAY_PUT ? "put" : "get",
                target->terms.bytes);
    pool_report(stream->context->pool, finding);
    return status;
}

/* Gives the span its own pattern back. `kind` says whether to check it once more. */
static enum status restore(struct stream_slot *target, enum sweep_kind kind, struct error *err)
{
    const struct sweep_op back = {
        .kind = kind, .expect = target->held, .write = own_pattern(target, STREAM_GUARD_BYTES)};

    lease_end(&target->lease);
    return sweep(target, SLOT_RESTORING, back, err);
}

static enum status restore_if_spent(const struct streamer *stream, struct stream_slot *target,
                                    struct error *err)
{
    return stream_slot_is_spent(stream, target) || stream->context->stopping
               ? restore(target, SWEEP_REWRITE, err)
               : STATUS_OK;
}

void stream_target_close(const struct streamer *stream, struct stream_slot *target)
{
    work_report(&target->work);
    mapping_close(stream->context->pool, &target->mapping);
    target->state = SLOT_EMPTY;
}

static enum status end_check(const struct streamer *stream, struct stream_slot *target,
                             struct error *err)
{
    const struct mismatches *const found = &target->work.batch.found;
    enum status status = STATUS_OK;

    for (uint32_t i = 0; i < found->count && status == STATUS_OK; i++)
        status = report(stream, target, &found->list[i], err);
    if (status != STATUS_OK)
        return status;
    target->held = incoming(stream, target);
    target->uses++;
    target->state = SLOT_IDLE;
    lease_end(&target->lease);
    return found->count > 0 ? restore(target, SWEEP_FILL, err)
                            : restore_if_spent(stream, target, err);
}

/* shm completes a put into host memory only after its copy, and a paced rank would stand idle
 * during the get. */
static bool needs_flush(const struct streamer *stream)
{
    return !(stream->cpu_fills_targets && stream->context->peers->fabric->stalls_together);
}

static enum status answer(const struct streamer *stream, struct stream_slot *target, enum verb verb,
                          struct error *err)
{
    const struct stream_answer body = {mapping_remote(&target->mapping, STREAM_GUARD_BYTES),
                                       target->terms.bytes, target->work.batch.found.count == 0,
                                       needs_flush(stream)};

    return lease_send(stream->context->peers, &target->lease, verb, &body, sizeof body, err);
}

static enum status open_to_payload(const struct streamer *stream, struct stream_slot *target,
                                   struct error *err)
{
    target->lease.heard_ms = context_now_ms(stream->context);
    target->state = target->terms.way == WAY_PUT ? SLOT_WAITING : SLOT_POSTING;
    return target->terms.way == WAY_PUT ? answer(stream, target, VERB_GRANT, err) : STATUS_OK;
}

static enum status end_sweep(const struct streamer *stream, struct stream_slot *target,
                             struct error *err)
{
    enum status status = work_poll(&target->work, err);

    if (status != STATUS_OK)
        return status;
    if (target->state == SLOT_CHECKING) {
        stream->context->traffic.received_bytes += target->terms.bytes;
        status = answer(stream, target, VERB_CHECKED, err);
        return status == STATUS_OK ? end_check(stream, target, err) : status;
    }
    if (target->state == SLOT_RESTORING) {
        stream_target_close(stream, target);
        return STATUS_OK;
    }
    work_report(&target->work);
    status = mapping_publish(stream->context->pool, &target->mapping, err);
    return status == STATUS_OK ? open_to_payload(stream, target, err) : status;
}

enum status stream_target_advance(struct streamer *stream, struct stream_slot *target,
                                  struct error *err)
{
    const struct context *const context = stream->context;

    if (target->state == SLOT_EMPTY)
        return STATUS_OK;
    if (target->work.running)
        return end_sweep(stream, target, err);
    if (target->state == SLOT_IDLE)
        return restore_if_spent(stream, target, err);
    if (target->state == SLOT_MOVING && target->lease.in_flight == 0) {
        const enum status status = check(stream, target, err);

        /* Where this thread sweeps, it does so now: a call to the fabric might wait for a peer. */
        return status == STATUS_OK ? end_sweep(stream, target, err) : status;
    }
    if (lease_has_failed(context->peers, &target->lease)) {
        if (target->state == SLOT_POSTING)
            return restore(target, SWEEP_REWRITE, err);
        stream_slot_set_aside(stream, target);
        return STATUS_OK;
    }
    if (target->terms.way == WAY_PUT)
        return STATUS_OK;

    const enum status status = lease_reassure(context->peers, &target->lease, VERB_WAIT, err);
    return status == STATUS_OK && target->state == SLOT_POSTING
               ? stream_slot_post(stream, &stream->targets, target, STREAM_GUARD_BYTES, err)
               : status;
}

/* A target keeps the length of its first payload. The rest of its span is at rest. */
static void begin_target(struct stream_slot *target, uint32_t bytes)
{
    target->terms.bytes =
        (uint32_t)min_u64(bytes, target->mapping.span.bytes - UINT64_C(2) * STREAM_GUARD_BYTES);
    target->held = own_pattern(target, STREAM_GUARD_BYTES);
}

/* An idle target that `bytes` would fill, or else a new one. STATUS_BUSY if there is neither. */
static enum status find_target(struct streamer *stream, uint32_t bytes, struct stream_slot **out,
                               struct error *err)
{
    struct stream_slot *const slots = stream->targets.slots;
    struct stream_slot *too_long = NULL;
    struct stream_slot *empty = NULL;

    for (struct stream_slot *target = slots; target < slots + stream->peak_slots; target++) {
        empty = target->state == SLOT_EMPTY ? target : empty;
        if (target->state != SLOT_IDLE)
            continue;
        *out = target;
        if (target->terms.bytes <= bytes)
            return STATUS_OK;
        too_long = target;
    }

    const enum status status =
        empty ? stream_slot_open(stream, &stream->targets, empty, MAPPING_STREAM_TARGET, err)
              : STATUS_BUSY;
    *out = empty;
    if (status == STATUS_OK)
        begin_target(empty, bytes);
    else if (too_long)
        too_long->spent = true;
    return status;
}

static enum status answer_ask(struct streamer *stream, const struct message *message,
                              struct error *err)
{
    struct peers *const peers = stream->context->peers;
    struct stream_slot *target = NULL;
    struct stream_terms terms;

    memcpy(&terms, message->body, sizeof terms);
    if (terms.way >= WAY_COUNT || terms.bytes == 0 || (terms.bytes | terms.offset) % WORD_BYTES ||
        (uint64_t)terms.offset + terms.bytes > MAX_PAYLOAD_BYTES) {
        peers_reject(peers, message);
        return STATUS_OK;
    }

    const enum status status = find_target(stream, terms.bytes, &target, err);
    if (status != STATUS_OK)
        return status == STATUS_BUSY ? peers_answer(peers, message, VERB_DECLINE, NULL, 0, err)
                                     : status;
    terms.bytes = target->terms.bytes;
    target->terms = terms;
    lease_accept(peers, &target->lease, message);

    /* Payloads that differ in their first word differ in all. */
    const struct pattern next = incoming(stream, target);
    if (target->state == SLOT_EMPTY || pattern_word(&next, 0) == pattern_word(&target->held, 0))
        return prefill(stream, target, err);
    return open_to_payload(stream, target, err);
}

enum status stream_targets_hear(struct streamer *stream, const struct message *message,
                                struct error *err)
{
    if (message->verb == VERB_ASK)
        return answer_ask(stream, message, err);
    for (uint32_t i = 0; i < stream->peak_slots; i++) {
        struct stream_slot *const target = &stream->targets.slots[i];

        if (target->state == SLOT_WAITING &&
            lease_hears(stream->context->peers, &target->lease, message) &&
            message->verb == VERB_DONE)
            target->state = SLOT_MOVING;
    }
    return STATUS_OK;
}

/* Stands in for a sender whose put is lost, and which writes a guard instead. */
enum status stream_targets_prove(struct streamer *stream, struct self_test *self_test,
                                 struct error *err)
{
    struct stream_slot *const target = &stream->targets.slots[0];
    struct pool *const pool = stream->context->pool;
    const uint64_t page_bytes = pool->config.device->page_bytes;

    if (!mapping_take(pool, &target->mapping, &stream->targets.rng, MAPPING_STREAM_TARGET,
                      page_bytes, page_bytes))
        return FAIL(err, STATUS_INTERNAL, "no scratch memory to prove the stream checker");
    begin_target(target, KIB);

    enum status status = prefill(stream, target, err);
    if (status == STATUS_OK)
        status = work_wait(&target->work, err);
    if (status == STATUS_OK) {
        work_report(&target->work);
        status = device_flip(pool->config.device, target->mapping.span.address, UINT32_MAX, err);
    }
    if (status == STATUS_OK)
        status = check(stream, target, err);
    if (status == STATUS_OK)
        status = work_wait(&target->work, err);
    if (status == STATUS_OK)
        status = end_check(stream, target, err);
    if (status == STATUS_OK && target->work.running)
        status = work_wait(&target->work, err);
    if (status != STATUS_OK)
        return status;
    stream_target_close(stream, target);
    return self_test_expect(self_test, BIT(CLASS_LOST) | BIT(CLASS_NEIGHBOR), "stream", err);
}
