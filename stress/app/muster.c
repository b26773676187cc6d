#include "stress/app/muster.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "stress/app/errand.h"
#include "stress/app/signals.h"
#include "stress/base/clock.h"
#include "stress/base/text.h"
#include "stress/base/units.h"
#include "stress/job/job_verdict.h"

#define TICK_MS 20

static enum status exchange_cards(void *data, struct pulse *pulse, struct error *err)
{
    return launcher_exchange(data, pulse, err);
}

static enum status meet(enum launcher_kind kind, struct card *card, uint64_t timeout_ms,
                        struct watch *watch, struct job_state *job, struct error *err)
{
    struct doors doors;
    struct errand errand = {0};
    enum status status = doors_open(&doors, card, err);

    if (status == STATUS_OK)
        status = errand_make(&errand, sizeof(struct exchange), err);
    if (status == STATUS_OK) {
        struct exchange *const exchange = errand.data;

        exchange->kind = kind;
        memcpy(exchange->own, card, sizeof *card);
        status = errand_launch(&errand, exchange_cards, err);
    }
    if (status == STATUS_OK) {
        const struct exchange *const exchange = errand.data;

        errands_wait(&errand, 1, watch, timeout_ms);
        if (errand.page->answered && errand.page->status == STATUS_OK)
            status = job_open(job, exchange->task, exchange->tasks, exchange->cards,
                              LAUNCHER_CARD_BYTES, &doors, err);
        else if (errand.page->answered)
            status = FAIL(err, errand.page->status, "%s", errand.page->error.text);
        else
            status =
                FAIL(err, STATUS_UNAVAILABLE,
                     "the tasks did not all meet through the launcher within %s (in %s); one may "
                     "be lost, or slower to start than --hang-timeout",
                     show_duration(timeout_ms).text, pulse_call_text(&errand.page->pulse).text);
    }
    errands_end(&errand, 1);
    doors_close(&doors);
    return status;
}

void muster_pump(struct job_state *job, uint64_t now_ms)
{
    job->mesh.stopping = signals_stop_request() != NULL;
    job_pump(job, now_ms);
}

static void keep_in_touch(void *job, uint64_t now_ms)
{
    muster_pump(job, now_ms);
}

enum status muster_join(struct options *options, struct watch *watch, struct report *report,
                        struct job_state *job, struct error *err)
{
    const uint64_t timeout_ms = max_u64(options->hang_timeout_ms, STARTUP_MS);
    enum launcher_kind kind = LAUNCHER_NONE;
    struct card card;
    struct error ignored;
    /* A selftest is each node's own affair. */
    enum status status =
        options->command == COMMAND_SELFTEST ? STATUS_OK : launcher_detect(&kind, err);

    card_make(report, &card);
    if (status == STATUS_OK && kind == LAUNCHER_PMI)
        signals_ignore_launchers_news();
    if (status == STATUS_OK && kind != LAUNCHER_NONE)
        status = meet(kind, &card, timeout_ms, watch, job, err);
    if (status != STATUS_OK || kind == LAUNCHER_NONE) {
        job_close(job);
        if (job_open(job, 0, 1, &card, 0, NULL, &ignored) != STATUS_OK)
            return FAIL_NO_HEAP(err);
    }
    job->mesh.timeout_ms = timeout_ms;
    watch->meanwhile = keep_in_touch;
    watch->context = job;
    report->seed = options->seed = job->cards[0].seed;
    text_copy(report->run_id, sizeof report->run_id, job->cards[0].run_id);
    report->task_count = job->task_count;
    report->node_count = job->node_count;
    report->node_names = job->node_names;
    report->own_node = job_own_node(job);
    report->links = calloc(job->node_count, sizeof *report->links);
    return report->links ? status : FAIL_NO_HEAP(err);
}

void muster_wait(struct job_state *job, struct watch *watch)
{
    struct pollfd sockets[MAX_WIRING_SOCKETS];

    poll(sockets, wiring_list_sockets(&job->mesh.wiring, sockets), TICK_MS);
    muster_pump(job, watch_tick(watch, clock_ns()));
}

enum status muster_step(struct job_state *job, struct watch *watch, enum record_kind step,
                        const void *body, size_t bytes, enum status status, struct error *err)
{
    if (status == STATUS_USAGE && !job->refusal)
        job_post(job, NOTICE_REFUSAL, err->text, strlen(err->text));
    if (status != STATUS_OK && status != STATUS_USAGE)
        return status;
    job_post(job, step, body, status == STATUS_OK ? bytes : 0);
    while (!job_has_passed(job, step) && !signals_stop_request() && job_has(job, job->task))
        muster_wait(job, watch);
    if (job->refusal && job->refusal->origin != job->task)
        return FAIL(err, STATUS_USAGE, "%s", "");
    if (job->refusal && job->node_count > 1)
        return FAIL(err, STATUS_USAGE, "%s: %s", job->cards[job->task].node, err->text);
    if (!job->refusal && (!job_has_passed(job, step) || job_casts_out(job, false)))
        return FAIL(err, STATUS_UNAVAILABLE,
                    "it could not reach the job's other nodes; a firewall between them must let "
                    "TCP through");
    return status;
}

/* The rest may differ from node to node. */
static json_t *shared_options(const struct options *options, const struct report *report,
                              const struct card *own)
{
    static const char *const keys[] = {
        "command",  "duration", "workloads", "inject",       "inject_on", "require", "provider",
        "put_size", "window",   "pin",       "hang_timeout", "fail_fast", "dry_run"};
    json_t *const shared = json_object();

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set(shared, keys[i], json_object_get(report->options, keys[i]));
    /* The options have the job's seed by now. */
    json_object_set_new(shared, "seed",
                        options->seed_given ? json_sprintf("%" PRIu64, own->seed) : json_null());
    json_object_set_new(shared, "measurements", json_integer(options->measure.chosen));
    json_object_set_new(shared, "count", json_integer((json_int_t)options->measure.count));
    return shared;
}

static enum status compare_options(const struct job_state *job, uint32_t task, json_t *own,
                                   struct error *err)
{
    json_t *const theirs = json_loads(job_body(job, task, STEP_HELLO, 1), 0, NULL);
    enum status status = STATUS_OK;
    const char *key;
    json_t *value;

    json_object_foreach(own, key, value)
    {
        char option[32];

        text_copy(option, sizeof option, key);
        for (char *at = option; (at = strchr(at, '_'));)
            *at = '-';
        if (status == STATUS_OK && !json_equal(value, json_object_get(theirs, key)))
            status = FAIL(err, STATUS_USAGE,
                          "task %" PRIu32 " (%s) was given another --%s than task %" PRIu32
                          "; all tasks need the same",
                          task, job->cards[task].node, option, job->task);
    }
    json_decref(theirs);
    return status;
}

enum status muster_agree(struct job_state *job, const struct options *options,
                         const struct report *report, struct watch *watch, enum status status,
                         struct error *err)
{
    json_t *const shared = shared_options(options, report, &job->cards[job->task]);
    char *const text = json_dumps(shared, JSON_COMPACT);

    status = text ? muster_step(job, watch, STEP_HELLO, text, strlen(text), status, err)
                  : FAIL_NO_HEAP(err);
    for (uint32_t task = 0; task < job->task_count && status == STATUS_OK; task++) {
        const char *const theirs = job_body(job, task, STEP_HELLO, 1);

        if (theirs && strcmp(theirs, text) != 0)
            status = compare_options(job, task, shared, err);
    }
    /* All have seen the difference, and one of them says so. */
    if (status == STATUS_USAGE && !job->refusal && !job_speaks_at(job, STEP_HELLO))
        err->text[0] = '\0';
    free(text);
    json_decref(shared);
    return status;
}
