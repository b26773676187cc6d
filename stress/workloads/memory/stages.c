#include "stress/workloads/memory/stages.h"

#include "stress/base/util.h"
#include "stress/verify/patterns.h"

/* With the checkerboard, these stripes tell any two bits of a word apart. To find every coupling
 * between two such bits, a pattern must turn into its inverse and back within two cycles. */
static struct pattern bus_toggle(uint32_t nth, uint64_t cycle)
{
    static const struct {
        uint32_t bus_bits;
        uint32_t stripe_bits;
    } widths[2][3] = {
        {{32, 32}, {128, 8}, {512, 2}},
        {{16, 16}, {256, 4}, {512, 2}},
    };
    const struct pattern pattern = pattern_bus_toggle(widths[cycle % 2][nth / 3].bus_bits,
                                                      widths[cycle % 2][nth / 3].stripe_bits);

    return nth % 3 == 1 ? pattern_inverse(pattern) : pattern;
}

/* Before an odd cycle inverts it. */
static struct pattern stage_pattern(const struct extent *extent, enum stage stage, uint64_t cycle,
                                    uint64_t seed)
{
    const uint64_t pair = cycle / 2;
    const uint64_t solid = pair % 2 == 0 ? 0 : hash_pair(seed, pair);
    const uint64_t offset = extent->address - extent->block->memory.address;

    switch (stage) {
    case STAGE_ADDRESS:
        return pattern_address(extent->address);
    case STAGE_ADDRESS_INVERSE:
        return pattern_inverse(pattern_address(extent->address));
    case STAGE_SOLID:
    case STAGE_INVERT_DOWNWARD:
        return pattern_solid(solid);
    case STAGE_INVERT_UPWARD:
        return pattern_solid(~solid);
    case STAGE_MODULO_20:
        return pattern_from(pattern_modulo_20(solid, pair), offset);
    case STAGE_WALKING_ONES:
        return pattern_walking(pair);
    case STAGE_WALKING_ZEROS:
        return pattern_inverse(pattern_walking(pair));
    case STAGE_CHECKERBOARD:
        return pattern_checkerboard();
    case STAGE_CHECKERBOARD_INVERSE:
        return pattern_inverse(pattern_checkerboard());
    case STAGE_RANDOM:
    case STAGE_RANDOM_AGAIN:
        return pattern_random(hash_pair(hash_pair(seed, extent->block->id), pair),
                              offset / WORD_BYTES);
    default:
        return bus_toggle(stage - STAGE_BUS_TOGGLE, cycle);
    }
}

struct sweep_op stage_sweep(const struct extent *extent, enum stage stage, uint64_t cycle,
                            uint64_t seed)
{
    struct sweep_op sweep = extent_rewrite(extent, extent->pattern);

    sweep.descending = stage == STAGE_INVERT_DOWNWARD;
    if (stage == STAGE_READ) {
        sweep.kind = SWEEP_SCRUB;
    } else if (stage == STAGE_BLOCK_COPY) {
        sweep.kind = SWEEP_SWAP;
        sweep.bytes /= 2;
        sweep.other = sweep.address + sweep.bytes;
        sweep.write = extent_pattern_at(extent, sweep.other);
    } else {
        const struct pattern pattern = stage_pattern(extent, stage, cycle, seed);

        sweep.write = cycle % 2 == 0 ? pattern : pattern_inverse(pattern);
    }
    return sweep;
}

uint32_t family_stages(enum family family)
{
    static const uint32_t stages[FAMILY_COUNT] = {
        [FAMILY_ADDRESS] = BIT(STAGE_ADDRESS) | BIT(STAGE_ADDRESS_INVERSE),
        [FAMILY_INVERSIONS] =
            BIT(STAGE_SOLID) | BIT(STAGE_INVERT_UPWARD) | BIT(STAGE_INVERT_DOWNWARD),
        [FAMILY_WALKING] = BIT(STAGE_WALKING_ONES) | BIT(STAGE_WALKING_ZEROS),
        [FAMILY_CHECKERBOARD] = BIT(STAGE_CHECKERBOARD) | BIT(STAGE_CHECKERBOARD_INVERSE),
        [FAMILY_RANDOM] = BIT(STAGE_RANDOM) | BIT(STAGE_RANDOM_AGAIN) | BIT(STAGE_READ),
        [FAMILY_BLOCK_COPY] = BIT(STAGE_BLOCK_COPY),
        [FAMILY_MODULO_20] = BIT(STAGE_MODULO_20),
        [FAMILY_BUS_TOGGLE] = (BIT(BUS_TOGGLE_STAGES) - 1) << STAGE_BUS_TOGGLE,
    };

    return stages[family];
}
