/* The rate that each path of a node reached in its best peak phase. */
#ifndef PGSTRESS_RESULT_HARDWARE_PATHS_H
#define PGSTRESS_RESULT_HARDWARE_PATHS_H

#include "stress/base/counters.h"
#include "stress/base/units.h"
#include "stress/result/part.h"

enum {
    LAST_PEAKS = 8,
    SHARED_PEAKS = FIRST_PEAKS + LAST_PEAKS
};

struct result;

/* Memory paths count bytes read plus bytes written. Links count payload in one direction. */
struct path_result {
    const char *node;
    enum path_kind kind;
    char from[HEALTH_NAME_BYTES]; /* a device, or a NIC; without a NIC, the provider */
    char to[16];                  /* the GPU at the far end of a link; otherwise empty */
    char pci[PCI_ADDRESS_BYTES];  /* of the GPU that it belongs to */
    uint64_t bytes_per_second;    /* 0 if it has had no peak */
    uint64_t rated_bytes_per_second;
    uint64_t peak_ms;  /* in all its peaks */
    bool uncertain;    /* its best peak was too short, or had too little in flight */
    bool cpu_bound;    /* a software provider, or workers that share CPUs, may have set the rate */
    bool through_host; /* the driver offers no direct path between the two GPUs */
    bool without_atomics; /* kernels did puts between them, but could do no atomics */
    struct peak best;     /* not saved, nor is the next */
    struct peak best_received;
};

const char *path_kind_name(enum path_kind kind);

/* The GPU, NUMA node or NIC that it belongs to. */
const char *path_device(const struct path_result *path);

struct path_name {
    char text[2 * HEALTH_NAME_BYTES];
};

/* Among those of its kind: "mlx5_0", "cuda:0 -> cuda:1". */
struct path_name path_name(const struct path_result *path);

bool paths_are_same(const struct path_result *a, const struct path_result *b);

/* As vendors give it: decimal, and in bits for a NIC. It parses back. */
struct shown show_path_rate(enum path_kind kind, uint64_t bytes_per_second, int digits);

/* Bytes a second in one direction; 0 if unknown. */
uint64_t rating_of_pcie(struct pcie_link link);

/* A running task's peaks on the path in its first and its last cycles, without those too brief to
 * count. With much memory, the last may all fall in one pass that only reads, which is slower.
 * Returns how many. Only a NIC has any that are `received`. */
uint32_t path_peaks_to_share(const struct result *result, const struct path_result *path,
                             bool received, struct peak out[SHARED_PEAKS]);

/* Takes in the workers' counters. They hold only recent peaks, so call it every few seconds. */
void result_update_paths(struct result *result);

#endif
