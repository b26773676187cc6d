/* The schedule of faults, and the matching of findings with its log. */
#include "faults/match.h"
#include "stress/base/util.h"
#include "tests/support/suite.h"

static struct fault_log fault_log;

static struct fault_schedule schedule_with(uint64_t seed, uint32_t rank, double rate)
{
    struct fault_schedule schedule = {.seed = seed, .rank = rank, .log = &fault_log};

    fault_log = (struct fault_log){0};
    for (enum fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++)
        schedule.rates.of[kind] = rate;
    return schedule;
}

/* One bit for each of the first 64 operations. */
static uint64_t firings_of(struct fault_schedule schedule, enum fault_kind kind,
                           enum fault_site site)
{
    uint64_t fired = 0;

    for (uint64_t number = 64; number-- > 0;)
        fired |= (uint64_t)fault_scheduled(&schedule, kind, site, number) << number;
    return fired;
}

START_TEST(a_peak_is_spared_only_what_would_slow_the_fabric)
{
    struct fault_schedule schedule = schedule_with(1, 0, 1);

    for (uint32_t in_peak = 2; in_peak-- > 0;) {
        schedule.in_peak = in_peak;
        for (uint32_t i = 0; i < 8; i++) {
            fault_fires(&schedule, FAULT_DELAY, SITE_PROGRESS);
            fault_fires(&schedule, FAULT_BUSY, SITE_POST);
            fault_fires(&schedule, FAULT_DELAY, SITE_ALLOC);
            fault_fires(&schedule, FAULT_FLIP, SITE_PUT);
        }
        ck_assert_uint_eq(fault_log.sites[FAULT_DELAY][SITE_PROGRESS].operations, in_peak ? 0 : 8);
        ck_assert((fault_log.sites[FAULT_DELAY][SITE_PROGRESS].fired == 0) == in_peak);
        ck_assert((fault_log.sites[FAULT_BUSY][SITE_POST].fired == 0) == in_peak);
        ck_assert_uint_gt(fault_log.sites[FAULT_DELAY][SITE_ALLOC].fired, 0);
        ck_assert_uint_gt(fault_log.sites[FAULT_FLIP][SITE_PUT].fired, 0);
    }
}
END_TEST

START_TEST(the_schedule_depends_on_seed_rank_kind_site_and_number_alone)
{
    struct fault_schedule schedule = schedule_with(1, 0, 0.5);
    const uint64_t firings = firings_of(schedule, FAULT_FLIP, SITE_PUT);
    uint64_t fired = 0;

    for (uint64_t number = 0; number < 64; number++) {
        fault_fires(&schedule, FAULT_FLIP, SITE_SWEEP);
        fault_fires(&schedule, FAULT_DROP, SITE_PUT);
        ck_assert(fault_due(&schedule, FAULT_FLIP, SITE_PUT) == (firings >> number & 1));
        fired |= (uint64_t)fault_fires(&schedule, FAULT_FLIP, SITE_PUT) << number;
    }
    ck_assert_uint_eq(fired, firings);
    for (uint32_t i = 0; i < LISTED_FIRINGS; i++, fired &= fired - 1)
        ck_assert_uint_eq(fault_log.sites[FAULT_FLIP][SITE_PUT].first[i],
                          (uint64_t)__builtin_ctzll(fired));
    ck_assert_uint_ne(firings_of(schedule, FAULT_DROP, SITE_PUT), firings);
    ck_assert_uint_ne(firings_of(schedule, FAULT_FLIP, SITE_SWEEP), firings);
    ck_assert_uint_ne(firings_of(schedule_with(2, 0, 0.5), FAULT_FLIP, SITE_PUT), firings);
    ck_assert_uint_ne(firings_of(schedule_with(1, 1, 0.5), FAULT_FLIP, SITE_PUT), firings);
}
END_TEST

START_TEST(a_kind_fires_within_eight_and_if_recoverable_never_four_in_a_row)
{
    static const double rates[] = {0, 1e-12, 0.01, 0.7, 1};
    struct fault_schedule schedule = schedule_with(0, 3, rates[_i]);

    for (; schedule.seed < 200; schedule.seed++) {
        const enum fault_kind kind = (enum fault_kind)(schedule.seed % FAULT_KIND_COUNT);
        const uint64_t fired =
            firings_of(schedule, kind, (enum fault_site)(schedule.seed % SITE_COUNT));

        ck_assert(rates[_i] > 0 ? (fired & 0xff) != 0 : fired == 0);
        if (fault_rows[kind].recoverable)
            ck_assert_uint_eq(fired & fired >> 1 & fired >> 2 & fired >> 3, 0);
    }
}
END_TEST

START_TEST(the_share_of_operations_that_fire_is_the_rate)
{
    static const double rates[] = {0.01, 0.2, 0.7};
    const double rate = rates[_i / 2];
    const struct fault_schedule schedule = schedule_with(5, 1, rate);
    const uint64_t count = 400000;
    uint64_t fired = 0;

    for (uint64_t number = 0; number < count; number++)
        fired += fault_scheduled(&schedule, _i % 2 ? FAULT_BUSY : FAULT_DROP, SITE_POST, number);
    ck_assert_double_eq_tol((double)fired / (double)count, rate, rate / 15);
}
END_TEST

START_TEST(only_failing_kinds_make_a_drill_and_stop_before_the_log_is_full)
{
    struct fault_schedule schedule = schedule_with(1, 0, 1);
    struct fault_rates one = {0};

    one.of[_i] = 1;
    ck_assert(faults_make_a_drill(&one) == (_i > FAULT_BUSY));
    for (uint32_t i = 0; i < 4 * MAX_DAMAGES_PER_SITE; i++)
        fault_fires(&schedule, (enum fault_kind)_i, SITE_PUT);
    ck_assert_uint_eq(fault_log.sites[_i][SITE_PUT].fired,
                      (uint64_t)(_i > FAULT_BUSY ? 1 : 3) * MAX_DAMAGES_PER_SITE);
}
END_TEST

enum {
    LOGGER = 1,
    VICTIM = 2,
    PLACE = 0x1000,
    MUCH_LATER_MS = 60000,
};

static struct detections detections;

static void log_damage(enum fault_kind kind, enum fault_site site)
{
    fault_log_damage(&(struct fault_schedule){.log = &fault_log},
                     &(struct damage){kind, site, VICTIM, PLACE, WORD_BYTES});
}

static bool explained(enum finding_kind kind, enum finding_class class, uint64_t address,
                      uint32_t finder, uint64_t now_ms)
{
    const struct finding finding = {kind, class, .address = address, .bytes = WORD_BYTES};

    return fault_explains(&fault_log, LOGGER, &detections, &finding, finder, now_ms);
}

static void forget_all(void)
{
    fault_log = (struct fault_log){0};
    detections = (struct detections){0};
}

START_TEST(an_error_of_another_place_rank_class_kind_or_time_stays_real)
{
    forget_all();
    log_damage(FAULT_DROP, SITE_PUT);
    ck_assert(!explained(FINDING_CORRUPTION, CLASS_LOST, PLACE + WORD_BYTES, VICTIM, 0));
    ck_assert(!explained(FINDING_CORRUPTION, CLASS_LOST, PLACE - WORD_BYTES, VICTIM, 0));
    ck_assert(!explained(FINDING_CORRUPTION, CLASS_LOST, PLACE, LOGGER, 0));
    ck_assert(!explained(FINDING_CORRUPTION, CLASS_BIT_FLIP, PLACE, VICTIM, 0));
    for (enum finding_kind kind = FINDING_HANG; kind < FINDING_KIND_COUNT; kind++)
        ck_assert(!explained(kind, CLASS_LOST, PLACE, VICTIM, 0));
    ck_assert_uint_eq(detections.count[FAULT_DROP], 0);

    ck_assert(explained(FINDING_CORRUPTION, CLASS_LOST, PLACE, VICTIM, 0));
    ck_assert(explained(FINDING_CORRUPTION, CLASS_LOST, PLACE + 1, VICTIM, 100));
    ck_assert(!explained(FINDING_CORRUPTION, CLASS_LOST, PLACE, VICTIM, MUCH_LATER_MS));
    ck_assert_uint_eq(detections.count[FAULT_DROP], 1);
}
END_TEST

/* A sweep's batch finds the last stray write and is followed by the next, which is logged first. */
START_TEST(a_word_that_is_damaged_again_before_the_first_report_explains_the_second)
{
    forget_all();
    log_damage(FAULT_STRAY, SITE_SWEEP);
    log_damage(FAULT_STRAY, SITE_SWEEP);
    for (uint64_t pass = 0; pass < 3; pass++)
        ck_assert(explained(FINDING_CORRUPTION, CLASS_NEIGHBOR, PLACE, VICTIM,
                            pass * MUCH_LATER_MS) == (pass < 2));
}
END_TEST

START_TEST(a_fault_counts_as_seen_only_with_its_own_class)
{
    forget_all();
    log_damage(FAULT_DUP, SITE_ATOMIC);
    ck_assert(explained(FINDING_CORRUPTION, CLASS_WRONG_VALUE, PLACE, VICTIM, 0));
    ck_assert_uint_eq(detections.count[FAULT_DUP], 0);
}
END_TEST

START_TEST(a_hang_or_crash_is_injected_only_on_the_rank_where_that_kind_fired)
{
    const enum finding_kind kind = fault_rows[_i].finding;

    forget_all();
    ck_assert(!explained(kind, CLASS_NONE, 0, LOGGER, 0));
    fault_log.sites[_i][SITE_BATCH].fired = 1;
    ck_assert(!explained(kind, CLASS_NONE, 0, VICTIM, 0));
    ck_assert(!explained(kind == FINDING_HANG ? FINDING_CRASH : FINDING_HANG, 0, 0, LOGGER, 0));
    ck_assert(explained(kind, CLASS_NONE, 0, LOGGER, 0));
    ck_assert_uint_eq(detections.count[_i], 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_peak_is_spared_only_what_would_slow_the_fabric);
    tcase_add_test(tests, the_schedule_depends_on_seed_rank_kind_site_and_number_alone);
    tcase_add_loop_test(tests, a_kind_fires_within_eight_and_if_recoverable_never_four_in_a_row, 0,
                        5);
    tcase_add_loop_test(tests, the_share_of_operations_that_fire_is_the_rate, 0, 6);
    tcase_add_loop_test(tests, only_failing_kinds_make_a_drill_and_stop_before_the_log_is_full, 0,
                        FAULT_KIND_COUNT);
    tcase_add_test(tests, an_error_of_another_place_rank_class_kind_or_time_stays_real);
    tcase_add_test(tests, a_word_that_is_damaged_again_before_the_first_report_explains_the_second);
    tcase_add_test(tests, a_fault_counts_as_seen_only_with_its_own_class);
    tcase_add_loop_test(tests, a_hang_or_crash_is_injected_only_on_the_rank_where_that_kind_fired,
                        FAULT_HANG, FAULT_CRASH + 1);
}
