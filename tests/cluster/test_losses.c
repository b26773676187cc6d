/* Jobs that lose a node. */
#include "stress/base/text.h"
#include "tests/cluster/cluster.h"

/* The launcher's daemon is spared, since hydra ends the whole job if it dies. */
#define KILL(node) "kill -KILL -- -$(cat " node ".*.pid)"
#define FREEZE(node) "kill -STOP $(hosts pids " node ")"
#define CUT_OFF(node) "hosts cut " node

static const struct {
    enum launcher launcher;
    uint32_t node;
    const char *blow;
} losses[] = {
    {OPEN_MPI, 3, KILL("n3")},
    {OPEN_MPI, 1, FREEZE("n1")},
    {HYDRA, 2, CUT_OFF("n2")},
};

START_TEST(survivors_pass_and_name_the_lost_node)
{
    struct cluster cluster = {.launcher = losses[_i].launcher, .nodes = 3, .keeps_survivors = true};
    const uint32_t lost = losses[_i].node;
    char survivors[32] = "";
    char name[8] = "";

    if (!cluster_open(&cluster))
        return;
    text_append(survivors, sizeof survivors, "n[!%u].json", lost);
    text_append(name, sizeof name, "n%u", lost);
    job_start(&cluster, SMALL_JOB "--duration=3 --hang-timeout=3 --json=%%h.json");
    job_await_running(&cluster);
    cluster_shell(&cluster, "%s", losses[_i].blow);
    for (uint32_t node = 1; node <= cluster.nodes; node++) {
        if (node != lost)
            job_await_node(&cluster, node, EXITS_FAIL);
    }
    cluster_await(&cluster, "grep '^FAIL.*%s' out", name);
    assert_each(&cluster, survivors,
                ".finished and .verdict == \"pass\" and .job.verdict == \"fail\" and "
                "(.blame | map([.kind, .nodes])) == [[\"lost\", [\"%s\"]]]",
                name);
    cluster_shell(&cluster, "jq -e '.verdict != \"pass\"' %s.json", name);
    ck_assert_str_eq(cluster_shell(&cluster, "pgstress report . --failed 2>/dev/null; [ $? = 4 ]"),
                     name);
    cluster_close(&cluster);
}
END_TEST

START_TEST(the_merged_report_outlives_the_first_node)
{
    struct cluster cluster = {.launcher = HYDRA, .nodes = 3, .keeps_survivors = true};

    if (!cluster_open(&cluster))
        return;
    job_start(&cluster, SMALL_JOB "--duration=2 --json=job.json");
    cluster_await(&cluster, "grep -q '\"running\"' job.json");
    cluster_shell(&cluster, KILL("n1"));
    job_await_node(&cluster, 2, EXITS_FAIL);
    job_await_node(&cluster, 3, EXITS_FAIL);
    assert_contains(job_verdict_line(&cluster, "FAIL"), "n1");
    assert_each(&cluster, "job.json",
                ".finished and .verdict == \"fail\" and any(.findings[]; .kind == \"lost-node\") "
                "and (.nodes | map([.name, .verdict, .drain]) | sort) == [[\"n1\", \"fail\", "
                "true], [\"n2\", \"pass\", false], [\"n3\", \"pass\", false]]");
    cluster_close(&cluster);
}
END_TEST

START_TEST(an_even_split_drains_neither_half_and_leaves_the_shared_stream_whole)
{
    struct cluster cluster = {.launcher = HYDRA, .nodes = 2, .keeps_survivors = true};

    if (!cluster_open(&cluster))
        return;
    job_start(&cluster, SMALL_JOB "--duration=2 --hang-timeout=2 --json=%%h.json --ocp=job.jsonl");
    job_await_running(&cluster);
    cluster_shell(&cluster, CUT_OFF("n2"));
    job_await_node(&cluster, 1, EXITS_FAIL);
    job_await_node(&cluster, 2, EXITS_FAIL);
    assert_each(&cluster, "n?.json",
                ".verdict == \"incomplete\" and (.job.reason | test(\"half of the job\"))");
    cluster_shell(&cluster, "jq -es 'map(.sequenceNumber) == [range(length)]' job.jsonl");
    ck_assert_str_eq(cluster_shell(&cluster, "pgstress report . --failed 2>/dev/null; [ $? = 4 ]"),
                     "");
    cluster_close(&cluster);
}
END_TEST

/* As a launcher ends a job: some tasks are killed before they can answer its SIGTERM. */
START_TEST(a_node_that_is_killed_as_the_job_is_stopped_does_not_fail)
{
    struct cluster cluster = {.launcher = HYDRA, .nodes = 2, .keeps_survivors = true};

    if (!cluster_open(&cluster))
        return;
    job_start(&cluster, SMALL_JOB "--duration=1h --json=%%h.json");
    job_await_running(&cluster);
    cluster_shell(&cluster, "kill -TERM $(pgrep --parent $(<n1.0.pid)); " KILL("n2"));
    job_await_node(&cluster, 1, EXITS_INCOMPLETE);
    assert_each(&cluster, "n1.json", ".finished and .blame == []");
    cluster_close(&cluster);
}
END_TEST

/* Side by side, since they only wait. */
START_TEST(a_task_that_never_joins_makes_the_job_incomplete)
{
    static const char *const blows[] = {
        "kill -STOP $$",
        /* Once each of the other two has forked for the exchange. */
        "until (($(pgrep --count pgstress) >= 4)); do sleep 0.05; done; kill -KILL $$"};
    static struct cluster clusters[LAUNCHERS * COUNT_OF(blows)];

    for (size_t i = 0; i < COUNT_OF(clusters); i++) {
        clusters[i] = (struct cluster){
            .launcher = (enum launcher)(i % LAUNCHERS), .nodes = 3, .keeps_survivors = true};
        if (!cluster_open(&clusters[i]))
            return;
        cluster_hook(&clusters[i], 2, blows[i / LAUNCHERS]);
        job_start(&clusters[i], SMALL_JOB "--hang-timeout=1 --json=%%h.json");
    }
    for (size_t i = 0; i < COUNT_OF(clusters); i++) {
        job_await_node(&clusters[i], 1, EXITS_INCOMPLETE);
        job_await_node(&clusters[i], 3, EXITS_INCOMPLETE);
        assert_each(&clusters[i], "n1.json n3.json",
                    ".finished and .verdict == \"incomplete\" and .findings == [] and "
                    "(.reason | test(\"launcher\"))");
        cluster_close(&clusters[i]);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, survivors_pass_and_name_the_lost_node, 0, COUNT_OF(losses));
    tcase_add_test(tests, the_merged_report_outlives_the_first_node);
    tcase_add_test(tests, an_even_split_drains_neither_half_and_leaves_the_shared_stream_whole);
    tcase_add_test(tests, a_node_that_is_killed_as_the_job_is_stopped_does_not_fail);
    tcase_add_test(tests, a_task_that_never_joins_makes_the_job_incomplete);
}
