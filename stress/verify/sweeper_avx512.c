#include <immintrin.h>
#include <stdbool.h>
#include <stdint.h>

typedef uint64_t lanes __attribute__((vector_size(64)));

static inline bool any_bit_set(lanes value)
{
    return _mm512_test_epi64_mask((__m512i)value, (__m512i)value) != 0;
}

#include "stress/verify/sweeper_vector.h"

const struct sweeper sweeper_avx512 = {"avx512", run_vectors, swap_vectors};
