/* Finds the parts and nodes that are unlike their twins, and the paths below --min-rate. A lone
 * node, a job and `pgstress report` all ask this, each of the nodes that it knows. */
#ifndef PGSTRESS_RESULT_HARDWARE_TWINS_H
#define PGSTRESS_RESULT_HARDWARE_TWINS_H

#include "stress/result/result.h"

enum {
    /* Of one result. A task that shares 16 NUMA nodes and 16 NICs, and has 8 GPUs, needs about 700.
     */
    MAX_TRAITS = 1024
};

enum trait_kind {
    TRAIT_GPUS,
    TRAIT_NICS,
    TRAIT_MEMORY,
    TRAIT_GPU_LINKS,
    TRAIT_PORT_RATE,
    TRAIT_PCIE,
    TRAIT_RATE, /* one for each kind of path */
    TRAIT_ARITHMETIC = TRAIT_RATE + PATH_KIND_COUNT,
    TRAIT_KIND_COUNT
};

/* One amount that twins should have in common. Holds no pointer: it crosses the control channel. */
struct trait {
    uint64_t twins; /* a hash of the model and the board: equal for twins. 0: it has none. */
    uint64_t amount;
    uint64_t floor; /* of a rate, from --min-rate; it takes the place of the twins */
    uint32_t node;
    uint32_t cycle;
    uint8_t kind;
    uint8_t excused;     /* an option says what is right; it still counts as a twin */
    uint8_t bridged;     /* as in `struct component` */
    uint8_t uncertain;   /* as in `struct path_result` */
    uint8_t one_partner; /* a NIC that met only one other node, whose NIC may have set its rate */
    uint8_t shared;      /* twins_judge has joined it from several tasks */
    uint8_t of_cycle;    /* the amount is not a task's best rate, but that in `cycle` */
    uint8_t received;    /* in that cycle, as opposed to sent */
    char name[32];
    char to[16]; /* the far end of a link between GPUs */
    char place[PCI_ADDRESS_BYTES];
};

/* A run that has not finished has no rates yet. Returns how many. Their `node` is 0. */
uint32_t traits_of(const struct result *result, bool finished, struct trait out[MAX_TRAITS]);

/* Sets `excused` and `floor`. */
void traits_hold_to(struct trait *traits, size_t count, const struct expectation *expect);

/* Gives the result's path, if the trait is a shared one's, the rate that its tasks reached
 * together. */
void trait_state_rate(const struct trait *trait, struct result *result);

bool trait_is_well_formed(const struct trait *trait);

/* Joins the traits of each node's tasks, reorders them, and returns how many are left. Each
 * reason's first node is that of its trait. */
size_t twins_judge(struct trait *traits, size_t count, judgment_sink *sink, void *context);

#endif
