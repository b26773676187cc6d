/* The supervisor's clock, and the rule that tells a hung worker from one that another has blocked.
 */
#ifndef PGSTRESS_PROCESS_WATCHDOG_H
#define PGSTRESS_PROCESS_WATCHDOG_H

#include <stdbool.h>
#include <stdint.h>

#define NO_LOSS UINT64_MAX

/* Loading libraries and drivers takes a while, however short the hang timeout is. */
#define STARTUP_MS UINT64_C(10000)

/* Opening libfabric is one call that takes 0.1 s of CPU time. On a crowded node, a worker may wait
 * a hundred times as long for the CPU. */
#define RUNNABLE_STARTUP_MS UINT64_C(30000)

/* Counts ticks, each worth a fraction of a second at most. So time stands still while the job is
 * suspended, and stepping the system's clock changes nothing. */
struct watchdog {
    uint64_t last_ns;
    uint64_t elapsed_ns;
    uint64_t gap_ns; /* the length of the latest suspension, and when it ended */
    uint64_t gap_end_ms;

    /* What must go on during any wait, or NULL. */
    void (*meanwhile)(void *context, uint64_t now_ms);
    void *context;
};

/* Returns the milliseconds so far. Starts from a watchdog of all zeros. */
uint64_t watchdog_tick(struct watchdog *watchdog, uint64_t now_ns);

/* One short sleep of a longer wait. */
void watchdog_pause(struct watchdog *watchdog, uint64_t ns);

struct worker_activity {
    bool live;
    bool starting;
    bool stopped;        /* by a signal or a debugger */
    bool spinning;       /* running or runnable */
    bool in_shared_call; /* one in which another worker's trouble can freeze it */
    uint64_t silent_ms;
};

enum stall {
    STALL_NONE, /* or too early to say */
    STALL_HUNG,
    STALL_BLOCKED, /* by another worker, which is gone */
};

/* `since_loss_ms` is the time since a worker last died or was ended, or NO_LOSS. */
enum stall watchdog_diagnose(const struct worker_activity *all, uint32_t count, uint32_t index,
                             uint64_t timeout_ms, uint64_t startup_timeout_ms,
                             uint64_t since_loss_ms);

#endif
