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

/* Every memory peak of a run of 25 s lasts a whole number of periods, which are two turns. So the
 * command runs for the same share of each, wherever it begins. */
#define TURN_SECONDS 0.03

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
}

/* Both sides inherit this, so whichever stops the command last also continues it. */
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

/* The time that it takes to stop and continue the command counts as the command's own. */
static bool take_turns(const struct pair *pair, const struct request *request,
                       struct result *result)
{
    struct rewriter rewriter;
    bool goes_on = true;

    (void)request;
    (void)result;
    if (!rewriter_open(&rewriter, pair))
        return false;
    const bool leads = pair->is_first;
    double due = pair_sum(pair, now_seconds(), NULL, NULL) / 2;
    double began = due;

    while (goes_on) {
        if (leads)
            kill(-command.group, SIGCONT);
        sleep_until(due += TURN_SECONDS);
        /* The side that wakes first stops the command, or it would take CPU time from it. */
        kill(-command.group, SIGSTOP);
        const double stopped = now_seconds();

        goes_on = pair_sum(pair, leads && read_terminal(), NULL, NULL) > 0;
        const double rate =
            pair_sum(pair, rewriter_run(&rewriter, due += TURN_SECONDS), NULL, NULL);
        const double ended = now_seconds();

        if (leads)
            printf(
                "{\"began\": %f, \"stopped\": %f, \"ended\": %f, \"rate\": %.0f, \"peak\": %s}\n",
                began, stopped, ended, rate, strstr(command.line, PEAK_NAME) ? "true" : "false");
        began = ended;
    }
    kill(-command.group, SIGCONT);
    return fflush(stdout) == 0;
}

/* It waits, stopped, for its first turn. */
static bool start_command(char **words)
{
    const struct winsize size = {.ws_row = 1, .ws_col = COLUMNS};

    command.group = forkpty(&command.terminal, NULL, NULL, &size);
    if (command.group == 0) {
        raise(SIGSTOP);
        execvp(words[0], words);
        perror(words[0]);
        _exit(EXIT_NOT_STARTED);
    }
    return command.group > 0 && waitpid(command.group, NULL, WUNTRACED) > 0 &&
           fcntl(command.terminal, F_SETFL, O_NONBLOCK) == 0;
}

int main(int argc, char **argv)
{
    static const int endings[] = {SIGALRM, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
    struct result unused;
    int status = 0;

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
    for (size_t i = 0; i < sizeof endings / sizeof endings[0]; i++)
        signal(endings[i], leave);
    if (!pair_run(take_turns, &(struct request){.seconds = MAX_SECONDS}, &unused)) {
        fputs("turns: the rewrite did not finish\n", stderr);
        end_command();
        return EXIT_FAILURE;
    }
    waitpid(command.group, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
