/* Reads and rewrites memory in place, and checks nothing. The rate is in bytes. */
#include "bench/pair.h"

#define SEGMENT_WORDS (SEGMENT_BYTES / sizeof(uint64_t))
#define WORDS_PER_CLOCK_READ (UINT64_C(1) << 21)
#define LINE_WORDS 8
#define AHEAD_WORDS 384

static void invert(uint64_t *words, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        words[i] = ~words[i];
}

static void invert_plainly(uint64_t *words)
{
    invert(words, WORDS_PER_CLOCK_READ);
}

static void invert_prefetching(uint64_t *words)
{
    uint64_t *const rest = words + WORDS_PER_CLOCK_READ - AHEAD_WORDS;

    for (uint64_t *line = words; line < rest; line += LINE_WORDS) {
        __builtin_prefetch(line + AHEAD_WORDS);
        invert(line, LINE_WORDS);
    }
    invert(rest, AHEAD_WORDS);
}

static double rate_of(const struct pair *pair, double seconds, uint64_t *words,
                      void (*rewrite)(uint64_t *words))
{
    uint64_t done = 0;
    double elapsed = 0;

    pair_meet(pair, NULL, NULL);
    const double start = now_seconds();
    do {
        rewrite(words + done % SEGMENT_WORDS);
        done += WORDS_PER_CLOCK_READ;
        elapsed = now_seconds() - start;
    } while (elapsed < seconds);
    return pair_sum(pair, (double)(done * sizeof *words) / elapsed, NULL, NULL);
}

/* Prefetching helps some CPUs and hinders others, so the faster way counts. */
bool rewrite_memory(const struct pair *pair, const struct request *request, struct result *result)
{
    uint64_t *const words = map_segment();

    if (!words)
        return false;
    const double plain = rate_of(pair, request->seconds / 2, words, invert_plainly);
    const double prefetching = rate_of(pair, request->seconds / 2, words, invert_prefetching);

    result->rate = plain > prefetching ? plain : prefetching;
    return true;
}
