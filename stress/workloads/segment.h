/* A block of the device that is opened to the fabric outside the pool, before that is filled. Where
 * the fabric cannot reach the device, it works on a host copy. */
#ifndef PGSTRESS_WORKLOADS_SEGMENT_H
#define PGSTRESS_WORKLOADS_SEGMENT_H

#include "stress/pool/pool.h"

/* All zeros is no segment. */
struct segment {
    uint32_t id; /* its block number in findings */
    struct block memory;
    struct bounce *copy;
    struct region *region;
    uint64_t region_offset;
};

/* `copy_bytes` is the size of the host copy, should it need one. STATUS_REFUSED leaves nothing. */
enum status segment_alloc(struct pool *pool, struct segment *segment, uint64_t bytes,
                          uint64_t copy_bytes, struct error *err);

/* Releases its registration too, unless the fabric has been closed. */
void segment_free(struct pool *pool, struct segment *segment);

/* Registers a part of what the fabric works on, in place of any other. `lock` pins it where the
 * provider does not. Any failure is STATUS_REFUSED. */
enum status segment_open(struct pool *pool, struct segment *segment, uint64_t offset,
                         uint64_t bytes, bool lock, struct error *err);
void segment_close(struct pool *pool, struct segment *segment);

/* The fabric's name for a byte, here and for a peer. The second is for one that is registered. */
uint64_t segment_local(const struct segment *segment, uint64_t offset);
struct remote segment_remote(const struct segment *segment, uint64_t offset);

/* Bring the host copy from `copy_offset` on up to date with `part` of the device's memory, and the
 * other way round. */
enum status segment_publish(const struct pool *pool, const struct segment *segment,
                            struct block part, uint64_t copy_offset, struct error *err);
enum status segment_collect(const struct pool *pool, const struct segment *segment,
                            struct block part, uint64_t copy_offset, struct error *err);

/* Hands in a finding whose address lies in the segment. */
void segment_report(const struct pool *pool, const struct segment *segment, struct finding finding);

#endif
