/* What the report says of the patterns is true of each page, while blocks are replaced and extents
 * are borrowed; a run ends with a whole cycle; memory peaks keep their load during the repeats; and
 * in an hour nearly every page rests. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "stress/base/clock.h"
#include "stress/verify/patterns.h"
#include "tests/memory/fixture.h"

#define HOUR_MS (3600 * MS_PER_S)
#define MINUTE_MS (60 * MS_PER_S)
#define PHASE_CYCLE_MS (10 * MS_PER_S)
#define MEMORY_PEAK_MS 3600
#define BORROWED 12
#define MAX_STEPS 1000000

/* Follows the first word of a physical page. */
struct page {
    uint64_t word;
    uint64_t touched_ms;
    uint64_t rested[2]; /* the bits that kept a 0, and a 1, for a minute and were then read */
    uint32_t unread;    /* families, as is the next; a new block has none */
    uint32_t held;
};

static struct fixture fixture;
static struct page pages[FIXTURE_PAGES];
static struct extent *borrowed[BORROWED];
static uint64_t counts[FAMILY_COUNT];
static uint64_t read_only_bytes; /* of the sweeps so far */

/* Tells a family by a mark in its data, without the workload's own books. */
static uint32_t family_of(const struct visit *visit)
{
    const struct pattern *const write = visit->write;

    if (visit->sweep->kind == SWEEP_SWAP)
        return BIT(FAMILY_BLOCK_COPY);
    if (!write || visit->sweep->untouched)
        return 0;
    if (write->scrambled)
        return BIT(FAMILY_RANDOM);
    if (write->period)
        return BIT(write->period == 20 ? FAMILY_MODULO_20 : FAMILY_BUS_TOGGLE);
    if (write->rotation)
        return BIT(__builtin_popcountll(write->bits) == 32 ? FAMILY_CHECKERBOARD : FAMILY_WALKING);
    if (write->base == visit->address)
        return BIT(FAMILY_ADDRESS);
    return visit->sweep->descending ? BIT(FAMILY_INVERSIONS) : 0;
}

static void watch(struct fixture *watched, const struct visit *visit)
{
    const uint64_t now_ms = heartbeat_now_ms(&watched->heartbeat);
    const uint32_t family = family_of(visit);

    read_only_bytes += visit->write ? 0 : visit->sweep->bytes;
    for (uint64_t at = round_up(visit->address, FIXTURE_PAGE_BYTES);
         at < visit->address + visit->sweep->bytes; at += FIXTURE_PAGE_BYTES) {
        struct page *const page = &pages[fixture_page(watched, at)];
        const uint64_t index = (at - visit->address) / WORD_BYTES;

        REQUIRE(!visit->expect || pattern_word(visit->expect, index) == page->word,
                "a sweep expects what was not written");
        if (visit->expect && now_ms >= page->touched_ms + MINUTE_MS) {
            page->rested[0] |= ~page->word;
            page->rested[1] |= page->word;
        }
        page->held = visit->expect ? page->held | page->unread : 0;
        page->unread = family;
        page->touched_ms = now_ms;
        if (visit->write)
            page->word = pattern_word(visit->write, index);
    }
}

static void start(struct fixture settings)
{
    fixture = settings;
    fixture.watch = watch;
    memset(pages, 0, sizeof pages);
    memset(borrowed, 0, sizeof borrowed);
    memset(counts, 0, sizeof counts);
    read_only_bytes = 0;
    fixture_start(&fixture);
}

static void expect_held_everywhere(enum family family)
{
    const struct pool *const pool = fixture.context.pool;
    uint64_t bytes = 0;

    for (uint32_t i = 0; i < pool->block_count; i++) {
        const struct block block = pool->blocks[i]->memory;

        for (uint64_t offset = FIXTURE_PAGE_BYTES; offset < block.bytes - FIXTURE_PAGE_BYTES;
             offset += FIXTURE_PAGE_BYTES) {
            struct page *const page = &pages[fixture_page(&fixture, block.address + offset)];

            REQUIRE(page->held & BIT(family), "family %u was counted, but block %u never held it",
                    family, pool->blocks[i]->id);
            page->held &= ~BIT(family);
        }
        bytes += block.bytes;
    }
    REQUIRE(bytes * 100 >= pool->config.cap_bytes * 95, "counted on too little memory");
}

/* Borrows and returns extents as leases do, and checks each count as it rises. */
static void step(void)
{
    const uint64_t *const details = fixture.counters.workloads[WORKLOAD_MEMORY].details;
    struct extent **const extent = &borrowed[rng_below(&fixture.rng, BORROWED)];
    const bool churns = fixture.churns;

    if (*extent)
        extent_return(*extent);
    *extent = fixture.context.stopping ? NULL : pool_borrow(fixture.context.pool, &fixture.rng, 0);
    fixture.churns = false;
    fixture_step(&fixture);
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        if (details[family] > counts[family])
            expect_held_everywhere(family);
        counts[family] = details[family];
    }
    fixture.churns = churns;
    if (churns)
        REQUIRE(alloc_workload.step(fixture.alloc, &fixture.err) == STATUS_OK, "%s",
                fixture.err.text);
}

static void run_for_the_duration(void)
{
    for (uint64_t ms; (ms = context_now_ms(&fixture.context)) < fixture.duration_ms; step()) {
        fixture.context.cycle = ms / PHASE_CYCLE_MS;
        fixture.counters.phase = ms % PHASE_CYCLE_MS < MEMORY_PEAK_MS ? PHASE_MEMORY : PHASE_MIXED;
    }
    fixture_stop(&fixture);
}

static void drain(void)
{
    for (uint32_t left = MAX_STEPS; !fixture_has_drained(&fixture); step())
        REQUIRE(left-- > 0, "it never drains");
}

static uint64_t passes_since(uint64_t ms)
{
    return (context_now_ms(&fixture.context) - ms) / fixture.pass_ms;
}

START_TEST(a_run_of_any_length_ends_with_one_cycle_and_no_more)
{
    /* A pass takes longer than the hang timeout, as on a node of terabytes. */
    start((struct fixture){.seed = (uint64_t)_i,
                           .duration_ms = 1 + 70 * MS_PER_S * (uint64_t)_i,
                           .pass_ms = 30 * MS_PER_S,
                           .churns = true});
    run_for_the_duration();
    while (counts[FAMILY_CHECKERBOARD] == 0 && !fixture_has_drained(&fixture))
        step();
    /* Patterns count one by one, which shows an operator that the run moves on. */
    ck_assert_uint_eq(fixture_cycles(&fixture), 0);
    drain();
    ck_assert_uint_eq(fixture_cycles(&fixture), 1);
    ck_assert_uint_le(fixture.counters.workloads[WORKLOAD_MEMORY].bytes,
                      (STAGE_COUNT + 4) * fixture.context.pool->config.cap_bytes);
    ck_assert_uint_gt(fixture.counters.workloads[WORKLOAD_ALLOC].ops, 0);
    fixture_finish(&fixture);
}
END_TEST

START_TEST(a_run_that_is_long_enough_ends_on_time)
{
    start((struct fixture){.seed = (uint64_t)_i,
                           .duration_ms = 80 * MS_PER_S,
                           .pass_ms = MS_PER_S / 4,
                           .churns = true});
    run_for_the_duration();
    ck_assert_uint_ge(fixture_cycles(&fixture), 3);
    drain();
    ck_assert_uint_eq(passes_since(fixture.duration_ms), 0);
    /* Keeping blocks for the patterns leaves alloc enough to replace the whole cap many times. */
    ck_assert_uint_gt(fixture.counters.workloads[WORKLOAD_ALLOC].bytes,
                      5 * fixture.context.pool->config.cap_bytes);
    fixture_finish(&fixture);
}
END_TEST

START_TEST(an_extent_that_never_comes_back_ends_the_run_with_no_pattern_counted)
{
    start((struct fixture){.duration_ms = 1, .pass_ms = MS_PER_S});

    struct extent *const lost = pool_borrow(fixture.context.pool, &fixture.rng, 0);
    run_for_the_duration();
    drain();
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        ck_assert_uint_eq(counts[family], 0);
    ck_assert_uint_lt(context_now_ms(&fixture.context),
                      STAGE_COUNT * fixture.pass_ms + UINT64_C(3) * FIXTURE_TIMEOUT_MS);
    extent_return(lost);
    fixture_finish(&fixture);
}
END_TEST

START_TEST(an_extent_that_is_lent_for_a_whole_lease_timeout_is_waited_for)
{
    start((struct fixture){.duration_ms = 1, .pass_ms = 1});

    struct extent *const late = pool_borrow(fixture.context.pool, &fixture.rng, 0);
    run_for_the_duration();
    while (context_now_ms(&fixture.context) < FIXTURE_TIMEOUT_MS + 3 * MS_PER_S) {
        REQUIRE(!fixture_has_drained(&fixture), "it gave up");
        step();
    }
    extent_return(late);
    drain();
    ck_assert_uint_eq(fixture_cycles(&fixture), 1);
    fixture_finish(&fixture);
}
END_TEST

START_TEST(the_repeats_do_not_delay_a_first_cycle_that_waits_for_a_lent_extent)
{
    start((struct fixture){.duration_ms = HOUR_MS, .pass_ms = 10});

    struct extent *const late = pool_borrow(fixture.context.pool, &fixture.rng, 0);
    while (passes_since(0) < 2 * STAGE_COUNT + 10)
        step();
    extent_return(late);
    while (fixture_cycles(&fixture) == 0)
        step();
    ck_assert_uint_lt(passes_since(0), UINT64_C(3) * STAGE_COUNT);
    fixture_stop(&fixture);
    drain();
    fixture_finish(&fixture);
}
END_TEST

static void run_until_read_only(double passes)
{
    const double bytes = passes * (double)fixture.context.pool->config.cap_bytes;

    while ((double)read_only_bytes < bytes)
        fixture_step(&fixture);
}

START_TEST(every_fourth_peak_of_host_memory_only_rewrites_during_the_repeats)
{
    /* The first cycle has one pass that only reads, the backgrounds 23, and March SS four. */
    static const struct {
        double read_only_passes; /* before the phase */
        uint64_t cycle;
        enum phase phase;
        enum memory_kind memory;
        bool postpones;
    } cases[] = {
        {1.5, 4, PHASE_MEMORY, MEMORY_HOST, true},  {25.5, 4, PHASE_MEMORY, MEMORY_HOST, true},
        {1.5, 5, PHASE_MEMORY, MEMORY_HOST, false}, {25.5, 6, PHASE_MEMORY, MEMORY_HOST, false},
        {1.5, 4, PHASE_MIXED, MEMORY_HOST, false},  {1.5, 4, PHASE_MEMORY, MEMORY_CUDA, false},
        {0.5, 4, PHASE_MEMORY, MEMORY_HOST, false},
    };

    start(
        (struct fixture){.duration_ms = HOUR_MS, .pass_ms = 100, .memory_kind = cases[_i].memory});
    run_until_read_only(cases[_i].read_only_passes);
    fixture.counters.phase = cases[_i].phase;
    fixture.context.cycle = cases[_i].cycle;

    const uint64_t bytes_before = read_only_bytes;
    const uint64_t start_ms = context_now_ms(&fixture.context);
    while (passes_since(start_ms) < 4)
        fixture_step(&fixture);
    ck_assert_int_eq(read_only_bytes == bytes_before, cases[_i].postpones);
    for (uint32_t i = 0; cases[_i].postpones && i < FIXTURE_PAGES; i++)
        REQUIRE(pages[i].touched_ms == 0 || pages[i].touched_ms > start_ms + 2 * fixture.pass_ms,
                "page %u was left alone", i);
    fixture_stop(&fixture);
    drain();
    fixture_finish(&fixture);
}
END_TEST

START_TEST(the_repeats_are_counted_only_if_they_reach_their_end)
{
    start((struct fixture){.duration_ms = HOUR_MS, .pass_ms = 100});
    /* Into the last pass of March SS, or into the second cycle's own pass that only reads. */
    run_until_read_only(_i ? 28.5 : 27.5);
    fixture_stop(&fixture);
    drain();
    ck_assert_uint_eq(fixture.counters.workloads[WORKLOAD_MEMORY].details[FAMILY_COUNT + 1],
                      (uint64_t)_i);
    fixture_finish(&fixture);
}
END_TEST

START_TEST(a_run_that_swaps_too_much_to_pass_does_not_go_on)
{
    const uint64_t percent = _i ? 6 : 4;

    start((struct fixture){.duration_ms = 1, .pass_ms = MS_PER_S});
    fixture.swapped_bytes = fixture.context.pool->live_bytes * percent / 100;
    run_for_the_duration();
    drain();
    ck_assert_uint_eq(fixture_cycles(&fixture), percent < 5);
    fixture.swapped_bytes = 0;
    fixture_finish(&fixture);
}
END_TEST

START_TEST(a_drill_does_not_go_on)
{
    start((struct fixture){.duration_ms = 1, .pass_ms = MS_PER_S});
    fixture.context.drill = true;
    run_for_the_duration();
    drain();
    ck_assert_uint_eq(passes_since(0), 0);
    ck_assert_uint_gt(fixture.counters.workloads[WORKLOAD_MEMORY].ops, 0);
    fixture_finish(&fixture);
}
END_TEST

/* Of all physical pages, guards too, those in which each bit has rested as 0 and as 1. */
static double rested_percent(struct fixture settings)
{
    uint32_t rested = 0;

    start(settings);
    run_for_the_duration();
    drain();
    for (uint32_t i = 0; i < FIXTURE_PAGES; i++)
        rested += (pages[i].rested[0] & pages[i].rested[1]) == UINT64_MAX;

    const double percent = 100.0 * rested / FIXTURE_PAGES;
    const double idle = 100.0 * (double)fixture.idle_steps / (double)fixture.duration_ms;
    printf("%" PRIu64 " minutes, passes of %" PRIu64 " s: %.1f%% rested, %" PRIu64
           " cycles counted, idle %.2f%%\n",
           fixture.duration_ms / MINUTE_MS, fixture.pass_ms / MS_PER_S, percent,
           fixture_cycles(&fixture), idle);
    ck_assert_double_lt(idle, 1);
    fixture_finish(&fixture);
    return percent;
}

START_TEST(in_an_hour_nearly_every_page_rests_for_a_minute_in_each_polarity)
{
    static const uint64_t pass_seconds[] = {4, 15, 35};

    ck_assert_double_ge(rested_percent((struct fixture){.seed = (uint64_t)_i,
                                                        .duration_ms = HOUR_MS,
                                                        .pass_ms = pass_seconds[_i] * MS_PER_S,
                                                        .churns = true}),
                        95);
}
END_TEST

START_TEST(in_half_an_hour_rests_are_shorter)
{
    ck_assert_double_lt(
        rested_percent((struct fixture){.duration_ms = HOUR_MS / 2, .pass_ms = 4 * MS_PER_S}), 1);
    ck_assert_uint_ge(fixture.counters.workloads[WORKLOAD_MEMORY].details[FAMILY_COUNT], 8);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_run_of_any_length_ends_with_one_cycle_and_no_more, 0, 10);
    tcase_add_loop_test(tests, a_run_that_is_long_enough_ends_on_time, 0, 2);
    tcase_add_test(tests, an_extent_that_never_comes_back_ends_the_run_with_no_pattern_counted);
    tcase_add_test(tests, an_extent_that_is_lent_for_a_whole_lease_timeout_is_waited_for);
    tcase_add_loop_test(tests, a_run_that_swaps_too_much_to_pass_does_not_go_on, 0, 2);
    tcase_add_test(tests, the_repeats_do_not_delay_a_first_cycle_that_waits_for_a_lent_extent);
    tcase_add_loop_test(tests, every_fourth_peak_of_host_memory_only_rewrites_during_the_repeats, 0,
                        7);
    tcase_add_loop_test(tests, the_repeats_are_counted_only_if_they_reach_their_end, 0, 2);
    tcase_add_test(tests, a_drill_does_not_go_on);
    tcase_add_loop_test(tests, in_an_hour_nearly_every_page_rests_for_a_minute_in_each_polarity, 0,
                        3);
    tcase_add_test(tests, in_half_an_hour_rests_are_shorter);
}
