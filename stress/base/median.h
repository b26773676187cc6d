/* The middle of some numbers. */
#ifndef PGSTRESS_BASE_MEDIAN_H
#define PGSTRESS_BASE_MEDIAN_H

#include <stddef.h>

/* Sorts them. There is at least one. */
double median_of(double *values, size_t count);

#endif
