/* Gives the vector sweeps to a file that has defined `lanes`, without any intrinsic. */
#ifndef PGSTRESS_TESTS_VERIFY_WIDTH_GENERIC_H
#define PGSTRESS_TESTS_VERIFY_WIDTH_GENERIC_H

static inline bool any_bit_set(lanes value)
{
    uint64_t bits = 0;

    for (size_t lane = 0; lane < sizeof value / sizeof bits; lane++)
        bits |= value[lane];
    return bits != 0;
}

#include "stress/verify/sweeper_vector.h"

#endif
