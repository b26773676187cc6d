/* `pgstress report` holds saved reports to --expect and to their twins. */
#include "stress/base/text.h"
#include "tests/fleet/fixture.h"

static json_t *built(const char *node, int gigabits, int links)
{
    char parts[1024] = "";

    text_append(parts, sizeof parts,
                "[{\"kind\": \"node\", \"model\": \"Server\"},"
                " {\"kind\": \"nic\", \"name\": \"mlx5_0\", \"bits_per_second\": %d000000000},"
                " {\"kind\": \"gpu\", \"name\": \"cuda:0\", \"driver\": \"580.65\","
                "  \"links_up\": %d, \"tested\": true}]",
                gigabits, links);
    return edited(passed(node), "nodes.0.parts", parts);
}

START_TEST(twins_on_other_nodes_show_a_slow_port_a_lost_link_and_a_missing_gpu)
{
    save(built("n1", 400, 18), "in/n1.json");
    save(built("n2", 400, 18), "in/n2.json");
    judge(EXITS_PASS, "in");
    save(built("n3", 200, 18), "in/n3.json");
    save(built("n4", 400, 16), "in/n4.json");
    save(edited(built("n5", 400, 18), "nodes.0.gpus_present", "1"), "in/n5.json");
    judge(EXITS_FAIL, "in");
    assert_flagged("n4:fail n3:incomplete n5:incomplete");
    assert_field("rows.0.part", "n4 cuda:0");
    assert_field_has("rows.1.reason", "mlx5_0: its port runs at 200 Gb/s");
    assert_field_has("rows.2.reason", "it has 1 GPU,");
    assert_field("failed", "n4");
    judge(EXITS_FAIL, "in --expect=nic-rate=200,gpus=1");
    assert_flagged("n4:fail");
    save(edited(built("n3", 200, 18), "options.expect", "\"nic-rate=200\""), "in/n3.json");
    judge(EXITS_FAIL, "in");
    assert_flagged("n4:fail n5:incomplete");
}
END_TEST

START_TEST(an_expectation_fails_a_saved_pass_and_what_a_report_lacks_is_incomplete)
{
    save(built("n1", 400, 18), "in/n1.json");
    judge(EXITS_PASS, "in --expect=gpus=2,nics=1,nic-rate=400,driver=580.65");
    judge(EXITS_FAIL, "in --expect=dimms=2,driver=590");
    assert_field("rows.0.reason", "cuda:0: driver 590 expected, 580.65 found");
    assert_field_has("rows.0.notes.0", "--expect=dimms cannot be checked");
    save(passed("n2"), "in/n2.json");
    judge(EXITS_INCOMPLETE, "in --expect=driver=580.65");
    assert_flagged("n2:incomplete");
}
END_TEST

static json_t *with_gpu_rate(const char *node, int gigabytes)
{
    char paths[256] = "";

    text_append(paths, sizeof paths,
                "[{\"node\": \"%s\", \"kind\": \"gpu\", \"from\": \"cuda:1\", "
                "\"bytes_per_second\": %d000000000}]",
                node, gigabytes);
    return edited(passed(node), "paths", paths);
}

static void save_paced(const char *node, int gigabytes)
{
    save(with_gpu_rate(node, gigabytes), "in/%s.json", node);
}

START_TEST(a_path_is_held_to_like_nodes_and_to_a_floor)
{
    save_paced("n1", 2500);
    save_paced("n2", 2480);
    save_paced("n3", 2510);
    save_paced("n4", 2400);
    judge(EXITS_PASS, "in --min-rate=gpu=2.4TB/s");
    judge(EXITS_FAIL, "in --min-rate=gpu=2.45TB/s");
    assert_flagged("n4:fail");
    assert_field("rows.0.part", "n4 cuda:1");
    judge(EXITS_INCOMPLETE, "in --min-rate=nic=1Gb/s");
    save_paced("n4", _i ? 2200 : 1500);
    judge(EXITS_INCOMPLETE, "in");
    assert_flagged("n4:slow");
    ck_assert_uint_eq(run_count(&fixture, "rows.0.outliers"), 1);
    assert_field("rows.0.outliers.0.metric", "gpu path");
    assert_contains(fixture.out, _i ? "2.2 TB/s" : "1.5 TB/s");
    ck_assert_ptr_null(strstr(fixture.out, "TiB/s"));
}
END_TEST

START_TEST(a_floor_does_not_fail_a_run_that_lost_a_worker)
{
    json_t *const report = with_gpu_rate("n1", 1000);

    save(_i ? edited(edited(report, "workers.0.state", "\"killed\""), "verdict", "\"incomplete\"")
            : report,
         "in/n1.json");
    judge(_i ? EXITS_INCOMPLETE : EXITS_FAIL, "in --min-rate=gpu=2.4TB/s");
}
END_TEST

void add_tests(TCase *tests)
{
    fixture_furnish(tests);
    tcase_add_test(tests, twins_on_other_nodes_show_a_slow_port_a_lost_link_and_a_missing_gpu);
    tcase_add_test(tests, an_expectation_fails_a_saved_pass_and_what_a_report_lacks_is_incomplete);
    tcase_add_loop_test(tests, a_path_is_held_to_like_nodes_and_to_a_floor, 0, 2);
    tcase_add_loop_test(tests, a_floor_does_not_fail_a_run_that_lost_a_worker, 0, 2);
}
