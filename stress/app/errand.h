/* Runs a function in a child, because it calls an outside library that may hang or abort. */
#ifndef PGSTRESS_APP_ERRAND_H
#define PGSTRESS_APP_ERRAND_H

#include <stddef.h>

#include "stress/app/child.h"
#include "stress/app/watch.h"
#include "stress/base/pulse.h"
#include "stress/report/report.h"

/* `data` is shared with the supervisor: both question and answer. */
typedef enum status errand_function(void *data, struct pulse *pulse, struct error *err);

struct errand_page {
    struct pulse pulse;
    _Atomic bool answered;
    enum status status;
    struct error error;
};

struct errand {
    struct child child;
    struct errand_page *page; /* NULL before it is started */
    size_t page_bytes;
    void *data; /* after the page's own fields */
};

/* In two steps, for data that is too large to copy. It starts as zeros. */
enum status errand_make(struct errand *errand, size_t bytes, struct error *err);
enum status errand_launch(struct errand *errand, errand_function *function, struct error *err);

/* The errand's data starts as a copy of `data`, or as zeros if that is NULL. */
enum status errand_start(struct errand *errand, errand_function *function, const void *data,
                         size_t bytes, struct error *err);

/* Waits until each has answered or died, until the time is up, or until a stop is asked for. */
void errands_wait(struct errand *errands, uint32_t count, struct watch *watch, uint64_t timeout_ms);

/* Its answer. If it gave none, STATUS_UNAVAILABLE; and if it hung or crashed, the report also
 * gets a finding against `part` that says it was `doing` something. */
enum status errand_result(struct errand *errand, struct report *report, const struct part *part,
                          const char *doing, struct error *err);

/* Ends those that are still there, and frees all. Takes errands that never started too. */
void errands_end(struct errand *errands, uint32_t count);

#endif
