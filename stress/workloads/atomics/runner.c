/* The initiator's side of an atomics lease. */
#include <string.h>

#include "stress/base/util.h"
#include "stress/workloads/atomics/atomics.h"

#define ORDERED_OPS 32
#define GUEST_OPS 128

/* Windowed series start this short and double, so that a brief run meets every variant. */
#define FIRST_WINDOWED_OPS 64

/* Every fourth compare-swap has the wrong comparand, and must leave the word alone. */
#define FAILING_COMPARE_EVERY 4

/* A windowed series runs beside each slow one. */
static const enum variant cycle[] = {
    VARIANT_WINDOWED,  VARIANT_ONE_AT_A_TIME, VARIANT_WINDOWED,
    VARIANT_CONTENDED, VARIANT_WINDOWED,      VARIANT_SWAP,
    VARIANT_WINDOWED,  VARIANT_COMPARE_SWAP,  VARIANT_WINDOWED,
};

static bool is_ordered(enum variant variant)
{
    return variant != VARIANT_WINDOWED && variant != VARIANT_CONTENDED;
}

static bool compare_fails(const struct runner *runner, uint64_t nth)
{
    return runner->terms.variant == VARIANT_COMPARE_SWAP &&
           nth % FAILING_COMPARE_EVERY == FAILING_COMPARE_EVERY - 1;
}

static struct atomic_terms next_terms(struct atomics *atomics)
{
    const uint64_t nth = atomics->leases_begun;
    const enum variant variant = cycle[nth % COUNT_OF(cycle)];
    const bool swaps = variant == VARIANT_SWAP || variant == VARIANT_COMPARE_SWAP;
    struct atomic_terms terms = {.variant = variant, .share = ORDERED_OPS};

    if (variant == VARIANT_CONTENDED)
        terms.share = GUEST_OPS;
    if (variant == VARIANT_WINDOWED)
        terms.share = (uint32_t)min_u64(
            (uint64_t)FIRST_WINDOWED_OPS << min_u64(nth / COUNT_OF(cycle), 16), MAX_SEQUENCE_OPS);
    terms.sequence = (struct sequence){
        .base = rng_next(&atomics->rng),
        .step = swaps ? rng_next(&atomics->rng) | 3 : 1,
        /* The cycle's length is odd, so each variant gets both widths. */
        .width = nth % 2 == 0 ? sizeof(uint64_t) : sizeof(uint32_t),
        .ops = terms.share,
    };
    /* Adds start at 0, or just below where the carry runs through 32 bits. */
    if (!swaps)
        terms.sequence.base =
            terms.sequence.base % 2 ? 0 : (terms.sequence.base | UINT32_MAX) - terms.share / 2;
    return terms;
}

static enum status begin(struct atomics *atomics, struct runner *runner, struct error *err)
{
    struct peers *const peers = atomics->context->peers;
    const struct atomic_terms terms = next_terms(atomics);

    atomics->leases_begun++;
    if (terms.variant == VARIANT_CONTENDED)
        return words_hold_contest(atomics, &terms, err);
    lease_begin(peers, &runner->lease, WORKLOAD_ATOMICS,
                peers_next_partner(peers, &atomics->tours[terms.variant]));
    runner->state = RUNNER_ASKED;
    return lease_send(peers, &runner->lease, VERB_ASK, &terms, sizeof terms, err);
}

static uint32_t room_for(const struct atomics *atomics, struct lease *lease)
{
    struct load load = {0};

    for (uint32_t i = 0; i < COUNT_OF(atomics->runners); i++)
        lease_weigh(atomics->context->peers, &atomics->runners[i].lease, &load);
    return lease_room(atomics->context->peers, lease, load);
}

static enum status post_one(struct atomics *atomics, struct runner *runner, struct error *err)
{
    const struct sequence *const sequence = &runner->terms.sequence;
    const uint64_t steps = runner->account.fetches.steps;
    struct op op = {.kind = OP_FETCH_ADD, .remote = runner->terms.remote, .bytes = sequence->width};
    /* The result starts as a value that no fetch returns, in case none is written. */
    struct atomic_args args = {1, 0, sequence_value(sequence, UINT64_C(1) << 31)};

    if (sequence->step != 1) {
        op.kind = runner->terms.variant == VARIANT_SWAP ? OP_SWAP : OP_COMPARE_SWAP;
        args.operand = sequence_value(sequence, steps + 1);
        args.compare = sequence_value(sequence, steps);
        /* Wrong in one bit only, and in a different one each time. */
        if (compare_fails(runner, runner->posted))
            args.compare ^= UINT64_C(1) << (sequence->base + runner->posted) % (8 * op.bytes);
    }
    if (is_ordered(runner->terms.variant))
        lease_time_trip(&runner->lease);
    return lease_post(atomics->context->peers, &runner->lease, &op, &args, err);
}

void runners_complete(void *state, struct lease *lease, const struct transfer *transfer)
{
    struct runner *const runner = CONTAINER_OF(lease, struct runner, lease);
    const struct sequence *const sequence = &runner->terms.sequence;
    struct atomic_account *const account = &runner->account;

    (void)state;
    if (is_ordered(runner->terms.variant))
        sequence_note_ordered(sequence, &account->fetches, transfer->args.result,
                              !compare_fails(runner, account->ops));
    else
        sequence_note_unordered(sequence, &account->fetches, &runner->fetched,
                                transfer->args.result);
    account->ops++;
}

static enum status run(struct atomics *atomics, struct runner *runner, struct error *err)
{
    const struct context *const context = atomics->context;
    const uint32_t own_window = is_ordered(runner->terms.variant) ? 1 : context->window;
    const bool guest = runner->terms.variant == VARIANT_CONTENDED;
    enum status status = lease_reassure(context->peers, &runner->lease, VERB_STAY, err);

    if (context->stopping && runner->posted >= ORDERED_OPS)
        runner->terms.share = runner->posted;
    for (uint32_t room = room_for(atomics, &runner->lease);
         status == STATUS_OK && room > 0 && runner->lease.in_flight < own_window &&
         runner->posted < runner->terms.share;
         room--) {
        status = post_one(atomics, runner, err);
        runner->posted += status == STATUS_OK;
    }
    if (status != STATUS_OK || runner->account.ops < runner->terms.share)
        return status;
    status = lease_send(context->peers, &runner->lease, guest ? VERB_LEAVE : VERB_DONE,
                        &runner->account, sizeof runner->account, err);
    runner->state = RUNNER_DONE;
    if (guest)
        lease_end(&runner->lease);
    return status;
}

enum status runners_step(struct atomics *atomics, struct error *err)
{
    struct peers *const peers = atomics->context->peers;

    /* The runner that posts first changes at each step, so that none is starved of the window. */
    atomics->first_runner++;
    for (uint32_t i = 0; i < COUNT_OF(atomics->runners); i++) {
        const uint32_t index = (atomics->first_runner + i) % COUNT_OF(atomics->runners);
        struct runner *const runner = &atomics->runners[index];
        enum status status = STATUS_OK;

        if (!lease_is_active(&runner->lease)) {
            if (index < OWN_RUNNERS && context_wants_more(atomics->context, WORKLOAD_ATOMICS) &&
                peers_has_partner(peers))
                status = begin(atomics, runner, err);
        } else if (lease_has_failed(peers, &runner->lease)) {
            lease_end(&runner->lease);
        } else if (runner->state == RUNNER_RUNNING) {
            status = run(atomics, runner, err);
        }
        if (status != STATUS_OK && status != STATUS_BUSY)
            return status;
    }
    return STATUS_OK;
}

static void start_running(struct peers *peers, struct runner *runner, const struct message *grant)
{
    *runner = (struct runner){.lease = runner->lease, .state = RUNNER_RUNNING};
    memcpy(&runner->terms, grant->body, sizeof runner->terms);
    if (!atomic_terms_are_sound(&runner->terms, grant->verb == VERB_INVITE)) {
        peers_reject(peers, grant);
        lease_end(&runner->lease);
    }
}

static enum status answer_invitation(struct atomics *atomics, const struct message *message,
                                     struct error *err)
{
    const struct atomic_account nothing = {0};

    for (uint32_t i = OWN_RUNNERS; i < COUNT_OF(atomics->runners); i++) {
        struct runner *const runner = &atomics->runners[i];

        if (!lease_is_active(&runner->lease)) {
            lease_accept(atomics->context->peers, &runner->lease, message);
            start_running(atomics->context->peers, runner, message);
            return STATUS_OK;
        }
    }
    return peers_answer(atomics->context->peers, message, VERB_LEAVE, &nothing, sizeof nothing,
                        err);
}

enum status runners_hear(struct atomics *atomics, const struct message *message, struct error *err)
{
    if (message->verb == VERB_INVITE)
        return answer_invitation(atomics, message, err);
    for (uint32_t i = 0; i < OWN_RUNNERS; i++) {
        struct runner *const runner = &atomics->runners[i];

        if (!lease_hears(atomics->context->peers, &runner->lease, message))
            continue;
        if (runner->state == RUNNER_ASKED && message->verb == VERB_GRANT) {
            start_running(atomics->context->peers, runner, message);
        } else if (runner->state == RUNNER_ASKED && message->verb == VERB_DECLINE) {
            lease_end(&runner->lease);
        } else if (runner->state == RUNNER_DONE && message->verb == VERB_CHECKED) {
            atomics_count(atomics, &runner->terms, runner->account.ops);
            runner->lease.counters.atomics = runner->account.ops;
            lease_count(atomics->context->peers, &runner->lease);
            lease_end(&runner->lease);
        }
    }
    return STATUS_OK;
}
