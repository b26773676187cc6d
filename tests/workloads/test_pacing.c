/* Pacing keeps the ranks of a stream in step, and neither stops one nor hides a hang. */
#include <string.h>

#include "stress/workloads/stream/stream.h"
#include "tests/support/suite.h"
#include "tests/workloads/cluster.h"

#define ROUNDS 20000

/* In a fabric peak. `unpaced` has a bit for each rank that is to have sweep threads. */
static struct cluster *launch(uint32_t ranks, uint32_t unpaced, uint64_t seed)
{
    struct cluster *const cluster = cluster_open((struct recipe){.ranks = ranks,
                                                                 .workloads = BIT(WORKLOAD_STREAM),
                                                                 .cap_bytes = 16 * MIB,
                                                                 .stalls_together = true,
                                                                 .seed = seed});

    cluster_fill(cluster);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        cluster->nodes[rank].context.has_sweep_threads = unpaced & BIT(rank);
        cluster->nodes[rank].counters.phase = PHASE_FABRIC;
    }
    cluster_start(cluster);
    return cluster;
}

static const uint64_t *ways_of(const struct cluster *cluster, uint32_t rank)
{
    return cluster->nodes[rank].counters.workloads[WORKLOAD_STREAM].details;
}

static void finish_clean(struct cluster *cluster)
{
    cluster_finish(cluster);
    REQUIRE(cluster->found_count == 0, "%s", found_text(cluster->found).text);
    cluster_close(cluster);
}

static uint32_t slots_in(const struct stream_side *side, uint32_t states)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < MAX_STREAM_SLOTS; i++)
        count += (states & BIT(side->slots[i].state)) != 0;
    return count;
}

/* The second rank's ASK comes late, as when its check has taken longer. */
START_TEST(a_put_waits_until_its_rank_has_granted_one)
{
    struct cluster *const cluster = launch(2, 0, (uint64_t)_i);
    const struct streamer *const first = node_state(&cluster->nodes[0], WORKLOAD_STREAM);
    const struct streamer *const late = node_state(&cluster->nodes[1], WORKLOAD_STREAM);
    struct context *const second = &cluster->nodes[1].context;

    /* The watch stands still, so that all transfers are puts. */
    cluster->round_ms = 0;
    RUN_UNTIL(cluster, ways_of(cluster, 1)[WAY_PUT] > 0);
    second->paused = UINT32_MAX;
    RUN_UNTIL(cluster, slots_in(&late->sources, ~BIT(SLOT_EMPTY)) == 0);
    RUN_UNTIL(cluster, slots_in(&first->sources, BIT(SLOT_WAITING)) == 1);
    RUN_UNTIL(cluster, slots_in(&first->sources, BIT(SLOT_POSTING)) == 1);
    cluster_run(cluster, 20);
    ck_assert_uint_eq(slots_in(&first->sources, BIT(SLOT_POSTING)), 1);
    second->paused = 0;
    RUN_UNTIL(cluster, slots_in(&first->sources, BIT(SLOT_MOVING)) == 1);
    ck_assert_uint_eq(slots_in(&first->targets, BIT(SLOT_WAITING)), 1);
    cluster->round_ms = 1;
    finish_clean(cluster);
}
END_TEST

/* Its partner would begin the next copy while this rank is still busy with the last. */
START_TEST(a_rank_asks_only_once_it_has_checked_what_it_got)
{
    struct cluster *const cluster = launch(2, 0, (uint64_t)_i);
    const struct streamer *const stream = node_state(&cluster->nodes[0], WORKLOAD_STREAM);
    const uint32_t busy = BIT(SLOT_MOVING) | BIT(SLOT_CHECKING);
    uint32_t held = 0;

    for (uint32_t round = 0; round < ROUNDS; round++) {
        const bool may_ask = slots_in(&stream->sources, BIT(SLOT_IDLE)) == 1;
        const bool was_busy = slots_in(&stream->targets, busy) == 1;

        cluster_run(cluster, 1);
        held += may_ask && was_busy && slots_in(&stream->sources, BIT(SLOT_IDLE)) == 1;
    }
    ck_assert_uint_gt(held, ROUNDS / 100);
    finish_clean(cluster);
}
END_TEST

START_TEST(a_rank_whose_sender_has_paused_still_puts_and_gets)
{
    struct cluster *const cluster = launch(2, 0, (uint64_t)_i);
    const uint64_t *const ways = ways_of(cluster, 0);

    RUN_UNTIL(cluster, ways_of(cluster, 1)[WAY_PUT] > 0);
    cluster->nodes[1].context.paused = UINT32_MAX;

    const uint64_t puts = ways[WAY_PUT];
    const uint64_t gets = ways[WAY_GET];
    RUN_UNTIL(cluster, ways[WAY_PUT] > puts + 3 && ways[WAY_GET] > gets + 3);
    finish_clean(cluster);
}
END_TEST

START_TEST(every_rank_sends_whichever_are_paced)
{
    const uint32_t ranks = 2 + (uint32_t)_i / 4;
    struct cluster *const cluster = launch(ranks, (uint32_t)_i % 4, (uint64_t)_i);

    cluster_run(cluster, ROUNDS);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        ck_assert_uint_gt(ways_of(cluster, rank)[WAY_PUT], ROUNDS / 1000);
        ck_assert_uint_gt(ways_of(cluster, rank)[WAY_GET], ROUNDS / 1000);
    }
    finish_clean(cluster);
}
END_TEST

/* Ranks in step often give their leases the same id. With the second rank paused, each of the
 * first one's puts is held back before it is tried. */
START_TEST(a_put_that_is_refused_for_good_times_out_within_the_peak)
{
    struct cluster *const cluster = launch(2, 0, (uint64_t)_i);

    RUN_UNTIL(cluster, ways_of(cluster, 1)[WAY_PUT] > 0);
    cluster->nodes[1].context.paused = _i % 2 ? UINT32_MAX : 0;
    cluster->net.refuses_puts = true;
    cluster_run(cluster, 3 * CLUSTER_TIMEOUT_MS);
    ck_assert_uint_gt(cluster->found_count, 0);
    ck_assert_uint_eq(cluster->found->finding.kind, FINDING_FABRIC);
    ck_assert_ptr_nonnull(strstr(cluster->found->finding.detail, "no answer"));
    cluster_finish(cluster);
    cluster_close(cluster);
}
END_TEST

START_TEST(a_lost_partner_is_no_finding_and_the_others_drain)
{
    struct cluster *const cluster = launch(3, 0, (uint64_t)_i);

    cluster_run(cluster, 300 + 7 * (uint32_t)_i);
    cluster_kill(cluster, 0);
    cluster_run(cluster, 50);
    for (uint32_t rank = 1; rank < 3; rank++)
        peers_lose(cluster->nodes[rank].context.peers, 0);

    const uint64_t gets = ways_of(cluster, 1)[WAY_GET];
    RUN_UNTIL(cluster, ways_of(cluster, 1)[WAY_GET] > gets + 3);
    finish_clean(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_put_waits_until_its_rank_has_granted_one, 0, 8);
    tcase_add_loop_test(tests, a_rank_asks_only_once_it_has_checked_what_it_got, 0, 2);
    tcase_add_loop_test(tests, a_rank_whose_sender_has_paused_still_puts_and_gets, 0, 4);
    tcase_add_loop_test(tests, every_rank_sends_whichever_are_paced, 0, 8);
    tcase_add_loop_test(tests, a_put_that_is_refused_for_good_times_out_within_the_peak, 0, 24);
    tcase_add_loop_test(tests, a_lost_partner_is_no_finding_and_the_others_drain, 0, 8);
}
