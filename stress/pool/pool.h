/* Owns every tested byte of one device, as extents. An extent has one known pattern and one holder.
 * The pool fills each block that it allocates and checks each one before it frees it; whoever
 * borrows an extent overwrites it only with a sweep, which checks it. So no byte goes unchecked. */
#ifndef PGSTRESS_POOL_POOL_H
#define PGSTRESS_POOL_POOL_H

#include "devices/device.h"
#include "fabric/fabric.h"
#include "stress/base/random.h"
#include "stress/pool/bounce.h"
#include "stress/pool/work.h"
#include "stress/verify/finding.h"

enum {
    MIN_CAP_PAGES = 1024,
    MIN_BLOCK_PAGES = 4,
    /* A refusal that comes this often in a row is taken to be permanent. */
    MAX_REFUSALS = 16,
};

enum holder {
    HOLDER_NONE,
    HOLDER_GUARD,    /* the first and the last page of a block; never lent */
    HOLDER_BORROWER, /* a workload */
    HOLDER_SET_ASIDE /* an abandoned lease: a late put may still land in `aside` */
};

/* The memory workload's notes on an extent. Sets of its stages have one bit for each. */
struct extent_history {
    uint32_t held;   /* stages that it has held and that were read back */
    uint32_t unread; /* the stage that it holds now */
    bool sweeping;
    bool awaits_rest;
};

struct extent {
    struct pool_block *block;
    uint64_t address;
    uint64_t bytes;
    struct pattern pattern;
    struct pattern previous;
    enum holder holder;
    bool covered;       /* written and read back at least once */
    bool stranded;      /* see mapping_strand */
    struct block aside; /* never checked; the rest of the extent waits for the last check */
    struct extent_history history;
};

struct pool_block {
    struct block memory; /* shrinks as checked pieces are given back */
    uint32_t id;
    uint32_t lent;         /* extents */
    struct region *region; /* under static pinning, once it has been needed */
    bool kept;             /* the memory workload needs it to stay: alloc does not free it */
    uint32_t extent_count;
    struct extent extents[];
};

struct pool_config {
    struct device *device;
    struct sink *sink;
    struct pool_counters *counters;
    uint64_t *unlisted_findings;
    uint64_t cap_bytes;
    uint64_t least_extent_bytes; /* the largest piece that a borrower needs, or 0 */
    uint64_t seed;               /* this worker's own */
    uint64_t timeout_ms;
};

/* How the pool's memory is opened to a fabric: see mapping.h. */
struct registration {
    struct fabric *fabric; /* NULL while there is none */
    bool dynamic;          /* register for each mapping, not once for each block */
    bool pins;
    bool provider_pins;
    bool direct; /* the fabric reaches the device's memory; otherwise data is staged on the host */
    uint64_t memlock_bytes;
    uint64_t pinned_bytes;
    uint64_t source_bytes; /* these three count against the memlock limit */
    uint64_t target_bytes;
    uint64_t stranded_bytes;
    uint64_t open_bytes;
    uint32_t refusals; /* in a row */
};

struct pool {
    struct pool_config config;
    struct registration registration;
    struct rng rng;
    uint64_t extent_bytes;
    uint64_t largest_block_bytes;

    struct pool_block **blocks; /* filled, and not being freed */
    uint32_t block_count;
    uint32_t block_room;
    uint32_t blocks_made;
    uint64_t live_bytes; /* allocated */
    uint64_t covered_bytes;
    bool keeps_all;            /* for now, every block counts as `kept` */
    uint64_t sweeps_done;      /* rises whenever the device gets something done */
    uint64_t swept_bytes;      /* read plus written */
    bool sweeps_in_background; /* for the batches that are submitted now */
    struct error refusal;      /* the latest */

    /* Only under load. Before and after it, a driver call may wait for a worker that opens or
     * closes another GPU, and only the supervisor can tell that from a hang. */
    bool allocates_in_background;
    uint64_t asked_bytes;   /* of an allocation that is under way, or 0 */
    uint32_t least_refused; /* how often it has been refused the smallest size */

    /* One block at a time is being filled, or checked and freed. */
    struct pool_block *pending;
    bool pending_frees;
    uint32_t pending_left; /* its extents that are not done; they are taken from the end */
    uint32_t pending_next; /* the same, once the work under way is done */
    struct work pending_work;
    struct block releasing; /* its memory, once all is checked and the device is freeing it */

    struct bounce *bounces;
    uint64_t climb_bytes; /* the next size in the doubling series; 0 once the climb is over */
    uint64_t closing_bytes;
    uint64_t closing_taken_bytes;
    uint64_t closing_swapped_bytes;
    uint64_t closing_misplaced_bytes;
};

enum status pool_open(const struct pool_config *config, struct pool **out, struct error *err);

/* Frees what is left, unchecked. Free other works and close the fabric first. Takes NULL. */
void pool_close(struct pool *pool);

/* The least cap under which the pool always has extents of `extent_bytes` to lend. */
uint64_t pool_least_cap(uint64_t extent_bytes, uint64_t page_bytes);

/* Allocates a block and starts to fill it. On refusal it tries half the size, and so on;
 * STATUS_REFUSED means that the smallest block cannot be had. With `allocates_in_background`,
 * repeat the call while it says STATUS_BUSY. */
enum status pool_grow(struct pool *pool, uint64_t bytes, enum workload_id workload,
                      struct error *err);

/* Starts to check and free a block that has nothing lent. */
void pool_shed(struct pool *pool, struct pool_block *block, enum workload_id workload);

/* Carries on with what pool_grow or pool_shed started: STATUS_BUSY until that is done. */
enum status pool_settle(struct pool *pool, struct error *err);

/* Settles until that is done. For small blocks. */
enum status pool_wait(struct pool *pool, struct error *err);

/* The first fill, in doubling sizes: STATUS_BUSY until the cap is reached or no more can be had. */
enum status pool_climb(struct pool *pool, struct error *err);

/* The last check: STATUS_BUSY until all is checked and freed. Nothing may be lent. */
enum status pool_empty(struct pool *pool, struct error *err);

/* A random free extent of `least_bytes` or more, now held; NULL if there is none. */
struct extent *pool_borrow(struct pool *pool, struct rng *rng, uint64_t least_bytes);

void extent_hold(struct extent *extent);
void extent_return(struct extent *extent);

/* A finished sweep has checked all of the extent and left `pattern` in it. */
void pool_note_sweep(struct pool *pool, struct extent *extent, struct pattern pattern);

/* The sweep that checks all of the extent and writes `pattern` to it. */
struct sweep_op extent_rewrite(const struct extent *extent, struct pattern pattern);

/* What the extent holds from `address` on. */
struct pattern extent_pattern_at(const struct extent *extent, uint64_t address);

/* The extent that holds `address`, or NULL. */
const struct extent *pool_locate(const struct pool *pool, uint64_t address);

/* Hands in a finding, with block and offset if its address is the pool's. */
void pool_report(const struct pool *pool, struct finding finding);

#endif
