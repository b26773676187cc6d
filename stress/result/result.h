/* The typed result: `struct result` is all that is known of one node, and `struct report` is a
 * run's header with a list of them. A lone node is a list of one. docs/report.md says what each
 * field means.
 *
 * Text that is unknown or does not apply is empty. In a report that was read, merged or made by
 * report_of_task, no `const char *` is NULL, and each lasts as long as the report. */
#ifndef PGSTRESS_RESULT_RESULT_H
#define PGSTRESS_RESULT_RESULT_H

#include <jansson.h>

#include "devices/gpu/gpu.h"
#include "devices/health/judge.h"
#include "stress/base/status.h"
#include "stress/base/text.h"
#include "stress/base/util.h"
#include "stress/result/blame.h"
#include "stress/result/hardware/component.h"
#include "stress/result/hardware/expect.h"
#include "stress/result/hardware/paths.h"
#include "stress/result/reason.h"
#include "stress/verify/finding.h"

enum {
    REPORT_FORMAT = 1,
    MAX_REAL_FINDINGS = 256,
    MAX_INJECTED_FINDINGS = 64, /* counted apart, so that a drill cannot crowd out a real one */
    MAX_NOTES = 32,
    MAX_FAULT_KINDS = 16,
    NODE_NAME_BYTES = 128,
    COVERAGE_FLOOR_PERCENT = 95, /* of a worker's cap */
};

struct sentence {
    char text[1024];
};

#define SAY(sentence, ...) text_append((sentence)->text, sizeof(sentence)->text, __VA_ARGS__)

/* A verdict with its words, as a report states it. It is never worked out again. */
struct stated_verdict {
    enum verdict verdict;
    enum reason_code code; /* REASON_NONE up to version 0.2.0 */
    const char *reason;
    const char *reason_node; /* of a job: the node that the reason is about */
    const char *tested;      /* of a node or a job */
    const char *blamed_part; /* of a node, as are the rest */
    bool drain;
    bool has_drain; /* version 0.1.0 does not say */
    bool unfit;     /* as in `struct task_result`, or unlike its twins, or to be drained */
};

#define NO_STATED_VERDICT                                                                          \
    ((struct stated_verdict){VERDICT_INCOMPLETE, REASON_NONE, "", "", "", "", false, false, false})

/* A healthy worker goes through the states up to WORKER_FINISHED in order. */
enum worker_state {
    WORKER_PLANNED,
    WORKER_STARTING,
    WORKER_FILLING,
    WORKER_RUNNING,
    WORKER_DRAINED,
    WORKER_FINISHED,
    WORKER_INTERRUPTED,
    WORKER_UNABLE,  /* it could not go on, which says nothing against the node */
    WORKER_KILLED,  /* from outside */
    WORKER_BLOCKED, /* stuck because of another, and ended */
    WORKER_HUNG,
    WORKER_CRASHED,
    WORKER_FAILED, /* its driver or its fabric reported an error */
    WORKER_STATE_COUNT
};

/* How a worker went about it. It sends this as it is. */
struct methods {
    char sweep[16];
    char pinning[16];
    char rma_path[16];
    char atomics_memory[16];
    char atomics_by[16];
    char nic[64];
    char copy_peer[16];
};

struct worker_result {
    const char *node;
    uint32_t rank;
    struct part part;
    bool is_gpu;
    char runtime[32];
    const char *cpus;
    const char *provider;
    uint32_t threads;
    uint32_t workloads; /* one bit each */
    uint64_t total_bytes;
    uint64_t cap_bytes;

    int32_t pid; /* 0 until it is started */
    enum worker_state state;
    bool abandoned;   /* it could not be killed */
    const char *note; /* why it is in that state, or fell short of its cap */
    struct methods methods;
    struct counters counters;
    uint64_t work_ms[WORKLOAD_COUNT]; /* under load */
    uint64_t peak_ops_per_second;     /* of a GPU's arithmetic, if a peak was long enough to tell */

    /* Not saved: only the worker's own task knows these. */
    uint64_t idle_ms[WORKLOAD_COUNT]; /* past the duration, since its latest checked work */
    bool mig;                         /* an instance: its sizes are not those of its card */
    bool unlocated;                   /* placed without knowing what is near its GPU */
    bool shares_host_memory;
    uint64_t hive; /* AMD GPUs that xGMI joins have the same; 0 if it has none */
    uint32_t pair_count;
    uint32_t pair_ranks[MAX_GPU_PEERS]; /* the far end of each of its counters' `pairs` */
    bool crossed;                       /* it began some checked work with another node */
    uint64_t free_bytes;                /* a GPU's, before the run */
};

/* Whom a finding may speak against. Only the whole job can judge the last two. */
enum reach {
    REACH_OWN,
    REACH_ACROSS,  /* this node, its peer's, or the link */
    REACH_UNKNOWN, /* this node or any partner */
};

/* Ranks are the job's. */
struct finding_result {
    struct finding finding; /* a kind that this version does not know is FINDING_KIND_COUNT */
    uint32_t rank;          /* NO_RANK if no worker found it */
    struct part part;
    enum reach reach;     /* REACH_UNKNOWN is not saved */
    char peer_device[16]; /* where the finding has a peer, as is the next */
    char peer_nic[HEALTH_NAME_BYTES];
    uint64_t at_ms;
    bool injected;
    bool has_address;
    bool ended_worker; /* not saved */
    const char *node;
    const char *peer_node; /* if that is another node */
    const char *blamed_part;
    const char *replay;
};

/* One direction of the network between two nodes. A figure that is unknown is 0. */
struct link_result {
    const char *from;
    const char *to;
    uint64_t puts;
    uint64_t atomics;
    double bytes_per_second;
    double peak_bytes_per_second; /* in a peak phase, through the slowest NIC of `from` */
    const char *slowest_nic;
    double latency_us;
    double mean_latency_us;
    uint64_t errors;
};

/* A task's running totals for one other node. The pairs are of real and of injected findings. */
struct partner_totals {
    struct link_counters counters;
    uint64_t peak_bytes_per_second; /* as in `struct link_result` */
    const char *slowest_nic;
    uint64_t errors;
    uint64_t last_ms[2];
    struct link_error link_errors[2];
};

struct fault_result {
    const char *name;
    bool recoverable;
    double rate;
    uint64_t fired;
    uint64_t recovered;
    uint64_t detected;
    json_t *schedule;
};

struct reading_result {
    enum reading reading; /* READING_COUNT if this version does not know it */
    enum health_level level;
    bool known;
    uint64_t value;
    uint64_t before; /* a counter at the start of the run */
    bool has_before;
    bool provisional; /* later samples may give a better value */
    const char *text; /* in place of the value, for a reading that is text */
    const char *part;
    const char *label;
    uint32_t others; /* further parts that it stands for */
    const char *note;
};

/* One that fails is a finding instead. Of provisional ones, a link may still be training, but a
 * slowdown that was seen will be at least a warning. */
static inline bool reading_warns(const struct reading_result *reading)
{
    return reading->level != HEALTH_OK &&
           (reading->provisional ? reading->reading == READING_THERMAL_SLOWDOWN
                                 : reading->level != HEALTH_FAIL);
}

struct health_result {
    const char *node;
    struct part part; /* no device: the node itself */
    uint32_t reading_count;
    struct reading_result *readings;
    struct health_sheet *sheet; /* in place of the readings, while its task runs */
};

struct notes {
    uint32_t count;
    char **list;
};

struct result {
    char node[NODE_NAME_BYTES];
    struct stated_verdict stated;
    const char *serial;
    const char *kernel;
    json_t *drivers; /* versions by device, as is the next */
    json_t *firmware;
    char cpu[96];
    uint32_t gpus_present;
    bool gpus_known; /* the bus is readable, or a driver offers some */
    uint64_t installed_bytes;
    uint64_t available_bytes;
    char memory_limit[160]; /* what held the host's cap down, if anything did */
    struct notes gaps;      /* each makes the run incomplete */
    struct notes remarks;   /* these do not */
    json_t *info;           /* what `pgstress info` found, or NULL */
    json_t *series;         /* rates, memory and temperature over time, or NULL */
    json_t *kernel_log;     /* its lines about each part, if the node failed; or NULL */

    uint32_t worker_count;
    uint32_t link_count;
    uint32_t finding_count;
    uint32_t health_count;
    uint32_t component_count;     /* 0 up to version 0.2.0 */
    struct component *components; /* the node itself comes first */
    uint32_t path_count;
    struct path_result *paths;
    struct worker_result *workers;
    struct link_result *links; /* from this node */
    struct finding_result *findings;
    struct health_result *health;

    /* The rest is not saved. Only the result that a running task keeps of itself has it. */
    struct report *run; /* the header of its report */
    char provider[32];  /* empty if no workload needs one */
    bool dry_run;
    bool whole_gpus; /* the default cap or more: most of each card must be tested */
    bool require_direct;
    bool require_clean;
    bool lacks_gpu;      /* one is on the bus, and its driver does not offer it */
    bool lacks_required; /* a network that --require asks for */
    struct expectation expect;
    uint32_t unmet; /* one bit for each of its keys that has been held against the node */
    bool spared;    /* --inject-on confines the faults to other tasks */
    uint64_t max_corrected;
    uint64_t memlock_bytes;
    uint32_t task_count; /* in the job; 0 counts as 1, as it does for nodes */
    uint32_t node_count;
    uint32_t own_node;
    bool shares_node;              /* with other tasks */
    bool shares_cpus;              /* some worker has no CPU to itself */
    uint32_t first_rank;           /* in the job, of the first worker */
    const char *const *node_names; /* by node, as is the next */
    struct partner_totals *partners;
    uint32_t lost_peers;    /* ranks of other tasks */
    uint64_t duration_ms;   /* as asked */
    uint64_t ran_ms;        /* under load */
    uint64_t elapsed_ms;    /* since the start */
    bool extended;          /* at the end of the duration, a pattern had yet to cover the memory */
    bool waits_for_tasks;   /* its own work has ended, and that of another task has not */
    struct error cut_short; /* why the run ended early, if it did */
    uint32_t planned_remarks; /* how many of them the plan shows */
    uint64_t real_findings;
    uint64_t injected_findings;
    uint64_t shared_findings; /* those of both kinds that reach beyond this node */
};

/* One of a job's conclusions. */
struct blame_result {
    enum blame_kind kind;
    const char *nodes[2]; /* the second is empty unless it is about a pair */
    const char *part;
    enum reason_code code;
    const char *reason;
    bool injected;
    enum part_kind part_kind; /* as in `struct part`, as is the next */
    char part_place[HEALTH_NAME_BYTES];
};

struct job_result {
    uint32_t nodes;
    uint32_t tasks;
    uint32_t ranks;
    struct stated_verdict stated;
    uint64_t pairs_covered;
    uint64_t pairs_possible;
};

struct report {
    char version[32];
    char run_id[NODE_NAME_BYTES];
    char started[48];
    bool finished;
    bool merged; /* its `scope` is the job */
    bool drill;
    json_t *options;
    uint64_t seed;
    uint64_t elapsed_ms;
    struct stated_verdict stated;
    char replay[6144];

    uint32_t result_count;
    struct result *results;

    /* Sums over all the results. */
    uint32_t workloads; /* one bit each */
    struct workload_counters work[WORKLOAD_COUNT];
    uint64_t work_ms[WORKLOAD_COUNT];
    uint64_t registrations;
    uint64_t registered_pages;
    double us_per_page;
    uint32_t fault_count;
    struct fault_result faults[MAX_FAULT_KINDS];
    uint64_t findings_total;
    uint64_t findings_injected;
    uint64_t findings_undescribed;
    json_t *measurements; /* an array under `pgstress measure`; otherwise NULL */

    bool in_job; /* the next three count only then */
    struct job_result job;
    uint32_t blame_count;
    struct blame_result *blame;

    json_t *texts;        /* holds each of its texts once, as a key */
    json_t *merged_texts; /* the `texts` of the reports that were merged into it */
    bool starved;         /* memory ran out, so something is missing */
};

enum report_kind {
    REPORT_BURN_IN,
    REPORT_MEASURE,
    REPORT_INFO,
    REPORT_DRY_RUN,
    REPORT_KIND_COUNT
};

const char *verdict_name(enum verdict verdict);
const char *worker_state_name(enum worker_state state);
const char *report_kind_name(enum report_kind kind);

/* REPORT_KIND_COUNT if its options name a command that this version does not know. */
enum report_kind report_kind_of(const struct report *report);

/* Seconds since the epoch, or a negative number if `started` is not RFC 3339. */
double report_started_at(const struct report *report);

/* The report's own copy of a text. */
const char *report_text(struct report *report, const char *text);

/* Appends a copy of `item` to a list that only this function has allocated, and returns the copy.
 * NULL, with the report marked as starved, for want of memory. */
void *report_append(struct report *report, void *list_pointer, uint32_t *count, const void *item,
                    size_t bytes);

#define REPORT_APPEND(report, list, count, item)                                                   \
    report_append((report), &(list), &(count), (item), sizeof *(list))

/* An empty result, good until the next is added; NULL for want of memory. */
struct result *report_add_result(struct report *report, const char *node);

/* Leaves a report of zeros, which it also takes. */
void report_release(struct report *report);

void notes_add(struct notes *notes, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Remarks on what the planned workers cannot do as usual. */
void result_remark_on_workers(struct result *result);

/* Counts the finding, and lists it if there is room. */
void result_add_finding(struct result *result, const struct finding_result *finding);

/* Holds a finding against the link to its peer's node. */
void result_add_link_error(struct result *result, const struct link_error *link_error,
                           uint64_t at_ms);

/* If so, its links are compared by their peaks, and not by the rate of their small puts. */
bool result_has_link_peaks(const struct result *result);

static inline bool link_was_used(const struct link_counters *counters)
{
    return counters->puts + counters->atomics > 0;
}

/* A finding that no worker made. */
void result_add_own_finding(struct result *result, enum finding_kind kind, const struct part *part,
                            const char *detail);

/* All that were found, listed or not. */
uint64_t result_finding_total(const struct result *result);

/* The workloads that some worker runs, one bit each. */
uint32_t result_workloads(const struct result *result);

/* Adds them as the workload's row says. `first`: the sum is still empty. */
void workload_counters_add(enum workload_id id, struct workload_counters *sum,
                           const struct workload_counters *more, bool first);

/* Over all workers. Peaks are added too. */
struct workload_counters result_workload_sum(const struct result *result, enum workload_id id);
struct pool_counters result_pool_sum(const struct result *result);

/* Whether failing faults are injected into this task's own workers. */
bool result_is_drilled(const struct result *result);

bool result_workers_finished(const struct result *result);

/* How many of the patterns that a pass needs have not covered the worker's memory yet. */
uint32_t result_patterns_left(const struct result *result, const struct worker_result *worker);

/* The most that any running worker has left. */
uint32_t result_most_patterns_left(const struct result *result);

struct health_judgment health_judgment_of(const struct result *result,
                                          const struct health_record *record);

/* A text reading, such as a serial number, of the GPU at `pci` or of the node; NULL if unknown. */
const char *result_health_text(const struct result *result, const char *pci, enum reading reading);

/* The DIMM, GPU or NIC that `part` is or belongs to; NULL if the result does not tell. */
const struct component *result_component_of(const struct result *result, const struct part *part);

/* The GPU or NIC with this PCI address or name; NULL if there is none, or several. */
const struct component *result_component_at(const struct result *result, const char *place);

/* NULL if the result has no components. */
const struct component *result_node_component(const struct result *result);

/* Frees what the result points to. */
void result_release(struct result *result);

#endif
