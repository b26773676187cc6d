#include "bench/memory.h"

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

static void (*const rewrites[])(uint64_t *words) = {
    invert_plainly,
    invert_prefetching_near,
    invert_prefetching_far,
#ifdef __x86_64__
    invert_past_the_cache,
#endif
};

#define WAYS (sizeof rewrites / sizeof rewrites[0])

/* Prefetches and non-temporal stores help some CPUs and hinder others. The ways take short turns,
 * so that other load on the machine slows them all alike. The start of a turn writes back what the
 * turn before left in the cache, and is not timed. */
static size_t fastest_way(uint64_t *words)
{
    double seconds[WAYS] = {0};
    size_t fastest = 0;

    for (uint64_t turn = 0, done = 0; turn < PROBE_TURNS * WAYS; turn++) {
        for (uint32_t call = 0; call < UNTIMED_CALLS + TIMED_CALLS; call++) {
            const double start = now_seconds();

            rewrites[turn % WAYS](words + done % SEGMENT_WORDS);
            done += WORDS_PER_CLOCK_READ;
            seconds[turn % WAYS] += call < UNTIMED_CALLS ? 0 : now_seconds() - start;
        }
    }
    for (size_t way = 1; way < WAYS; way++)
        fastest = seconds[way] < seconds[fastest] ? way : fastest;
    return fastest;
}

bool rewriter_open(struct rewriter *rewriter, const struct pair *pair)
{
    *rewriter = (struct rewriter){.words = map_segment()};
    if (!rewriter->words)
        return false;
    pair_meet(pair, NULL, NULL);
    rewriter->rewrite = rewrites[fastest_way(rewriter->words)];
    return true;
}

double rewriter_run(struct rewriter *rewriter, double end_seconds)
{
    const uint64_t done_before = rewriter->done_words;
    const double start = now_seconds();
    double now;

    do {
        rewriter->rewrite(rewriter->words + rewriter->done_words % SEGMENT_WORDS);
        rewriter->done_words += WORDS_PER_CLOCK_READ;
        now = now_seconds();
    } while (now < end_seconds);
    return (double)((rewriter->done_words - done_before) * sizeof(uint64_t)) / (now - start);
}

bool rewrite_memory(const struct pair *pair, const struct request *request, struct result *result)
{
    struct rewriter rewriter;

    if (!rewriter_open(&rewriter, pair))
        return false;
    pair_meet(pair, NULL, NULL);
    result->rate =
        pair_sum(pair, rewriter_run(&rewriter, now_seconds() + request->seconds), NULL, NULL);
    return true;
}
