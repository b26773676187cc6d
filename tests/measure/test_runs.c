/* The real `pgstress measure`, with caps and counts that keep it short on a busy machine. */
#include "tests/e2e/common.h"
#include "tests/gpu/node.h"

#define HOST "--devices=host --workers=2 --seed=7 --count=20 "

static uint32_t count_rows(const struct run *run, const char *name, bool skipped)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < run_count(run, "measurements"); i++)
        count += strcmp(run_text(run, "measurements.%u.name", i), name) == 0 &&
                 (*run_text(run, "measurements.%u.skipped", i) != '\0') == skipped;
    return count;
}

START_TEST(alone_it_gives_every_table_and_skips_what_is_past_the_cap)
{
    static const struct {
        const char *name;
        uint32_t measured;
        uint32_t skipped;
    } tables[] = {
        {"memcpy", 8, 9}, {"alloc", 4, 4 * 5}, {"heap", 2 * 7, 2},
        {"puts", 2 * 8},  {"atomics", 2 * 2},
    };
    struct run run = {0};

    if (sysconf(_SC_PAGESIZE) != 4 * KIB) {
        skip_because("the rows are counted for pages of 4 KiB");
        return;
    }
    run_through(&run, EXITS_PASS, "measure " HOST "--memory=1M --provider=%s %s", provider_of(_i),
                _i ? "--inject=recoverable" : "");
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        ck_assert_uint_eq(count_rows(&run, tables[i].name, false), tables[i].measured);
        ck_assert_uint_eq(count_rows(&run, tables[i].name, true), tables[i].skipped);
    }
    assert_contains(run.out, "skipped: it needs 512 MiB, and the cap is 1.00 MiB");
    assert_contains(run_last_line(&run), "this was not a burn-in");
    run_release(&run);
}
END_TEST

static const char *const nothings[] = {"--count=0",     "--count=-1", "--put-size=0",
                                       "--put-size=-8", "--memory=0", "--memory=-1G"};

START_TEST(a_count_or_size_of_zero_or_less_is_bad_usage)
{
    struct run run = {.no_report = true};

    run_through(&run, EXITS_USAGE, "measure %s", nothings[_i]);
    assert_contains(run.err, nothings[_i]);
    run_release(&run);
}
END_TEST

START_TEST(a_memlock_limit_skips_only_dynamic_pinning)
{
    struct run run = {.memlock_bytes = 4 * KIB};

    run_through(&run, EXITS_PASS, "measure puts " HOST "--memory=1M");
    ck_assert_uint_eq(count_rows(&run, "puts", true), count_rows(&run, "puts", false));
    assert_contains(run.out, "the memlock limit is 4.00 KiB");
    run_release(&run);
}
END_TEST

START_TEST(the_replay_measures_the_same_and_finds_the_same)
{
    struct run first = {0};
    struct run again = {0};

    run_through(&first, EXITS_FAIL, "measure atomics " HOST "--inject=dup");
    run_through(&again, EXITS_FAIL, "%s", run_text(&first, "replay") + strlen("pgstress "));
    ck_assert_uint_eq(run_count(&again, "measurements"), run_count(&first, "measurements"));
    ck_assert_uint_eq(run_count(&again, "options.count"), 20);
    ck_assert_uint_eq(run_count(&again, "findings_total"), run_count(&first, "findings_total"));
    run_release(&first);
    run_release(&again);
}
END_TEST

NODE_TEST(a_put_needs_only_room_for_itself,
          {"", "measure puts " HOST "--put-size=256K --memory=1M", EXITS_PASS,
           "measurements.*.bytes=262144;measurements.*.samples=1"},
          {"", "measure puts " HOST "--put-size=1M --memory=1M", EXITS_INCOMPLETE,
           "measurements.*.skipped~it needs 2.00 MiB;reason~measured nothing of puts"})

NODE_TEST(gpus_are_measured,
          {"HIP_GPUS=1", "measure --devices=cuda,hip --memory=1M --count=20", EXITS_PASS,
           "out~cuda:0 to device;out~hip:0 from device;out~hip:0 within device;out~cuda: min;"
           "out~hip allocate;out~cuda dynamic, shuffled, second pass;out~hip windowed;"
           "out~traffic is timed to host copies"},
          {"", "measure heap --devices=cuda", EXITS_PASS,
           "workers.0.cap_bytes=107372544;out~skipped: the heap would be 128 MiB"},
          {"LIBRARIES=hmem",
           "measure puts atomics --devices=cuda --memory=64K --count=20 --require=direct",
           EXITS_PASS, "workers.*.rma_path=direct"},
          {"", "measure atomics --devices=cuda --count=20 --require=direct", EXITS_INCOMPLETE,
           "reason~was not reached directly"})

/* The 70th copy is amid a run of small ones. */
NODE_TEST(a_bad_gpu_fails,
          {"CUDA_FLIP_COPY=70", "measure memcpy --devices=cuda --memory=1M", EXITS_FAIL,
           "findings=1;findings.0.class=bit-flip;findings.0.device=cuda:0"})

void add_tests(TCase *tests)
{
    add_table_test(tests, alone_it_gives_every_table_and_skips_what_is_past_the_cap, PROVIDERS);
    add_table_test(tests, a_count_or_size_of_zero_or_less_is_bad_usage, COUNT_OF(nothings));
    tcase_add_test(tests, a_memlock_limit_skips_only_dynamic_pinning);
    tcase_add_test(tests, the_replay_measures_the_same_and_finds_the_same);
    ADD_NODE_TEST(tests, a_put_needs_only_room_for_itself);
    ADD_NODE_TEST(tests, gpus_are_measured);
    ADD_NODE_TEST(tests, a_bad_gpu_fails);
}
