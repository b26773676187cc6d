/* Runs the real pgstress under real launchers, across the made-up hosts n1, n2, ... of ./hosts.
 * They end with the test's process, however that ends. Whatever goes wrong fails the test and keeps
 * its folder, and every wait has a deadline. */
#ifndef PGSTRESS_TESTS_CLUSTER_CLUSTER_H
#define PGSTRESS_TESTS_CLUSTER_CLUSTER_H

#include "tests/e2e/harness.h"

#define SMALL_JOB "--devices=host --memory=32M --threads=1 "

enum launcher {
    OPEN_MPI,
    HYDRA,
    LAUNCHERS
};

/* Start from zeros and set what is wanted in the first part. */
struct cluster {
    enum launcher launcher;
    uint32_t nodes;
    uint32_t nics;        /* 0 means 1 */
    uint32_t tasks_each;  /* 0 means 1 */
    bool keeps_survivors; /* the launcher gets its flag for that */

    struct run run; /* its folder is every command's current one */
    pid_t keeper;
    FILE *commands;
    FILE *statuses;
    char reply[16384];
};

/* False, after saying why, if the test must be skipped. */
bool cluster_open(struct cluster *cluster);
void cluster_close(struct cluster *cluster);

/* Runs a bash line on the head, where `hosts` and `pgstress` are on the PATH. It must succeed. Its
 * output is good until the next call. */
const char *cluster_shell(struct cluster *cluster, const char *format, ...) PRINTF_LIKE(2);

/* Repeats a line until it succeeds. */
void cluster_await(struct cluster *cluster, const char *format, ...) PRINTF_LIKE(2);

/* Has a node's tasks run this bash line first; see ./launch. */
void cluster_hook(struct cluster *cluster, uint32_t node, const char *line);

/* Starts pgstress with these arguments on every node. Its output goes to the files out and err. */
void job_start(struct cluster *cluster, const char *format, ...) PRINTF_LIKE(2);

/* Waits until all workers are under load. Needs --json=%h.json. */
void job_await_running(struct cluster *cluster);

/* Waits for a node's tasks to end, and asserts their exit code. */
void job_await_node(struct cluster *cluster, uint32_t node, enum exit_code expected);

/* Waits for the launcher, and asserts every task's exit code and that they left nothing behind. */
void job_finish(struct cluster *cluster, enum exit_code expected);

/* Asserts that there is one summary, and that its last line starts with `verdict`. Returns that. */
const char *job_verdict_line(struct cluster *cluster, const char *verdict);

/* Asserts that a jq condition holds for each of the reports that the shell pattern names. */
void assert_each(struct cluster *cluster, const char *files, const char *format, ...)
    PRINTF_LIKE(3);

/* The same for the array of them all. */
void assert_together(struct cluster *cluster, const char *files, const char *condition);

#endif
