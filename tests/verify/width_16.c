#include "tests/verify/widths.h"

typedef uint64_t lanes __attribute__((vector_size(16)));

#include "tests/verify/width_generic.h"

const struct sweeper sweeper_width_16 = {"16-byte vectors", run_vectors, swap_vectors};
