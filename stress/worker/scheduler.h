/* Runs a context's workloads, phase by phase. In a mixed phase each gets its turn in slices of 2 or
 * 3 ms. */
#ifndef PGSTRESS_WORKER_SCHEDULER_H
#define PGSTRESS_WORKER_SCHEDULER_H

#include "stress/comm/idle.h"
#include "stress/worker/phases.h"
#include "stress/workloads/workload.h"

struct scheduler {
    struct context *context;
    uint32_t chosen;
    uint32_t count;
    uint32_t turns; /* how many of `running` get slices; the same on GPU and host workers, so that
                       they stay in step */
    struct {
        const struct workload *row;
        void *state;
    } running[WORKLOAD_COUNT];
    uint64_t turn_slice[WORKLOAD_COUNT]; /* the context's `slices` when each last had its turn */
    uint64_t earlier_activity;           /* the fabric's, when the slice before this one began */
    struct idle idle;
    struct phases phases;
};

/* `on_node` are the workloads of all the node's workers. Call scheduler_finish even if this fails.
 */
enum status scheduler_start(struct scheduler *scheduler, struct context *context, uint32_t chosen,
                            uint32_t on_node, struct fault_schedule *faults, struct error *err);

enum status scheduler_run_slice(struct scheduler *scheduler, struct error *err);

/* No workload begins anything new after this. */
void scheduler_stop(struct scheduler *scheduler);

bool scheduler_drained(const struct scheduler *scheduler);

/* Close the fabric first. */
void scheduler_finish(struct scheduler *scheduler);

#endif
