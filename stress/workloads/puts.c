/* The puts workload: random-order puts into memory leased from partners. */
#include "stress/workloads/puts.h"

#include <stdlib.h>

#include "stress/workloads/trial.h"

/* One loan in this many is mapped anew, to expose a registration that outlived its pages. */
#define REMAP_EVERY 16

#define MAX_SWEEP_CREDIT (1 << 20)

/* Turns. Sweeps for others go on while this rank's own puts are held up, and often enough that the
 * mixer never takes it for idle and yields its CPU. */
#define FREE_SWEEP_EVERY 16

void put_side_shuffle(struct put_side *side, struct rng *rng)
{
    *rng = (struct rng){side->terms.order_seed};
    rng_shuffle(rng, side->source_of, side->terms.layout.slots);
}

enum status put_side_open(struct puts *puts, struct put_side *side, struct rng *rng,
                          struct error *err)
{
    struct pool *const pool = puts->rig->pool;

    if (rng_below(rng, REMAP_EVERY) == 0 && loan_can_remap(pool)) {
        const enum status status = loan_remap(pool, &side->loan, &side->work, err);

        if (status != STATUS_OK)
            return status;
        puts->tally->details[DETAIL_REMAPS]++;
    }
    return loan_open(pool, &side->loan, err);
}

/* A rank that sweeps does not poll, which stalls its partners too. If each sweeps a little for each
 * put that completes, they lose that time together and not one after the other. */
static void on_done(void *state, struct lease *lease, const struct transfer *transfer)
{
    struct puts *const puts = state;
    const int64_t stride = CONTAINER_OF(lease, struct put_side, lease)->terms.layout.stride;
    /* A little more than is needed: two passes at the target, and two at a dynamic source. */
    const int64_t half_passes = puts->rig->pool->exposure.dynamic ? 10 : 5;

    (void)transfer;
    if (puts->sweep_credit < MAX_SWEEP_CREDIT)
        puts->sweep_credit += stride * half_passes / 2;
}

enum status put_side_poll(struct puts *puts, struct put_side *side, struct error *err)
{
    struct work *const work = &side->work;
    const int64_t job_bytes = (int64_t)(side->loan.span.bytes / work->batch.count);
    bool free_turn = puts_in_flight(puts) == 0 || puts->rig->links->turns % FREE_SWEEP_EVERY == 0;
    enum status status = STATUS_BUSY;

    for (bool moves = true; status == STATUS_BUSY && moves && (free_turn || puts->sweep_credit > 0);
         free_turn = false) {
        const uint32_t before = work->finished;

        status = work_poll(work, err);
        moves = work->finished > before;
        if (!free_turn)
            puts->sweep_credit -= job_bytes * (work->finished - before);
    }
    return status;
}

void put_side_abandon(struct puts *puts, struct put_side *side, bool touched)
{
    if (touched)
        loan_set_aside(puts->rig->pool, &side->loan);
    else
        loan_close(puts->rig->pool, &side->loan);
    lease_end(&side->lease);
}

static enum status on_message(void *state, const struct message *message, struct error *err)
{
    if (message->verb == VERB_ASK || message->verb == VERB_DONE || message->verb == VERB_STAY)
        return put_targets_hear(state, message, err);
    put_sources_hear(state, message);
    return STATUS_OK;
}

static enum status puts_step(void *state, struct error *err)
{
    const enum status status = put_sources_step(state, err);

    return status == STATUS_OK ? put_targets_step(state, err) : status;
}

static bool puts_drained(const void *state)
{
    const struct puts *const puts = state;

    for (uint32_t i = 0; i < PUT_LEASES; i++) {
        if (puts->sources[i].side.loan.extent)
            return false;
    }
    return !rig_wants_more(puts->rig, WORKLOAD_PUTS) || !links_has_partner(puts->rig->links);
}

static enum status init_side(struct put_side *side, struct pool *pool, struct error *err)
{
    side->work.workload = WORKLOAD_PUTS;
    return work_init(&side->work, pool, 2 * MAX_SLOTS + 2, true, err);
}

static enum status create(struct rig *rig, void **state, struct error *err)
{
    struct puts *const puts = calloc(1, sizeof *puts);

    if (!puts)
        return FAIL_NO_HEAP(err);
    *state = puts;
    puts->rig = rig;
    puts->tally = &rig->tally->workloads[WORKLOAD_PUTS];
    puts->rng = rng_stream(rig->seed, STREAM_PUTS, rig->rank);
    puts->target_rng = (struct rng){rng_next(&puts->rng)};

    enum status status = STATUS_OK;
    for (uint32_t i = 0; i < PUT_LEASES && status == STATUS_OK; i++)
        status = init_side(&puts->sources[i].side, rig->pool, err);
    for (uint32_t i = 0; i < MAX_TARGET_LOANS && status == STATUS_OK; i++)
        status = init_side(&puts->targets[i].side, rig->pool, err);
    return status;
}

static enum status puts_start(struct rig *rig, void **state, struct error *err)
{
    const enum status status = create(rig, state, err);
    struct puts *const puts = *state;

    if (status != STATUS_OK)
        return status;
    rig->links->listeners[WORKLOAD_PUTS] = (struct listener){puts, on_message, on_done};
    puts->tour = partners_tour(&rig->links->partners, 0);
    return STATUS_OK;
}

static void finish_side(struct puts *puts, struct put_side *side, bool touched)
{
    work_free(&side->work);
    if (side->loan.extent)
        put_side_abandon(puts, side, touched);
}

static void puts_finish(void *state)
{
    struct puts *const puts = state;

    for (uint32_t i = 0; i < PUT_LEASES; i++)
        finish_side(puts, &puts->sources[i].side, puts->sources[i].filled);
    for (uint32_t i = 0; i < MAX_TARGET_LOANS; i++)
        finish_side(puts, &puts->targets[i].side, puts->targets[i].state > TARGET_ASKED);
    free(puts);
}

static enum status puts_prove(struct trial *trial, struct error *err)
{
    void *state = NULL;
    enum status status = create(&trial->rig, &state, err);

    if (status == STATUS_OK)
        status = put_targets_prove(state, trial, err);
    if (state)
        puts_finish(state);
    return status;
}

const struct workload puts_workload = {
    .name = "puts",
    .summary = "random-order page puts under dynamic pinning",
    .needs_fabric = true,
    .details_name = "variants",
    .details =
        {
            [DETAIL_LEASES] = "leases",
            [DETAIL_PAGE_PUTS] = "page_sized",
            [DETAIL_ODD_PUTS] = "other_sized",
            [DETAIL_GETS] = "gets",
            [DETAIL_REMAPS] = "remaps",
        },
    .prove = puts_prove,
    .start = puts_start,
    .step = puts_step,
    .drained = puts_drained,
    .finish = puts_finish,
};
