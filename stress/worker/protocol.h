/* What a supervisor and its workers tell each other. Ranks are the job's, not the node's, and all
 * news of a peer comes as a message, so a worker cannot tell which peers share its host. */
#ifndef PGSTRESS_WORKER_PROTOCOL_H
#define PGSTRESS_WORKER_PROTOCOL_H

#include "fabric/fabric.h"
#include "fabric/providers.h"
#include "faults/schedule.h"
#include "stress/base/rank_location.h"
#include "stress/comm/peers.h"
#include "stress/measure/measure.h"
#include "stress/placement/plan.h"
#include "stress/result/result.h"
#include "stress/worker/memory_error.h"

/* A worker is this program, started with this one argument and these descriptors. */
#define WORKER_ARGUMENT "--internal-worker"
enum {
    WORKER_SOCKET = 3,
    WORKER_SHARED_PAGE = 4
};

/* The supervisor sends each of FILL, RUN, STOP and CHECK only once all live workers have finished
 * the step before it. */
enum frame_type {
    /* To a worker. */
    FRAME_CONFIG,
    FRAME_PEER, /* struct peer, for each rank */
    FRAME_FILL,
    FRAME_RUN,
    FRAME_STOP,  /* begin nothing new */
    FRAME_CHECK, /* all have drained: close the fabric and do the last check */
    FRAME_LOST,  /* a rank, as uint32_t; at any time */

    FRAME_CONTRIBUTIONS, /* struct contributions; a round has ended with its last rank */

    /* From a worker, and on to another of the same task. */
    FRAME_FORWARD, /* struct forwarded */

    /* From a worker. */
    FRAME_READY,  /* struct fabric_address */
    FRAME_FILLED, /* struct filled */
    FRAME_DRAINED,
    FRAME_FINISHED,
    FRAME_FINDING,
    FRAME_QUIT, /* struct quit */
    FRAME_GAP,  /* struct error */
    FRAME_CONTRIBUTION,
    FRAME_MEASUREMENT, /* the text of a JSON object */
};

struct worker_config {
    uint32_t rank;
    uint32_t ranks;
    uint32_t island;
    uint32_t nodes;
    uint64_t seed;
    struct placement placement;
    uint32_t workloads;
    uint32_t node_workloads;            /* of all the node's workers */
    char provider[PROVIDER_NAME_BYTES]; /* empty: no fabric */
    uint64_t duration_ms;
    bool drill; /* this task has failing faults, so it cannot pass */
    uint64_t hang_timeout_ms;
    uint64_t startup_timeout_ms;
    uint64_t put_bytes;
    uint32_t window;
    bool static_pinning;
    uint64_t memlock_bytes; /* the limit, less what the provider pins for itself */
    uint32_t gpu_peer_count;
    struct peer_gpu gpu_peers[MAX_GPU_PEERS];
    struct fault_rates inject;
    bool job_has_delays;     /* on any rank */
    uint32_t injected_ranks; /* how many ranks of the job have faults */
    uint32_t injected_place; /* this one's place among them */
    struct measure_config measure;
};

struct peer {
    uint32_t rank;
    struct rank_location location;
    uint32_t lives;
    struct fabric_address address;
};

enum {
    CONTRIBUTIONS_PER_FRAME = 128
};

/* Sent only as far as it is used. */
struct contributions {
    uint64_t first_rank;
    struct contribution list[CONTRIBUTIONS_PER_FRAME];
};

struct forwarded {
    uint32_t to;
    struct message message;
};

struct filled {
    struct methods methods;
    struct error shortfall; /* why it is under its cap, if it is */
};

struct quit {
    enum status status;
    struct error error;
};

/* The memory that the two share. */
struct shared_page {
    struct heartbeat heartbeat;
    _Atomic uint64_t counters[PUBLISHED_WORDS(struct counters)];
    struct fault_log faults;
    struct memory_error memory_error;
    struct published_link links[]; /* by node */
};

#endif
