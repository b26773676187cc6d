#include "bench/memory.h"

#include <time.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#define SEGMENT_WORDS (SEGMENT_BYTES / sizeof(uint64_t))
#define WORDS_PER_CLOCK_READ (UINT64_C(1) << 21)
#define PROBE_TURNS 8
#define UNTIMED_CALLS 4
#define TIMED_CALLS 8
#define LINE_WORDS 8
#define AHEAD_WORDS UINT64_C(384)

static void invert(uint64_t *words, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        words[i] = ~words[i];
}

static void invert_plainly(uint64_t *words)
{
    invert(words, WORDS_PER_CLOCK_READ);
}

static inline void invert_prefetching(uint64_t *words, uint64_t ahead_words)
{
    uint64_t *const rest = words + WORDS_PER_CLOCK_READ - ahead_words;

    for (uint64_t *line = words; line < rest; line += LINE_WORDS) {
        __builtin_prefetch(line + ahead_words);
        invert(line, LINE_WORDS);
    }
    invert(rest, ahead_words);
}

static void invert_prefetching_near(uint64_t *words)
{
    invert_prefetching(words, AHEAD_WORDS);
}

static void invert_prefetching_far(uint64_t *words)
{
    invert_prefetching(words, 2 * AHEAD_WORDS);
}

#ifdef __x86_64__
static void invert_past_the_cache(uint64_t *words)
{
    for (uint64_t i = 0; i < WORDS_PER_CLOCK_READ; i += LINE_WORDS) {
        __m128i *const line = (__m128i *)(words + i);
        const __m128i read[] = {line[0], line[1], line[2], line[3]};

        if (i + AHEAD_WORDS < WORDS_PER_CLOCK_READ)
            __builtin_prefetch(words + i + AHEAD_WORDS);
        for (uint32_t j = 0; j < 4; j++)
            _mm_stream_si128(line + j, ~read[j]);
    }
    _mm_sfence();
}
#endif

static void (*const rewrites[REWRITE_WAYS])(uint64_t *words) = {
    invert_plainly,
    invert_prefetching_near,
    invert_prefetching_far,
#ifdef __x86_64__
    invert_past_the_cache,
#endif
};

static void rewrite_next(struct rewriter *rewriter, uint32_t way)
{
    rewrites[way](rewriter->words + rewriter->done_words % SEGMENT_WORDS);
    rewriter->done_words += WORDS_PER_CLOCK_READ;
}

double rewriter_run(struct rewriter *rewriter, uint32_t way, double end_seconds)
{
    const uint64_t done_before = rewriter->done_words;
    const double start = now_seconds();
    double now;

    do {
        rewrite_next(rewriter, way);
        now = now_seconds();
    } while (now < end_seconds);
    return (double)((rewriter->done_words - done_before) * sizeof(uint64_t)) / (now - start);
}

uint32_t best_way(const double scores[REWRITE_WAYS])
{
    uint32_t best = 0;

    for (uint32_t way = 1; way < REWRITE_WAYS; way++)
        best = scores[way] > scores[best] ? way : best;
    return best;
}

/* The ways take short turns, so that other load on the machine slows them all alike. The start of a
 * turn writes back what the turn before left in the cache, and is not timed. CPU time is used,
 * because the process may be stopped meanwhile. */
static uint32_t fastest_way(struct rewriter *rewriter)
{
    double scores[REWRITE_WAYS] = {0};

    for (uint32_t turn = 0; turn < PROBE_TURNS * REWRITE_WAYS; turn++) {
        const uint32_t way = turn % REWRITE_WAYS;

        for (uint32_t call = 0; call < UNTIMED_CALLS; call++)
            rewrite_next(rewriter, way);

        const clock_t start = clock();
        for (uint32_t call = 0; call < TIMED_CALLS; call++)
            rewrite_next(rewriter, way);
        scores[way] -= (double)(clock() - start);
    }
    return best_way(scores);
}

bool rewrite_memory(const struct pair *pair, const struct request *request, struct result *result)
{
    struct rewriter rewriter = {.words = map_segment()};

    if (!rewriter.words)
        return false;
    pair_meet(pair, NULL, NULL);
    const uint32_t way = fastest_way(&rewriter);

    pair_meet(pair, NULL, NULL);
    const double rate = rewriter_run(&rewriter, way, now_seconds() + request->seconds);
    result->rate = pair_sum(pair, rate, NULL, NULL);
    return true;
}
