/* The supervisor's clock, and whom it blames. */
#include <string.h>

#include "stress/base/clock.h"
#include "stress/base/util.h"
#include "stress/process/watchdog.h"
#include "tests/support/suite.h"

#define TIMEOUT_MS 5000
#define SLOW_START_MS 130000

START_TEST(time_adds_up_but_stands_nearly_still_while_suspended)
{
    struct watchdog watchdog = {0};
    uint64_t now_ns = 1000000 * NS_PER_MS;

    ck_assert_uint_eq(watchdog_tick(&watchdog, now_ns), 0);
    for (int i = 0; i < 999; i++)
        watchdog_tick(&watchdog, now_ns += NS_PER_MS / 2);
    ck_assert_uint_eq(watchdog_tick(&watchdog, now_ns += NS_PER_MS / 2), 500);

    const uint64_t resumed_ms = watchdog_tick(&watchdog, now_ns + 3600000 * NS_PER_MS);
    ck_assert_uint_le(resumed_ms, 1500);
    ck_assert_uint_eq(watchdog_tick(&watchdog, now_ns), resumed_ms);
    ck_assert_uint_eq(watchdog_tick(&watchdog, now_ns + 50 * NS_PER_MS), resumed_ms + 50);
}
END_TEST

#define QUIET(ms, ...)                                                                             \
    {                                                                                              \
        .live = true, .silent_ms = (ms), __VA_ARGS__                                               \
    }
#define ALONE(ms) QUIET(ms, .spinning = true)
#define FROZEN(ms) QUIET(ms, .in_shared_call = true, .spinning = true)
#define ASLEEP(ms) QUIET(ms, .in_shared_call = true)
#define STOPPED(ms) QUIET(ms, .in_shared_call = true, .stopped = true)
#define GONE                                                                                       \
    {                                                                                              \
        .silent_ms = 99000                                                                         \
    }

/* One letter for each worker: Wait, Hung or Blocked. */
static const struct {
    const char *name;
    const char *stalls;
    uint64_t since_loss_ms;
    struct worker_activity workers[3];
} scenes[] = {
    {"the timeout is exact", "WHW", NO_LOSS, {ALONE(4999), ALONE(5000), GONE}},
    {"each that hangs alone is named", "HHW", NO_LOSS, {ALONE(5000), ALONE(6000), ALONE(0)}},
    {"a start takes longer",
     "WHH",
     NO_LOSS,
     {QUIET(SLOW_START_MS - 1, .starting = true), QUIET(SLOW_START_MS, .starting = true),
      QUIET(5000, .starting = true, .stopped = true)}},
    {"the stopped one, not its partners",
     "WHW",
     NO_LOSS,
     {FROZEN(5100), STOPPED(5000), ASLEEP(5000)}},
    {"a partner that went quiet first", "WWW", NO_LOSS, {FROZEN(5050), STOPPED(4950), ALONE(0)}},
    {"a later stop excuses nobody", "HWW", NO_LOSS, {FROZEN(5000), STOPPED(1000), ALONE(0)}},
    {"a lock's holder, not its waiters",
     "WHW",
     NO_LOSS,
     {FROZEN(5100), ASLEEP(5000), FROZEN(5000)}},
    {"of equals, the first to go quiet", "WHW", NO_LOSS, {FROZEN(5000), FROZEN(5100), GONE}},
    {"a tie still ends", "HWW", NO_LOSS, {FROZEN(5000), FROZEN(5000), FROZEN(5000)}},
    {"survivors get time to come free", "WWW", 100, {FROZEN(5100), GONE, ALONE(0)}},
    {"and are then blocked, not hung", "BWW", 3000, {FROZEN(8000), GONE, FROZEN(10)}},
    {"a loss excuses no other hang", "HWH", 3000, {ALONE(5000), GONE, STOPPED(5000)}},
};

START_TEST(the_hung_worker_is_blamed_and_those_that_it_blocks_are_not)
{
    static const char letters[] = {[STALL_NONE] = 'W', [STALL_HUNG] = 'H', [STALL_BLOCKED] = 'B'};
    char stalls[4] = "";

    for (uint32_t i = 0; i < 3; i++)
        stalls[i] = letters[watchdog_diagnose(scenes[_i].workers, 3, i, TIMEOUT_MS, SLOW_START_MS,
                                              scenes[_i].since_loss_ms)];
    ck_assert_msg(strcmp(stalls, scenes[_i].stalls) == 0, "%s: %s", scenes[_i].name, stalls);
}
END_TEST

static enum stall stall_of_start(uint64_t silent_ms, bool runnable, uint64_t startup_timeout_ms)
{
    const struct worker_activity worker = QUIET(silent_ms, .starting = true, .spinning = runnable);

    return watchdog_diagnose(&worker, 1, 0, TIMEOUT_MS, startup_timeout_ms, NO_LOSS);
}

START_TEST(a_start_that_waits_for_a_cpu_gets_longer_than_one_that_sleeps)
{
    ck_assert_int_eq(stall_of_start(STARTUP_MS, false, STARTUP_MS), STALL_HUNG);
    ck_assert_int_eq(stall_of_start(RUNNABLE_STARTUP_MS - 1, true, STARTUP_MS), STALL_NONE);
    ck_assert_int_eq(stall_of_start(RUNNABLE_STARTUP_MS, true, STARTUP_MS), STALL_HUNG);
    ck_assert_int_eq(stall_of_start(SLOW_START_MS - 1, true, SLOW_START_MS), STALL_NONE);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_start_that_waits_for_a_cpu_gets_longer_than_one_that_sleeps);
    tcase_add_loop_test(tests, the_hung_worker_is_blamed_and_those_that_it_blocks_are_not, 0,
                        COUNT_OF(scenes));
    tcase_add_test(tests, time_adds_up_but_stands_nearly_still_while_suspended);
}
