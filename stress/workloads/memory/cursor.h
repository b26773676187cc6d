/* Where a pass over a pool's extents has got to. Blocks come and go, so a pass takes them by
 * address, and not as the pool lists them. */
#ifndef PGSTRESS_WORKLOADS_MEMORY_CURSOR_H
#define PGSTRESS_WORKLOADS_MEMORY_CURSOR_H

#include "stress/pool/pool.h"

/* At the start of a pass, all but `descends` is zero. */
struct cursor {
    bool descends;
    uint64_t block_place; /* the block's address; inverted if the pass descends */
    uint32_t extent;      /* of that block, counted in the pass's direction */
};

/* The block that the pass is in or comes to next, or NULL at its end. */
struct pool_block *cursor_block(struct cursor *cursor, const struct pool *pool);

/* The extent of that block that is next. At the block's end, leaves the block and returns NULL. */
struct extent *cursor_extent(struct cursor *cursor, struct pool_block *block);

#endif
