/* The pool's tables: its blocks, their extents and who holds them. */
#include "stress/pool/pool.h"

#include "stress/base/util.h"

void extent_hold(struct extent *extent)
{
    extent->holder = HOLDER_BORROWER;
    extent->block->lent++;
}

void extent_return(struct extent *extent)
{
    extent->holder = HOLDER_NONE;
    extent->block->lent--;
}

struct extent *pool_borrow(struct pool *pool, struct rng *rng, uint64_t least_bytes)
{
    if (pool->block_count == 0)
        return NULL;

    /* Starting at a random byte, not a random block, gives every byte the same chance. */
    uint64_t skip = rng_below(rng, pool->live_bytes);
    uint32_t first = 0;
    while (skip >= pool->blocks[first]->memory.bytes) {
        skip -= pool->blocks[first]->memory.bytes;
        first = (first + 1) % pool->block_count;
    }
    for (uint32_t i = 0; i <= pool->block_count; i++) {
        struct pool_block *const block = pool->blocks[(first + i) % pool->block_count];

        for (uint64_t j = i == 0 ? 1 + skip / pool->extent_bytes : 1; j < block->extent_count;
             j++) {
            struct extent *const extent = &block->extents[j];

            if (extent->holder == HOLDER_NONE && extent->bytes >= least_bytes) {
                extent_hold(extent);
                return extent;
            }
        }
    }
    return NULL;
}

void pool_note_sweep(struct pool *pool, struct extent *extent, struct pattern pattern)
{
    struct pool_counters *const counters = pool->config.counters;

    if (!extent->covered)
        pool->covered_bytes += extent->bytes - extent->aside.bytes;
    counters->covered_bytes = max_u64(counters->covered_bytes, pool->covered_bytes);
    extent->covered = true;
    extent->previous = extent->pattern;
    extent->pattern = pattern;
}

struct sweep_op extent_rewrite(const struct extent *extent, struct pattern pattern)
{
    return (struct sweep_op){extent->address, extent->bytes, .kind = SWEEP_REWRITE,
                             .expect = extent->pattern, .write = pattern};
}

struct pattern extent_pattern_at(const struct extent *extent, uint64_t address)
{
    return pattern_from(extent->pattern, address - extent->address);
}

static const struct extent *locate_in(const struct pool_block *block, uint64_t address)
{
    if (!block || !ranges_overlap(block->memory.address, block->memory.bytes, address, 1))
        return NULL;

    const struct extent *extent = block->extents;
    while (address >= extent->address + extent->bytes)
        extent++;
    return extent;
}

const struct extent *pool_locate(const struct pool *pool, uint64_t address)
{
    const struct extent *extent = locate_in(pool->pending, address);

    for (uint32_t i = 0; i < pool->block_count && !extent; i++)
        extent = locate_in(pool->blocks[i], address);
    return extent;
}

void pool_report(const struct pool *pool, struct finding finding)
{
    const struct extent *const extent = pool_locate(pool, finding.address);

    if (extent) {
        finding.has_place = true;
        finding.block = extent->block->id;
        finding.offset = finding.address - extent->block->memory.address;
    }
    pool->config.sink->take(pool->config.sink, &finding);
}
