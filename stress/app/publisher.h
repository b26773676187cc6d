/* The outputs that the operator asked for. One whose path has %h gets the node's report, and any
 * other the job's. */
#ifndef PGSTRESS_APP_PUBLISHER_H
#define PGSTRESS_APP_PUBLISHER_H

#include "stress/app/options.h"
#include "stress/export/ocp.h"
#include "stress/report/progress.h"
#include "stress/report/saver.h"

enum output_kind {
    OUTPUT_JSON,
    OUTPUT_HTML,
    OUTPUT_OCP,
    OUTPUT_PROMETHEUS,
    OUTPUT_KINDS
};

struct output {
    struct destination destination;
    struct saver saver;
    bool opened;
    bool written;
    bool failing;
};

struct publisher {
    struct output outputs[OUTPUT_KINDS];
    struct ocp ocp;
    struct progress *progress;
    bool dry_run;
    bool burns_in;
    bool takes_stdout;
    bool announced;
    struct error own_error; /* of a last write; it has been said */
};

/* `report` gives the node's name and the run's id, and must outlast the publisher. */
void publisher_init(struct publisher *publisher, const struct options *options,
                    const struct report *report, struct progress *progress);

/* A node may die before its first report, and an earlier pass must not then stand for this run. Any
 * other report stays until the options have proved usable. */
void publisher_retract_passes(const struct publisher *publisher, const struct report *report);

/* For the same reason, a report whose file is new is there as soon as the run has its id. It is
 * withdrawn if the options prove unusable. */
void publisher_announce(struct publisher *publisher, const struct report *report);
void publisher_withdraw(const struct publisher *publisher);

/* STATUS_USAGE for a path that cannot be written. The job's outputs are opened only by the task
 * that `speaks` for it, and by another once it has to take over. */
enum status publisher_open(struct publisher *publisher, bool speaks, struct error *err);

bool publisher_wants(const struct publisher *publisher, bool per_node);

/* Trouble is said on standard error, and leaves the last good file. */
void publisher_write(struct publisher *publisher, bool per_node, const json_t *report, bool last);

void publisher_close(struct publisher *publisher);

#endif
