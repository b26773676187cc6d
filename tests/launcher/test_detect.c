#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fabric/launcher.h"
#include "stress/base/util.h"
#include "tests/support/suite.h"

enum {
    SOCKET = 40,
    PLAIN_FILE = 41, /* and 42 is closed */
};

#define BATCH "SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_PROCID=0 "
#define STEP BATCH "SLURM_STEP_NUM_TASKS=4 "
#define SLURM_PMIX "PMIX_NAMESPACE=slurm.pmix.7.0 PMIX_RANK=0 "
#define OPEN_MPI "PMIX_NAMESPACE=1234 PMIX_RANK=0 OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE="

static const struct {
    const char *environment;
    enum launcher_kind kind;
} accepted[] = {
    {"", LAUNCHER_NONE},
    {"PMI_FD= PMIX_NAMESPACE= PMI_PORT= SLURM_STEP_NUM_TASKS=", LAUNCHER_NONE},
    {BATCH, LAUNCHER_NONE},
    {BATCH "SLURM_STEP_NUM_TASKS=1", LAUNCHER_NONE},
    {BATCH "SLURM_STEP_NUM_TASKS=1 " SLURM_PMIX, LAUNCHER_NONE},
    {OPEN_MPI "1", LAUNCHER_NONE},
    {"PMI_FD=40 PMI_RANK=0 PMI_SIZE=1", LAUNCHER_NONE},
    {"PMI_FD=42 PMI_RANK=0 PMI_SIZE=1", LAUNCHER_NONE},
    {"PMI_FD=40 PMI_RANK=3 PMI_SIZE=4", LAUNCHER_PMI},
    {"PMI_FD=40 PMI_RANK=0 PMI_SIZE=16384", LAUNCHER_PMI},
    {STEP SLURM_PMIX, LAUNCHER_PMIX},
    {OPEN_MPI "2", LAUNCHER_PMIX},
    {"PMIX_NAMESPACE=other PMIX_RANK=0", LAUNCHER_PMIX},
    /* One launcher inside another. */
    {STEP SLURM_PMIX "PMI_FD=40 PMI_RANK=0 PMI_SIZE=4", LAUNCHER_PMI},
    {STEP SLURM_PMIX "PMI_FD=40 PMI_RANK=0 PMI_SIZE=1", LAUNCHER_NONE},
    {STEP "PMI_FD=42 PMI_RANK=0 PMI_SIZE=4 " OPEN_MPI "4", LAUNCHER_PMIX},
    {STEP OPEN_MPI "1", LAUNCHER_NONE},
    {"SLURM_STEP_NUM_TASKS=1 " OPEN_MPI "2", LAUNCHER_PMIX},
    {OPEN_MPI "1 " STEP SLURM_PMIX, LAUNCHER_PMIX},
};

static const struct {
    const char *environment;
    const char *advice;
} refused[] = {
    {STEP, "add --mpi=pmi2 or --mpi=pmix to srun"},
    {STEP "PMI_FD=42 PMI_RANK=0 PMI_SIZE=1", "add --mpi=pmi2"},
    {"FLUX_JOB_SIZE=2", "-o pmi=simple"},
    {"OMPI_COMM_WORLD_SIZE=2", "PMIX_NAMESPACE is not set"},
    {"PMI_PORT=head:1234 PMI_ID=0", "-pmi-port"},
    {"PMI_RANK=0 PMI_SIZE=2", "PMI_FD is not an open socket"},
    {"PMI_FD=41 PMI_RANK=0 PMI_SIZE=2", "PMI_FD is not an open socket"},
    {"PMI_FD=42 PMI_RANK=0 PMI_SIZE=2", "PMI_FD is not an open socket"},
    {"PMI_FD=4294967336 PMI_RANK=0 PMI_SIZE=2", "PMI_FD is not an open socket"},
    {"PMI_FD=40 PMI_RANK=-1 PMI_SIZE=2", "not a number"},
    {"PMI_FD=40 PMI_RANK=0", "not a number"},
    {"PMI_FD=40 PMI_RANK=2 PMI_SIZE=2", "task 2 of 2"},
    {"PMI_FD=40 PMI_RANK=0 PMI_SIZE=16385", "the limit is 16384"},
};

static enum status detect(const char *environment, enum launcher_kind *kind, struct error *err)
{
    char *const words = strdup(environment);
    int ends[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    ck_assert_int_eq(dup2(ends[0], SOCKET), SOCKET);
    ck_assert_int_eq(dup2(open("/dev/null", O_RDWR), PLAIN_FILE), PLAIN_FILE);
    close(PLAIN_FILE + 1);
    clearenv();
    for (char *word = strtok(words, " "); word; word = strtok(NULL, " ")) {
        const char *const name = strsep(&word, "=");

        setenv(name, word, 1);
    }
    free(words);
    return launcher_detect(kind, err);
}

START_TEST(the_innermost_launcher_is_found)
{
    enum launcher_kind kind;
    struct error err;

    ck_assert_msg(detect(accepted[_i].environment, &kind, &err) == STATUS_OK, "%s", err.text);
    ck_assert_int_eq(kind, accepted[_i].kind);
}
END_TEST

START_TEST(tasks_that_cannot_meet_are_told_what_to_change)
{
    enum launcher_kind kind;
    struct error err;

    ck_assert_int_eq(detect(refused[_i].environment, &kind, &err), STATUS_USAGE);
    ck_assert_msg(strstr(err.text, refused[_i].advice), "%s", err.text);
}
END_TEST

START_TEST(the_descriptor_stays_open_and_workers_do_not_get_it)
{
    enum launcher_kind kind;
    struct error err;

    ck_assert_int_eq(detect("PMI_FD=40 PMI_RANK=0 PMI_SIZE=2", &kind, &err), STATUS_OK);
    ck_assert_int_eq(fcntl(SOCKET, F_GETFD), FD_CLOEXEC);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_innermost_launcher_is_found, 0, COUNT_OF(accepted));
    tcase_add_loop_test(tests, tasks_that_cannot_meet_are_told_what_to_change, 0,
                        COUNT_OF(refused));
    tcase_add_test(tests, the_descriptor_stays_open_and_workers_do_not_get_it);
}
