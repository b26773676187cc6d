/* Where a run listens, and whom it lets in. These runs go on until the test stops them, so that a
 * closed port is never just a run that has ended. */
#include <stdlib.h>

#include "stress/base/text.h"
#include "tests/cluster/cluster.h"

#define ENDLESS SMALL_JOB "--duration=1h --json=%%h.json "

/* A frame starts with its type and its length, in 32 bits each. */
#define KNOCK "printf '\\x02\\x73\\x67\\x70"
#define GREETING_BYTES 16

static void interrupt_healthy_job(struct cluster *cluster)
{
    cluster_shell(cluster, "kill -TERM $(pgrep --parent $(cat *.pid | paste -sd,))");
    job_finish(cluster, EXITS_INCOMPLETE);
    assert_each(cluster, "*.json",
                ".finished and .findings == [] and (.blame | length) == 0 and "
                "(.reason | test(\"interrupted\"))");
}

START_TEST(a_run_on_one_node_listens_on_loopback_only)
{
    struct cluster cluster = {.launcher = HYDRA, .nodes = 1, .tasks_each = (uint32_t)_i};

    if (!cluster_open(&cluster))
        return;
    job_start(&cluster, ENDLESS "--provider=tcp");
    job_await_running(&cluster);
    cluster_shell(&cluster, "hosts n1 ss -Hlntup | grep pgstress >ports && "
                            "! awk '{print $5}' ports | grep -vE '^(127\\.0\\.0\\.1|\\[::1\\]):'");
    interrupt_healthy_job(&cluster);
    cluster_close(&cluster);
}
END_TEST

START_TEST(the_control_port_hangs_up_on_strangers)
{
    static const char *const messages[] = {
        KNOCK "\\x18\\0\\0\\0'; head -c 24 /dev/zero", /* from task 0, with the wrong secret */
        KNOCK "\\xff\\xff\\xff\\xff'",
        KNOCK "\\0\\0\\x10\\0'",
        KNOCK "\\x01\\0\\0\\0x'",
        "head -c 8 /dev/zero",
        /* The shell's own printf writes line by line, and the port may hang up after the first. */
        "env printf 'GET / HTTP/1.0\\r\\n\\r\\n'",
    };
    struct cluster cluster = {.launcher = OPEN_MPI, .nodes = 2, .keeps_survivors = true};
    char port[16];

    if (!cluster_open(&cluster))
        return;
    job_start(&cluster, ENDLESS);
    job_await_running(&cluster);
    text_copy(port, sizeof port,
              cluster_shell(&cluster,
                            "hosts n2 ss -Hlntp | grep pid=$(pgrep --parent $(<n2.1.pid)), | "
                            "awk '{sub(/.*:/, \"\", $4); print $4}'"));
    /* Callers that say nothing must not keep the others waiting. */
    cluster_shell(&cluster, "for i in {1..40}; do exec {idle}<>/dev/tcp/n2/%s; done", port);
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        const char *const heard = cluster_shell(
            &cluster,
            "(exec 3<>/dev/tcp/n2/%s && { %s; } >&3 && "
            "{ timeout 30 cat <&3 >heard 2>/dev/null; [ $? != 124 ]; }) && wc -c <heard",
            port, messages[i]);

        ck_assert_uint_le(strtoull(heard, NULL, 10), GREETING_BYTES);
    }
    interrupt_healthy_job(&cluster);
    cluster_close(&cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_run_on_one_node_listens_on_loopback_only, 1, 3);
    tcase_add_test(tests, the_control_port_hangs_up_on_strangers);
}
