/* Runs a rig's workloads all at once, by giving each its turn in slices of 2 or 3 ms. */
#ifndef PGSTRESS_WORKLOADS_MIXER_H
#define PGSTRESS_WORKLOADS_MIXER_H

#include "stress/workloads/idle.h"
#include "stress/workloads/workload.h"

struct mixer {
    struct rig *rig;
    uint32_t count;
    uint32_t turns; /* the first so many have slices: as many on a GPU's rig as on the host's */
    struct {
        const struct workload *row;
        void *state;
    } running[WORKLOAD_COUNT];
    uint64_t turn_slice[WORKLOAD_COUNT]; /* the rig's `slices` when each last had its turn */
    struct idle idle;
};

/* Call mixer_finish even if this fails. */
enum status mixer_start(struct mixer *mixer, struct rig *rig, uint32_t chosen, struct error *err);

enum status mixer_run_slice(struct mixer *mixer, struct error *err);

/* No workload begins anything new after this. */
void mixer_stop(struct mixer *mixer);

bool mixer_drained(const struct mixer *mixer);

/* Close the fabric first. */
void mixer_finish(struct mixer *mixer);

#endif
