/* Faults that pgstress injects itself, and must then catch. */
#include "tests/e2e/common.h"

static const struct {
    const char *fault;
    const char *field;
    const char *value;
    const char *options;
} drills[] = {
    {"flip", "class", "bit-flip", ""},
    {"stray", "class", "neighbor", ""},
    {"drop", "class", "lost", ""},
    {"dup", "class", "duplicated", ""},
    {"misroute", "class", "misrouted", ""},
    {"stale", "class", "stale", ""},
    {"hang", "kind", "hang", "--inject-on=1 --hang-timeout=2 --fail-fast"},
    {"crash", "kind", "crash", "--inject-on=1 --fail-fast"},
};

START_TEST(each_failing_kind_is_caught_and_marked_as_injected)
{
    const int row = _i / PROVIDERS;
    struct run run = {0};

    run_through(&run, EXITS_FAIL, SMALL "--duration=1 --provider=%s --inject=%s %s",
                provider_of(_i), drills[row].fault, drills[row].options);
    assert_findings(&run, drills[row].field, drills[row].value);
    ck_assert(run_count(&run, "drill"));
    ck_assert_uint_eq(run_count(&run, "findings_injected"), run_count(&run, "findings_total"));
    ck_assert_uint_gt(run_count(&run, "injected.%s.detected", drills[row].fault), 0);
    run_release(&run);
}
END_TEST

START_TEST(the_selftest_catches_every_kind)
{
    struct run run = {.no_report = true};

    run_through(&run, EXITS_PASS, "selftest --devices=host --seed=7");
    assert_contains(run_last_line(&run), "PASS: 8 of 8");
    run_release(&run);
}
END_TEST

START_TEST(an_interrupted_selftest_does_not_pass)
{
    struct run run = {.no_report = true};

    run_start(&run, "selftest --devices=host --seed=7");
    run_await_output(&run, "out", "no fault");
    kill(run.pid, SIGINT);
    run_finish(&run, EXITS_INCOMPLETE);
    assert_contains(run_last_line(&run), "INCOMPLETE: interrupted");
    run_release(&run);
}
END_TEST

/* Over the firings that both had time for. */
static bool schedules_agree(const struct run *a, const struct run *b)
{
    const char *const first = "injected.alloc.schedule.0.first";
    const uint64_t count = min_u64(run_count(a, "%s", first), run_count(b, "%s", first));
    bool same = true;

    ck_assert_uint_ge(count, 4);
    for (uint32_t i = 0; i < count; i++)
        same &= run_count(a, "%s.%u", first, i) == run_count(b, "%s.%u", first, i);
    return same;
}

START_TEST(a_seed_replays_its_schedule)
{
    struct run runs[3] = {0};
    const char *const options = SMALL NO_FABRIC "--duration=0.2 --inject=alloc:0.3";

    run_through(&runs[0], EXITS_PASS, "%s", options);
    run_through(&runs[1], EXITS_PASS, "%s", strchr(run_text(&runs[0], "replay"), ' '));
    run_through(&runs[2], EXITS_PASS, "%s --seed=8", options);
    ck_assert(schedules_agree(&runs[0], &runs[1]));
    ck_assert(!schedules_agree(&runs[0], &runs[2]));
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        run_release(&runs[i]);
}
END_TEST

START_TEST(one_early_mismatch_fails_a_run_that_is_otherwise_clean)
{
    struct run run = {0};

    run_through(&run, EXITS_FAIL,
                SMALL "--workloads=memory --duration=1 --inject=flip:0.000000001 --inject-on=0");
    ck_assert_uint_eq(run_count(&run, "findings_total"), 1);
    assert_state(&run, 0, "finished");
    assert_state(&run, 1, "finished");
    run_release(&run);
}
END_TEST

START_TEST(fail_fast_ends_the_run_at_the_first_finding)
{
    struct run run = {0};

    run_through(&run, EXITS_FAIL, SMALL ENDLESS "--inject=flip --fail-fast");
    assert_findings(&run, "class", "bit-flip");
    assert_state(&run, 0, "interrupted");
    run_release(&run);
}
END_TEST

/* Delays on one rank slow the others too, so no rank may give the NIC a rate. */
START_TEST(injected_delays_fail_no_floor)
{
    struct run run = {0};

    run_through(&run, _i < 2 ? EXITS_INCOMPLETE : EXITS_FAIL,
                SMALL "--workloads=stream --duration=0.5 --min-rate=nic=1000TB/s %s",
                (const char *[]){"--inject=delay", "--inject=delay --inject-on=1", ""}[_i]);
    run_release(&run);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, injected_delays_fail_no_floor, 0, 3);
    add_table_test(tests, each_failing_kind_is_caught_and_marked_as_injected,
                   COUNT_OF(drills) * PROVIDERS);
    tcase_add_test(tests, the_selftest_catches_every_kind);
    tcase_add_test(tests, an_interrupted_selftest_does_not_pass);
    tcase_add_test(tests, a_seed_replays_its_schedule);
    tcase_add_test(tests, one_early_mismatch_fails_a_run_that_is_otherwise_clean);
    tcase_add_test(tests, fail_fast_ends_the_run_at_the_first_finding);
}
