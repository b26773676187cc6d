#include "stress/verify/sweeper.h"

static size_t run_portable(const struct stretch *stretch, uint64_t seen[GROUP_WORDS])
{
    volatile uint64_t *const words = stretch->words;

    for (size_t done = 0; done < stretch->groups; done++) {
        const size_t first =
            (stretch->descending ? stretch->groups - 1 - done : done) * GROUP_WORDS;
        uint64_t difference = 0;

        for (size_t i = 0; stretch->expect && i < GROUP_WORDS; i++) {
            seen[i] = words[first + i];
            difference |= seen[i] ^ pattern_word(stretch->expect, first + i);
        }
        if (difference)
            return done;
        for (size_t i = 0; stretch->write && i < GROUP_WORDS; i++)
            words[first + i] = pattern_word(stretch->write, first + i);
    }
    return stretch->groups;
}

static size_t swap_portable(const struct stretch *stretch, uint64_t *other,
                            uint64_t seen[2][GROUP_WORDS])
{
    volatile uint64_t *const here = stretch->words;
    volatile uint64_t *const there = other;

    for (size_t done = 0; done < stretch->groups; done++) {
        const size_t first = done * GROUP_WORDS;
        uint64_t difference = 0;

        for (size_t i = 0; i < GROUP_WORDS; i++) {
            seen[0][i] = here[first + i];
            seen[1][i] = there[first + i];
            difference |= seen[0][i] ^ pattern_word(stretch->expect, first + i);
            difference |= seen[1][i] ^ pattern_word(stretch->write, first + i);
        }
        if (difference)
            return done;
        for (size_t i = 0; i < GROUP_WORDS; i++) {
            here[first + i] = seen[1][i];
            there[first + i] = seen[0][i];
        }
    }
    return stretch->groups;
}

const struct sweeper sweeper_portable = {"portable", run_portable, swap_portable};

size_t sweepers_available(const struct sweeper *out[MAX_SWEEPERS])
{
    size_t count = 0;

#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f"))
        out[count++] = &sweeper_avx512;
    if (__builtin_cpu_supports("avx2"))
        out[count++] = &sweeper_avx2;
#elif defined(__aarch64__)
    out[count++] = &sweeper_neon;
#endif
    out[count++] = &sweeper_portable;
    return count;
}

const struct sweeper *sweeper_fastest(void)
{
    const struct sweeper *available[MAX_SWEEPERS];

    sweepers_available(available);
    return available[0];
}
