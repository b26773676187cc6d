/* `info` and `measure` under the launchers, and their reports side by side. */
#include "tests/cluster/cluster.h"

/* Neither is a burn-in, so no node has passed. */
#define REPORT "pgstress report n?.json >page; [ $? = 3 ] && cat page"

START_TEST(each_node_is_measured_and_a_report_compares_them)
{
    struct cluster cluster = {.launcher = (enum launcher)_i, .nodes = 2};

    if (!cluster_open(&cluster))
        return;
    job_start(&cluster, "measure --devices=host --memory=1M --count=20 --json=%%h.json");
    job_finish(&cluster, EXITS_PASS);
    assert_contains(job_verdict_line(&cluster, "PASS"), "heap, puts, atomics on 2 nodes");
    assert_each(&cluster, "n1.json n2.json",
                "[.measurements[] | select(.median_us > 0).name] | unique | length == 5");

    const char *const page = cluster_shell(&cluster, REPORT);
    assert_contains(page, "measure of 2 nodes");
    assert_contains(page, "one at a time");
    cluster_close(&cluster);
}
END_TEST

START_TEST(each_node_is_described_and_a_report_names_the_odd_one)
{
    struct cluster cluster = {.launcher = (enum launcher)_i, .nodes = 3};

    if (!cluster_open(&cluster))
        return;
    cluster_hook(&cluster, 2, "export FI_PROVIDER=tcp,ofi_rxm");
    job_start(&cluster, "info --devices=host --json=%%h.json");
    job_finish(&cluster, EXITS_PASS);
    assert_contains(job_verdict_line(&cluster, "PASS"), "3 of 3 nodes");
    cluster_shell(&cluster, "grep -E 'working providers +1 +n2 +tcp$' out");
    assert_contains(cluster_shell(&cluster, REPORT), "working providers: tcp, where most nodes");
    cluster_close(&cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_node_is_measured_and_a_report_compares_them, 0, LAUNCHERS);
    tcase_add_loop_test(tests, each_node_is_described_and_a_report_names_the_odd_one, 0, LAUNCHERS);
}
