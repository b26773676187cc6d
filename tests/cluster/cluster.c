#include "tests/cluster/cluster.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stress/base/text.h"

#define PATIENCE_NS (90 * NS_PER_S)
#define LOOK_EVERY_NS (25 * NS_PER_MS)
#define LINE_BYTES 2048
#define EXIT_NOT_STARTED 127

static const char *const launcher_names[] = {[OPEN_MPI] = "openmpi", [HYDRA] = "hydra"};

static bool succeeds(const char *command)
{
    return system(command) == 0; /* NOLINT(cert-env33-c) */
}

static const char *obstacle(void)
{
    if (geteuid() != 0)
        return "only root can make hosts";
    if (!succeeds("for tool in ip ss nft jq pgrep mpirun.openmpi mpiexec.hydra; do "
                  "command -v $tool || exit; done >/dev/null"))
        return "it needs iproute2, nftables, jq, procps, Open MPI and MPICH";
    if (!succeeds("unshare --net --uts --time --pid --mount-proc --fork sh -c "
                  "'ip link add type bridge && ip link add type veth && nft add table bridge t'"))
        return "this machine allows no namespaces, bridges or nftables";
    return NULL;
}

/* The head runs a shell that reads the test's commands, and so ends when the test does. */
static _Noreturn void become_keeper(const struct cluster *cluster, int commands, int statuses)
{
    char nodes[16] = "";
    char nics[16] = "";
    char path[4 * PATH_MAX] = "";

    text_append(nodes, sizeof nodes, "%u", cluster->nodes);
    text_append(nics, sizeof nics, "%u", cluster->nics);
    text_append(path, sizeof path, "%s:%s:%s", PGSTRESS_FOLDER, SCRIPT_FOLDER, getenv("PATH"));
    setenv("PATH", path, 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(commands, STDIN_FILENO);
    dup2(statuses, STDOUT_FILENO);
    if (chdir(cluster->run.folder) == 0)
        execlp("hosts", "hosts", "make", nodes, nics, "bash", NULL);
    perror("hosts");
    _exit(EXIT_NOT_STARTED);
}

bool cluster_open(struct cluster *cluster)
{
    const char *const reason = obstacle();
    int commands[2];
    int statuses[2];

    if (reason) {
        skip_because(reason);
        return false;
    }
    cluster->nics = (uint32_t)max_u64(cluster->nics, 1);
    cluster->tasks_each = (uint32_t)max_u64(cluster->tasks_each, 1);
    run_folder(&cluster->run);
    ck_assert(pipe2(commands, O_CLOEXEC) == 0 && pipe2(statuses, O_CLOEXEC) == 0);
    cluster->keeper = fork();
    if (cluster->keeper == 0)
        become_keeper(cluster, commands[0], statuses[1]);
    ck_assert_int_gt(cluster->keeper, 0);
    close(commands[0]);
    close(statuses[1]);
    cluster->commands = fdopen(commands[1], "w");
    cluster->statuses = fdopen(statuses[0], "r");
    cluster_shell(cluster, "ulimit -c 0; touch out err");
    return true;
}

void cluster_close(struct cluster *cluster)
{
    cluster_shell(cluster, "! grep -A30 -E 'Sanitizer|runtime error' err");
    fclose(cluster->commands);
    ck_assert_int_eq(waitpid(cluster->keeper, NULL, 0), cluster->keeper);
    fclose(cluster->statuses);
    run_release(&cluster->run);
}

static bool try_line(struct cluster *cluster, const char *line)
{
    char status[16];

    fprintf(cluster->commands, "{ %s\n} >reply 2>&1 </dev/null; echo $?\n", line);
    fflush(cluster->commands);
    if (!fgets(status, sizeof status, cluster->statuses))
        ck_abort_msg("the hosts are gone, at: %s", line);
    text_read_file(cluster->run.folder, "reply", cluster->reply, sizeof cluster->reply);
    return strcmp(status, "0\n") == 0;
}

static void give_up(struct cluster *cluster, const char *what, const char *line)
{
    char reply[600];

    text_copy(reply, sizeof reply, cluster->reply);
    try_line(cluster, "tail -n 3 out; tail -c 800 err");
    ck_abort_msg("under %s, %s: %.700s\n%s\nsee %s\n%.1500s", launcher_names[cluster->launcher],
                 what, line, reply, cluster->run.folder, cluster->reply);
}

const char *cluster_shell(struct cluster *cluster, const char *format, ...)
{
    char line[LINE_BYTES];

    FORMAT_INTO(line, format);
    if (!try_line(cluster, line))
        give_up(cluster, "this failed", line);
    return text_trim(cluster->reply);
}

void cluster_await(struct cluster *cluster, const char *format, ...)
{
    const uint64_t deadline = clock_ns() + PATIENCE_NS;
    char line[LINE_BYTES];

    FORMAT_INTO(line, format);
    for (bool hopeless = false; !try_line(cluster, line); clock_sleep_ns(LOOK_EVERY_NS)) {
        if (hopeless)
            give_up(cluster, "this never came true", line);
        hopeless = clock_ns() > deadline || try_line(cluster, "[ -e launcher.status ]");
    }
}

void cluster_hook(struct cluster *cluster, uint32_t node, const char *line)
{
    char quoted[LINE_BYTES] = "";

    text_append_quoted(quoted, sizeof quoted, line);
    cluster_shell(cluster, "echo %s >n%u.hook", quoted, node);
}

void job_start(struct cluster *cluster, const char *format, ...)
{
    char arguments[LINE_BYTES];

    FORMAT_INTO(arguments, format);
    cluster_shell(cluster,
                  "rm -f *.exit *.json launcher.status; "
                  "launch %s %s %u %u \"$(command -v pgstress)\" %s >out 2>err &",
                  launcher_names[cluster->launcher],
                  cluster->keeps_survivors ? "survivors" : "plain", cluster->nodes,
                  cluster->tasks_each, arguments);
}

void job_await_running(struct cluster *cluster)
{
    for (uint32_t node = 1; node <= cluster->nodes; node++) {
        snprintf(cluster->run.report_path, sizeof cluster->run.report_path, "%s/n%u.json",
                 cluster->run.folder, node);
        cluster_await(cluster, "[ -e n%u.json ]", node);
        run_reload(&cluster->run);
        run_await(&cluster->run, "running");
    }
}

void job_await_node(struct cluster *cluster, uint32_t node, enum exit_code expected)
{
    for (uint32_t i = 0; i < cluster->tasks_each; i++) {
        const uint32_t task = (node - 1) * cluster->tasks_each + i;

        cluster_await(cluster, "[ -e n%u.%u.exit ]", node, task);
        cluster_shell(cluster, "grep -H '' *.exit; [ $(<n%u.%u.exit) = %d ]", node, task, expected);
    }
}

void job_finish(struct cluster *cluster, enum exit_code expected)
{
    cluster_await(cluster, "[ -e launcher.status ]");
    for (uint32_t node = 1; node <= cluster->nodes; node++)
        job_await_node(cluster, node, expected);
    cluster_shell(cluster, "! pgrep --list-full --runstates D,R,S,T '^pgstress'");
}

const char *job_verdict_line(struct cluster *cluster, const char *verdict)
{
    cluster_await(cluster, "grep -E '^(PASS|INCOMPLETE|FAIL)' out");
    return cluster_shell(
        cluster, "[ $(grep -cE '^(PASS|INCOMPLETE|FAIL)' out) = 1 ] && grep '^%s' out", verdict);
}

void assert_together(struct cluster *cluster, const char *files, const char *condition)
{
    char quoted[LINE_BYTES] = "";

    text_append_quoted(quoted, sizeof quoted, condition);
    cluster_shell(cluster, "jq --exit-status --slurp %s %s", quoted, files);
}

void assert_each(struct cluster *cluster, const char *files, const char *format, ...)
{
    char condition[LINE_BYTES];
    char for_all[LINE_BYTES] = "";

    FORMAT_INTO(condition, format);
    text_append(for_all, sizeof for_all, "length > 0 and all(%s)", condition);
    assert_together(cluster, files, for_all);
}
