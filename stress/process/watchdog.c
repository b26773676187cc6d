#include "stress/process/watchdog.h"

#include "stress/base/clock.h"
#include "stress/base/util.h"

#define MAX_TICK_NS (250 * NS_PER_MS)
#define LEAST_GAP_NS NS_PER_S

/* How long a worker gets to leave its fabric call after the worker that blocked it is gone. */
#define BLOCKED_AFTER_MS 2000

/* A worker that froze another has been quiet for as long, give or take a few ticks. */
#define SILENCE_SLACK_MS 600

uint64_t watchdog_tick(struct watchdog *watchdog, uint64_t now_ns)
{
    const uint64_t passed_ns = watchdog->last_ns ? excess(now_ns, watchdog->last_ns) : 0;

    watchdog->elapsed_ns += min_u64(passed_ns, MAX_TICK_NS);
    watchdog->last_ns = now_ns;
    if (passed_ns >= LEAST_GAP_NS) {
        watchdog->gap_ns = passed_ns;
        watchdog->gap_end_ms = watchdog->elapsed_ns / NS_PER_MS;
    }
    return watchdog->elapsed_ns / NS_PER_MS;
}

void watchdog_pause(struct watchdog *watchdog, uint64_t ns)
{
    clock_sleep_ns(ns);
    if (watchdog->meanwhile)
        watchdog->meanwhile(watchdog->context, watchdog_tick(watchdog, clock_ns()));
}

/* On shm, workers that wait for a spinlock use the CPU inside a fabric call. The one that holds the
 * lock is stopped, asleep or elsewhere, so it ranks higher. */
static uint32_t likelihood_as_cause(const struct worker_activity *worker)
{
    if (worker->stopped || !worker->in_shared_call)
        return 2;
    return worker->spinning ? 0 : 1;
}

static bool has_likelier_cause(const struct worker_activity *all, uint32_t count, uint32_t index)
{
    const struct worker_activity *const self = &all[index];

    for (uint32_t i = 0; i < count; i++) {
        const struct worker_activity *const other = &all[i];

        if (i == index || !other->live)
            continue;
        /* A stopped worker explains this one's silence if it has been silent for at least half as
         * long. */
        if (other->stopped && 2 * other->silent_ms >= self->silent_ms)
            return true;
        if (other->silent_ms + SILENCE_SLACK_MS < self->silent_ms)
            continue;
        if (likelihood_as_cause(other) != likelihood_as_cause(self)
                ? likelihood_as_cause(other) > likelihood_as_cause(self)
            : other->silent_ms != self->silent_ms ? other->silent_ms > self->silent_ms
                                                  : i < index)
            return true;
    }
    return false;
}

enum stall watchdog_diagnose(const struct worker_activity *all, uint32_t count, uint32_t index,
                             uint64_t timeout_ms, uint64_t startup_timeout_ms,
                             uint64_t since_loss_ms)
{
    const struct worker_activity *const self = &all[index];
    const bool may_be_blocked = self->in_shared_call && !self->stopped;

    if (!self->live)
        return STALL_NONE;
    if (may_be_blocked && since_loss_ms != NO_LOSS)
        return min_u64(self->silent_ms, since_loss_ms) >= BLOCKED_AFTER_MS ? STALL_BLOCKED
                                                                           : STALL_NONE;
    if (self->starting && !self->stopped)
        timeout_ms = max_u64(startup_timeout_ms, self->spinning ? RUNNABLE_STARTUP_MS : 0);
    if (self->silent_ms < timeout_ms || (may_be_blocked && has_likelier_cause(all, count, index)))
        return STALL_NONE;
    return STALL_HUNG;
}
