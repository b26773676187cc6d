/* The cycle of phases, on a clock that the test winds. */
#include "stress/base/clock.h"
#include "stress/comm/peers.h"
#include "tests/support/suite.h"
#include "tests/workloads/cluster.h"

#define ALL_WORKLOADS (BIT(WORKLOAD_COUNT) - 1)

/* Ranks read different clocks. */
static void set_time(struct cluster *cluster, uint32_t rank, uint64_t ms)
{
    phases_follow_clock(&cluster->nodes[rank].scheduler.phases,
                        (ms + rank * UINT64_C(123456789)) * NS_PER_MS);
}

static struct cluster *launch_for(struct recipe recipe, uint64_t duration_ms)
{
    struct cluster *const cluster = cluster_launch(recipe);

    for (uint32_t rank = 0; rank < cluster->recipe.ranks; rank++) {
        cluster->nodes[rank].context.duration_ms = duration_ms;
        set_time(cluster, rank, 0);
    }
    return cluster;
}

static void run_between(struct cluster *cluster, uint64_t from_ms, uint64_t to_ms, uint64_t step_ms)
{
    for (uint64_t ms = from_ms; ms <= to_ms; ms += step_ms) {
        for (uint32_t rank = 0; rank < cluster->recipe.ranks; rank++)
            set_time(cluster, rank, ms);
        cluster_run(cluster, 1);
    }
}

static const struct {
    uint32_t on_node;
    uint64_t duration_ms;
    uint64_t percent[PHASE_COUNT];
} shares[] = {
    {HOST_WORKLOADS, 60000, {30, 1, 36, 33, 0}},
    {HOST_WORKLOADS, 3700, {30, 1, 36, 33, 0}},
    {ALL_WORKLOADS, 60000, {20, 1, 36, 33, 10}},
    {HOST_WORKLOADS, 400, {56, 1, 22, 21, 0}},
    {BIT(WORKLOAD_MEMORY), 5000, {0, 1, 99, 0, 0}},
    {BIT(WORKLOAD_STREAM), 5000, {0, 0, 0, 100, 0}},
    {BIT(WORKLOAD_PUTS) | BIT(WORKLOAD_ATOMICS), 5000, {100, 0, 0, 0, 0}},
};

START_TEST(each_phase_has_its_share_and_full_load_follows_idle)
{
    const uint64_t duration_ms = shares[_i].duration_ms;
    struct cluster *const cluster = cluster_launch((struct recipe){.ranks = 1});
    struct node *const node = &cluster->nodes[0];
    uint64_t spent_ms[PHASE_COUNT] = {0};

    node->context.duration_ms = duration_ms;
    node->scheduler.phases.node_workloads = shares[_i].on_node;
    for (uint64_t ms = 0; ms < duration_ms; ms++) {
        const enum phase before = node->counters.phase;

        set_time(cluster, 0, ms);
        spent_ms[node->counters.phase]++;
        REQUIRE(node->faults.in_peak ==
                    (node->counters.phase != PHASE_MIXED && shares[_i].percent[PHASE_MIXED] > 0),
                "only a run with mixed phases has peaks apart from them");
        REQUIRE(before != PHASE_IDLE || node->counters.phase == PHASE_IDLE ||
                    node->counters.phase == PHASE_MEMORY,
                "no step to full load");
    }
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        ck_assert_double_eq_tol(100.0 * (double)spent_ms[phase] / (double)duration_ms,
                                (double)shares[_i].percent[phase], 0.9);
    set_time(cluster, 0, duration_ms);
    ck_assert_uint_eq(node->counters.phase, PHASE_MIXED);
    ck_assert_uint_eq(node->counters.paths[PATH_HOST].total_ns, spent_ms[PHASE_MEMORY] * NS_PER_MS);
    ck_assert_uint_eq(node->counters.paths[PATH_NIC].total_ns, spent_ms[PHASE_FABRIC] * NS_PER_MS);
    cluster_close(cluster);
}
END_TEST

/* Of those that did work between two moments of the first cycle. */
static uint32_t workloads_between(struct cluster *cluster, uint64_t from_ms, uint64_t to_ms)
{
    const struct counters *const counters = &cluster->nodes[0].counters;
    uint32_t working = 0;

    for (uint32_t round = 0; round < 3000; round++)
        run_between(cluster, from_ms, from_ms, 1);

    const struct counters before = *counters;
    run_between(cluster, from_ms, to_ms, 1);
    for (enum workload_id id = 0; id < WORKLOAD_COUNT; id++)
        working |= counters->workloads[id].ops > before.workloads[id].ops ? BIT(id) : 0;
    return working;
}

START_TEST(in_a_peak_nothing_competes)
{
    struct cluster *const cluster = launch_for((struct recipe){.path = (enum rma_path)_i}, 1000);
    const uint32_t beside_fabric = _i == RMA_PATH_HOST ? 0 : BIT(WORKLOAD_MEMORY);

    ck_assert_uint_eq(workloads_between(cluster, 301, 309), 0);
    ck_assert_uint_eq(workloads_between(cluster, 320, 660), BIT(WORKLOAD_MEMORY));
    ck_assert_uint_eq(workloads_between(cluster, 680, 990), BIT(WORKLOAD_STREAM) | beside_fabric);
    cluster_finish(cluster);
    cluster_expect_pass(cluster);
    cluster_close(cluster);
}
END_TEST

static const struct recipe recipes[] = {
    {.ranks = 1},
    {.ranks = 3, .nodes = 3, .window = 1},
    {.ranks = 3, .nodes = 3, .path = RMA_PATH_STAGED},
    {.ranks = 2, .nodes = 2, .path = RMA_PATH_DIRECT, .provider_pins = true, .cap_bytes = 16 * MIB},
    {.ranks = 2,
     .provider_pins = true,
     .memlock_bytes = 32 * KIB,
     .workloads = HOST_WORKLOADS & ~BIT(WORKLOAD_ATOMICS)},
    {.ranks = 2, .put_bytes = 100 * KIB},
    {.ranks = 2, .static_pinning = true},
    {.ranks = 1, .stalls_together = true},
    {.ranks = 2, .stalls_together = true},
    {.ranks = 3, .stalls_together = true},
};

START_TEST(peaks_give_each_path_and_link_a_rate_within_the_limits)
{
    struct cluster *const cluster = launch_for(recipes[_i], 3000);
    const struct recipe *const recipe = &cluster->recipe;

    run_between(cluster, 0, 3000, 2);
    cluster_finish(cluster);
    cluster_expect_pass(cluster);
    for (const struct node *node = cluster->nodes; node < cluster->nodes + recipe->ranks; node++) {
        const struct counters *const counters = &node->counters;
        const struct peak nic = counters->paths[PATH_NIC].best;
        const bool on_host = recipe->path == RMA_PATH_HOST;

        ck_assert_uint_gt(counters->paths[on_host ? PATH_HOST : PATH_GPU].best.bytes, 0);
        ck_assert_uint_eq(counters->paths[on_host ? PATH_GPU : PATH_HOST].total_ns, 0);
        ck_assert(nic.bytes > 0 && nic.bytes < counters->workloads[WORKLOAD_STREAM].bytes);
        for (uint32_t other = 0; other < recipe->nodes; other++)
            ck_assert((link_peak_rate(&node->link_counters[other]) > 0) ==
                      (other != cluster->locations[node->context.rank].node));
        ck_assert_uint_lt(counters->pool.peak_open_bytes, counters->pool.peak_bytes / 50);
        ck_assert_uint_le(counters->pool.peak_pinned_bytes, recipe->memlock_bytes);
    }
    cluster_close(cluster);
}
END_TEST

START_TEST(a_peak_into_which_delays_are_injected_gives_no_rate)
{
    const bool alone = _i % 2;
    const bool delayed = _i / 2;
    struct cluster *const cluster = launch_for(
        (struct recipe){.nodes = 2,
                        .workloads = BIT(WORKLOAD_STREAM) | (alone ? 0 : BIT(WORKLOAD_MEMORY))},
        1000);
    struct node *const node = &cluster->nodes[0];

    node->faults.job_has_delays = delayed;
    run_between(cluster, 0, 1000, 1);
    ck_assert_uint_gt(node->counters.workloads[WORKLOAD_STREAM].bytes, 0);
    ck_assert((node->counters.paths[PATH_NIC].total_ns == 0) == (alone && delayed));
    ck_assert((link_peak_rate(&node->link_counters[1]) == 0) == (alone && delayed));
    cluster_close(cluster);
}
END_TEST

/* Each phase lasts longer than a lease may be silent. */
START_TEST(a_partner_in_another_phase_is_served)
{
    struct cluster *const cluster = launch_for((struct recipe){.nodes = 2}, 1000);
    const struct workload_counters *const work = cluster->nodes[0].counters.workloads;

    cluster->round_ms = 20;
    set_time(cluster, 1, (uint64_t[]){305, 500, 800}[_i]);
    cluster_run(cluster, 1500);
    ck_assert(work[WORKLOAD_PUTS].ops && work[WORKLOAD_ATOMICS].ops && work[WORKLOAD_STREAM].ops);
    cluster_finish(cluster);
    cluster_expect_pass(cluster);
    cluster_close(cluster);
}
END_TEST

/* The first rank is in a memory peak throughout, by the real clock. */
START_TEST(a_memory_peak_polls_a_silent_fabric_less_often_and_still_serves_it)
{
    struct cluster *const cluster = cluster_launch((struct recipe){.nodes = 2});
    struct node *const node = &cluster->nodes[0];
    const uint64_t sweeps_before = node->context.pool->sweeps_done;
    const uint64_t polls_before = node->context.peers->turns;
    const uint64_t sweeps = 10000;

    node->context.duration_ms = 3600 * MS_PER_S;
    node->scheduler.phases.node_workloads = BIT(WORKLOAD_MEMORY);
    while (node->context.pool->sweeps_done - sweeps_before < sweeps)
        MUST(cluster, scheduler_run_slice(&node->scheduler, &cluster->err));
    ck_assert_uint_lt(node->context.peers->turns - polls_before,
                      (node->context.pool->sweeps_done - sweeps_before) / 2);
    node->frozen = true;
    cluster->round_ms = 0;
    for (uint32_t slices = 0; cluster->nodes[1].counters.workloads[WORKLOAD_STREAM].ops == 0;
         slices++) {
        REQUIRE(slices < 10000, "the partner is not served");
        cluster_run(cluster, 10);
        MUST(cluster, scheduler_run_slice(&node->scheduler, &cluster->err));
    }
    cluster_close(cluster);
}
END_TEST

START_TEST(a_gpu_ends_its_memory_peak_with_arithmetic_alone)
{
    struct cluster *const cluster =
        launch_for((struct recipe){.ranks = 1, .path = RMA_PATH_STAGED}, 1000);
    struct node *const node = &cluster->nodes[0];

    node->scheduler.phases.node_workloads = ALL_WORKLOADS;
    for (uint64_t ms = 0; ms < 1000; ms++) {
        set_time(cluster, 0, ms);

        const bool computes = !(node->context.paused & BIT(WORKLOAD_COMPUTE));
        ck_assert(computes == (ms < 200 || (ms >= 570 && ms < 670)));
        if (ms >= 570 && ms < 670) {
            ck_assert_uint_eq(node->context.paused, ~BIT(WORKLOAD_COMPUTE));
            node->context.traffic.arithmetic = (struct peak){.bytes = 7, .ns = 3};
        }
    }
    ck_assert(node->counters.arithmetic.best.bytes == 7 && node->counters.arithmetic.total_ns == 3);
    cluster_close(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_phase_has_its_share_and_full_load_follows_idle, 0,
                        COUNT_OF(shares));
    tcase_add_test(tests, a_memory_peak_polls_a_silent_fabric_less_often_and_still_serves_it);
    tcase_add_test(tests, a_gpu_ends_its_memory_peak_with_arithmetic_alone);
    tcase_add_loop_test(tests, in_a_peak_nothing_competes, 0, RMA_PATH_COUNT);
    tcase_add_loop_test(tests, peaks_give_each_path_and_link_a_rate_within_the_limits, 0,
                        COUNT_OF(recipes));
    tcase_add_loop_test(tests, a_peak_into_which_delays_are_injected_gives_no_rate, 0, 4);
    tcase_add_loop_test(tests, a_partner_in_another_phase_is_served, 0, 3);
}
