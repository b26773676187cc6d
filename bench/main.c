/* Runs one plain, unchecked loop in two processes and prints their summed rate as JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/pair.h"

#define EXIT_USAGE 2
#define MAX_SECONDS 3600
#define MAX_GIB 1e6

static const struct baseline {
    const char *name;
    baseline_loop *loop;
    const char *provider;
    bool takes_size;
} baselines[] = {
    {"memory", rewrite_memory, NULL, false},
    {"puts-shm", put_pages, "shm", false},
    {"puts-tcp", put_pages, "tcp", false},
    {"atomics-shm", fetch_and_add, "shm", false},
    {"atomics-tcp", fetch_and_add, "tcp", false},
    {"fault", fault_in, NULL, true},
    {"fault-write-read", fault_write_read, NULL, true},
    {NULL, NULL, NULL, false},
};

static bool read_number(const char *text, double most, double *number)
{
    char *end = NULL;

    *number = strtod(text, &end);
    return end != text && !*end && *number >= 0 && *number <= most;
}

static int usage(void)
{
    for (const struct baseline *baseline = baselines; baseline->name; baseline++)
        fprintf(stderr, "usage: baseline %s %s\n", baseline->name,
                baseline->takes_size ? "GIB" : "SECONDS [WINDOW]");
    fputs("A window of 0, or none, stands for the best one.\n", stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    const struct baseline *baseline = baselines;
    double amount = 0;
    double window = 0;
    struct result result;

    if (argc < 3 || argc > 4)
        return usage();
    while (baseline->name && strcmp(baseline->name, argv[1]) != 0)
        baseline++;
    if (!baseline->name ||
        !read_number(argv[2], baseline->takes_size ? MAX_GIB : MAX_SECONDS, &amount) ||
        amount == 0 || (argc == 4 && !read_number(argv[3], UINT32_MAX, &window)))
        return usage();

    const struct request request = {
        .provider = baseline->provider,
        .seconds = baseline->takes_size ? MAX_SECONDS : amount,
        .window = (uint32_t)window,
        .bytes = baseline->takes_size ? (uint64_t)(amount * (1 << 30)) : 0,
    };
    if (!pair_run(baseline->loop, &request, &result)) {
        fprintf(stderr, "baseline: %s did not finish\n", baseline->name);
        return EXIT_FAILURE;
    }
    printf("{\"rate\": %.0f, \"window\": %" PRIu32 "}\n", result.rate, result.window);
    return EXIT_SUCCESS;
}
