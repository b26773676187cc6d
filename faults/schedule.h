/* Decides which operations are faulted, and logs what was done to them. */
#ifndef PGSTRESS_FAULTS_SCHEDULE_H
#define PGSTRESS_FAULTS_SCHEDULE_H

#include "faults/kinds.h"

/* Each kind numbers the eligible operations of each site on their own. */
enum fault_site {
    SITE_ALLOC,
    SITE_SWEEP,
    SITE_BATCH,
    SITE_REGISTER,
    SITE_POST,
    SITE_PUT,
    SITE_ATOMIC,
    SITE_PROGRESS,
    SITE_COMPLETION,
    SITE_HEAP, /* attempts at a block of the symmetric heap, numbered alike on all ranks */
    SITE_STREAM,
    SITE_COMPUTE,
    SITE_KERNEL, /* launches of puts and atomics into another GPU */
    SITE_COUNT
};

enum {
    /* A failing kind stops after this many firings at a site. The log then never overflows, and
     * only a whole log can tell injected errors from real ones. */
    MAX_DAMAGES_PER_SITE = 256,
    MAX_DAMAGES = 19 * MAX_DAMAGES_PER_SITE,
    LISTED_FIRINGS = 8,
};

/* Bytes that a failing kind made wrong, in the memory of rank `victim`. */
struct damage {
    enum fault_kind kind;
    enum fault_site site;
    uint32_t victim;
    uint64_t address;
    uint64_t bytes;
};

/* The supervisor reads it while the worker counts. Each count rises before the next one does, and
 * an entry of `first` is written before `fired` takes it in. */
struct site_log {
    _Atomic uint64_t operations;
    _Atomic uint64_t fired;
    _Atomic uint64_t recovered;
    uint64_t first[LISTED_FIRINGS]; /* the numbers of the first operations that were faulted */
};

/* Shared with the supervisor. A damage is in it before anyone can find that damage. */
struct fault_log {
    struct site_log sites[FAULT_KIND_COUNT][SITE_COUNT];
    _Atomic uint32_t damage_count;
    struct damage damages[MAX_DAMAGES];
};

struct fault_schedule {
    uint64_t seed;
    uint32_t rank;
    struct fault_rates rates;
    bool under_way;      /* the first fill is over: hangs and crashes wait for that */
    bool in_peak;        /* rates are being measured, so the fabric is neither late nor busy */
    bool job_has_delays; /* on this rank or another */
    struct fault_log *log;

    /* While the symmetric heap is built, refusals follow one schedule for the whole job, and no
     * failing kind fires. */
    bool in_heap;
    uint32_t injected_ranks; /* how many ranks of the job have faults */
    uint32_t injected_place; /* this rank's index among them */
};

const char *fault_site_name(enum fault_site site);

/* The schedule, as a pure function. It is true for one of operations 0 to 7, and for a recoverable
 * kind never for four in a row. */
bool fault_scheduled(const struct fault_schedule *schedule, enum fault_kind kind,
                     enum fault_site site, uint64_t number);

/* As fault_fires, for an allocation or a registration at `site` or in the heap. */
bool fault_refuses(struct fault_schedule *schedule, enum fault_kind kind, enum fault_site site);

/* Whether the site's next operation is to be faulted. Asking changes nothing, so an operation that
 * a full queue sends back keeps its number. */
bool fault_due(const struct fault_schedule *schedule, enum fault_kind kind, enum fault_site site);

/* Counts the site's next operation, as faulted or not. */
void fault_count(struct fault_schedule *schedule, enum fault_kind kind, enum fault_site site,
                 bool fired);

/* fault_due, and then fault_count. */
bool fault_fires(struct fault_schedule *schedule, enum fault_kind kind, enum fault_site site);

/* A retry has succeeded, so all faults so far at this site count as recovered. */
void fault_recovered(struct fault_schedule *schedule, enum fault_kind kind, enum fault_site site);

/* Random bits that belong to the site's latest operation. */
uint64_t fault_noise(const struct fault_schedule *schedule, enum fault_kind kind,
                     enum fault_site site);

/* How long the delay that just fired at `site` lasts. */
uint64_t fault_delay_ns(const struct fault_schedule *schedule, enum fault_site site);

/* Sleeps if a delay fires at `site`. */
void fault_maybe_delay(struct fault_schedule *schedule, enum fault_site site);

void fault_log_damage(struct fault_schedule *schedule, const struct damage *damage);

#endif
