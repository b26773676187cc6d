#include "stress/workloads/memory/repeats.h"

#include "stress/base/util.h"
#include "stress/verify/patterns.h"
#include "stress/verify/scan.h"

/* A cell's values in the backgrounds spell three codes: for its bit number, for that number less
 * its word's number modulo 64, and for its word's number modulo 9. Each code has a fixed count of
 * ones, so where two cells' codes differ, each cell has a one where the other has a zero. */
enum {
    BIT_CODE_LENGTH = 8,  /* four ones in eight places give 70 codes */
    WORD_CODE_LENGTH = 5, /* two in five give 10 */
    WORD_PERIOD = 9,
    CODED_BACKGROUNDS = 2 * BIT_CODE_LENGTH + WORD_CODE_LENGTH,
    PASSES_PER_BACKGROUND = 3,
    BACKGROUND_PASSES = (CODED_BACKGROUNDS + 2) * PASSES_PER_BACKGROUND,
    MARCH_PASSES = 4,
};

_Static_assert(REPEAT_PERIOD_BYTES == 64 * WORD_PERIOD * WORD_BYTES &&
                   REPEAT_PERIOD_BYTES >= MARCH_WINDOW_BYTES,
               "the backgrounds must tell apart all cells of a window");

/* Bit n of the result is bit `place` of the nth code, for `count` codes. */
static uint64_t code_bits(uint32_t length, uint32_t count, uint32_t place)
{
    uint64_t bits = 0;

    for (uint32_t code = 0, nth = 0; nth < count; code++) {
        if ((uint32_t)__builtin_popcount(code) == length / 2)
            bits |= (uint64_t)(code >> place & 1) << nth++;
    }
    return bits;
}

/* The last two are all ones and all zeros. */
static struct pattern background(uint32_t nth)
{
    if (nth < 2 * BIT_CODE_LENGTH)
        return (struct pattern){.bits = code_bits(BIT_CODE_LENGTH, 64, nth / 2),
                                .rotation = nth % 2};
    if (nth < CODED_BACKGROUNDS)
        return (struct pattern){.inverted = (uint32_t)code_bits(WORD_CODE_LENGTH, WORD_PERIOD,
                                                                nth - 2 * BIT_CODE_LENGTH),
                                .period = WORD_PERIOD};
    return pattern_solid(nth == CODED_BACKGROUNDS ? UINT64_MAX : 0);
}

uint32_t repeat_passes(enum memory_kind memory)
{
    return BACKGROUND_PASSES + (memory == MEMORY_HOST ? MARCH_PASSES : 0);
}

bool repeat_descends(uint32_t pass)
{
    return pass >= BACKGROUND_PASSES + MARCH_PASSES / 2;
}

static bool only_reads(uint32_t pass)
{
    return pass < BACKGROUND_PASSES && pass % PASSES_PER_BACKGROUND == 1;
}

bool repeat_is_slow(enum memory_kind memory, uint32_t pass)
{
    return memory == MEMORY_HOST && (only_reads(pass) || pass >= BACKGROUND_PASSES);
}

struct sweep_op repeat_sweep(const struct extent *extent, uint32_t pass)
{
    struct sweep_op sweep = extent_rewrite(extent, extent->pattern);

    sweep.descending = repeat_descends(pass);
    sweep.marches = pass >= BACKGROUND_PASSES;
    if (sweep.marches)
        sweep.write = pattern_solid((pass - BACKGROUND_PASSES) % 2 == 0 ? UINT64_MAX : 0);
    else if (only_reads(pass))
        sweep.kind = SWEEP_SCRUB;
    else
        sweep.write = pattern_from(background(pass / PASSES_PER_BACKGROUND), extent->address);
    return sweep;
}
