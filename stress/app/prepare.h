/* From options and a survey to each worker's orders, refusing what cannot be had before anything
 * is allocated. */
#ifndef PGSTRESS_APP_PREPARE_H
#define PGSTRESS_APP_PREPARE_H

#include "stress/app/options.h"
#include "stress/app/protocol.h"
#include "stress/app/survey.h"
#include "stress/app/watch.h"
#include "stress/job/job.h"

/* Sets what is known before anything has been looked at. */
void prepare_report(const struct options *options, struct report *report);

/* Takes STEP_OFFER. The selection is left with this task's share of the node's GPUs. */
enum status prepare_survey(const struct options *options, struct job_state *job,
                           struct watch *watch, struct limits *limits, struct survey *survey,
                           struct report *report, struct error *err);

/* Takes the job's steps up to STEP_PLAN, and fills in the report's workers. `*orders` has one entry
 * for each, and the caller frees it. */
enum status prepare_orders(const struct options *options, struct job_state *job,
                           struct watch *watch, struct report *report, struct orders **orders,
                           struct error *err);

#endif
