/* Several workers' contexts on one thread, over the net in memory. A seed picks whose turn it is
 * and the test winds the watch, so a run is the same on any machine under any load. */
#ifndef PGSTRESS_TESTS_WORKLOADS_CLUSTER_H
#define PGSTRESS_TESTS_WORKLOADS_CLUSTER_H

#include "faults/match.h"
#include "stress/base/util.h"
#include "stress/worker/scheduler.h"
#include "tests/devices/opaque.h"
#include "tests/workloads/net.h"

#define HOST_WORKLOADS (BIT(WORKLOAD_COPIES) - 1)
#define CLUSTER_TIMEOUT_MS 5000

#define MUST(cluster, call) REQUIRE((call) == STATUS_OK, "%s: %s", #call, (cluster)->err.text)

enum rma_path {
    RMA_PATH_HOST,
    RMA_PATH_STAGED, /* the opaque device, which the net cannot reach */
    RMA_PATH_DIRECT, /* the opaque device, which it can */
    RMA_PATH_COUNT
};

/* Zero stands for a default. */
struct recipe {
    uint32_t ranks; /* 2 */
    uint32_t nodes; /* 1; ranks are dealt out to them in turn */
    enum rma_path path;
    uint32_t workloads; /* HOST_WORKLOADS */
    bool static_pinning;
    uint64_t put_bytes;
    uint32_t window;        /* 16 */
    uint64_t cap_bytes;     /* the least that pgstress accepts */
    uint64_t memlock_bytes; /* no limit */
    bool stalls_together;
    bool copies_by_cpu; /* `stalls_together` implies it, as on shm */
    bool provider_pins;
    uint64_t seed;
    struct fault_rates inject;
};

struct node {
    struct cluster *cluster;
    struct device *bare; /* the device without the fault wrapper */
    struct device *device;
    struct fabric *fabric;
    struct sink sink;
    struct counters counters;
    struct link_counters link_counters[MAX_RANKS];
    bool frozen; /* gets no turns */
    struct context context;
    struct scheduler scheduler;
    struct fault_schedule faults;
    struct fault_log log;
    struct detections detections;
};

struct found {
    struct finding finding;
    uint32_t rank;
    bool injected;
};

struct cluster {
    struct recipe recipe;
    struct heartbeat heartbeat;
    uint64_t round_ms; /* how far the watch moves in a round */
    struct error err;
    struct rng rng;
    struct net net;
    struct rank_location locations[MAX_RANKS];
    struct node nodes[MAX_RANKS]; /* by rank */
    struct found *found;
    uint32_t found_count;
};

/* Devices, endpoints and empty pools. */
struct cluster *cluster_open(struct recipe recipe);
void cluster_close(struct cluster *cluster);

/* Climbs to the cap; after that, starts the workloads. */
void cluster_fill(struct cluster *cluster);
void cluster_start(struct cluster *cluster);

/* Opens, fills and starts. */
struct cluster *cluster_launch(struct recipe recipe);

/* In a round each workload of each rank gets one step on average. No pool may pass its cap. */
void cluster_run(struct cluster *cluster, uint32_t rounds);

/* Runs until `condition` holds, and fails the test if it never does. */
#define RUN_UNTIL(cluster, condition)                                                              \
    for (uint32_t rounds_left = 200000; !(condition); cluster_run(cluster, 1))                     \
    REQUIRE(rounds_left-- > 0, "never true: %s", #condition)

/* The rank stops for good, as if killed. Nobody is told. */
void cluster_kill(struct cluster *cluster, uint32_t rank);

/* Stops, drains and does the last check. */
void cluster_finish(struct cluster *cluster);

/* No finding, nothing set aside, checked work of each kind and the coverage floor. */
void cluster_expect_pass(const struct cluster *cluster);

/* A running workload's state. */
void *node_state(const struct node *node, enum workload_id workload);

/* For a failure's message. */
struct error found_text(const struct found *found);

#endif
