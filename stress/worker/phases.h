/* Takes a worker through its cycles of phases, and keeps what each path moved in its peaks.
 *
 * Every worker of a job counts from the moment at which it was told to run, so all change phase
 * together without a barrier, and whatever their nodes' clocks say. */
#ifndef PGSTRESS_WORKER_PHASES_H
#define PGSTRESS_WORKER_PHASES_H

#include "faults/schedule.h"
#include "stress/comm/context.h"

/* Starts as zeros, but for the first three fields. */
struct phases {
    struct context *context;
    uint32_t node_workloads;       /* that run on any worker of this node */
    struct fault_schedule *faults; /* is told when a peak begins and ends */
    bool begun;
    uint64_t run_start_ns;
    uint64_t cycle_start_ns; /* since the start of the run */
    uint64_t phase_start_ns;
    uint64_t swept_bytes; /* the pool's, at the start of the phase */
};

/* Enters the phase that is due at `now_ns`. The first call starts the run. Once the context is
 * stopping or the duration is over, the phase is mixed. */
void phases_follow_clock(struct phases *phases, uint64_t now_ns);

#endif
