#include "stress/workloads/lockstep.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "stress/base/clock.h"
#include "stress/base/util.h"
#include "stress/workloads/partners.h"

/* A ballot's first word is the stamp, this bit and the vote's flags. */
#define BROKEN BIT(VOTE_FLAGS)
#define STAMP_SHIFT (VOTE_FLAGS + 1)

#define TURNS_PER_YIELD 24
#define TURNS_PER_POLL 256

/* A calm rank naps after this many idle turns, and for longer after as many naps. */
#define TURNS_BEFORE_NAP 32
#define SHORT_NAP_MS 1
#define LONG_NAP_MS 8

#define NO_ISLAND UINT32_MAX

static struct pulse *pulse_of(const struct lockstep *lockstep)
{
    return lockstep->rig->pool->config.device->pulse;
}

enum status lockstep_open(struct lockstep *lockstep, struct rig *rig, struct error *err)
{
    enum status status = work_init(&lockstep->work, rig->pool, LOCKSTEP_JOBS, true, err);

    lockstep->rig = rig;
    if (status == STATUS_OK && rig->links)
        status = links_buffer(rig->links, (LOCKSTEP_WORDS + 1) * sizeof *lockstep->words,
                              &lockstep->words_region, err);
    if (lockstep->words_region)
        lockstep->words = host_pointer(lockstep->words_region->range.address);
    return status;
}

void lockstep_close(struct lockstep *lockstep)
{
    work_free(&lockstep->work);
    memset(lockstep, 0, sizeof *lockstep);
}

static enum status progress(struct lockstep *lockstep, struct error *err)
{
    struct links *const links = lockstep->rig->links;
    const uint64_t before = links ? links->activity : 0;
    const enum status status = links ? links_progress(links, err) : STATUS_OK;

    lockstep->idle_turns = links && links->activity != before ? 0 : lockstep->idle_turns + 1;
    if (lockstep->pace == PACE_EAGER &&
        lockstep->idle_turns % TURNS_PER_YIELD == TURNS_PER_YIELD - 1)
        idle_give_way(&lockstep->idle);
    return status;
}

static uint32_t nap_ms(const struct lockstep *lockstep)
{
    if (lockstep->pace == PACE_EAGER || lockstep->idle_turns < TURNS_BEFORE_NAP)
        return 0;
    return lockstep->idle_turns < 2 * TURNS_BEFORE_NAP ? SHORT_NAP_MS : LONG_NAP_MS;
}

static enum status wait_for_round(struct lockstep *lockstep, struct error *err)
{
    struct assembly *const assembly = lockstep->rig->assembly;
    enum status status = STATUS_BUSY;

    lockstep->idle_turns = 0;
    for (uint32_t turn = 1; status == STATUS_BUSY; turn++) {
        const uint32_t wait_ms = nap_ms(lockstep);

        status = progress(lockstep, err);
        if (status != STATUS_OK)
            return status;
        status = wait_ms > 0 || turn % TURNS_PER_POLL == 0
                     ? assembly->poll(assembly, wait_ms, &lockstep->ballots, err)
                     : STATUS_BUSY;
    }
    return status;
}

static uint64_t stamp_of_present(const struct lockstep *lockstep)
{
    uint64_t stamp = 0;

    for (uint32_t rank = 0; rank < lockstep->rig->ranks; rank++)
        stamp += lockstep->ballots[rank].present ? hash_pair(rank, 0) : 0;
    return stamp >> STAMP_SHIFT;
}

/* The ring of those who are present: the others are put on an island of their own. */
static enum status form_ring(struct lockstep *lockstep, struct error *err)
{
    const struct rig *const rig = lockstep->rig;
    struct seat *const seats = calloc(rig->ranks, sizeof *seats);
    struct partners partners = {0};

    if (!seats)
        return FAIL_NO_HEAP(err);
    for (uint32_t rank = 0; rank < rig->ranks; rank++) {
        seats[rank] = rig->seats[rank];
        if (!lockstep->ballots[rank].present)
            seats[rank].island = NO_ISLAND;
    }

    const enum status status =
        partners_open(&partners, seats, rig->ranks, rig->rank, rig->seed, err);
    if (status == STATUS_OK) {
        lockstep->next = partners_next_in_ring(&partners);
        lockstep->previous = partners_previous_in_ring(&partners);
    }
    partners_close(&partners);
    free(seats);
    return status;
}

/* Ranks that saw different first rounds have different stamps, and different rings. */
static void count_votes(struct lockstep *lockstep)
{
    lockstep->flags = 0;
    for (uint32_t rank = 0; rank < lockstep->rig->ranks; rank++) {
        const struct ballot *const ballot = &lockstep->ballots[rank];

        if (!ballot->present)
            continue;
        lockstep->flags |= (uint32_t)ballot->words[0] & (BROKEN - 1);
        lockstep->broken |=
            (ballot->words[0] & BROKEN) || ballot->words[0] >> STAMP_SHIFT != lockstep->stamp;
    }
}

enum status lockstep_round(struct lockstep *lockstep, enum pace pace, struct vote vote,
                           struct error *err)
{
    struct assembly *const assembly = lockstep->rig->assembly;
    struct ballot ballot = {
        .words = {lockstep->stamp << STAMP_SHIFT | (lockstep->broken ? BROKEN : 0) | vote.flags}};

    memcpy(&ballot.words[1], vote.words, sizeof vote.words);
    lockstep->pace = pace;
    assembly->cast(assembly, &ballot);

    const enum status status = wait_for_round(lockstep, err);
    if (status != STATUS_OK)
        return status;
    count_votes(lockstep);
    if (lockstep->rounds++ > 0) {
        lockstep->broken |= stamp_of_present(lockstep) != lockstep->stamp;
        return STATUS_OK;
    }
    lockstep->stamp = stamp_of_present(lockstep);
    return form_ring(lockstep, err);
}

void lockstep_regroup(struct lockstep *lockstep)
{
    lockstep->broken = false;
    lockstep->stamp = 0;
    lockstep->rounds = 0;
}

bool lockstep_vote_of(const struct lockstep *lockstep, uint32_t rank, struct vote *out)
{
    const struct ballot *const ballot = &lockstep->ballots[rank];

    out->flags = (uint32_t)ballot->words[0] & (BROKEN - 1);
    memcpy(out->words, &ballot->words[1], sizeof out->words);
    return ballot->present;
}

uint64_t lockstep_least(const struct lockstep *lockstep, uint32_t word)
{
    uint64_t least = UINT64_MAX;
    struct vote vote;

    for (uint32_t rank = 0; rank < lockstep->rig->ranks; rank++) {
        if (lockstep_vote_of(lockstep, rank, &vote))
            least = min_u64(least, vote.words[word]);
    }
    return least;
}

static enum status hear(void *state, const struct message *message, struct error *err)
{
    struct lockstep *const lockstep = state;

    if (message->verb == VERB_ASK || message->verb == VERB_DONE)
        return lockstep->hooks.serve ? lockstep->hooks.serve(lockstep->hooks.state, message, err)
                                     : STATUS_OK;
    if (lease_hears(lockstep->rig->links, &lockstep->lease, message)) {
        lockstep->answer = *message;
        lockstep->answered = true;
    }
    return STATUS_OK;
}

static void complete(void *state, struct lease *lease, const struct transfer *transfer)
{
    const struct lockstep *const lockstep = state;

    (void)lease;
    if (lockstep->hooks.fetched)
        lockstep->hooks.fetched(lockstep->hooks.state, transfer->args.result);
}

void lockstep_serve(struct lockstep *lockstep, enum workload_id workload,
                    struct lockstep_hooks hooks)
{
    lockstep->hooks = hooks;
    lockstep->rig->links->listeners[workload] = (struct listener){lockstep, hear, complete};
}

void lockstep_begin(struct lockstep *lockstep, enum workload_id workload, enum pace pace)
{
    lockstep->pace = pace;
    lockstep->idle_turns = 0;
    lease_begin(lockstep->rig->links, &lockstep->lease, workload, lockstep->next);
}

/* One turn of waiting for the next rank. */
static enum status wait_for_next(struct lockstep *lockstep, struct error *err)
{
    struct assembly *const assembly = lockstep->rig->assembly;
    const uint32_t wait_ms = nap_ms(lockstep);
    const struct ballot *unused = NULL;
    enum status status = STATUS_OK;

    if (wait_ms > 0)
        clock_sleep_ns(wait_ms * NS_PER_MS);
    /* Between rounds this only takes in news of lost ranks. */
    if (wait_ms > 0 || lockstep->idle_turns % TURNS_PER_POLL == TURNS_PER_POLL - 1)
        status = assembly->poll(assembly, 0, &unused, err);
    pulse_beat(pulse_of(lockstep));
    if (status == STATUS_OK)
        status = progress(lockstep, err);
    lockstep->broken |= lease_has_failed(lockstep->rig->links, &lockstep->lease);
    return status;
}

enum status lockstep_post(struct lockstep *lockstep, const struct op *op,
                          const struct atomic_args *args, struct error *err)
{
    enum status status = STATUS_OK;

    while (status == STATUS_OK && !lockstep->broken) {
        status = lease_post(lockstep->rig->links, &lockstep->lease, op, args, err);
        if (status != STATUS_BUSY)
            break;
        status = wait_for_next(lockstep, err);
    }
    return status;
}

enum status lockstep_drain(struct lockstep *lockstep, uint32_t most_in_flight, struct error *err)
{
    enum status status = STATUS_OK;

    while (status == STATUS_OK && !lockstep->broken && lockstep->lease.in_flight > most_in_flight)
        status = wait_for_next(lockstep, err);
    return status;
}

enum status lockstep_flush(struct lockstep *lockstep, struct remote remote, struct error *err)
{
    const struct op get = {
        .kind = OP_GET,
        .local = host_address(&lockstep->words[LOCKSTEP_WORDS]),
        .local_region = lockstep->words_region,
        .remote = remote,
        .bytes = WORD_BYTES,
    };
    enum status status = lockstep_drain(lockstep, 0, err);

    if (status == STATUS_OK)
        status = lockstep_post(lockstep, &get, NULL, err);
    return status == STATUS_OK ? lockstep_drain(lockstep, 0, err) : status;
}

enum status lockstep_ask(struct lockstep *lockstep, enum verb verb, const void *body,
                         size_t body_bytes, struct error *err)
{
    if (lockstep->broken)
        return STATUS_OK;
    lockstep->answered = false;

    enum status status =
        lease_send(lockstep->rig->links, &lockstep->lease, verb, body, body_bytes, err);
    while (status == STATUS_OK && !lockstep->broken && !lockstep->answered)
        status = wait_for_next(lockstep, err);
    return status;
}

/* A vote that no other kind of round has: a rank that knows of a loss may be in another. */
static uint64_t delivery_to(const struct lockstep *lockstep, uint32_t rank)
{
    return hash_pair(lockstep->stamp, rank);
}

enum status lockstep_end(struct lockstep *lockstep, bool *delivered, struct error *err)
{
    struct vote vote = {
        .words = {delivery_to(lockstep, lockstep->broken ? NO_RANK : lockstep->next)}};

    lease_end(&lockstep->lease);

    const enum status status = lockstep_round(lockstep, lockstep->pace, vote, err);
    lockstep->hooks = (struct lockstep_hooks){0};
    *delivered = status == STATUS_OK && lockstep_vote_of(lockstep, lockstep->previous, &vote) &&
                 vote.words[0] == delivery_to(lockstep, lockstep->rig->rank);
    return status;
}

enum status lockstep_run_jobs(struct lockstep *lockstep, struct error *err)
{
    struct work *const work = &lockstep->work;
    enum status status = work_submit(work, err);

    while (status == STATUS_OK) {
        const uint64_t jobs_done = work->pool->jobs_done;

        pulse_beat(pulse_of(lockstep));
        status = work_poll(work, err);
        if (status != STATUS_BUSY)
            break;
        if (work->pool->jobs_done == jobs_done)
            sched_yield();
        status = STATUS_OK;
    }
    return status;
}
