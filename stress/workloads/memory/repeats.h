/* Passes for the faults that show only if a cell is read twice in a row, or is given the value that
 * it holds, while some other cell holds a certain value.
 *
 * A series of backgrounds is each written, read and written again. Any two cells hold all four
 * pairs of values in these, unless they are the same bit of words that lie a multiple of
 * REPEAT_PERIOD_BYTES apart. In host memory the four elements of March SS follow, which cover any
 * two cells that are not in the same MARCH_WINDOW_BYTES. */
#ifndef PGSTRESS_WORKLOADS_MEMORY_REPEATS_H
#define PGSTRESS_WORKLOADS_MEMORY_REPEATS_H

#include "stress/pool/pool.h"

#define REPEAT_PERIOD_BYTES 4608

uint32_t repeat_passes(enum memory_kind memory);

bool repeat_descends(uint32_t pass);

/* Whether a CPU moves fewer bytes a second in this pass than in a plain rewrite. */
bool repeat_is_slow(enum memory_kind memory, uint32_t pass);

struct sweep_op repeat_sweep(const struct extent *extent, uint32_t pass);

#endif
