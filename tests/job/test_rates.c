/* A job's NICs and shared memory against --min-rate. */
#include <stdlib.h>

#include "stress/base/clock.h"
#include "tests/job/fake_job.h"

#define GB UINT64_C(1000000000)
#define CYCLES 2

/* Posts the result of a task whose NIC moved so many gigabytes a second in each cycle. It had no
 * peak in a cycle in which it sent 0. */
static void post(uint32_t task, const uint64_t sent[CYCLES], const uint64_t received[CYCLES])
{
    struct worker_result *const worker = sample.workers;

    fake_job_turn_to(task);
    fake_job_work_with_all();
    SET_TEXT(worker->methods.nic, "mlx5_0");
    for (uint64_t i = 0; i < CYCLES && sent[i] > 0; i++) {
        path_add_peak(&worker->counters.paths[PATH_NIC], (struct peak){i, sent[i] * GB, NS_PER_S});
        path_add_peak(&worker->counters.nic_received, (struct peak){i, received[i] * GB, NS_PER_S});
    }
    sample.path_count = 0;
    sample.expect.min_rates[PATH_NIC] = 45 * GB;
    result_update_paths(&sample);
    fake_job_post();
    worker->counters.paths[PATH_NIC] = worker->counters.nic_received = (struct path_counters){0};
}

static const uint64_t fast[CYCLES] = {50, 50};
static const uint64_t slow[CYCLES] = {20, 20};

START_TEST(two_nodes_below_a_floor_fail_the_job_and_drain_neither)
{
    fake_job_open(2);
    post(0, _i ? slow : fast, _i ? slow : fast);
    post(1, _i ? slow : fast, _i ? slow : fast);

    const struct report *const report = fake_job_report(ALL_NODES);
    ck_assert_int_eq(report->stated.verdict, _i ? VERDICT_FAIL : VERDICT_PASS);
    ck_assert_str_eq(fake_job_blame(report), _i ? "undecided n0 n1" : "");
    for (uint32_t node = 0; node < 2; node++) {
        ck_assert_int_eq(report->results[node].stated.verdict,
                         _i ? VERDICT_INCOMPLETE : VERDICT_PASS);
        ck_assert_uint_eq(report->results[node].finding_count, 0);
    }
    if (_i)
        ASSERT_HAS(report->stated.reason,
                   "between n0 and n1, seen at n0 mlx5_0: its nic path reached 160 Gb/s");
    fake_job_close();
}
END_TEST

START_TEST(a_third_node_shows_which_nic_is_slow)
{
    static const uint64_t slow_first[CYCLES] = {20, 50};
    static const uint64_t slow_last[CYCLES] = {50, 20};

    fake_job_open(3);
    post(0, slow_first, slow_last);
    post(1, slow, slow);
    post(2, slow_last, slow_first);

    const struct report *const report = fake_job_report(ALL_NODES);
    ck_assert_str_eq(report->results[1].stated.blamed_part, "n1 mlx5_0");
    ck_assert_int_eq(report->results[0].stated.verdict, VERDICT_PASS);
    ck_assert_int_eq(report->results[2].stated.verdict, VERDICT_PASS);
    fake_job_close();
}
END_TEST

START_TEST(one_peak_drains_no_partner_of_a_slow_nic)
{
    static const uint64_t fast_once[CYCLES] = {50};
    static const uint64_t slow_once[CYCLES] = {20};

    fake_job_open(3);
    post(0, slow_once, fast_once);
    post(1, slow_once, slow_once);
    post(2, fast_once, slow_once);

    const struct report *const report = fake_job_report(ALL_NODES);
    for (uint32_t node = 0; node < 3; node++) {
        ck_assert_int_eq(report->results[node].stated.verdict, VERDICT_INCOMPLETE);
        ASSERT_HAS(report->results[node].stated.reason, "a short run");
    }
    fake_job_close();
}
END_TEST

/* What each of two tasks sent and received through one NIC, and the NIC's rate. */
static const struct {
    uint64_t sent[2][CYCLES];
    uint64_t received[2][CYCLES];
    uint64_t rate;
} shares[] = {
    {{{25, 10}, {25, 10}}, {{10, 25}, {10, 25}}, 50},
    {{{25, 5}, {5, 25}}, {{25, 25}, {25, 25}}, 30},
    {{{25, 25}, {25, 25}}, {{25, 5}, {5, 25}}, 30},
};

START_TEST(only_peaks_of_one_cycle_add_up_between_the_tasks_of_a_node)
{
    fake_job_open(4);
    sample.shares_node = true;
    post(3, fast, fast);
    post(2, fast, fast);
    post(1, shares[_i].sent[1], shares[_i].received[1]);
    post(0, shares[_i].sent[0], shares[_i].received[0]);
    fake_job.tasks[1].node = 0;

    const struct result *const node = fake_job_report(0)->results;
    ck_assert_uint_eq(node->paths->bytes_per_second, shares[_i].rate * GB);
    ck_assert(!node->paths->uncertain);
    ck_assert_int_eq(node->stated.verdict, _i ? VERDICT_FAIL : VERDICT_PASS);
    fake_job_close();
}
END_TEST

/* Host memory is slower in a pass that only reads, which may fill a run's last minutes. */
START_TEST(a_memory_that_tasks_share_keeps_its_rate_from_the_first_cycles)
{
    fake_job_open(2);

    struct path_counters *const host = &sample.workers->counters.paths[PATH_HOST];
    const uint64_t early = _i ? 20 : 25;
    sample.shares_node = true;
    for (uint32_t task = 2; task-- > 0;) {
        fake_job_turn_to(task);
        fake_job_work_with_all();
        for (uint64_t cycle = 0; cycle < 100; cycle++)
            path_add_peak(host, (struct peak){cycle, (cycle < 3 ? early : 15) * GB, NS_PER_S});
        sample.path_count = 0;
        sample.expect.min_rates[PATH_HOST] = 45 * GB;
        result_update_paths(&sample);
        fake_job_post();
        *host = (struct path_counters){0};
    }
    fake_job.tasks[1].node = 0;

    const struct result *const node = fake_job_report(0)->results;
    ck_assert_uint_eq(node->paths->bytes_per_second, 2 * early * GB);
    ck_assert_int_eq(node->stated.verdict, _i ? VERDICT_FAIL : VERDICT_PASS);
    fake_job_close();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, two_nodes_below_a_floor_fail_the_job_and_drain_neither, 0, 2);
    tcase_add_loop_test(tests, a_memory_that_tasks_share_keeps_its_rate_from_the_first_cycles, 0,
                        2);
    tcase_add_test(tests, one_peak_drains_no_partner_of_a_slow_nic);
    tcase_add_test(tests, a_third_node_shows_which_nic_is_slow);
    tcase_add_loop_test(tests, only_peaks_of_one_cycle_add_up_between_the_tasks_of_a_node, 0,
                        COUNT_OF(shares));
}
