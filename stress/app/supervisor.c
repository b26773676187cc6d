#include "stress/app/supervisor.h"

#include <stdlib.h>
#include <string.h>

#include "stress/app/ledger.h"
#include "stress/app/prepare.h"
#include "stress/app/sentinels.h"
#include "stress/app/signals.h"
#include "stress/base/clock.h"
#include "stress/base/text.h"
#include "stress/report/json.h"
#include "stress/report/progress.h"
#include "stress/report/saver.h"
#include "stress/report/summary.h"
#include "stress/report/verdict.h"

#define SAVE_EVERY_MS 2000
#define LEAST_SAVE_GAP_MS 100

/* Workers bound each of their own waits. This is for a bound that fails. */
#define DRAIN_TIMEOUTS 3
#define DRAIN_SLACK_MS 15000

struct run {
    const struct options *options;
    struct outcome *outcome;
    struct report *report;
    struct orders *orders;
    struct watch watch;
    struct roster roster;
    struct sentinels sentinels;
    struct progress progress;
    enum frame_type said; /* the latest word to the workers */
    uint64_t run_ms;      /* when that was FRAME_RUN */

    struct saver saver;
    bool save_failed;
    uint64_t saved_ms;
    uint32_t saved_news;
};

/* Changes with each finding, and whenever a worker moves on. */
static uint32_t news_in(const struct report *report)
{
    uint32_t news = report->finding_count;

    for (uint32_t rank = 0; rank < report->worker_count; rank++)
        news += report->workers[rank].state;
    return news;
}

static void save(struct run *run, bool last)
{
    struct error err;

    ledger_count_faults(&run->roster);

    json_t *const json = report_to_json(run->report);
    const enum status status = saver_save(&run->saver, json, last, &err);
    json_decref(json);
    if (status != STATUS_OK && (!run->save_failed || last))
        progress_warn(&run->progress, err.text);
    if (status == STATUS_INTERNAL && last)
        run->outcome->own_error = err;
    run->save_failed = status != STATUS_OK;
    run->saved_ms = run->report->elapsed_ms;
    run->saved_news = news_in(run->report);
}

static bool all_have_reached(const struct run *run, enum worker_state state)
{
    for (uint32_t rank = 0; rank < run->roster.count; rank++) {
        if (run->report->workers[rank].state < state)
            return false;
    }
    return true;
}

static void say(struct run *run, enum frame_type word)
{
    roster_tell(&run->roster, word, NULL, 0);
    run->said = word;
}

static void introduce_peers(struct run *run)
{
    for (uint32_t rank = 0; rank < run->roster.count; rank++) {
        const struct peer peer = {
            rank, {0}, roster_is_live(&run->roster, rank), run->roster.members[rank].address};

        roster_tell(&run->roster, FRAME_PEER, &peer, sizeof peer);
    }
}

static void hold_round(struct run *run)
{
    struct ballot ballots[MAX_WORKERS] = {0};

    for (uint32_t rank = 0; rank < run->roster.count; rank++) {
        const bool takes_part = run->report->workers[rank].state == WORKER_FILLING;

        if (takes_part && !run->roster.members[rank].has_cast)
            return;
        if (takes_part)
            ballots[rank] = run->roster.members[rank].ballot;
    }
    roster_tell_ballots(&run->roster, ballots);
}

static void end_undrained(struct run *run)
{
    for (uint32_t rank = 0; rank < run->roster.count; rank++) {
        if (run->report->workers[rank].state < WORKER_DRAINED)
            roster_end(&run->roster, rank, WORKER_BLOCKED, "its work never came to an end");
    }
}

static void advance(struct run *run)
{
    struct report *const report = run->report;
    const uint64_t drain_ms = DRAIN_TIMEOUTS * run->options->hang_timeout_ms + DRAIN_SLACK_MS;

    if (run->said == FRAME_FILL)
        hold_round(run);
    if (run->said == FRAME_RUN || run->said == FRAME_STOP)
        report->ran_ms = max_u64(report->elapsed_ms - run->run_ms, 1);
    if (run->said == FRAME_ORDERS && all_have_reached(run, WORKER_FILLING)) {
        introduce_peers(run);
        say(run, FRAME_FILL);
    } else if (run->said == FRAME_FILL && all_have_reached(run, WORKER_RUNNING)) {
        run->run_ms = report->elapsed_ms;
        say(run, FRAME_RUN);
        save(run, false);
    } else if (run->said == FRAME_RUN && report->ran_ms >= report->duration_ms) {
        say(run, FRAME_STOP);
    } else if (run->said == FRAME_STOP && all_have_reached(run, WORKER_DRAINED)) {
        run->roster.checking = true;
        say(run, FRAME_CHECK);
    } else if (run->said == FRAME_STOP && report->ran_ms > report->duration_ms + drain_ms) {
        end_undrained(run);
    }
}

static void cut_short(struct run *run, const char *why)
{
    if (!run->report->cut_short.text[0])
        text_copy(run->report->cut_short.text, sizeof run->report->cut_short.text, why);
    for (uint32_t rank = 0; rank < run->roster.count; rank++)
        roster_end(&run->roster, rank, WORKER_INTERRUPTED, "");
}

static void cut_short_if_asked(struct run *run)
{
    struct error why;

    if (signals_stop_request()) {
        error_format(&why, "interrupted by %s", signals_stop_request());
        cut_short(run, why.text);
    }
    if (run->options->fail_fast && run->report->finding_count > 0)
        cut_short(run, "stopped at the first finding");
    /* What stops a host worker is a limit of the node's, and an hour more would not lift it. */
    for (uint32_t rank = 0; rank < run->roster.count; rank++) {
        const struct worker_report *const worker = &run->report->workers[rank];

        if (worker->state == WORKER_UNABLE && !worker->is_gpu) {
            error_format(&why, "rank %u (%s): %s", rank, worker->part.device, worker->note.text);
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
        roster_update(&run->roster);
        cut_short_if_asked(run);
        advance(run);
        sentinels_tick(&run->sentinels, run->said == FRAME_RUN);
        progress_show(&run->progress, report);
        if (report->elapsed_ms - run->saved_ms >=
            (news_in(report) != run->saved_news ? LEAST_SAVE_GAP_MS : SAVE_EVERY_MS))
            save(run, false);
    }
    ledger_settle(&run->roster);
}

static void burn_in(struct run *run)
{
    struct error err;
    enum status status =
        sentinels_start(&run->sentinels, run->orders, run->report, &run->watch, &err);

    cut_short_if_asked(run);
    if (status == STATUS_OK && !run->report->cut_short.text[0])
        status = roster_start(&run->roster, run->orders, run->report, &err);
    if (status != STATUS_OK)
        cut_short(run, err.text);
    save(run, false);
    see_out(run);
    sentinels_finish(&run->sentinels);
    /* A stop also cuts the last health reading short. */
    cut_short_if_asked(run);
    progress_clear(&run->progress);
    run->outcome->own_error = status == STATUS_INTERNAL ? err : run->roster.own_error;
}

static bool holds_a_pass(const struct saver *saver)
{
    json_t *const old = saver->kind == SAVE_TO_FILE ? json_load_file(saver->path, 0, NULL) : NULL;
    const char *const verdict = json_string_value(json_object_get(old, "verdict"));
    const bool pass = verdict && strcmp(verdict, verdict_name(VERDICT_PASS)) == 0;

    json_decref(old);
    return pass;
}

static enum status conduct(struct run *run, struct error *err)
{
    const struct options *const options = run->options;
    struct report *const report = run->report;
    enum status status =
        saver_open(&run->saver,
                   &(struct destination){"json", options->json, report->node, report->run_id}, err);

    /* A node may die in the survey, and an earlier pass must not then stand for this run. Any other
     * report stays until the options have proved usable. */
    if (status == STATUS_OK && !options->dry_run && holds_a_pass(&run->saver))
        save(run, false);
    if (status == STATUS_OK)
        status = prepare_orders(options, &run->watch, report, &run->orders, err);
    if (status == STATUS_USAGE)
        return status;
    run->outcome->json_took_stdout = run->saver.takes_stdout;
    if (status != STATUS_OK) {
        cut_short_if_asked(run);
        cut_short(run, err->text);
        if (options->command == COMMAND_BURN_IN)
            progress_warn(&run->progress, report->cut_short.text);
        if (status == STATUS_INTERNAL)
            run->outcome->own_error = *err;
    } else if (options->dry_run) {
        print_plan(run->saver.takes_stdout ? stderr : stdout, report);
    } else {
        if (!options->quiet)
            print_plan(stderr, report);
        save(run, false);
        burn_in(run);
    }
    report->elapsed_ms = watch_tick(&run->watch, clock_ns());
    report->finished = !options->dry_run;
    save(run, true);
    return STATUS_OK;
}

enum status supervise(const struct options *options, struct outcome *outcome, struct error *err)
{
    struct run run = {.options = options, .outcome = outcome, .report = &outcome->report};

    run.roster.report = run.report;
    watch_tick(&run.watch, clock_ns());
    progress_open(&run.progress, stderr, options->quiet);
    prepare_report(options, run.report);

    const enum status status = conduct(&run, err);
    saver_close(&run.saver);
    roster_close(&run.roster);
    free(run.orders);
    return status;
}
