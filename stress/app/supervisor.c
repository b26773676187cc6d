#include "stress/app/supervisor.h"

#include <stdlib.h>
#include <string.h>

#include "stress/app/inspect.h"
#include "stress/app/ledger.h"
#include "stress/app/liaison.h"
#include "stress/app/muster.h"
#include "stress/app/prepare.h"
#include "stress/app/restate.h"
#include "stress/app/scribe.h"
#include "stress/app/sentinels.h"
#include "stress/app/signals.h"
#include "stress/base/clock.h"
#include "stress/report/series.h"
#include "stress/report/summary.h"

/* Heartbeats take a few hops, and a loaded supervisor is late now and then. */
#define LEAST_SILENCE_MS 2000

/* Workers bound each of their own waits. This is for a bound that fails. */
#define DRAIN_TIMEOUTS 3
#define DRAIN_SLACK_MS 15000

struct run {
    struct options *options;
    struct outcome *outcome;
    struct report *report;
    struct job_state *job;
    struct orders *orders;
    struct watch watch;
    struct roster roster;
    struct liaison liaison;
    struct sentinels sentinels;
    struct progress progress;
    struct publisher publisher;
    struct scribe scribe;
    enum frame_type said; /* the latest word to the workers */
    uint64_t run_ms;      /* when that was FRAME_RUN */
};

static void save(struct run *run)
{
    roster_count(&run->roster);
    scribe_save(&run->scribe);
}

static bool all_have_reached(const struct run *run, enum worker_state state)
{
    for (uint32_t i = 0; i < run->roster.count; i++) {
        if (run->report->workers[i].state < state)
            return false;
    }
    return true;
}

/* Takes the step once this task's workers have reached the state. */
static bool job_has_reached(struct run *run, enum worker_state state, enum record_kind step)
{
    if (!all_have_reached(run, state))
        return false;
    if (step == STEP_READY)
        liaison_post_addresses(&run->liaison);
    else
        job_post(run->job, step, NULL, 0);
    return job_has_passed(run->job, step);
}

static void say(struct run *run, enum frame_type word)
{
    roster_tell(&run->roster, word, NULL, 0);
    run->said = word;
}

static void cut_short(struct run *run, const char *why)
{
    if (!run->report->cut_short.text[0])
        text_copy(run->report->cut_short.text, sizeof run->report->cut_short.text, why);
    for (uint32_t i = 0; i < run->roster.count; i++)
        roster_end(&run->roster, i, WORKER_INTERRUPTED, "");
}

static void end_undrained(struct run *run)
{
    for (uint32_t i = 0; i < run->roster.count; i++) {
        if (run->report->workers[i].state < WORKER_DRAINED)
            roster_end(&run->roster, i, WORKER_BLOCKED, "its work never came to an end");
    }
}

static void advance(struct run *run)
{
    struct report *const report = run->report;
    const uint64_t hang_ms = run->options->hang_timeout_ms;

    if (run->said == FRAME_FILL)
        liaison_hold_round(&run->liaison);
    if ((run->said == FRAME_RUN || run->said == FRAME_STOP) &&
        run->job->tasks[run->job->task].step < STEP_DRAINED)
        report->ran_ms = max_u64(report->elapsed_ms - run->run_ms, 1);
    if (run->said == FRAME_ORDERS && job_has_reached(run, WORKER_FILLING, STEP_READY)) {
        if (!liaison_introduce_peers(&run->liaison))
            cut_short(run,
                      "a task was lost while the ranks were being numbered; start the job again");
        say(run, FRAME_FILL);
    } else if (run->said == FRAME_FILL && job_has_reached(run, WORKER_RUNNING, STEP_FILLED)) {
        run->run_ms = report->elapsed_ms;
        run->job->mesh.timeout_ms = max_u64(hang_ms, LEAST_SILENCE_MS);
        say(run, FRAME_RUN);
        save(run);
    } else if (run->said == FRAME_RUN && report->ran_ms >= report->duration_ms) {
        say(run, FRAME_STOP);
    } else if (run->said == FRAME_STOP && job_has_reached(run, WORKER_DRAINED, STEP_DRAINED)) {
        run->roster.checking = true;
        run->job->mesh.timeout_ms = max_u64(hang_ms, STARTUP_MS);
        say(run, FRAME_CHECK);
    } else if (run->said == FRAME_STOP &&
               report->ran_ms > report->duration_ms + DRAIN_TIMEOUTS * hang_ms + DRAIN_SLACK_MS) {
        end_undrained(run);
    }
}

static void cut_short_if_asked(struct run *run)
{
    struct error why;

    if (signals_stop_request()) {
        error_format(&why, "interrupted by %s", signals_stop_request());
        cut_short(run, why.text);
    }
    if (run->options->fail_fast && run->report->finding_count > 0 && !run->job->stopped)
        job_post(run->job, NOTICE_STOP, NULL, 0);
    if (run->job->stopped)
        cut_short(run, "stopped at the first finding");
    if (!job_has(run->job, run->job->task))
        cut_short(run, "the job's other nodes gave it up");
    /* What stops a host worker is a limit of the node's, and an hour more would not lift it. */
    for (uint32_t i = 0; i < run->roster.count; i++) {
        const struct worker_report *const worker = &run->report->workers[i];

        if (worker->state == WORKER_UNABLE && !worker->is_gpu) {
            error_format(&why, "rank %u (%s): %s", run->report->first_rank + i, worker->part.device,
                         worker->note.text);
            cut_short(run, why.text);
        }
    }
}

static void see_out(struct run *run)
{
    struct report *const report = run->report;

    while (!roster_is_empty(&run->roster)) {
        roster_wait(&run->roster);
        report->elapsed_ms = watch_tick(&run->watch, clock_ns());
        muster_pump(run->job, report->elapsed_ms);
        roster_update(&run->roster);
        cut_short_if_asked(run);
        liaison_update(&run->liaison);
        advance(run);
        sentinels_tick(&run->sentinels, run->said == FRAME_RUN);
        series_sample(report);
        progress_show(&run->progress, report);
        if (scribe_is_due(&run->scribe))
            save(run);
    }
    if (run->roster.count > 0)
        liaison_update(&run->liaison);
    ledger_settle(&run->roster, true);
    roster_count(&run->roster);
}

static void burn_in(struct run *run)
{
    struct error err;
    enum status status = liaison_open(&run->liaison, run->job, &run->roster, &err);

    if (status == STATUS_OK)
        status = sentinels_start(&run->sentinels, run->orders, run->report, &run->watch, &err);
    cut_short_if_asked(run);
    if (status == STATUS_OK && !run->report->cut_short.text[0])
        status = roster_start(&run->roster, run->job, run->orders, run->report, &err);
    if (status != STATUS_OK)
        cut_short(run, err.text);
    save(run);
    see_out(run);
    sentinels_finish(&run->sentinels);
    /* A stop also cuts the last health reading short. */
    cut_short_if_asked(run);
    progress_clear(&run->progress);
    run->outcome->own_error = status == STATUS_INTERNAL ? err : run->roster.own_error;
}

static enum status join_job(struct run *run, struct error *err)
{
    const enum status joined = muster_join(run->options, &run->watch, run->report, run->job, err);

    if (joined == STATUS_USAGE || joined == STATUS_INTERNAL)
        return joined;
    restate_options(run->options, run->report);
    run->options->quiet |= run->job->task > 0;
    progress_open(&run->progress, stderr, run->options->quiet);

    struct error refusal;
    enum status status = publisher_open(&run->publisher, run->job->task == 0, &refusal);
    if (status == STATUS_OK)
        status = joined;
    else
        *err = refusal;
    return muster_agree(run->job, run->options, run->report, &run->watch, status, err);
}

static void give_up(struct run *run, enum status status, const struct error *err)
{
    struct sentence why = {""};

    cut_short_if_asked(run);
    cut_short(run, err->text);
    if (run->job->task_count > 1)
        SAY(&why, "%s: ", run->report->node);
    SAY(&why, "%s", run->report->cut_short.text);
    if (run->options->command == COMMAND_BURN_IN)
        progress_warn(&run->progress, why.text);
    if (status == STATUS_INTERNAL)
        run->outcome->own_error = *err;
}

static void conclude(struct run *run)
{
    struct outcome *const outcome = run->outcome;
    struct report *const report = run->report;

    report->elapsed_ms = watch_tick(&run->watch, clock_ns());
    scribe_close(&run->scribe);
    if (run->publisher.own_error.text[0])
        outcome->own_error = run->publisher.own_error;
    if (report->dry_run && outcome->verdict != VERDICT_FAIL && !report->cut_short.text[0] &&
        report->gaps.count == 0)
        outcome->verdict = VERDICT_PASS;
    if (outcome->apart)
        outcome->out = stderr;
}

static enum status conduct(struct run *run, struct error *err)
{
    const bool inspects = run->options->command == COMMAND_INFO;
    enum status status = join_job(run, err);

    if (status == STATUS_OK)
        publisher_announce(&run->publisher, run->report);
    if (status == STATUS_OK && inspects)
        status = inspect_node(run->options, run->job, &run->watch, run->report, err);
    else if (status == STATUS_OK)
        status =
            prepare_orders(run->options, run->job, &run->watch, run->report, &run->orders, err);
    if (status == STATUS_USAGE)
        publisher_withdraw(&run->publisher);
    if (status == STATUS_USAGE || !run->report->links)
        return status;
    run->outcome->out = run->publisher.takes_stdout ? stderr : stdout;
    if (status != STATUS_OK) {
        give_up(run, status, err);
    } else if (run->options->dry_run) {
        print_plan(run->outcome->out, run->report);
    } else if (!inspects) {
        if (!run->options->quiet)
            print_plan(stderr, run->report);
        save(run);
        burn_in(run);
    }
    conclude(run);
    return STATUS_OK;
}

enum status supervise(const struct options *options, struct outcome *outcome, struct error *err)
{
    struct options agreed = *options;
    struct run run = {
        .options = &agreed, .outcome = outcome, .report = &outcome->report, .job = &outcome->job};

    run.roster.report = run.report;
    run.scribe = (struct scribe){
        .job = run.job, .watch = &run.watch, .publisher = &run.publisher, .outcome = outcome};
    watch_tick(&run.watch, clock_ns());
    prepare_report(options, run.report);
    publisher_init(&run.publisher, options, run.report, &run.progress);
    publisher_retract_passes(&run.publisher, run.report);

    const enum status status = conduct(&run, err);
    publisher_close(&run.publisher);
    liaison_close(&run.liaison);
    roster_close(&run.roster);
    free(run.orders);
    return status;
}

void outcome_release(struct outcome *outcome)
{
    fflush(stdout);
    if (outcome->document && !outcome->apart)
        job_post(&outcome->job, NOTICE_CLOSED, NULL, 0);
    job_close(&outcome->job);
    json_decref(outcome->document);
    report_release(&outcome->report);
    memset(outcome, 0, sizeof *outcome);
}

enum status supervise_and_print(const struct options *options, outcome_printer *print,
                                enum verdict *verdict, struct error *err)
{
    struct outcome *const outcome = calloc(1, sizeof *outcome);

    if (!outcome)
        return FAIL_NO_HEAP(err);

    enum status status = supervise(options, outcome, err);
    *verdict = outcome->verdict;
    if (status == STATUS_OK && outcome->document)
        status = print(options, outcome, err);
    if (status == STATUS_OK && outcome->own_error.text[0])
        status = FAIL(err, STATUS_INTERNAL, "%s", outcome->own_error.text);
    outcome_release(outcome);
    free(outcome);
    /* Nothing turns a fail into anything else. */
    return *verdict == VERDICT_FAIL ? STATUS_OK : status;
}
