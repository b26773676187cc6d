/* Robust statistics, and the one rule for what is slow. */
#ifndef PGSTRESS_FLEET_SPREAD_H
#define PGSTRESS_FLEET_SPREAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "stress/base/units.h"

enum {
    MIN_PEERS = 3,  /* fewer have no majority */
    MANY_PEERS = 8, /* fewer may agree by chance, and so understate their noise */
    SHORT_RUN_SECONDS = 30,
};

enum unit {
    FIGURE_BYTES,
    FIGURE_OPS,
    FIGURE_MICROSECONDS,
    /* These are bytes a second too, and are shown in the units of --min-rate. */
    FIGURE_DECIMAL_BYTES,
    FIGURE_BITS,
};

struct scale {
    uint8_t unit;
    uint8_t floor_percent;     /* a smaller loss of speed is never slow */
    uint8_t few_floor_percent; /* the same, short of MANY_PEERS */
};

struct spread {
    size_t count;
    double min;
    double median;
    double max;
    double deviation; /* the median absolute deviation, scaled to a normal distribution's sigma */
};

/* Overwrites `values`. All zeros if there are none. */
struct spread spread_of(double *values, size_t count);

/* The value past which one is slow; 0 if none is. */
double slow_limit(const struct spread *spread, struct scale scale);

/* How fast `value` is beside `other`: below 1 is slower. */
double relative_speed(double value, double other, enum unit unit);

/* Never past a `limit` of 0. */
bool is_past(double value, double limit, enum unit unit);

/* What the fleet's document counts in: "B/s", "ops/s" or "us". */
const char *unit_name(enum unit unit);

/* The document's `shown_in`: "GiB/s", "GB/s" or "Gb/s", or else as unit_name. */
const char *unit_shown_in(enum unit unit);

struct shown show_rate(double value, const char *shown_in);

#endif
