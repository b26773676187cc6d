#include "stress/verify/sweeper.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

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

#if defined(__x86_64__)
#define FAMILY_OF_ZEN_5 0x1a

/* A virtual machine takes microseconds to answer, so the answer, which never changes, is kept. */
static uint32_t cpu_family(void)
{
    static _Atomic uint32_t family;
    uint32_t eax, ebx, ecx, edx;

    if (family == 0 && __get_cpuid(1, &eax, &ebx, &ecx, &edx))
        family = (eax >> 8 & 0xf) + (eax >> 20 & 0xff);
    return family;
}

/* Prefetching gains a third on Skylake, a fifth on an EPYC without AVX-512, and up to a fifth on
 * Zen 5. On Zen 4 it costs a tenth. */
size_t groups_to_prefetch(void)
{
    if (!__builtin_cpu_is("amd") || !__builtin_cpu_supports("avx512f"))
        return 24;
    return cpu_family() >= FAMILY_OF_ZEN_5 ? 48 : 0;
}
#else
size_t groups_to_prefetch(void)
{
    return 0;
}
#endif
