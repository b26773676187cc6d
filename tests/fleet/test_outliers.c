/* Who is slow, beside whom. */
#include "tests/fleet/fixture.h"

static void save_at_pace(const char *node, double pace)
{
    save(paced(passed(node), -1, "memory", pace), "in/%s.json", node);
}

START_TEST(a_slow_gpu_is_named_though_its_node_is_near_the_median)
{
    save_fleet("in", 20, 1, 0.01);
    save(paced(passed("n7"), 1, "memory", 0.8), "in/n7.json");
    judge(EXITS_INCOMPLETE, "in");
    assert_flagged("n7:slow");
    assert_field("rows.0.part", "cuda:1 [0000:11:00.0]");
    assert_field_has("rows.0.reason", "gpu memory: 80.0 GiB/s, 20% slower than the fleet's median");
    assert_field("failed", "");
}
END_TEST

START_TEST(the_floor_keeps_a_tight_fleet_quiet)
{
    save_fleet("in", 20, 1, 0);
    save_at_pace("n1", 0.91);
    save_at_pace("n2", 3);
    judge(EXITS_PASS, "in");
    save_at_pace("n1", 0.89);
    judge(EXITS_INCOMPLETE, "in");
    assert_flagged("n1:slow");
}
END_TEST

START_TEST(the_floor_is_wider_among_few_nodes_and_in_short_runs)
{
    save_fleet("in", 4, 1, 0);
    save_at_pace("n1", 0.86);
    judge(EXITS_PASS, "in");
    save_at_pace("n1", 0.84);
    judge(EXITS_INCOMPLETE, "in");
    fixture_shell("for f in in/*; do jq '.seconds = 29' $f >x && mv x $f; done");
    judge(EXITS_PASS, "in");
}
END_TEST

START_TEST(a_noisy_fleet_has_a_wider_limit)
{
    save_fleet("in", 40, 1, 0.15);
    save_at_pace("n1", 0.75);
    save_at_pace("n2", 0.4);
    judge(EXITS_INCOMPLETE, "in");
    assert_flagged("n2:slow");
}
END_TEST

START_TEST(many_slow_nodes_do_not_hide_each_other)
{
    save_fleet("in", 12, 1, 0.01);
    save_at_pace("n1", 0.8);
    save_at_pace("n2", 0.01);
    save_at_pace("n3", 0.5);
    save_at_pace("n4", 0.1);
    judge(EXITS_INCOMPLETE, "in");
    assert_flagged("n2:slow n4:slow n3:slow n1:slow");
}
END_TEST

START_TEST(only_like_hardware_with_like_options_is_compared)
{
    static const struct {
        const char *path, *json;
        bool alike;
    } changes[] = {
        {"workers.0.model", "\"older GPU\"", false},
        {"nodes.0.cpu", "\"older CPU\"", false},
        {"workers.2.threads", "8", false},
        {"nodes.0.installed_bytes", "1e11", false},
        {"workers.0.cap_bytes", "1e9", false},
        {"options.provider", "\"tcp\"", false},
        {"options.inject", "\"delay:0.5\"", false},
        {"version", "\"0.0.1\"", false},
        {"options.seed", "\"8\"", true},
        {"options.hang_timeout", "\"5m\"", true},
        {"options.a_later_one", "null", true},
        {"nodes.0.installed_bytes", "2.4e11", true},
    };

    save_fleet("in", 9, 1, 0.01);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        save(edited(paced(passed("n1"), -1, "memory", 0.5), changes[i].path, changes[i].json),
             "in/n1.json");
        judge(changes[i].alike ? EXITS_INCOMPLETE : EXITS_PASS, "in");
        ck_assert_uint_eq(run_count(&fixture, "groups"), changes[i].alike ? 1 : 2);
        if (!changes[i].alike)
            assert_contains(fixture.out, "too few nodes have like hardware and options");
    }
}
END_TEST

START_TEST(a_baseline_shows_a_fleet_that_has_slowed_as_a_whole)
{
    static const char *const baselines[] = {"old", "saved.json"};

    save_fleet("old", 9, 1, 0.01);
    judge(EXITS_PASS, "old --json=saved.json");
    for (size_t i = 0; i < COUNT_OF(baselines); i++) {
        save_fleet("in", 3, 0.95, 0);
        judge(EXITS_PASS, "in --baseline=%s", baselines[i]);
        save_fleet("in", 3, 0.7, 0);
        judge(EXITS_PASS, "in");
        judge(EXITS_INCOMPLETE, "in --baseline=%s", baselines[i]);
        assert_rows("n1:slow n2:slow n3:slow");
        assert_field_has("rows.0.reason", "30% slower than the baseline's median");
    }
    judge(EXITS_INCOMPLETE, "in/n1.json --baseline=old/n1.json");
    assert_rows("n1:slow");
}
END_TEST

START_TEST(a_baseline_that_cannot_be_used_is_no_pass)
{
    save_fleet("in", 3, 1, 0);
    save(edited(passed("n1"), "options.provider", "\"tcp\""), "unlike.json");
    judge(EXITS_INCOMPLETE, "in --baseline=unlike.json");
    assert_field_has("reason", "nothing was compared with the baseline");
    fixture_shell("cp -r in old && : >old/n2.json");
    judge(EXITS_INCOMPLETE, "in --baseline=old");
    assert_field("unreadable.0.file", "old/n2.json");
    fixture_shell("echo '{\"fleet_format\": 2, \"rows\": [{}]}' >newer.json");
    judge(EXITS_USAGE, "in --baseline=newer.json");
    assert_contains(fixture.err, "its format is newer");
}
END_TEST

START_TEST(measurements_are_compared_too)
{
    save_fleet("in", 4, 1, 0);
    fixture_shell("for n in n1 n2 n3 n4; do sed \"s/\\\"n1\\\"/\\\"$n\\\"/\" " SAMPLES
                  "/0.2.0/measure.json >in/m$n.json; done");
    judge(EXITS_PASS, "in");
    fixture_shell("jq '(.measurements[] | select(.name == \"memcpy\" and .bytes == 65536)"
                  ".bytes_per_second) /= 4' in/mn3.json >x && mv x in/mn3.json");
    judge(EXITS_INCOMPLETE, "in");
    assert_flagged("n3:slow");
    assert_field("rows.0.part", "host:0");
    assert_field_has("rows.0.reason", "host memcpy, copy, 64K: ");
    assert_field_has("rows.0.reason", "75% slower");
}
END_TEST

/* A job of eight. `from` and `to` choose the slow links, where 0 is any node. */
static void save_links(int from, int to)
{
    for (int node = 1; node <= 8; node++) {
        const char name[] = {'n', (char)('0' + node), '\0'};
        json_t *const report = edited(passed(name), "run_id", "\"job\"");

        for (int other = 1; other <= 8; other++) {
            const bool slow = (!from || node == from) && (!to || other == to);

            if (other != node)
                json_array_append_new(json_object_get(report, "links"),
                                      json_pack("{ss so sf sf}", "from", name, "to",
                                                json_sprintf("n%d", other), "bytes_per_second",
                                                slow ? 2e9 : 2e10, "latency_us", 2.0));
        }
        save(report, "in/%s.json", name);
    }
}

START_TEST(a_slow_link_is_told_from_a_slow_nic)
{
    save_links(0, 0);
    judge(EXITS_PASS, "in");
    save_links(2, 5);
    judge(EXITS_INCOMPLETE, "in");
    assert_flagged("n2:slow n5:slow");
    assert_contains(fixture.out, "slow link n2 -> n5: 16 Gb/s, against a median of 160 Gb/s");
    save_links(3, 0);
    judge(EXITS_INCOMPLETE, "in");
    assert_flagged("n3:slow");
    assert_field("rows.0.part", "network");
    save_links(0, 6);
    judge(EXITS_INCOMPLETE, "in");
    assert_flagged("n6:slow");
}
END_TEST

START_TEST(a_baseline_shows_links_that_have_all_slowed)
{
    static const struct {
        const char *change;
        const char *reason; /* NULL for a pass */
    } cases[] = {
        {".links[].bytes_per_second *= 0.6 | .links[].latency_us *= 3", NULL},
        {".links[1:][].bytes_per_second *= 0.4",
         "median link rate: 6.4 Gb/s, 60% slower than the baseline's median of 16 Gb/s"},
        {".links[].latency_us *= 5", "median link latency: 10.00 µs, 80% slower"},
    };

    save_links(0, 0);
    judge(EXITS_PASS, "in --json=old.json");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char command[256];

        snprintf(command, sizeof command, "for f in in/*; do jq '%s' $f >x && mv x $f; done",
                 cases[i].change);
        save_links(0, 0);
        fixture_shell(command);
        judge(EXITS_PASS, "in");
        judge(cases[i].reason ? EXITS_INCOMPLETE : EXITS_PASS, "in --baseline=old.json");
        if (cases[i].reason) {
            assert_field("not_passed", "n[1-8]");
            assert_field("rows.0.part", "network");
            assert_field_has("rows.0.reason", cases[i].reason);
        }
    }
}
END_TEST

START_TEST(a_long_latency_counts_only_in_a_run_that_is_not_short)
{
    save_links(0, 0);
    fixture_shell("jq '.links[0].latency_us = 40' in/n2.json >x && mv x in/n2.json");
    judge(EXITS_INCOMPLETE, "in");
    assert_flagged("n1:slow n2:slow");
    fixture_shell(
        "for f in in/*; do jq '.seconds = 8 | .workloads[].seconds = 8' $f >x && mv x $f; done");
    judge(EXITS_PASS, "in");
}
END_TEST

START_TEST(a_node_without_its_like_in_the_baseline_is_no_pass)
{
    static const char *const changes[][3] = {
        {"version", "\"0.0.1\"", "another version of pgstress"},
        {"options.provider", "\"tcp\"", "other options"},
        {"nodes.0.cpu", "\"older CPU\"", "no node with like hardware"},
        {"nodes.0.installed_bytes", "1e11", "other amounts of memory"},
    };

    save_fleet("old", 3, 1, 0);
    save_fleet("in", 3, 1, 0);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        save(edited(passed("n2"), changes[i][0], changes[i][1]), "in/n2.json");
        judge(EXITS_INCOMPLETE, "in --baseline=old --quiet");
        assert_field("not_passed", "n2");
        assert_contains(fixture.out, changes[i][2]);
    }
}
END_TEST

START_TEST(a_baseline_must_judge_each_node_by_one_command_at_least)
{
    save_fleet("old", 1, 1, 0);
    save_fleet("in", 2, 1, 0);
    fixture_shell("cp " SAMPLES "/0.2.0/measure.json in");
    judge(EXITS_PASS, "in --baseline=old");
    assert_field_has("rows.0.notes.0", "its measure was not compared with the baseline");
    judge(EXITS_INCOMPLETE, "in --baseline=" SAMPLES "/0.2.0/measure.json");
    assert_flagged("n2:incomplete");
    assert_field_has("rows.0.reason", "no passing run of the same command");
}
END_TEST

void add_tests(TCase *tests)
{
    fixture_furnish(tests);
    tcase_add_test(tests, a_slow_gpu_is_named_though_its_node_is_near_the_median);
    tcase_add_test(tests, the_floor_keeps_a_tight_fleet_quiet);
    tcase_add_test(tests, the_floor_is_wider_among_few_nodes_and_in_short_runs);
    tcase_add_test(tests, a_noisy_fleet_has_a_wider_limit);
    tcase_add_test(tests, many_slow_nodes_do_not_hide_each_other);
    tcase_add_test(tests, only_like_hardware_with_like_options_is_compared);
    tcase_add_test(tests, a_baseline_shows_a_fleet_that_has_slowed_as_a_whole);
    tcase_add_test(tests, a_baseline_that_cannot_be_used_is_no_pass);
    tcase_add_test(tests, measurements_are_compared_too);
    tcase_add_test(tests, a_long_latency_counts_only_in_a_run_that_is_not_short);
    tcase_add_test(tests, a_baseline_shows_links_that_have_all_slowed);
    tcase_add_test(tests, a_slow_link_is_told_from_a_slow_nic);
    tcase_add_test(tests, a_node_without_its_like_in_the_baseline_is_no_pass);
    tcase_add_test(tests, a_baseline_must_judge_each_node_by_one_command_at_least);
}
