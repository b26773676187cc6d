/* A worker's equipment: its device, fabric, pool and workloads, set up and taken down in order. */
#ifndef PGSTRESS_APP_OUTFIT_H
#define PGSTRESS_APP_OUTFIT_H

#include "devices/gpu/peer.h"
#include "stress/app/protocol.h"
#include "stress/workloads/lockstep.h"
#include "stress/workloads/mixer.h"

/* Starts as zeros, but for the first five fields. */
struct outfit {
    const struct orders *orders;
    struct board *board;
    struct sink *sink;
    struct assembly *assembly;
    const struct seat *seats; /* filled in once the peers are introduced */

    struct fault_plan faults;
    struct device *device;
    struct gpu_peer *copy_peer;
    struct fabric *fabric;
    struct rig rig;
    struct lockstep lockstep;
    struct mixer mixer;
    struct methods methods;
};

/* Binds the process, opens the device and the fabric, and proves the checkers. */
enum status outfit_open(struct outfit *outfit, struct error *err);

/* Once the peers are connected: gets ready for rounds and traffic. */
enum status outfit_join(struct outfit *outfit, struct error *err);

/* The opening phase of `alloc`, if there is a fabric. It leaves the device empty. */
enum status outfit_prove_heap(struct outfit *outfit, struct error *err);

/* Once the pool is filled. */
enum status outfit_start_workloads(struct outfit *outfit, struct error *err);

/* Closes the fabric, and leaves the pool ready for its last check. */
void outfit_end_workloads(struct outfit *outfit);

void outfit_close(struct outfit *outfit);

#endif
