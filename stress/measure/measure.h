/* `pgstress measure`, as a worker carries it out. */
#ifndef PGSTRESS_MEASURE_MEASURE_H
#define PGSTRESS_MEASURE_MEASURE_H

#include <stdbool.h>
#include <stdint.h>

/* Holds no pointer: it is sent to the worker as it is. */
struct measure_orders {
    uint32_t chosen; /* one bit for each measurement; 0 in a burn-in */
    uint64_t count;  /* 0: the default */
};

#endif
