/* What a fleet keeps of one node's run. */
#ifndef PGSTRESS_FLEET_DIGEST_H
#define PGSTRESS_FLEET_DIGEST_H

#include "stress/fleet/clearing.h"
#include "stress/fleet/facts.h"
#include "stress/fleet/running.h"
#include "stress/fleet/speed/spread.h"
#include "stress/result/fields.h"
#include "stress/result/hardware/twins.h"
#include "stress/result/read.h"

enum {
    MAX_NODE_LINKS = 512,
    MAX_NODE_PARTS = 256,
    MAX_NODE_WARNINGS = 16,
    MAX_NODE_UNMET = 8,
    MAX_NODE_FLAWS = MAX_REAL_FINDINGS + MAX_INJECTED_FINDINGS,
};

/* Holds each text once, so that equal texts have equal addresses. */
struct texts {
    json_t *set;
    bool starved; /* something could not be kept */
};

/* These differ a little between like nodes. */
enum size_kind {
    SIZE_INSTALLED,
    SIZE_HOST_CAP,
    SIZE_GPU_CAP,
    SIZE_KIND_COUNT
};

struct sample {
    const char *metric;
    const char *device; /* "" for the node as a whole */
    const char *pci;
    double value;
    struct scale scale;
    enum {
        LIKE_SAME_PLACE, /* on other nodes */
        LIKE_TWINS,      /* the node's other GPUs should reach the same too */
        LIKE_BASELINE,   /* and nothing else */
    } like;
};

enum link_figure {
    LINK_RATE,
    LINK_LATENCY,
    LINK_FIGURE_COUNT
};

struct link {
    const char *to;
    const char *nic;                  /* of this end, whose rate it has; may be "" */
    float figures[LINK_FIGURE_COUNT]; /* 0: unknown */
    float errors;
};

/* A finding of corruption. */
struct flaw {
    const char *device, *class, *workload;
    uint64_t words[4]; /* named by `flaw_words` */
    bool known[4];
    int64_t block; /* -1: unknown */
    bool injected;
};

extern const char *const flaw_words[4];

/* What `pgstress report` holds against a node, beyond the verdict that its run was given. */
struct shortfall {
    enum verdict verdict;
    const char *reason; /* NULL: nothing */
    const char *part;
};

/* Unknown text is "". All of it belongs to the fleet's `texts`. */
struct digest {
    const char *name, *run_id, *started, *file;
    const char *reason, *part, *serial, *tested;
    double started_at;
    double seconds;
    enum report_kind kind;
    enum verdict verdict;
    enum reason_code code;
    bool finished;
    bool postdated;   /* it claims to have started in the future */
    bool clock_ahead; /* the same, by too little to keep it from passing */
    bool drill;
    bool drain;       /* it failed, and not only by injected faults */
    bool suspect;     /* an end of a bad link or an undecided pair, and not by injection */
    bool merged;      /* from a whole job's file */
    bool reported;    /* from a job's `blame`, which may be all that is left of the node */
    bool called_lost; /* by its own file, which is then a whole job's */
    bool superseded;  /* by another account of the same run */
    struct run_progress progress;
    struct job_view *view; /* its file's account of its job; NULL outside one */

    struct coverage *coverage;      /* NULL if a job's `blame` is all that is known */
    const struct coverage *sibling; /* of another node of the job that blames it */
    size_t failure_count, warning_count, warnings_total;
    struct failure *failures;
    const char **warnings;

    const char *cpu;
    double gpus; /* negative if unknown */
    const char *hardware, *options;
    double sizes[SIZE_KIND_COUNT];
    const char **facts; /* by `enum fact`; NULL unless it is from `info` */
    size_t trait_count, unmet_count;
    struct trait *traits;
    struct shortfall *unmet; /* of the fleet's --expect */

    size_t sample_count, link_count, flaw_count;
    size_t path_count;
    struct path_result *paths; /* in a detailed fleet; their `node` is NULL */
    struct sample *samples;
    struct link *links; /* that begin here, the worst first */
    struct flaw *flaws;
    struct spread link_spreads[LINK_FIGURE_COUNT]; /* over all its links, kept or not */
    size_t links_total;
    size_t flaws_total;
};

/* One node of a report. */
struct node_report {
    const struct report *report;
    const struct result *result;
    const json_t *measurements; /* its own, for measurement_row */
    bool has_unlisted_findings; /* the report counts more than it lists */
};

/* Long text is cut. */
const char *texts_keep(struct texts *texts, const char *text);

/* Like calloc, also for a count of 0. */
void *texts_allocate(struct texts *texts, size_t count, size_t bytes);

/* A digest that names no node yet. `saved_at` is when the file was last written. */
struct digest digest_of_run(struct texts *texts, const struct report *report, const char *file,
                            double saved_at);

void digest_add_node(struct digest *digest, struct texts *texts, const struct node_report *node);

/* The parts of digest_add_node that are about what was tested and failed, and about speed. */
void digest_add_coverage(struct digest *digest, struct texts *texts,
                         const struct node_report *node);
void digest_add_rates(struct digest *digest, struct texts *texts, const struct node_report *node);

/* Adds up to LINK_FIGURE_COUNT samples, from `link_spreads`. */
void digest_add_link_medians(struct digest *digest, struct texts *texts);

/* PATH_KIND_COUNT stands for arithmetic. */
const char *path_metric(struct texts *texts, enum path_kind kind);
enum unit path_unit(enum path_kind kind);

struct failure failure_of_finding(struct texts *texts, const struct result *result,
                                  const struct finding_result *entry);

/* The version, and the options that bear on speed. */
const char *options_key(struct texts *texts, const struct report *report);

void digest_release(struct digest *digest);

#endif
