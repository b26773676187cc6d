/* A series of timings, and its minimum, median and 99th percentile. */
#ifndef PGSTRESS_MEASURE_SAMPLES_H
#define PGSTRESS_MEASURE_SAMPLES_H

#include <stdint.h>

/* Set the first two, and leave the rest zero. Past `room`, a random selection is kept. */
struct samples {
    double *us;
    uint32_t room;
    uint64_t count;
    double min_us; /* of all, kept or not */
};

struct timings {
    double min_us;
    double median_us;
    double p99_us; /* by nearest rank: the largest of fewer than 100 */
};

/* One sample: the mean of `operations` that took `ns` together. */
void samples_add(struct samples *samples, uint64_t ns, uint64_t operations);

/* Sorts them. There is at least one. */
struct timings samples_spread(struct samples *samples);

#endif
