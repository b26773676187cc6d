/* What a worker's workloads share: its place in the job, its memory, its peers and its counters. */
#ifndef PGSTRESS_COMM_CONTEXT_H
#define PGSTRESS_COMM_CONTEXT_H

#include "stress/base/rank_location.h"
#include "stress/base/util.h"
#include "stress/comm/rounds.h"
#include "stress/pool/pool.h"

struct peers;

/* What has been moved and checked since the phase began. */
struct phase_traffic {
    uint64_t sent_bytes; /* by `stream`, as are the next three */
    uint64_t received_bytes;
    uint32_t partner; /* of a fabric peak */
    uint64_t partner_bytes;
    struct peak host_copies; /* over the time for which they were under way */
    struct peak arithmetic;
};

/* Another GPU of this worker's driver and task. */
struct peer_gpu {
    uint32_t rank;
    uint32_t ordinal;
    char device[16];
    struct block waypoint; /* memory on it for copies to pass through; no bytes unless it is open */
};

static inline uint64_t waypoint_bytes(uint64_t cap_bytes)
{
    return min_u64(cap_bytes / 1024, 2 * MIB);
}

struct context {
    uint32_t rank;
    uint32_t ranks;
    uint32_t nodes;
    const struct rank_location *locations;  /* by rank */
    struct link_counters *link_counters;    /* by node */
    struct published_link *published_links; /* the same; NULL without a supervisor */
    struct round_channel *round_channel;
    uint64_t seed; /* the job's */
    struct pool *pool;
    struct peers *peers; /* NULL without a fabric */
    struct counters *counters;
    uint64_t duration_ms;
    bool drill;         /* this task has failing faults, so it cannot pass */
    uint64_t put_bytes; /* 0 for mixed sizes */
    uint32_t window;
    uint32_t gpu_peer_count;
    struct peer_gpu gpu_peers[MAX_GPU_PEERS]; /* in the order of the counters' `pairs` */
    uint64_t slices;        /* begun; all ranks begin theirs at the same moments */
    uint64_t slice_ms;      /* when the latest began, by a clock that the ranks share */
    bool has_sweep_threads; /* on other CPUs than the thread that drives the fabric */
    uint64_t cycle;         /* of phases; the phase itself is in `counters` */
    uint32_t paused;        /* the workloads that begin nothing in this phase */
    struct phase_traffic traffic;
    struct error gap; /* what could not be tested, if anything: the run is then incomplete */
    bool stopping;
    uint64_t stopping_since_ms;
};

static inline uint64_t context_now_ms(const struct context *context)
{
    return heartbeat_now_ms(context->pool->config.device->heartbeat);
}

/* Keeps the first. */
#define CONTEXT_NOTE_GAP(context, ...)                                                             \
    ((context)->gap.text[0] ? (void)0 : error_format(&(context)->gap, __VA_ARGS__))

static inline bool context_shares_node(const struct context *context, uint32_t rank)
{
    return context->locations[rank].node == context->locations[context->rank].node;
}

/* A job has too many links to publish them all with the other counters. */
static inline void context_publish_link(const struct context *context, uint32_t node)
{
    if (context->published_links)
        publish(context->published_links[node].words, &context->link_counters[node],
                sizeof(struct link_counters));
}

#endif
