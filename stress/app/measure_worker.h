/* What a worker does under `pgstress measure`, in place of filling its pool. */
#ifndef PGSTRESS_APP_MEASURE_WORKER_H
#define PGSTRESS_APP_MEASURE_WORKER_H

#include "stress/app/outfit.h"
#include "stress/measure/meter.h"

enum status measure_with_outfit(struct outfit *outfit, struct row_sink *rows, struct error *err);

#endif
