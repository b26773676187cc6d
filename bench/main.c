/* Runs one plain, unchecked loop in two processes and prints their summed rate as JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/pair.h"

#define EXIT_USAGE 2
#define MAX_SECONDS 3600

static const struct baseline {
    const char *name;
    baseline_loop *loop;
    const char *provider;
} baselines[] = {
    {"memory", rewrite_memory, NULL},      {"puts-shm", put_pages, "shm"},
    {"puts-tcp", put_pages, "tcp"},        {"atomics-shm", fetch_and_add, "shm"},
    {"atomics-tcp", fetch_and_add, "tcp"}, {"stream-shm", put_megabytes, "shm"},
    {"stream-tcp", put_megabytes, "tcp"},  {NULL, NULL, NULL},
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
        fprintf(stderr, "usage: baseline %s SECONDS [WINDOW [PUT_KIB]]\n", baseline->name);
    fputs("PUT_KIB is the size of large puts. For either, 0 or none stands for the best.\n",
          stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    const struct baseline *baseline = baselines;
    double seconds = 0;
    double window = 0;
    double put_kib = 0;
    struct result result;

    if (argc < 3 || argc > 5)
        return usage();
    while (baseline->name && strcmp(baseline->name, argv[1]) != 0)
        baseline++;
    if (!baseline->name || !read_number(argv[2], MAX_SECONDS, &seconds) || seconds == 0 ||
        (argc >= 4 && !read_number(argv[3], UINT32_MAX, &window)) ||
        (argc == 5 && !read_number(argv[4], MAX_PUT_KIB, &put_kib)))
        return usage();

    const struct request request = {
        .provider = baseline->provider,
        .seconds = seconds,
        .window = (uint32_t)window,
        .put_kib = (uint32_t)put_kib,
    };
    if (!pair_run(baseline->loop, &request, &result)) {
        fprintf(stderr, "baseline: %s did not finish\n", baseline->name);
        return EXIT_FAILURE;
    }
    printf("{\"rate\": %.0f, \"window\": %" PRIu32 ", \"put_kib\": %" PRIu32 "}\n", result.rate,
           result.window, result.put_kib);
    return EXIT_SUCCESS;
}
