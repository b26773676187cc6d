/* Jobs whose nodes have several networks, which do not reach each other. */
#include "tests/cluster/cluster.h"

#define SIX_FOR_FOUR(node)                                                                         \
    "hosts n" node " 'ip address flush eth1; ip address add fd77::" node "/64 dev eth1 nodad'; "

START_TEST(a_dead_port_is_named_and_its_partners_pass)
{
    struct cluster cluster = {.launcher = HYDRA, .nodes = 3, .nics = 2};

    if (!cluster_open(&cluster))
        return;
    cluster_shell(&cluster, "hosts n2 ip link set eth1 down");
    job_start(&cluster, SMALL_JOB "--duration=0.3 --json=%%h.json");
    job_finish(&cluster, EXITS_INCOMPLETE);
    assert_contains(job_verdict_line(&cluster, "INCOMPLETE"), "n2: its NIC eth1 works on most");
    assert_each(&cluster, "n1.json n3.json", ".verdict == \"pass\"");
    cluster_close(&cluster);
}
END_TEST

START_TEST(networks_may_differ_in_their_kind_of_address)
{
    struct cluster cluster = {.launcher = HYDRA, .nodes = 2, .nics = 2};

    if (!cluster_open(&cluster))
        return;
    cluster_shell(&cluster, SIX_FOR_FOUR("1") SIX_FOR_FOUR("2"));
    job_start(&cluster, SMALL_JOB "--duration=0.3 --json=job.json");
    job_finish(&cluster, EXITS_PASS);
    assert_each(&cluster, "job.json", "([.workers[].nic] | unique) == [\"eth0\", \"eth1\"]");
    cluster_close(&cluster);
}
END_TEST

START_TEST(a_nic_that_meets_no_other_node_is_not_passed)
{
    struct cluster cluster = {.launcher = HYDRA, .nodes = 3, .nics = 2};

    if (!cluster_open(&cluster))
        return;
    cluster_shell(&cluster, SIX_FOR_FOUR("2"));
    job_start(&cluster, SMALL_JOB "--duration=0.3 --interface=eth0,eth1 --json=%%h.json");
    job_finish(&cluster, EXITS_INCOMPLETE);
    assert_contains(job_verdict_line(&cluster, "INCOMPLETE"), "n2: its NIC eth1 met no other");
    assert_each(&cluster, "n1.json n3.json", ".verdict == \"pass\"");
    cluster_close(&cluster);
}
END_TEST

START_TEST(the_control_channel_moves_to_another_network)
{
    struct cluster cluster = {.launcher = HYDRA, .nodes = 2, .nics = 2};

    if (!cluster_open(&cluster))
        return;
    job_start(&cluster,
              SMALL_JOB "--workloads=memory --duration=7 --hang-timeout=6 --json=%%h.json");
    job_await_running(&cluster);
    /* Whichever network it has chosen. */
    cluster_shell(&cluster, "k=$(hosts n1 ss -Htn state established dst 10.77.0.2 | grep -q . && "
                            "echo 0 || echo 1); nft add rule bridge cuts way iifname n1-$k "
                            "oifname n2-$k drop");
    job_finish(&cluster, EXITS_PASS);
    cluster_close(&cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_dead_port_is_named_and_its_partners_pass);
    tcase_add_test(tests, networks_may_differ_in_their_kind_of_address);
    tcase_add_test(tests, a_nic_that_meets_no_other_node_is_not_passed);
    tcase_add_test(tests, the_control_channel_moves_to_another_network);
}
