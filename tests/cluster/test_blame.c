/* Whom a job blames for faults on one node, and for a link that is cut. */
#include "tests/cluster/cluster.h"

#define VERDICTS "map(.nodes[].verdict) == "

/* With the launcher's defaults, which end the job when the first task exits with an error. */
START_TEST(a_bad_sender_is_named_and_its_partners_pass)
{
    struct cluster cluster = {.launcher = (enum launcher)_i, .nodes = 4};

    if (!cluster_open(&cluster))
        return;
    job_start(&cluster, SMALL_JOB "--duration=1 --workloads=puts --inject=drop:0.05 "
                                  "--inject-on=n2 --json=job.json");
    cluster_await(&cluster, "[ -e launcher.status ]");
    ck_assert_str_eq(cluster_shell(&cluster, "cat launcher.status"), "4");
    assert_contains(job_verdict_line(&cluster, "FAIL"), "n2");
    assert_together(&cluster, "job.json", VERDICTS "[\"pass\", \"fail\", \"pass\", \"pass\"]");
    assert_each(&cluster, "job.json",
                ".finished and .drill and all(.nodes[]; .drain | not) and "
                "(.blame | map([.kind, .nodes, .injected])) == [[\"sender\", [\"n2\"], true]]");
    cluster_close(&cluster);
}
END_TEST

START_TEST(a_bad_receiver_is_named_and_drained)
{
    struct cluster cluster = {.launcher = HYDRA, .nodes = 4};

    if (!cluster_open(&cluster))
        return;
    cluster_hook(&cluster, 3,
                 "set -- env ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD='" BAD_RECEIVER
                 "' \"$@\"");
    job_start(&cluster, SMALL_JOB "--duration=1 --workloads=puts --put-size=4K --window=1 "
                                  "--json=job.json");
    job_finish(&cluster, EXITS_FAIL);
    assert_together(&cluster, "job.json", VERDICTS "[\"pass\", \"pass\", \"fail\", \"pass\"]");
    assert_each(&cluster, "job.json",
                "[.nodes[] | select(.drain).name] == [\"n3\"] and "
                "(.blame | map([.kind, .nodes, .injected])) == [[\"receiver\", [\"n3\"], false]]");
    cluster_close(&cluster);
}
END_TEST

/* Supervisors that talked through eth1 move to eth0, which a timeout of 2 s leaves no time for. */
START_TEST(a_dead_nic_is_named)
{
    struct cluster cluster = {.launcher = HYDRA, .nodes = 4, .nics = 2};

    if (!cluster_open(&cluster))
        return;
    job_start(&cluster, SMALL_JOB "--duration=2 --hang-timeout=5 --json=%%h.json");
    job_await_running(&cluster);
    cluster_shell(&cluster, "ip link set n2-1 nomaster");
    job_finish(&cluster, EXITS_FAIL);
    assert_together(&cluster, "*.json", VERDICTS "[\"pass\", \"fail\", \"pass\", \"pass\"]");
    assert_each(&cluster, "*.json",
                "(.blame | map([.kind, .nodes])) == [[\"node\", [\"n2\"]]] and "
                "(.blame[0].part | test(\"eth1\"))");
    cluster_close(&cluster);
}
END_TEST

START_TEST(bad_memory_fails_only_its_node_and_every_task_says_so)
{
    struct cluster cluster = {.launcher = HYDRA, .nodes = 3};

    if (!cluster_open(&cluster))
        return;
    job_start(&cluster,
              SMALL_JOB "--duration=1 --workers=2 --inject=flip --inject-on=5 --json=%%h.json");
    job_finish(&cluster, EXITS_FAIL);
    assert_contains(job_verdict_line(&cluster, "FAIL"), "n3");
    assert_together(&cluster, "*.json", VERDICTS "[\"pass\", \"pass\", \"fail\"]");
    assert_each(&cluster, "*.json", ".job.verdict == \"fail\"");
    cluster_close(&cluster);
}
END_TEST

START_TEST(two_nodes_cannot_tell_whose_fault_it_is)
{
    struct cluster cluster = {.launcher = OPEN_MPI, .nodes = 2, .keeps_survivors = true};

    if (!cluster_open(&cluster))
        return;
    job_start(&cluster, SMALL_JOB "--duration=1 --workloads=puts --inject=drop:0.05 "
                                  "--inject-on=n2 --json=%%h.json");
    job_finish(&cluster, EXITS_FAIL);
    assert_together(&cluster, "*.json", VERDICTS "[\"incomplete\", \"incomplete\"]");
    assert_each(&cluster, "*.json",
                "(.blame | map([.kind, (.nodes | sort)])) == [[\"undecided\", [\"n1\", \"n2\"]]]");
    cluster_close(&cluster);
}
END_TEST

static const struct {
    uint32_t ends[2];
    bool from_the_start;
} cuts[LAUNCHERS] = {{{2, 4}, false}, {{1, 2}, true}};

START_TEST(a_cut_link_is_named_and_no_node_is)
{
    struct cluster cluster = {.launcher = (enum launcher)_i, .nodes = 4, .keeps_survivors = true};
    const uint32_t *const ends = cuts[_i].ends;

    if (!cluster_open(&cluster))
        return;
    if (cuts[_i].from_the_start)
        cluster_shell(&cluster, "hosts cut n%u n%u", ends[0], ends[1]);
    job_start(&cluster, SMALL_JOB "--duration=3 --hang-timeout=3 --json=%%h.json");
    if (!cuts[_i].from_the_start) {
        job_await_running(&cluster);
        cluster_shell(&cluster, "hosts cut n%u n%u", ends[0], ends[1]);
    }
    job_finish(&cluster, EXITS_FAIL);
    job_verdict_line(&cluster, "FAIL");
    assert_each(&cluster, "n[1-4].json",
                "[\"n%u\", \"n%u\"] as $ends | "
                "(.blame | map([.kind, (.nodes | sort)])) == [[\"link\", $ends]] and "
                ".verdict == if .nodes[0].name | IN($ends[]) then \"incomplete\" else \"pass\" end",
                ends[0], ends[1]);
    cluster_close(&cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_bad_sender_is_named_and_its_partners_pass, 0, LAUNCHERS);
    tcase_add_test(tests, a_bad_receiver_is_named_and_drained);
    tcase_add_test(tests, a_dead_nic_is_named);
    tcase_add_test(tests, bad_memory_fails_only_its_node_and_every_task_says_so);
    tcase_add_test(tests, two_nodes_cannot_tell_whose_fault_it_is);
    tcase_add_loop_test(tests, a_cut_link_is_named_and_no_node_is, 0, LAUNCHERS);
}
