#include "stress/app/scribe.h"

#include <stdlib.h>
#include <string.h>

#include "stress/app/muster.h"
#include "stress/app/signals.h"
#include "stress/base/clock.h"
#include "stress/job/merge.h"
#include "stress/report/json.h"

#define SAVE_EVERY_MS 2000
#define LEAST_SAVE_GAP_MS 100

/* Merging takes the writer this long, or less, for each task. */
#define MS_PER_TASK 10

/* A larger job's merged report lists only its nodes until the end. */
#define MOST_TASKS_FOR_INTERIM 256

#define RESEND_MS 1000

/* After a request to stop: until the others have testified, and until their reports are in. */
#define HURRIED_TESTIMONY_MS 2000
#define HURRIED_PARCELS_MS 1000

bool scribe_is_cast_out(const struct scribe *scribe)
{
    const struct watch *const watch = scribe->watch;
    const uint64_t timeout_ms = scribe->job->mesh.timeout_ms;
    const bool was_away = watch->gap_ns / NS_PER_MS >= timeout_ms / 2 &&
                          scribe->job->mesh.last_loss_ms <= watch->gap_end_ms + 2 * timeout_ms;

    return job_casts_out(scribe->job, was_away);
}

static uint64_t count_news(const struct scribe *scribe)
{
    const struct report *const report = &scribe->outcome->report;
    uint64_t news =
        report->finding_count + scribe->job->mesh.parcel_count + scribe->job->mesh.last_loss_ms;

    for (uint32_t i = 0; i < report->worker_count; i++)
        news += report->workers[i].state;
    return news;
}

bool scribe_is_due(const struct scribe *scribe)
{
    const uint64_t least_ms =
        count_news(scribe) != scribe->saved_news ? LEAST_SAVE_GAP_MS : SAVE_EVERY_MS;

    return scribe->job->mesh.now_ms - scribe->saved_ms >=
           max_u64(least_ms,
                   min_u64(scribe->job->task_count, MOST_TASKS_FOR_INTERIM) * MS_PER_TASK);
}

/* The lowest task of `node`, or of ALL_NODES, that is still there and has taken `step`. */
static uint32_t writer_of(const struct job_state *job, uint32_t node, uint32_t step)
{
    for (uint32_t task = 0; task < job->task; task++) {
        if (job_has(job, task) && job->tasks[task].step >= step &&
            (node == ALL_NODES || job->tasks[task].node == node))
            return task;
    }
    return job->task;
}

static void send_own(struct job_state *job, const json_t *own, enum parcel_kind kind,
                     uint32_t node_writer, uint32_t job_writer)
{
    char *const text = node_writer != job->task || job_writer != job->task
                           ? merge_pack(own, job->node_count)
                           : NULL;

    if (text && node_writer != job->task)
        mesh_send_parcel(&job->mesh, node_writer, kind, text, strlen(text));
    if (text && job_writer != job->task && job_writer != node_writer)
        mesh_send_parcel(&job->mesh, job_writer, kind, text, strlen(text));
    free(text);
}

/* Returns the report that it has written. */
static json_t *write_merged(const struct scribe *scribe, json_t *own, uint32_t node, bool last)
{
    struct job_verdict verdict;
    struct error err;
    const enum status status = job_judge(scribe->job, &scribe->outcome->report,
                                         scribe_is_cast_out(scribe), &verdict, &err);
    json_t *const merged =
        status == STATUS_OK ? merge_reports(scribe->job, &verdict, own, node) : NULL;

    publisher_write(scribe->publisher, node != ALL_NODES, merged, last);
    job_verdict_release(&verdict);
    return merged;
}

void scribe_save(struct scribe *scribe)
{
    struct job_state *const job = scribe->job;
    const bool for_node = publisher_wants(scribe->publisher, true);
    const bool for_job = publisher_wants(scribe->publisher, false) && !scribe_is_cast_out(scribe);
    json_t *const own = for_node || for_job ? report_to_json(&scribe->outcome->report) : NULL;
    const uint32_t node_writer = writer_of(job, job_own_node(job), 0);
    const uint32_t job_writer = writer_of(job, ALL_NODES, 0);

    if (job->task_count == 1) {
        publisher_write(scribe->publisher, true, own, false);
        publisher_write(scribe->publisher, false, own, false);
    } else {
        send_own(job, own, PARCEL_INTERIM, for_node ? node_writer : job->task,
                 for_job && job->task_count <= MOST_TASKS_FOR_INTERIM ? job_writer : job->task);
        if (for_node && node_writer == job->task)
            json_decref(write_merged(scribe, own, job_own_node(job), false));
        if (for_job && job_writer == job->task)
            json_decref(write_merged(scribe, own, ALL_NODES, false));
    }
    json_decref(own);
    scribe->saved_ms = job->mesh.now_ms;
    scribe->saved_news = count_news(scribe);
}

static bool most_have_testified(const struct job_state *job)
{
    int64_t lead = 0;

    for (uint32_t task = 0; task < job->task_count; task++)
        lead += job->tasks[task].step >= STEP_TESTIMONY ? 1 : -(int64_t)job_has(job, task);
    return lead > 0;
}

/* False if this task is to leave without the others, which go on. */
static bool hear_the_others(struct scribe *scribe)
{
    struct job_state *const job = scribe->job;
    struct report *const report = &scribe->outcome->report;
    const bool too_late = job->closed && signals_stop_request();
    uint64_t deadline_ms = UINT64_MAX;
    struct testimony testimony;

    report->finished = !report->dry_run;
    job_post(job, STEP_TESTIMONY, &testimony, testimony_make(report, &testimony));
    report->finished = false;
    job->closed = false;
    while (!job_has_passed(job, STEP_TESTIMONY) && job_has(job, job->task) &&
           job->mesh.now_ms < deadline_ms) {
        if (signals_stop_request())
            deadline_ms = min_u64(deadline_ms, job->mesh.now_ms + HURRIED_TESTIMONY_MS);
        if (scribe_is_due(scribe) && !report->dry_run)
            scribe_save(scribe);
        muster_wait(job, scribe->watch);
    }
    report->finished = !report->dry_run;
    return !too_late && !scribe_is_cast_out(scribe) && most_have_testified(job);
}

/* Whether each task of `node` that has testified has sent its last report, and has taken `step`. */
static bool all_are_in(const struct job_state *job, uint32_t node, uint32_t step)
{
    for (uint32_t i = 0; i < job->task_count; i++) {
        const struct task *const task = &job->tasks[i];
        const struct record *const parcel = job->mesh.contacts[i].parcel;

        if (i != job->task && job_has(job, i) && task->step >= STEP_TESTIMONY &&
            (node == ALL_NODES || task->node == node) &&
            (task->step < step || !parcel || parcel->kind != PARCEL_FINAL))
            return false;
    }
    return true;
}

/* No task ends before all is written, since a launcher may kill the rest when the first one does.
 */
static void close_together(struct scribe *scribe, json_t *own)
{
    struct job_state *const job = scribe->job;
    const uint32_t node = job_own_node(job);
    const uint64_t slack_ms = (uint64_t)job->task_count * MS_PER_TASK;
    uint64_t deadline_ms = job->mesh.now_ms + job->mesh.timeout_ms + slack_ms;
    uint64_t resend_ms = 0;
    uint32_t writers[2] = {job->task, job->task};

    job->mesh.timeout_ms += 2 * slack_ms;
    while (!job->closed || job->tasks[job->task].step < STEP_FILED) {
        const uint32_t node_writer = writer_of(job, node, STEP_TESTIMONY);
        const uint32_t job_writer = writer_of(job, ALL_NODES, STEP_TESTIMONY);
        const bool overdue = job->mesh.now_ms >= deadline_ms || job->closed;

        if (signals_stop_request())
            deadline_ms = min_u64(deadline_ms, job->mesh.now_ms + HURRIED_PARCELS_MS);
        if (job->mesh.now_ms >= resend_ms || writers[0] != node_writer ||
            writers[1] != job_writer) {
            send_own(job, own, PARCEL_FINAL, writers[0] = node_writer, writers[1] = job_writer);
            resend_ms = job->mesh.now_ms + RESEND_MS + slack_ms;
        }
        if (job->tasks[job->task].step < STEP_FILED &&
            (overdue || (node_writer == job->task ? all_are_in(job, node, 0)
                                                  : job->tasks[node_writer].step >= STEP_FILED))) {
            if (node_writer == job->task && publisher_wants(scribe->publisher, true))
                json_decref(write_merged(scribe, own, node, true));
            job_post(job, STEP_FILED, NULL, 0);
        }
        if (!job_has(job, job->task) ||
            (signals_stop_request() && job->mesh.now_ms >= deadline_ms + HURRIED_PARCELS_MS))
            return;
        if (job_writer == job->task && !job->closed && job->tasks[job->task].step >= STEP_FILED &&
            (overdue || all_are_in(job, ALL_NODES, STEP_FILED))) {
            scribe->outcome->document = write_merged(scribe, own, ALL_NODES, true);
            return;
        }
        muster_wait(job, scribe->watch);
    }
}

static void close_apart(struct scribe *scribe, json_t *own)
{
    struct job_state *const job = scribe->job;

    send_own(job, own, PARCEL_FINAL, writer_of(job, job_own_node(job), 0),
             writer_of(job, ALL_NODES, 0));
    /* Whoever takes over from this task has had none of its reports. */
    for (uint32_t task = job->task + 1;
         task < job->task_count && writer_of(job, ALL_NODES, 0) == job->task; task++) {
        if (job_has(job, task)) {
            send_own(job, own, PARCEL_FINAL, task, task);
            break;
        }
    }
    scribe->outcome->document = write_merged(scribe, own, job_own_node(job), true);
    scribe->outcome->apart = true;
}

void scribe_close(struct scribe *scribe)
{
    struct outcome *const outcome = scribe->outcome;
    struct job_state *const job = scribe->job;
    struct job_verdict verdict;
    struct error err;

    job->mesh.timeout_ms = max_u64(job->mesh.timeout_ms, STARTUP_MS);

    const bool together = hear_the_others(scribe);
    json_t *const own = report_to_json(&outcome->report);
    if (job->task_count == 1) {
        publisher_write(scribe->publisher, true, own, true);
        publisher_write(scribe->publisher, false, own, true);
        outcome->verdict = verdict_of(&outcome->report).verdict;
        outcome->document = own;
        return;
    }
    if (!job->seats && job_has_passed(job, STEP_PLAN))
        job_seat_ranks(job, &err);
    if (together)
        close_together(scribe, own);
    else
        close_apart(scribe, own);
    if (job_judge(job, &outcome->report, scribe_is_cast_out(scribe), &verdict, &err) != STATUS_OK)
        outcome->own_error = err;
    outcome->verdict =
        (enum verdict)max_u64(verdict.judgment.verdict, verdict_of(&outcome->report).verdict);
    job_verdict_release(&verdict);
    json_decref(own);
}
