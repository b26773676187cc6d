#include "stress/app/measure_worker.h"

#include "stress/base/clock.h"

enum status measure_with_outfit(struct outfit *outfit, struct row_sink *rows,
                                struct error *shortfall, struct error *err)
{
    const struct orders *const orders = outfit->orders;
    struct meter meter = {
        .lockstep = &outfit->lockstep,
        .orders = orders->measure,
        .device_name = orders->placement.device,
        .memlock_bytes = orders->memlock_bytes,
        .now_ns = clock_ns,
        .rows = rows,
    };

    outfit->faults.under_way = true;

    enum status status = measure_in_turns(&meter, err);
    outfit->faults.in_heap = true;
    if (status == STATUS_OK)
        status = measure_heap(&meter, err);
    outfit->faults.in_heap = false;
    if (status == STATUS_OK)
        status = measure_puts(&meter, err);
    if (status == STATUS_OK)
        status = measure_atomics(&meter, err);
    *shortfall = meter_shortfall(&meter);
    return status;
}
