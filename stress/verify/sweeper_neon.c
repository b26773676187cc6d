#include <arm_neon.h>
#include <stdbool.h>
#include <stdint.h>

typedef uint64_t lanes __attribute__((vector_size(16)));

static inline bool any_bit_set(lanes value)
{
    return vmaxvq_u32((uint32x4_t)value) != 0;
}

#include "stress/verify/sweeper_vector.h"

const struct sweeper sweeper_neon = {"neon", run_vectors, swap_vectors};
