/* Runs a command in short turns with the unchecked rewrite, on the same CPUs, so that a machine
 * whose bandwidth drifts is the same machine to both. Prints one line of JSON for each period:
 *
 *   began, stopped, ended  in seconds; the command ran between the first two
 *   rate                   of the rewrite, between the last two
 *   peak                   whether the command's progress line named a memory peak
 *
 * The command has a terminal, because only there is that line redrawn often enough. What it
 * writes there is copied to standard error. */
#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "bench/memory.h"

#define EXIT_USAGE 2
#define EXIT_NOT_STARTED 127
#define MAX_SECONDS 600
#define COLUMNS 200
#define PEAK_NAME "memory peak"

/* Every memory peak of a run of 25 s lasts a whole number of periods. So the command runs for the
 * same share of each, wherever it begins. */
#define PERIOD_SECONDS 0.06
#define TURN_SECONDS (PERIOD_SECONDS / 2)

/* The rewrite begins by writing back what the command left in the cache. */
#define UNTIMED_SECONDS 0.002

/* Global, because a signal handler needs it. */
static struct {
    pid_t group;
    int terminal;
    char line[COLUMNS + 1];
    size_t line_length;
} command;

static void end_command(void)
{
    kill(-command.group, SIGTERM);
    kill(-command.group, SIGCONT);
    close(command.terminal);
    waitpid(command.group, NULL, 0);
}

/* The rewrite's two processes, its sides, inherit this. So whichever stops the command last also
 * continues it. */
static void leave(int number)
{
    (void)number;
    end_command();
    _exit(EXIT_FAILURE);
}

static void take_character(char character)
{
    if (character == '\r' || character == '\n')
        command.line_length = 0;
    else if (command.line_length < COLUMNS)
        command.line[command.line_length++] = character;
    else
        return;
    command.line[command.line_length] = '\0';
}

/* False once the command and all its children have closed the terminal. */
static bool read_terminal(void)
{
    char text[BUFSIZ];
    ssize_t count;

    while ((count = read(command.terminal, text, sizeof text)) > 0) {
        fwrite(text, 1, (size_t)count, stderr);
        for (ssize_t i = 0; i < count; i++)
            take_character(text[i]);
    }
    return count < 0 && errno == EAGAIN;
}

static void sleep_until(double seconds)
{
    const time_t whole = (time_t)seconds;
    const struct timespec due = {whole, (long)((seconds - (double)whole) * 1e9)};

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

/* Whether it holds on the first side. Both sides get the answer. */
static bool agree(const struct pair *pair, bool holds)
{
    return pair_sum(pair, pair->is_first && holds, NULL, NULL) > 0;
}

static double shared_seconds(const struct pair *pair)
{
    return pair_sum(pair, now_seconds(), NULL, NULL) / 2;
}

struct ways {
    uint32_t tries;
    double rate_sums[REWRITE_WAYS];
    uint32_t fastest;
};

/* Which way is fastest changes with the machine's bandwidth. So the turns between peaks try each in
 * rotation, and a peak has the one that has done best so far. */
static double rewrite_for_a_turn(const struct pair *pair, struct rewriter *rewriter,
                                 struct ways *ways, bool in_peak, double end_seconds)
{
    const uint32_t way = in_peak ? ways->fastest : ways->tries++ % REWRITE_WAYS;

    rewriter_run(rewriter, way, now_seconds() + UNTIMED_SECONDS);
    const double rate = pair_sum(pair, rewriter_run(rewriter, way, end_seconds), NULL, NULL);

    ways->rate_sums[way] += in_peak ? 0 : rate;
    if (ways->tries % REWRITE_WAYS == 0)
        ways->fastest = best_way(ways->rate_sums);
    return rate;
}

/* The time that it takes to stop and continue the command counts as the command's own. */
static bool take_turns(const struct pair *pair, const struct request *request,
                       struct result *result)
{
    struct rewriter rewriter = {.words = map_segment()};
    struct ways ways = {0};

    (void)request;
    (void)result;
    if (!rewriter.words)
        return false;
    double due = shared_seconds(pair);
    double began = due;

    for (bool goes_on = true; goes_on;) {
        if (pair->is_first)
            kill(-command.group, SIGCONT);
        sleep_until(due + TURN_SECONDS);
        /* The side that wakes first stops the command, or it would take CPU time from it. */
        kill(-command.group, SIGSTOP);
        const double stopped = now_seconds();

        goes_on = agree(pair, pair->is_first && read_terminal());
        const bool in_peak = agree(pair, strstr(command.line, PEAK_NAME) != NULL);
        const double rate =
            rewrite_for_a_turn(pair, &rewriter, &ways, in_peak, due + PERIOD_SECONDS);
        const double ended = shared_seconds(pair);

        if (pair->is_first)
            printf(
                "{\"began\": %f, \"stopped\": %f, \"ended\": %f, \"rate\": %.0f, \"peak\": %s}\n",
                began, stopped, ended, rate, in_peak ? "true" : "false");
        began = ended;
        /* After a delay, periods are left out, so that the command still gets its next turn. */
        while (due + TURN_SECONDS <= ended)
            due += PERIOD_SECONDS;
    }
    kill(-command.group, SIGCONT);
    return fflush(stdout) == 0;
}

/* The command waits, stopped, for its first turn. */
static bool start_command(char **words)
{
    const struct winsize size = {.ws_row = 1, .ws_col = COLUMNS};

    command.group = forkpty(&command.terminal, NULL, NULL, &size);
    if (command.group == 0) {
        setenv("TERM", "xterm", 1);
        raise(SIGSTOP);
        execvp(words[0], words);
        perror(words[0]);
        _exit(EXIT_NOT_STARTED);
    }
    return command.group > 0 && waitpid(command.group, NULL, WUNTRACED) > 0 &&
           fcntl(command.terminal, F_SETFL, O_NONBLOCK) == 0;
}

/* Returns its exit status. */
static int await_command(void)
{
    int status = 0;

    if (waitpid(command.group, &status, 0) < 0)
        perror("turns: cannot wait for the command");
    else if (WIFSIGNALED(status))
        fprintf(stderr, "turns: the command was ended by signal %d\n", WTERMSIG(status));
    else
        return WEXITSTATUS(status);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static const int endings[] = {SIGALRM, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
    struct result unused;

    if (argc < 2) {
        fprintf(stderr,
                "usage: turns COMMAND...\n"
                "Runs COMMAND for up to %d s, in turns with the unchecked rewrite.\n",
                MAX_SECONDS);
        return EXIT_USAGE;
    }
    if (!start_command(argv + 1)) {
        perror("turns: cannot start the command");
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < sizeof endings / sizeof endings[0]; i++) {
        /* nohup ignores SIGHUP on purpose. */
        if (signal(endings[i], leave) == SIG_IGN && endings[i] == SIGHUP)
            signal(SIGHUP, SIG_IGN);
    }
    if (!pair_run(take_turns, &(struct request){.seconds = MAX_SECONDS}, &unused)) {
        fputs("turns: the rewrite did not finish\n", stderr);
        end_command();
        return EXIT_FAILURE;
    }
    return await_command();
}
