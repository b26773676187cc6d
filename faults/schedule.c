#include "faults/schedule.h"

#include "stress/base/clock.h"
#include "stress/base/random.h"
#include "stress/base/util.h"

#define SURE_WITHIN 8
#define SPARE_EVERY 4

const char *fault_site_name(enum fault_site site)
{
    /* Reports have these names, so that of a sweep stays "job". */
    static const char *const names[SITE_COUNT] = {
        [SITE_ALLOC] = "alloc",   [SITE_SWEEP] = "job",         [SITE_BATCH] = "batch",
        [SITE_POST] = "post",     [SITE_REGISTER] = "register", [SITE_PUT] = "put",
        [SITE_ATOMIC] = "atomic", [SITE_PROGRESS] = "progress", [SITE_COMPLETION] = "completion",
        [SITE_HEAP] = "heap",     [SITE_STREAM] = "stream",     [SITE_COMPUTE] = "compute",
        [SITE_KERNEL] = "kernel",
    };

    return names[site];
}

static uint64_t site_key(const struct fault_schedule *schedule, enum fault_kind kind,
                         enum fault_site site)
{
    return rng_stream(schedule->seed, STREAM_FAULTS,
                      (uint64_t)schedule->rank << 16 | kind << 8 | site)
        .state;
}

/* Operation `sure` is always faulted, so that even a short run fires. A recoverable kind spares
 * every fourth operation, counted from `spared`, so that a retry succeeds. */
static bool draw(const struct fault_schedule *schedule, enum fault_kind kind, uint64_t key,
                 uint64_t sure, uint64_t spared, uint64_t number)
{
    double rate = schedule->rates.of[kind];

    if (rate <= 0)
        return false;
    if (number == sure)
        return true;
    if (fault_rows[kind].recoverable) {
        if (number % SPARE_EVERY == spared % SPARE_EVERY)
            return false;
        /* A higher rate on the other three keeps the average at the rate that was asked for. */
        rate *= SPARE_EVERY / (SPARE_EVERY - 1.0);
    }
    return (double)(hash_pair(key, number) >> 11) * 0x1p-53 < rate;
}

bool fault_scheduled(const struct fault_schedule *schedule, enum fault_kind kind,
                     enum fault_site site, uint64_t number)
{
    const uint64_t key = site_key(schedule, kind, site);

    return draw(schedule, kind, key, key % SURE_WITHIN, key % SURE_WITHIN + 1, number);
}

/* Whether `alloc` or `pin` refuses this rank an attempt at a heap block. fault_scheduled's
 * guarantees hold for the job, which has one rank refused at a time, and the two kinds spare the
 * same attempts. */
static bool fault_scheduled_in_heap(const struct fault_schedule *schedule, enum fault_kind kind,
                                    uint64_t attempt)
{
    const struct fault_schedule job = {.seed = schedule->seed, .rank = NO_RANK};
    const uint64_t key = site_key(&job, kind, SITE_HEAP);
    const uint64_t spared = site_key(&job, FAULT_ALLOC, SITE_HEAP) % SURE_WITHIN;
    /* The two kinds are sure to fire on different attempts, since a rank whose allocation is
     * refused has nothing to register. */
    const uint64_t sure = (spared + 1 + (kind == FAULT_PIN)) % SURE_WITHIN;

    return draw(schedule, kind, key, sure, spared, attempt) &&
           hash_pair(~key, attempt) % max_u64(schedule->injected_ranks, 1) ==
               schedule->injected_place;
}

bool fault_refuses(struct fault_schedule *schedule, enum fault_kind kind, enum fault_site site)
{
    if (!schedule->in_heap)
        return fault_fires(schedule, kind, site);

    /* Each attempt allocates once, and then may register. */
    const uint64_t attempt =
        schedule->log->sites[FAULT_ALLOC][SITE_HEAP].operations - (kind != FAULT_ALLOC);
    const bool due = fault_scheduled_in_heap(schedule, kind, attempt);

    schedule->log->sites[kind][SITE_HEAP].operations = attempt;
    fault_count(schedule, kind, SITE_HEAP, due);
    return due;
}

/* Such an operation gets no number either. */
static bool is_spared(const struct fault_schedule *schedule, enum fault_kind kind,
                      enum fault_site site)
{
    return schedule->in_peak && (kind == FAULT_BUSY || (kind == FAULT_DELAY && site != SITE_ALLOC));
}

bool fault_due(const struct fault_schedule *schedule, enum fault_kind kind, enum fault_site site)
{
    const struct site_log *const log = &schedule->log->sites[kind][site];

    return schedule->rates.of[kind] > 0 && !is_spared(schedule, kind, site) &&
           (fault_rows[kind].recoverable || log->fired < MAX_DAMAGES_PER_SITE) &&
           fault_scheduled(schedule, kind, site, log->operations);
}

void fault_count(struct fault_schedule *schedule, enum fault_kind kind, enum fault_site site,
                 bool fired)
{
    struct site_log *const log = &schedule->log->sites[kind][site];

    if (is_spared(schedule, kind, site))
        return;
    if (fired && log->fired < LISTED_FIRINGS)
        log->first[log->fired] = log->operations;
    log->operations++;
    if (fired)
        log->fired++;
}

bool fault_fires(struct fault_schedule *schedule, enum fault_kind kind, enum fault_site site)
{
    const bool due = fault_due(schedule, kind, site);

    fault_count(schedule, kind, site, due);
    return due;
}

void fault_recovered(struct fault_schedule *schedule, enum fault_kind kind, enum fault_site site)
{
    struct site_log *const logs = schedule->log->sites[kind];

    logs[site].recovered = logs[site].fired;
    logs[SITE_HEAP].recovered = logs[SITE_HEAP].fired;
}

uint64_t fault_noise(const struct fault_schedule *schedule, enum fault_kind kind,
                     enum fault_site site)
{
    return hash_pair(~site_key(schedule, kind, site), schedule->log->sites[kind][site].operations);
}

uint64_t fault_delay_ns(const struct fault_schedule *schedule, enum fault_site site)
{
    /* 2 to 256 microseconds, and now and then a scheduler's time slice. */
    const uint64_t noise = fault_noise(schedule, FAULT_DELAY, site);

    return (noise >> 8) % 256 == 0 ? 4 * NS_PER_MS : 2 * NS_PER_US << noise % 8;
}

void fault_maybe_delay(struct fault_schedule *schedule, enum fault_site site)
{
    if (fault_fires(schedule, FAULT_DELAY, site)) {
        clock_sleep_ns(fault_delay_ns(schedule, site));
        fault_recovered(schedule, FAULT_DELAY, site);
    }
}

void fault_log_damage(struct fault_schedule *schedule, const struct damage *damage)
{
    const uint32_t count = schedule->log->damage_count;

    if (count < MAX_DAMAGES) {
        schedule->log->damages[count] = *damage;
        schedule->log->damage_count = count + 1;
    }
}
