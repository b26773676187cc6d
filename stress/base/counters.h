/* A worker's counters. Only its main thread touches them. It publishes a copy to its supervisor
 * after every slice and before every message, so they are current and survive a crash. */
#ifndef PGSTRESS_BASE_COUNTERS_H
#define PGSTRESS_BASE_COUNTERS_H

#include <stdint.h>

#include "stress/base/published.h"

/* Every workload. X(NAME, name) yields the id WORKLOAD_NAME, and the entry of the table in
 * stress/workloads/workload.c, which points to the row `name_workload` in the workload's own file.
 */
#define WORKLOAD_LIST(X)                                                                           \
    X(ALLOC, alloc)                                                                                \
    X(MEMORY, memory)                                                                              \
    X(PUTS, puts)                                                                                  \
    X(ATOMICS, atomics)                                                                            \
    X(STREAM, stream)                                                                              \
    X(COPIES, copies)                                                                              \
    X(COMPUTE, compute)                                                                            \
    X(PEERS, peers)

#define WORKLOAD_ID(NAME, name) WORKLOAD_##NAME,

enum workload_id {
    WORKLOAD_LIST(WORKLOAD_ID) WORKLOAD_COUNT,
    WORKLOAD_NONE = WORKLOAD_COUNT
};

enum {
    MAX_DETAILS = 10
};

/* Counts work once it has been checked. */
struct workload_counters {
    uint64_t ops;
    uint64_t bytes;
    uint64_t details[MAX_DETAILS]; /* named by the workload's row */
};

struct pool_counters {
    uint64_t held_bytes;
    uint64_t peak_bytes;
    uint64_t covered_bytes;
    uint64_t peak_open_bytes; /* open to incoming puts at one time */
    uint64_t set_aside_bytes; /* in abandoned leases, and so never checked again */
    uint64_t refusals;
    uint64_t registrations;
    uint64_t registered_pages;
    uint64_t registration_ns; /* registering and releasing */
    uint64_t peak_pinned_bytes;
};

/* The symmetric heap. */
struct heap_counters {
    uint64_t blocks; /* that all ranks held together, each proved reachable */
    uint64_t bytes;
    uint64_t rollbacks;
};

/* What a worker is doing. In a peak phase nothing competes with one kind of path. */
enum phase {
    PHASE_MIXED,
    PHASE_IDLE, /* so that the next phase is a step to full load */
    PHASE_MEMORY,
    PHASE_FABRIC,
    PHASE_COPIES,
    PHASE_COMPUTE,
    PHASE_COUNT
};

/* Memory paths count bytes read plus bytes written. Links count payload in one direction. */
enum path_kind {
    PATH_HOST,
    PATH_GPU,
    PATH_PCIE,
    PATH_PEER, /* counted for each pair, in `struct pair_counters` */
    PATH_NIC,
    PATH_KIND_COUNT
};

enum {
    FIRST_PEAKS = 4,
    RECENT_PEAKS = 16,
    /* A shorter peak gives a rate, but one too noisy to hold against a part. */
    TELLING_PEAK_NS = 200 * 1000 * 1000,
};

/* What a path moved in one peak phase. All zeros if there has been none. */
struct peak {
    uint64_t cycle; /* of phases; all workers of a job count them alike */
    uint64_t bytes;
    uint64_t ns;
};

struct path_counters {
    struct peak best;
    struct peak first[FIRST_PEAKS];   /* by cycle */
    struct peak recent[RECENT_PEAKS]; /* by cycle, modulo their number */
    uint64_t total_ns;                /* in all its peaks */
};

enum {
    MAX_GPU_PEERS = 15
};

enum pair_route {
    PAIR_UNOPENED,
    PAIR_DIRECT,
    PAIR_THROUGH_HOST,
};

/* How a kernel on the peer reaches the worker's GPU. */
enum pair_reach {
    REACH_UNTRIED,
    REACHED_NOT_AT_ALL,
    REACHED_WITHOUT_ATOMICS,
    REACHED_WITH_ATOMICS,
};

/* A worker's GPU and one of its peers. Copies go round all pairs in each peak phase, so a pair's
 * peak gathers its share of several phases, until it is long enough to tell. */
struct pair_counters {
    enum pair_route route;
    enum pair_reach reach;
    uint64_t checks;   /* batches of copies that were checked */
    uint64_t rounds;   /* the same, of the peer's kernels */
    uint64_t failures; /* those with wrong data, and calls that failed or never ended */
    struct peak best;
    struct peak gathering;
    uint64_t total_ns;
};

/* What this rank began with the ranks of one other node, once it has been checked. */
struct link_counters {
    uint64_t puts; /* with the transfers of `stream`, which `put_bytes` and `put_ns` leave out */
    uint64_t atomics;
    uint64_t put_bytes;
    uint64_t put_ns; /* from a lease's first put to its last completion */
    uint64_t trips;  /* single operations that were timed */
    uint64_t trip_ns;
    uint64_t least_trip_ns;
    uint64_t peaks;      /* telling ones, in which it sent there */
    uint64_t peak_rates; /* the sum of their bytes a second */
};

struct published_link {
    _Atomic uint64_t words[PUBLISHED_WORDS(struct link_counters)];
};

struct counters {
    struct pool_counters pool;
    struct workload_counters workloads[WORKLOAD_COUNT];
    struct heap_counters heap;
    struct path_counters paths[PATH_KIND_COUNT];
    struct pair_counters pairs[MAX_GPU_PEERS];
    struct path_counters nic_received; /* `paths` has what was sent */
    uint64_t nic_starved; /* 1 if the cap or the memlock limit leaves too little in flight */
    struct path_counters arithmetic; /* its "bytes" are operations of a GPU's heaviest kernel */
    uint64_t unlisted_findings;      /* found, but past a limit on how many are described */
    enum phase phase;
};

/* "mixed", "memory peak" and so on. Takes any number. */
const char *phase_name(enum phase phase);

/* 0 for no peak. */
uint64_t peak_bytes_per_second(struct peak peak);

/* The faster of two, except that a telling peak beats one that is not. */
struct peak peak_better(struct peak one, struct peak other);

void path_add_peak(struct path_counters *path, struct peak peak);

void pair_add_copies(struct pair_counters *pair, uint64_t bytes, uint64_t ns);

uint64_t path_latest_cycle(const struct path_counters *const *sharers, uint32_t count);

/* What `count` workers moved together in a first or a recent cycle, over the longest of their
 * times. */
struct peak path_peak_of_cycle(const struct path_counters *const *sharers, uint32_t count,
                               uint64_t cycle);

void link_add_peak(struct link_counters *link, struct peak peak);

/* The mean of its peaks, or 0. Workers that share a NIC meet a node in the same cycles, so their
 * means add up to the NIC's. Their best peaks would not: one may gain what another loses. */
uint64_t link_peak_rate(const struct link_counters *link);

/* Leaves the peaks as they are. */
void link_counters_add(struct link_counters *sum, const struct link_counters *part);

/* The best peak of a path that `count` workers share. One worker may gain what another loses, so
 * only peaks of the same cycle are added up, and for several workers only recent ones. */
struct peak path_best_peak(const struct path_counters *const *sharers, uint32_t count);

#endif
