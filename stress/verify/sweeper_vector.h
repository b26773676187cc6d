/* The vector sweep, written once in the compiler's vector types. A file that includes this first
 * defines the type `lanes` (a vector of uint64_t) and `any_bit_set(lanes)`, is compiled for its
 * instruction set, and gets `run_vectors` and `swap_vectors`. On x86 it may also define
 * NON_TEMPORAL_STORE(at, value). */
#ifndef PGSTRESS_VERIFY_SWEEPER_VECTOR_H
#define PGSTRESS_VERIFY_SWEEPER_VECTOR_H

#include <string.h>

#include "stress/verify/sweeper.h"

#define LANES (sizeof(lanes) / WORD_BYTES)
#define GROUP_VECTORS (GROUP_WORDS / LANES)
#define SPECIALIZED static inline __attribute__((always_inline))
#define BYPASSING_GROUPS 8192 /* 1 MiB */

typedef uint32_t half_lanes __attribute__((vector_size(sizeof(lanes))));
typedef uint64_t loose_lanes __attribute__((vector_size(sizeof(lanes)), aligned(8), may_alias));

/* Each pair of shapes gets a loop of its own, with no branch on them inside. */
enum shape {
    SHAPE_NONE,
    SHAPE_STEADY, /* each lane keeps its `bits` from one group to the next */
    SHAPE_ROTATING,
    SHAPE_PERIODIC,
    SHAPE_SCRAMBLED,
    SHAPE_AS_READ /* for the new pattern, which is the old one */
};

struct generator {
    lanes counter;                /* of the group's first vector */
    lanes offsets[GROUP_VECTORS]; /* from it, so that no vector's addition waits for another's */
    lanes step;                   /* to the next group */
    lanes bits;
    lanes group_bits[GROUP_VECTORS]; /* in place of `bits`, if steady */
    lanes inverted; /* bit n says whether the nth word from the lane's own is inverted */
    lanes left;     /* these two shifts rotate `bits` or, if periodic, `inverted` */
    lanes right;
};

SPECIALIZED enum shape shape_of(const struct pattern *pattern)
{
    if (!pattern)
        return SHAPE_NONE;
    if (pattern->scrambled)
        return SHAPE_SCRAMBLED;
    if (pattern->period)
        return GROUP_WORDS % pattern->period == 0 ? SHAPE_STEADY : SHAPE_PERIODIC;
    return rotate_left(pattern->bits, LANES * pattern->rotation) == pattern->bits ? SHAPE_STEADY
                                                                                  : SHAPE_ROTATING;
}

static uint64_t next_64_inversions(const struct pattern *pattern, uint64_t index)
{
    uint64_t inverted = pattern_from(*pattern, index * WORD_BYTES).inverted;

    for (uint32_t filled = pattern->period; filled < 64; filled *= 2)
        inverted |= inverted << filled;
    return inverted;
}

/* Yields the vector at word `first`, and then moves by `hop` words (modulo 2^64) each time. */
SPECIALIZED struct generator generator_at(const struct pattern *pattern, uint64_t first,
                                          uint64_t hop)
{
    struct generator made = {0};
    lanes index = {0};

    if (!pattern)
        return made;
    for (size_t lane = 0; lane < LANES; lane++)
        index[lane] = first + lane;
    const lanes turn = index * pattern->rotation;
    const lanes bits = made.bits + pattern->bits;

    made.counter = pattern->base + index * pattern->stride;
    made.step += GROUP_VECTORS * hop * pattern->stride;
    made.bits = bits << (turn & 63) | bits >> (-turn & 63);
    for (size_t i = 0; i < GROUP_VECTORS; i++) {
        made.offsets[i] += i * hop * pattern->stride;
        made.group_bits[i] = made.bits;
        for (size_t lane = 0; pattern->period && lane < LANES; lane++)
            made.group_bits[i][lane] ^= pattern_inversion(pattern, first + i * hop + lane);
    }
    if (pattern->period) {
        const int64_t period = pattern->period;

        for (size_t lane = 0; lane < LANES; lane++)
            made.inverted[lane] = next_64_inversions(pattern, first + lane);
        made.right += (uint64_t)(((int64_t)hop % period + period) % period);
        made.left = (uint64_t)period - made.right;
        return made;
    }
    made.left += hop * pattern->rotation & 63;
    made.right = -made.left & 63;
    return made;
}

/* For vector `nth` of its group, in the order of the sweep. */
SPECIALIZED lanes generate(struct generator *from, enum shape shape, size_t nth)
{
    lanes value = nth == 0 ? from->counter : from->counter + from->offsets[nth];

    if (nth == GROUP_VECTORS - 1)
        from->counter += from->step;
    if (shape == SHAPE_SCRAMBLED) {
        value = (lanes)((half_lanes)(value ^ value >> SCRAMBLE_SHIFT_1) * SCRAMBLE_FACTOR_1);
        value = (lanes)((half_lanes)(value ^ value >> SCRAMBLE_SHIFT_2) * SCRAMBLE_FACTOR_2);
        return value ^ from->bits;
    }
    if (shape == SHAPE_STEADY)
        return value ^ from->group_bits[nth];
    value ^= from->bits;
    if (shape == SHAPE_ROTATING)
        from->bits = from->bits << from->left | from->bits >> from->right;
    if (shape == SHAPE_PERIODIC) {
        value ^= -(from->inverted & 1);
        from->inverted = from->inverted << from->left | from->inverted >> from->right;
    }
    return value;
}

struct prefetch {
    size_t groups;   /* the first so many of a stretch each prefetch a later one */
    ptrdiff_t bytes; /* from the one to the other */
};

SPECIALIZED struct prefetch plan_prefetch(size_t groups, ptrdiff_t way)
{
    const size_t ahead = groups_to_prefetch();

    return (struct prefetch){ahead > 0 && groups > ahead ? groups - ahead : 0,
                             way * (ptrdiff_t)(ahead * GROUP_WORDS * WORD_BYTES)};
}

SPECIALIZED void prefetch_ahead(const volatile loose_lanes *at, ptrdiff_t bytes, ptrdiff_t way)
{
    const char *const ahead = (const char *)at + bytes;

    __builtin_prefetch(ahead);
    __builtin_prefetch(ahead + way * CACHE_LINE_BYTES);
}

/* Non-temporal stores make a long rewrite a tenth faster on an EPYC without AVX-512. No other CPU
 * has been measured. A short one may be followed by a copy, which wants the data in the cache. */
SPECIALIZED bool bypasses_cache(const struct stretch *stretch)
{
#ifdef NON_TEMPORAL_STORE
    return __builtin_cpu_is("amd") && stretch->expect && stretch->write &&
           stretch->groups >= BYPASSING_GROUPS && (uintptr_t)stretch->words % CACHE_LINE_BYTES == 0;
#else
    (void)stretch;
    return false;
#endif
}

SPECIALIZED void store(volatile loose_lanes *at, lanes value, bool bypassing)
{
#ifdef NON_TEMPORAL_STORE
    if (bypassing) {
        NON_TEMPORAL_STORE(at, value);
        return;
    }
#endif
    (void)bypassing;
    *at = value;
}

SPECIALIZED size_t run_shapes(const struct stretch *stretch, uint64_t seen[GROUP_WORDS],
                              enum shape old_shape, enum shape new_shape)
{
    const size_t groups = stretch->groups;
    const bool bypassing = bypasses_cache(stretch);
    const ptrdiff_t way = stretch->descending ? -1 : 1;
    const struct prefetch prefetch = plan_prefetch(groups, way);
    const size_t first = stretch->descending ? groups * GROUP_WORDS - LANES : 0;
    struct generator expect = generator_at(stretch->expect, first, (uint64_t)way * LANES);
    struct generator write = generator_at(stretch->write, first, (uint64_t)way * LANES);
    volatile loose_lanes *at = (loose_lanes *)(stretch->words + first);

    for (size_t done = 0; done < groups; done++, at += way * (ptrdiff_t)GROUP_VECTORS) {
        lanes read[GROUP_VECTORS];
        lanes difference = {0};

        if (done < prefetch.groups)
            prefetch_ahead(at, prefetch.bytes, way);
        if (old_shape != SHAPE_NONE) {
#pragma GCC unroll 8
            for (size_t i = 0; i < GROUP_VECTORS; i++) {
                read[i] = at[way * (ptrdiff_t)i];
                difference |= read[i] ^ generate(&expect, old_shape, i);
            }
            if (__builtin_expect(any_bit_set(difference), 0)) {
#pragma GCC unroll 8
                for (size_t i = 0; i < GROUP_VECTORS; i++)
                    ((loose_lanes *)seen)[way > 0 ? i : GROUP_VECTORS - 1 - i] = read[i];
                return done;
            }
        }
        if (new_shape != SHAPE_NONE) {
#pragma GCC unroll 8
            for (size_t i = 0; i < GROUP_VECTORS; i++)
                store(at + way * (ptrdiff_t)i,
                      new_shape == SHAPE_AS_READ ? read[i] : generate(&write, new_shape, i),
                      bypassing);
        }
    }
    return groups;
}

SPECIALIZED size_t run_from(const struct stretch *stretch, uint64_t seen[GROUP_WORDS],
                            enum shape old_shape)
{
    if (old_shape == SHAPE_SCRAMBLED && stretch->write &&
        memcmp(stretch->expect, stretch->write, sizeof *stretch->write) == 0)
        return run_shapes(stretch, seen, old_shape, SHAPE_AS_READ);
    switch (shape_of(stretch->write)) {
    case SHAPE_NONE:
        return run_shapes(stretch, seen, old_shape, SHAPE_NONE);
    case SHAPE_STEADY:
        return run_shapes(stretch, seen, old_shape, SHAPE_STEADY);
    case SHAPE_ROTATING:
        return run_shapes(stretch, seen, old_shape, SHAPE_ROTATING);
    case SHAPE_PERIODIC:
        return run_shapes(stretch, seen, old_shape, SHAPE_PERIODIC);
    default:
        return run_shapes(stretch, seen, old_shape, SHAPE_SCRAMBLED);
    }
}

SPECIALIZED size_t run_any(const struct stretch *stretch, uint64_t seen[GROUP_WORDS])
{
    switch (shape_of(stretch->expect)) {
    case SHAPE_NONE:
        return run_from(stretch, seen, SHAPE_NONE);
    case SHAPE_STEADY:
        return run_from(stretch, seen, SHAPE_STEADY);
    case SHAPE_ROTATING:
        return run_from(stretch, seen, SHAPE_ROTATING);
    case SHAPE_PERIODIC:
        return run_from(stretch, seen, SHAPE_PERIODIC);
    default:
        return run_from(stretch, seen, SHAPE_SCRAMBLED);
    }
}

static size_t run_vectors(const struct stretch *stretch, uint64_t seen[GROUP_WORDS])
{
    const size_t done = run_any(stretch, seen);

#ifdef NON_TEMPORAL_STORE
    /* Or another thread or a NIC could be told of the new data before it can see them. */
    if (bypasses_cache(stretch))
        _mm_sfence();
#endif
    return done;
}

SPECIALIZED size_t swap_shapes(const struct stretch *stretch, uint64_t *other,
                               uint64_t seen[2][GROUP_WORDS], enum shape here_shape,
                               enum shape there_shape)
{
    const size_t groups = stretch->groups;
    const struct prefetch prefetch = plan_prefetch(groups, 1);
    struct generator due_here = generator_at(stretch->expect, 0, LANES);
    struct generator due_there = generator_at(stretch->write, 0, LANES);
    volatile loose_lanes *here = (loose_lanes *)stretch->words;
    volatile loose_lanes *there = (loose_lanes *)other;

    for (size_t done = 0; done < groups; done++, here += GROUP_VECTORS, there += GROUP_VECTORS) {
        lanes read[2][GROUP_VECTORS];
        lanes difference = {0};

        if (done < prefetch.groups) {
            prefetch_ahead(here, prefetch.bytes, 1);
            prefetch_ahead(there, prefetch.bytes, 1);
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < GROUP_VECTORS; i++) {
            read[0][i] = here[i];
            read[1][i] = there[i];
            difference |= read[0][i] ^ generate(&due_here, here_shape, i);
            difference |= read[1][i] ^ generate(&due_there, there_shape, i);
        }
        if (__builtin_expect(any_bit_set(difference), 0)) {
#pragma GCC unroll 8
            for (size_t i = 0; i < GROUP_VECTORS; i++) {
                ((loose_lanes *)seen[0])[i] = read[0][i];
                ((loose_lanes *)seen[1])[i] = read[1][i];
            }
            return done;
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < GROUP_VECTORS; i++) {
            here[i] = read[1][i];
            there[i] = read[0][i];
        }
    }
    return groups;
}

/* Swaps mostly move random data, and the rotating loop is right for steady patterns too. */
SPECIALIZED size_t swap_from(const struct stretch *stretch, uint64_t *other,
                             uint64_t seen[2][GROUP_WORDS], enum shape here_shape)
{
    if (stretch->write->scrambled)
        return swap_shapes(stretch, other, seen, here_shape, SHAPE_SCRAMBLED);
    if (stretch->write->period)
        return swap_shapes(stretch, other, seen, here_shape, SHAPE_PERIODIC);
    return swap_shapes(stretch, other, seen, here_shape, SHAPE_ROTATING);
}

static size_t swap_vectors(const struct stretch *stretch, uint64_t *other,
                           uint64_t seen[2][GROUP_WORDS])
{
    if (stretch->expect->scrambled)
        return swap_from(stretch, other, seen, SHAPE_SCRAMBLED);
    if (stretch->expect->period)
        return swap_from(stretch, other, seen, SHAPE_PERIODIC);
    return swap_from(stretch, other, seen, SHAPE_ROTATING);
}

#endif
