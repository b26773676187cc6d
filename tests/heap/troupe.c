#include "tests/heap/troupe.h"

#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "devices/host/host.h"
#include "faults/wrappers.h"
#include "stress/pool/loan.h"

#define STACK_BYTES MIB
#define WINDOW 4

/* Ends a test that hangs. */
#define MOST_TURNS 1000000

/* The C library's functions have no argument to carry it. */
static struct player *running;

static void give_way(void)
{
    struct player *const self = running;

    if (self)
        swapcontext(&self->context, &self->troupe->context);
}

/* These two replace the C library's. */
int sched_yield(void)
{
    give_way();
    return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int nanosleep(const struct timespec *wanted, struct timespec *left)
{
    (void)wanted;
    (void)left;
    give_way();
    return 0;
}

uint32_t troupe_rank(void)
{
    return running->rig.rank;
}

static void take_finding(struct sink *sink, const struct finding *finding)
{
    const struct player *const player = CONTAINER_OF(sink, struct player, sink);
    struct troupe *const troupe = player->troupe;

    REQUIRE(troupe->found_count < MAX_TROUPE_FINDINGS && finding_is_well_formed(finding), "%s",
            finding->detail);
    troupe->found[troupe->found_count++] = (struct sighting){*finding, player->rig.rank};
}

static void cast(struct assembly *assembly, const struct ballot *ballot)
{
    struct player *const player = CONTAINER_OF(assembly, struct player, assembly);

    REQUIRE(!player->waits, "two ballots in one round");
    player->cast = *ballot;
    player->cast.present = 1;
    player->waits = true;
    player->dead = ++player->rounds == player->dies_in_round;
}

static enum status poll_round(struct assembly *assembly, uint32_t wait_ms,
                              const struct ballot **by_rank, struct error *err)
{
    struct player *const player = CONTAINER_OF(assembly, struct player, assembly);
    const struct troupe *const troupe = player->troupe;

    (void)wait_ms;
    if (player->dead)
        return FAIL(err, STATUS_UNAVAILABLE, "dead");
    give_way();
    for (uint32_t rank = 0; rank < troupe->casting.ranks; rank++) {
        const struct player *const other = &troupe->players[rank];

        /* Those that still hear its last ballot learn of its death only a round later. */
        if (other->dead && links_reaches(player->rig.links, rank) &&
            (!(other->still_heard_by & BIT(player->rig.rank)) || player->rounds > other->rounds))
            links_lose(player->rig.links, rank);
    }
    *by_rank = player->seen;
    return player->waits ? STATUS_BUSY : STATUS_OK;
}

static void end_round_if_complete(struct troupe *troupe)
{
    const uint32_t ranks = troupe->casting.ranks;

    for (uint32_t rank = 0; rank < ranks; rank++) {
        if (!troupe->players[rank].waits && !troupe->players[rank].gone)
            return;
    }
    for (uint32_t i = 0; i < ranks * ranks; i++) {
        const struct player *const from = &troupe->players[i % ranks];
        const bool heard = from->waits && (!from->dead || (from->still_heard_by & BIT(i / ranks)));

        troupe->players[i / ranks].seen[i % ranks] = heard ? from->cast : (struct ballot){0};
    }
    for (uint32_t rank = 0; rank < ranks; rank++)
        troupe->players[rank].waits = false;
}

static enum status equip(struct troupe *troupe, struct player *player, struct error *err)
{
    const struct casting *const casting = &troupe->casting;
    enum status status =
        casting->reach == REACH_HOST
            ? host_device_open(1, sweeper_fastest(), &troupe->pulse, &player->bare, err)
            : opaque_device_open(&troupe->pulse, &player->bare, err);

    player->device = player->bare;
    player->fabric = net_open(&troupe->net, player->rig.rank, &troupe->pulse);
    if (status == STATUS_OK)
        status = faults_wrap_device(&player->faults, &player->device, err);
    if (status == STATUS_OK)
        status = faults_wrap_fabric(&player->faults, player->device, &player->fabric, err);

    const struct pool_config config = {
        .device = player->device,
        .sink = &player->sink,
        .tally = &player->tally.pool,
        .unlisted_findings = &player->tally.unlisted_findings,
        .cap_bytes = casting->cap_bytes,
        .seed = hash_pair(casting->seed, player->rig.rank),
        .timeout_ms = TROUPE_TIMEOUT_MS,
    };
    if (status == STATUS_OK)
        status = pool_open(&config, &player->rig.pool, err);
    if (status != STATUS_OK)
        return status;
    loans_begin(player->rig.pool, player->fabric, true, UINT64_MAX);
    player->rig.pool->exposure.direct = casting->reach != REACH_STAGED;
    status = links_open(&player->rig, player->fabric, err);
    return status == STATUS_OK ? lockstep_open(&player->lockstep, &player->rig, err) : status;
}

struct troupe *troupe_open(struct casting casting)
{
    struct troupe *const troupe = calloc(1, sizeof *troupe);
    struct error err;

    ck_assert_ptr_nonnull(troupe);
    casting.nodes = casting.nodes ? casting.nodes : 1;
    troupe->casting = casting;
    troupe->net.rng = (struct rng){mix64(casting.seed)};
    troupe->net.reaches_devices = casting.reach == REACH_DIRECT;
    troupe->net.memlock_bytes = UINT64_MAX;
    for (uint32_t rank = 0; rank < casting.ranks; rank++)
        troupe->seats[rank].node = rank % casting.nodes;
    for (uint32_t rank = 0; rank < casting.ranks; rank++) {
        struct player *const player = &troupe->players[rank];

        player->troupe = troupe;
        player->sink.take = take_finding;
        player->assembly = (struct assembly){cast, poll_round};
        player->faults = (struct fault_plan){.seed = casting.seed,
                                             .rank = rank,
                                             .log = &player->log,
                                             .injected_ranks = casting.ranks,
                                             .injected_place = rank};
        player->rig = (struct rig){
            .rank = rank,
            .ranks = casting.ranks,
            .nodes = casting.nodes,
            .seats = troupe->seats,
            .link_tallies = player->link_tallies,
            .assembly = &player->assembly,
            .seed = casting.seed,
            .tally = &player->tally,
            .window = WINDOW,
        };
        ck_assert_msg(equip(troupe, player, &err) == STATUS_OK, "%s", err.text);
        player->faults.rates = casting.inject;
    }
    return troupe;
}

static void close_fabric(struct player *player)
{
    fabric_close(player->fabric);
    player->fabric = NULL;
    loans_end(player->rig.pool);
}

static void act(void)
{
    struct player *const player = running;
    struct error err;

    player->status = player->troupe->script(player, &err);
    REQUIRE(player->status == STATUS_OK || player->dead, "rank %u: %s", player->rig.rank, err.text);
    if (player->dead)
        close_fabric(player);
    player->gone = true;
}

static void set_out(struct troupe *troupe, struct player *player)
{
    player->stack = malloc(STACK_BYTES);
    ck_assert_ptr_nonnull(player->stack);
    getcontext(&player->context);
    player->context.uc_stack = (stack_t){.ss_sp = player->stack, .ss_size = STACK_BYTES};
    player->context.uc_link = &troupe->context;
    makecontext(&player->context, act, 0);
}

/* False once all are gone. */
static bool take_turns(struct troupe *troupe)
{
    const volatile uint32_t ranks = troupe->casting.ranks;
    volatile bool any = false;

    for (volatile uint32_t rank = 0; rank < ranks; rank++) {
        if (troupe->players[rank].gone)
            continue;
        any = true;
        running = &troupe->players[rank];
        swapcontext(&troupe->context, &running->context);
        running = NULL;
    }
    return any;
}

void troupe_play(struct troupe *troupe, script_function *script)
{
    troupe->script = script;
    for (uint32_t rank = 0; rank < troupe->casting.ranks; rank++)
        set_out(troupe, &troupe->players[rank]);
    while (take_turns(troupe)) {
        REQUIRE(++troupe->pulse.watch_ms < MOST_TURNS, "the ranks never came to an end");
        end_round_if_complete(troupe);
    }
}

void troupe_close(struct troupe *troupe)
{
    for (uint32_t rank = 0; rank < troupe->casting.ranks; rank++) {
        struct player *const player = &troupe->players[rank];

        close_fabric(player);
        links_close(&player->rig);
        lockstep_close(&player->lockstep);
        pool_close(player->rig.pool);
        device_close(player->device);
        free(player->stack);
    }
    free(troupe);
}
