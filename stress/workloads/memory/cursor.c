#include "stress/workloads/memory/cursor.h"

static uint64_t place_of(const struct cursor *cursor, const struct pool_block *block)
{
    return cursor->descends ? ~block->memory.address : block->memory.address;
}

struct pool_block *cursor_block(struct cursor *cursor, const struct pool *pool)
{
    struct pool_block *next = NULL;

    for (uint32_t i = 0; i < pool->block_count; i++) {
        const uint64_t place = place_of(cursor, pool->blocks[i]);

        if (place >= cursor->block_place && (!next || place < place_of(cursor, next)))
            next = pool->blocks[i];
    }
    if (next && place_of(cursor, next) != cursor->block_place) {
        cursor->block_place = place_of(cursor, next);
        cursor->extent = 0;
    }
    return next;
}

struct extent *cursor_extent(struct cursor *cursor, struct pool_block *block)
{
    if (cursor->extent >= block->extent_count) {
        cursor->block_place++;
        return NULL;
    }

    const uint32_t last = block->extent_count - 1;
    return &block->extents[cursor->descends ? last - cursor->extent : cursor->extent];
}
