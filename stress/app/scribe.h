/* Gets the reports written, during a run and at its end. A node's lowest task writes the node's
 * report, and the job's lowest the job's; when one of them is lost, the next takes over. */
#ifndef PGSTRESS_APP_SCRIBE_H
#define PGSTRESS_APP_SCRIBE_H

#include "stress/app/publisher.h"
#include "stress/app/supervisor.h"
#include "stress/app/watch.h"
#include "stress/job/job.h"

struct scribe {
    struct job_state *job;
    struct watch *watch;
    struct publisher *publisher;
    struct outcome *outcome;
    uint64_t saved_ms;
    uint64_t saved_news;
};

/* Whether this task is the one that the job has lost. */
bool scribe_is_cast_out(const struct scribe *scribe);

/* After a finding or a worker's next state, and every few seconds. */
bool scribe_is_due(const struct scribe *scribe);

void scribe_save(struct scribe *scribe);

/* Testifies, hears the others, and sees the last reports out. Fills in the outcome. */
void scribe_close(struct scribe *scribe);

#endif
