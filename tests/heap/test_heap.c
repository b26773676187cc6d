/* The symmetric heap, on a fabric and an assembly in memory. */
#include <string.h>

#include "stress/base/clock.h"
#include "stress/workloads/heap.h"
#include "tests/heap/troupe.h"
#include "tests/support/suite.h"

#define CAP_BYTES (4 * MIB)
#define VICTIM 1

static struct heap_outcome outcomes[MAX_PLAYERS];
static struct heap_terms terms;

static enum status build_heap(struct player *player, struct error *err)
{
    struct heap_terms own = terms;

    own.budget_bytes = player->rig.pool->config.cap_bytes;
    player->faults.in_heap = true;
    return heap_run(&player->lockstep, &own, &outcomes[player->rig.rank], err);
}

static struct troupe *gather(struct casting casting)
{
    terms =
        (struct heap_terms){.lock_bytes = UINT64_MAX, .limit_ms = UINT64_MAX, .now_ns = clock_ns};
    casting.cap_bytes = CAP_BYTES;
    return troupe_open(casting);
}

static uint64_t page_bytes(const struct troupe *troupe)
{
    return troupe->players[0].device->page_bytes;
}

/* All that live held doubling blocks up to `largest_bytes`, found nothing and freed all. */
static void assert_heap(struct troupe *troupe, uint64_t largest_bytes, enum heap_end end)
{
    ck_assert_msg(troupe->found_count == 0, "%s", troupe->found[0].finding.detail);
    for (uint32_t rank = 0; rank < troupe->casting.ranks; rank++) {
        struct device *const device = troupe->players[rank].bare;

        if (troupe->players[rank].dead)
            continue;
        ck_assert_int_eq(outcomes[rank].end, end);
        ck_assert_uint_eq(outcomes[rank].tally.bytes, 2 * largest_bytes - page_bytes(troupe));
        ck_assert_uint_eq(page_bytes(troupe) << outcomes[rank].tally.blocks, 2 * largest_bytes);
        ck_assert_uint_eq(outcomes[rank].tally.rollbacks, outcomes[0].tally.rollbacks);
        if (troupe->casting.reach != REACH_HOST)
            ck_assert_uint_eq(device->ops->taken_bytes(device), 0);
    }
}

struct census {
    uint32_t puts[MAX_PLAYERS]; /* by target */
    uint32_t within_node;
};

static void count_puts(void *context, struct packet *packet)
{
    struct census *const census = context;

    census->puts[packet->to] += packet->op && packet->op->kind == OP_PUT;
    census->within_node += packet->from % 2 == packet->to % 2;
    packet_apply(packet);
}

START_TEST(all_ranks_climb_to_the_smallest_cap)
{
    static const uint32_t ranks[] = {1, 2, 3, 8};
    const uint32_t count = ranks[_i / REACHES];
    struct troupe *const troupe = gather((struct casting){
        .ranks = count, .nodes = count > 1 ? 2 : 1, .reach = _i % REACHES, .seed = (uint64_t)_i});
    struct census census = {0};

    troupe->players[count - 1].rig.pool->config.cap_bytes = CAP_BYTES / 2 + MIB;
    troupe->net.meddle = count_puts;
    troupe->net.context = &census;
    troupe_play(troupe, build_heap);
    assert_heap(troupe, MIB, HEAP_FULL);
    ck_assert_uint_eq(outcomes[0].tally.rollbacks, 0);
    for (uint32_t rank = 0; rank < count; rank++)
        ck_assert_uint_eq(census.puts[rank], 2 * outcomes[rank].tally.blocks);
    if (count % 2 == 0)
        ck_assert_uint_eq(census.within_node, 0);
    troupe_close(troupe);
}
END_TEST

START_TEST(it_locks_no_more_than_it_may)
{
    struct troupe *const troupe = gather((struct casting){.ranks = 2});

    troupe->net.memlock_bytes = terms.lock_bytes = MIB / 2;
    troupe_play(troupe, build_heap);
    assert_heap(troupe, CAP_BYTES / 2, HEAP_FULL);
    troupe_close(troupe);
}
END_TEST

START_TEST(one_refusal_is_rolled_back_on_all)
{
    struct troupe *const troupe = gather((struct casting){.ranks = 3, .reach = REACH_DIRECT});

    if (_i % 2)
        opaque_knobs(troupe->players[VICTIM].bare)->refuse_alloc = (uint64_t)_i;
    else
        troupe->net.refuse_from = troupe->net.refuse_to =
            troupe->net.enrolls + 1 + 3 * (uint64_t)_i;
    /* A block that was not given back would not leave room for the rest. */
    for (uint32_t rank = 0; rank < 3; rank++)
        opaque_knobs(troupe->players[rank].bare)->total_bytes = CAP_BYTES - page_bytes(troupe);
    troupe_play(troupe, build_heap);
    assert_heap(troupe, CAP_BYTES / 2, HEAP_FULL);
    ck_assert_uint_eq(outcomes[0].tally.rollbacks, 1);
    for (uint32_t rank = 0; rank < 3; rank++)
        ck_assert_uint_eq(opaque_allocs(troupe->players[rank].bare), outcomes[0].tally.blocks + 1);
    troupe_close(troupe);
}
END_TEST

START_TEST(a_refusal_that_persists_ends_the_climb_and_is_no_finding)
{
    struct troupe *const troupe = gather((struct casting){.ranks = 3, .reach = REACH_STAGED});

    opaque_knobs(troupe->players[VICTIM].bare)->largest_bytes = 256 * KIB;
    troupe_play(troupe, build_heap);
    assert_heap(troupe, 256 * KIB, HEAP_REFUSED);
    ck_assert_uint_eq(outcomes[0].tally.rollbacks, MAX_REFUSALS);
    troupe_close(troupe);
}
END_TEST

static enum status build_with_one_in_a_hurry(struct player *player, struct error *err)
{
    const struct heap_terms own = {CAP_BYTES, 0, player->rig.rank == VICTIM ? 2 : UINT64_MAX,
                                   clock_ns};

    return heap_run(&player->lockstep, &own, &outcomes[player->rig.rank], err);
}

START_TEST(one_rank_out_of_time_ends_the_climb_for_all)
{
    struct troupe *const troupe = gather((struct casting){.ranks = 3});

    troupe_play(troupe, build_with_one_in_a_hurry);
    ck_assert_uint_gt(outcomes[0].blocks, 0);
    ck_assert_uint_lt(outcomes[0].tally.bytes, CAP_BYTES / 2);
    assert_heap(troupe, page_bytes(troupe) << (outcomes[0].blocks - 1), HEAP_LATE);
    troupe_close(troupe);
}
END_TEST

enum mishap {
    DROP,
    FLIP,
    STRAY,
    ERROR,
};

struct meddling {
    enum mishap mishap;
    bool last; /* word */
    bool done;
};

/* Spoils one put to the victim. */
static void spoil_put(void *context, struct packet *packet)
{
    struct meddling *const meddling = context;

    if (meddling->done || packet->to != VICTIM || packet->op->kind != OP_PUT ||
        (packet->op->offset > 0) != meddling->last) {
        packet_apply(packet);
        return;
    }
    meddling->done = true;
    packet->fails = meddling->mishap == ERROR;
    if (meddling->mishap == FLIP || meddling->mishap == STRAY)
        packet_apply(packet);
    if (meddling->mishap == FLIP)
        packet->remote[3] ^= 0x10;
    if (meddling->mishap == STRAY)
        memcpy(meddling->last ? packet->remote - WORD_BYTES : packet->remote + WORD_BYTES,
               packet->local, WORD_BYTES);
}

START_TEST(a_wrong_word_is_corruption_and_names_the_sender)
{
    static const enum finding_class classes[] = {CLASS_LOST, CLASS_BIT_FLIP, CLASS_NEIGHBOR};
    struct troupe *const troupe = gather((struct casting){.ranks = 3, .reach = _i / 6});
    struct meddling meddling = {_i % 3, .last = _i % 6 >= 3};
    const struct finding *const finding = &troupe->found[0].finding;

    troupe->net.meddle = spoil_put;
    troupe->net.context = &meddling;
    troupe_play(troupe, build_heap);
    ck_assert_uint_eq(troupe->found_count, 1);
    ck_assert_uint_eq(troupe->found[0].rank, VICTIM);
    ck_assert_int_eq(finding->kind, FINDING_CORRUPTION);
    ck_assert_int_eq(finding->class, classes[meddling.mishap]);
    ck_assert_int_eq(finding->workload, WORKLOAD_ALLOC);
    ck_assert_uint_eq(troupe->players[finding->peer].lockstep.next, VICTIM);

    const uint64_t inward = meddling.mishap == STRAY ? WORD_BYTES : 0;
    const uint64_t last_word = (page_bytes(troupe) << finding->block) - WORD_BYTES;
    ck_assert_uint_eq(finding->offset, meddling.last ? last_word - inward : inward);
    ck_assert_uint_eq(outcomes[VICTIM].tally.blocks, outcomes[0].tally.blocks - 1);
    troupe_close(troupe);
}
END_TEST

static void assert_put_to_victim_failed(const struct troupe *troupe, const char *detail)
{
    const struct sighting *const found = &troupe->found[0];

    ck_assert_uint_eq(troupe->found_count, 1);
    ck_assert_int_eq(found->finding.kind, FINDING_FABRIC);
    ck_assert_uint_eq(found->finding.peer, VICTIM);
    ck_assert_uint_eq(troupe->players[found->rank].lockstep.next, VICTIM);
    ck_assert_msg(strstr(found->finding.detail, detail), "%s", found->finding.detail);
    ck_assert_uint_eq(outcomes[VICTIM].tally.blocks, 0);
    for (uint32_t rank = 0; rank < troupe->casting.ranks; rank++)
        ck_assert_int_eq(outcomes[rank].end, HEAP_BROKEN);
}

START_TEST(a_put_that_fails_is_a_fabric_finding)
{
    struct troupe *const troupe = gather((struct casting){.ranks = 3});
    struct meddling meddling = {ERROR, .last = true};

    troupe->net.meddle = spoil_put;
    troupe->net.context = &meddling;
    troupe_play(troupe, build_heap);
    assert_put_to_victim_failed(troupe, "the net failed");
    troupe_close(troupe);
}
END_TEST

/* The puts to the victim land, and their completions are held up. */
static void hold_completions(void *context, struct packet *packet)
{
    struct net *const net = context;

    net->cut[packet->to][packet->from] |= packet->to == VICTIM;
    packet_apply(packet);
}

START_TEST(a_put_that_never_completes_is_reported_and_may_complete_later)
{
    struct troupe *const troupe = gather((struct casting){.ranks = 3});
    struct error err;

    troupe->net.meddle = hold_completions;
    troupe->net.context = &troupe->net;
    troupe_play(troupe, build_heap);
    assert_put_to_victim_failed(troupe, "did not complete");
    ck_assert_uint_gt(troupe->pulse.watch_ms, TROUPE_TIMEOUT_MS);

    struct links *const links = troupe->players[troupe->found[0].rank].rig.links;
    ck_assert_uint_gt(links->peers[VICTIM].in_flight, 0);
    memset(troupe->net.cut, 0, sizeof troupe->net.cut);
    for (uint32_t turn = 0; turn < 100; turn++)
        ck_assert_int_eq(links_progress(links, &err), STATUS_OK);
    ck_assert_uint_eq(links->peers[VICTIM].in_flight, 0);
    ck_assert_uint_eq(troupe->found_count, 1);
    troupe_close(troupe);
}
END_TEST

START_TEST(a_rank_that_never_came_is_left_out)
{
    struct troupe *const troupe = gather((struct casting){.ranks = 4, .nodes = 2});

    troupe->players[_i + 1].dies_in_round = 1;
    troupe->players[_i + 1].rig.pool->config.cap_bytes = MIB;
    troupe_play(troupe, build_heap);
    assert_heap(troupe, CAP_BYTES / 2, HEAP_FULL);
    troupe_close(troupe);
}
END_TEST

static uint32_t rounds_of_a_heap(void)
{
    struct troupe *const troupe = gather((struct casting){.ranks = 1});

    troupe_play(troupe, build_heap);

    const uint32_t rounds = troupe->players[0].rounds;
    troupe_close(troupe);
    return rounds;
}

/* The net fails the test if a put meets a block that its owner has given up. */
START_TEST(a_loss_in_any_round_ends_it_for_all_whoever_sees_it_first)
{
    const uint32_t rounds = rounds_of_a_heap();
    const uint32_t heard_by = (uint32_t)_i;

    for (uint32_t round = heard_by ? 1 : 2; round <= rounds; round++) {
        struct troupe *const troupe =
            gather((struct casting){.ranks = 4, .nodes = 4, .reach = REACH_DIRECT, .seed = round});

        troupe->players[3].dies_in_round = round;
        troupe->players[3].still_heard_by = heard_by;
        troupe_play(troupe, build_heap);
        /* The supervisor drops what is found against a rank that it knows to have died. */
        for (uint32_t i = 0; i < troupe->found_count; i++)
            ck_assert_msg(troupe->found[i].finding.kind == FINDING_FABRIC &&
                              troupe->found[i].finding.peer == 3,
                          "round %u: %s", round, troupe->found[i].finding.detail);
        for (uint32_t rank = 0; rank < 3; rank++) {
            struct device *const device = troupe->players[rank].bare;

            ck_assert(outcomes[rank].end == HEAP_BROKEN ||
                      (round == rounds && (heard_by & BIT(rank))));
            ck_assert_uint_eq(device->ops->taken_bytes(device), 0);
        }
        troupe_close(troupe);
    }
}
END_TEST

static uint64_t fired(const struct troupe *troupe, enum fault_kind kind, bool recovered)
{
    uint64_t sum = 0;

    for (uint32_t rank = 0; rank < troupe->casting.ranks; rank++) {
        for (enum fault_site site = 0; site < SITE_COUNT; site++) {
            const struct site_log *const log = &troupe->players[rank].log.sites[kind][site];

            sum += recovered ? log->recovered : log->fired;
        }
    }
    return sum;
}

START_TEST(at_any_rate_refusals_are_recovered_and_no_failing_kind_fires)
{
    struct casting casting = {.ranks = 8, .nodes = 4, .reach = _i % REACHES, .seed = (uint64_t)_i};

    for (enum fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++)
        casting.inject.of[kind] = kind == FAULT_DELAY ? 0 : 1;

    struct troupe *const troupe = gather(casting);
    for (uint32_t rank = 0; rank < casting.ranks; rank++)
        troupe->players[rank].faults.under_way = true;
    troupe_play(troupe, build_heap);
    assert_heap(troupe, CAP_BYTES / 2, HEAP_FULL);
    ck_assert_uint_eq(fired(troupe, FAULT_ALLOC, false), outcomes[0].tally.rollbacks);
    for (enum fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        ck_assert_int_eq(fired(troupe, kind, false) > 0,
                         fault_rows[kind].recoverable && kind != FAULT_DELAY);
        ck_assert_uint_eq(fired(troupe, kind, true), fired(troupe, kind, false));
    }
    troupe_close(troupe);
}
END_TEST

START_TEST(more_ranks_do_not_mean_more_rollbacks)
{
    uint64_t rollbacks[2];

    for (uint32_t i = 0; i < 2; i++) {
        struct casting casting = {.ranks = i ? 8 : 2, .seed = 5};

        casting.inject.of[_i ? FAULT_PIN : FAULT_ALLOC] = 0.3;

        struct troupe *const troupe = gather(casting);
        troupe_play(troupe, build_heap);
        assert_heap(troupe, CAP_BYTES / 2, HEAP_FULL);
        rollbacks[i] = outcomes[0].tally.rollbacks;
        troupe_close(troupe);
    }
    ck_assert_uint_gt(rollbacks[0], 0);
    ck_assert_uint_eq(rollbacks[0], rollbacks[1]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, all_ranks_climb_to_the_smallest_cap, 0, 4 * REACHES);
    tcase_add_test(tests, it_locks_no_more_than_it_may);
    tcase_add_loop_test(tests, one_refusal_is_rolled_back_on_all, 0, 6);
    tcase_add_test(tests, a_refusal_that_persists_ends_the_climb_and_is_no_finding);
    tcase_add_test(tests, one_rank_out_of_time_ends_the_climb_for_all);
    tcase_add_loop_test(tests, a_wrong_word_is_corruption_and_names_the_sender, 0, 6 * REACHES);
    tcase_add_test(tests, a_put_that_fails_is_a_fabric_finding);
    tcase_add_test(tests, a_put_that_never_completes_is_reported_and_may_complete_later);
    tcase_add_loop_test(tests, a_rank_that_never_came_is_left_out, 0, 3);
    tcase_add_loop_test(tests, a_loss_in_any_round_ends_it_for_all_whoever_sees_it_first, 0, 8);
    tcase_add_loop_test(tests, at_any_rate_refusals_are_recovered_and_no_failing_kind_fires, 0, 6);
    tcase_add_loop_test(tests, more_ranks_do_not_mean_more_rollbacks, 0, 2);
}
