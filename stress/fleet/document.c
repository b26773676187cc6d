/* Each node's state, the fleet's verdict, and the document that holds them. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "stress/base/text.h"
#include "stress/base/util.h"
#include "stress/fleet/hostlist.h"
#include "stress/fleet/jobs.h"
#include "stress/fleet/judging.h"
#include "stress/result/json.h"

/* The worst first. */
enum state {
    STATE_FAIL,
    STATE_DRILL,
    STATE_MISSING,
    STATE_SLOW,
    STATE_INCOMPLETE,
    STATE_PASS,
    STATE_COUNT
};

static const struct {
    const char *name;
    enum verdict verdict;
    const char *phrase;
} states[STATE_COUNT] = {
    [STATE_FAIL] = {"fail", VERDICT_FAIL, "failed"},
    [STATE_DRILL] = {"drill", VERDICT_FAIL, "failed only by injected faults"},
    [STATE_MISSING] = {"missing", VERDICT_INCOMPLETE, "missing"},
    [STATE_SLOW] = {"slow", VERDICT_INCOMPLETE, "slow"},
    [STATE_INCOMPLETE] = {"incomplete", VERDICT_INCOMPLETE, "incomplete"},
    [STATE_PASS] = {"pass", VERDICT_PASS, "passed"},
};

static bool passed_burn_in(const struct digest *run)
{
    return run->verdict == VERDICT_PASS && run->kind == REPORT_BURN_IN;
}

static enum state state_of(const struct row *row)
{
    const struct digest *const run = row->run;

    if (!run)
        return STATE_MISSING;
    if (row->shortfall.verdict == VERDICT_FAIL)
        return STATE_FAIL;
    if (run->verdict == VERDICT_FAIL)
        return run->drain ? STATE_FAIL : STATE_DRILL;
    if (row->shortfall.reason)
        return STATE_INCOMPLETE;
    if (row->outlier_count > 0 && run->verdict == VERDICT_PASS)
        return STATE_SLOW;
    return passed_burn_in(run) && !row->unmatched ? STATE_PASS : STATE_INCOMPLETE;
}

static double speed_of(const struct outlier *outlier)
{
    return relative_speed(outlier->sample.value, outlier->median, outlier->sample.scale.unit);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *const a = left;
    const struct row *const b = right;

    if (state_of(a) != state_of(b))
        return state_of(a) < state_of(b) ? -1 : 1;
    if (state_of(a) == STATE_SLOW && speed_of(a->outliers) != speed_of(b->outliers))
        return speed_of(a->outliers) < speed_of(b->outliers) ? -1 : 1;
    return strverscmp(a->name, b->name);
}

/* Of its latest run, which need not be the one that counts. */
static const struct run_progress *progress_in(const struct row *row)
{
    static const struct run_progress none;

    return row->run_count > 0 ? &row->runs[row->run_count - 1].progress : &none;
}

/* Whether a row's reason says how far its unfinished run has come. Otherwise a note says that. */
static bool progress_is_reason(const struct row *row)
{
    return row->run && &row->run->progress == progress_in(row) && !row->shortfall.reason &&
           row->run->progress.stage != RUN_ENDED && row->run->code == REASON_UNFINISHED &&
           row->run->verdict == VERDICT_INCOMPLETE && !row->run->suspect;
}

static struct sentence reason_of(const struct row *row)
{
    const struct digest *const run = row->run;
    struct sentence reason = {""};

    if (!run) {
        SAY(&reason, "it left no report");
    } else if (progress_is_reason(row)) {
        reason = progress_sentence(progress_in(row));
    } else if (row->shortfall.reason) {
        SAY(&reason, "%s", row->shortfall.reason);
    } else if (state_of(row) == STATE_SLOW) {
        const struct outlier *const worst = row->outliers;
        const char *const unit = unit_shown_in(worst->sample.scale.unit);

        SAY(&reason, "%s: %s, %.0f%% slower than the %s's median of %s", worst->sample.metric,
            show_rate(worst->sample.value, unit).text, fmin(100 * (1 - speed_of(worst)), 99),
            worst->against_baseline ? "baseline" : "fleet", show_rate(worst->median, unit).text);
        if (row->outliers_total > 1)
            SAY(&reason, " (%zu slow figures in all)", row->outliers_total);
    } else if (passed_burn_in(run) && row->unmatched) {
        SAY(&reason, "%s", row->unmatched);
    } else if (run->kind != REPORT_BURN_IN && state_of(row) == STATE_INCOMPLETE && !run->suspect &&
               !run->postdated) {
        SAY(&reason, "no burn-in; its %s says %s: %s", report_kind_name(run->kind),
            verdict_name(run->verdict), run->reason);
    } else {
        SAY(&reason, "%s%s%s", run->kind == REPORT_BURN_IN ? "" : report_kind_name(run->kind),
            run->kind == REPORT_BURN_IN ? "" : ": ", run->reason);
    }
    return reason;
}

/* A node's own figure is slow because of a device, if that of a device is slow too. */
static struct sentence part_of(const struct row *row)
{
    struct sentence part = {""};

    if (state_of(row) != STATE_SLOW)
        SAY(&part, "%s", row->shortfall.reason ? row->shortfall.part : row->run ? row->part : "");
    for (size_t i = 0; i < row->outlier_count && state_of(row) == STATE_SLOW && !*part.text; i++) {
        const struct sample *const sample = &row->outliers[i].sample;

        SAY(&part, *sample->pci ? "%s [%s]" : "%s%s", sample->device, sample->pci);
    }
    return part;
}

static json_t *outliers_json(const struct row *row)
{
    json_t *const list = json_array();

    for (size_t i = 0; i < row->outlier_count; i++) {
        const struct outlier *const outlier = &row->outliers[i];
        const struct sample *const sample = &outlier->sample;

        json_array_append_new(
            list, json_pack("{so ss so sf sf ss}", "metric", json_text(sample->metric), "unit",
                            unit_name(sample->scale.unit), "device", json_text(sample->device),
                            "value", sample->value, "median", outlier->median, "against",
                            outlier->against_baseline ? "baseline" : "fleet"));
    }
    return list;
}

static json_t *earlier_json(const struct digest *run)
{
    if (!run)
        return json_null();
    return json_pack("{ss so so so}", "verdict", verdict_name(run->verdict), "started",
                     json_text(run->started), "run_id", json_text(run->run_id), "reason",
                     json_text(run->reason));
}

static json_t *warnings_json(const struct digest *run)
{
    json_t *const list = json_array();

    for (size_t i = 0; i < run->warning_count; i++)
        json_array_append_new(list, json_text(run->warnings[i]));
    if (run->warnings_total > run->warning_count)
        json_array_append_new(list, json_sprintf("%zu more in the node's report",
                                                 run->warnings_total - run->warning_count));
    return list;
}

static json_t *blame_json(const struct judging *judging)
{
    json_t *const list = json_array();

    for (size_t i = 0; i < judging->blame_count; i++) {
        const struct job_blame *const entry = judging->blame[i];

        json_array_append_new(
            list, json_pack("{ss s[ss*] so so sb ss}", "kind", blame_kind_name(entry->kind),
                            "nodes", entry->nodes[0], entry->nodes[1], "part",
                            json_text(entry->part), "reason", json_text(entry->reason), "injected",
                            entry->injected, "run_id", entry->run_id));
    }
    return list;
}

static const char *listed_name(const struct row *row)
{
    return row->expected_as ? row->expected_as : row->name;
}

static json_t *row_json(const struct row *row)
{
    static const struct digest no_run;
    const struct digest *const run = row->run ? row->run : &no_run;
    const enum state state = state_of(row);
    json_t *const object = json_object();

    PUT(object, "name", json_text(row->name));
    PUT(object, "listed_as", json_text(listed_name(row)));
    PUT(object, "verdict", json_text(verdict_name(states[state].verdict)));
    PUT(object, "state", json_text(states[state].name));
    PUT(object, "part", json_text(part_of(row).text));
    PUT(object, "reason", json_text(reason_of(row).text));
    PUT(object, "drain", json_boolean(state == STATE_FAIL));
    PUT(object, "command", json_text(row->run ? report_kind_name(run->kind) : NULL));
    PUT(object, "run_id", json_text(run->run_id));
    PUT(object, "started", json_text(run->started));
    PUT(object, "seconds", amount_json(run->seconds));
    PUT(object, "file", json_text(run->file));
    PUT(object, "serial", json_text(run->serial));
    PUT(object, "tested", json_text(run->tested));
    PUT(object, "progress", progress_json(progress_in(row)));
    PUT(object, "warnings", warnings_json(run));
    PUT(object, "to_clear", row->to_clear ? json_incref(row->to_clear) : json_array());
    PUT(object, "group", row->group < 0 ? json_null() : json_integer(row->group));
    PUT(object, "measured_group",
        row->measured_group < 0 ? json_null() : json_integer(row->measured_group));
    PUT(object, "rates", row->rates ? json_incref(row->rates) : json_object());
    PUT(object, "outliers", outliers_json(row));
    PUT(object, "earlier", earlier_json(row->earlier));
    PUT(object, "notes", row->notes ? json_incref(row->notes) : json_array());
    PUT(object, "series", json_null());
    return object;
}

static json_t *flaw_json(const char *node, const struct flaw *flaw)
{
    json_t *const object =
        json_pack("{so so so so so}", "node", json_text(node), "device", json_text(flaw->device),
                  "class", json_text(flaw->class), "workload", json_text(flaw->workload), "block",
                  flaw->block < 0 ? json_null() : json_integer(flaw->block));

    for (uint32_t i = 0; i < COUNT_OF(flaw_words); i++) {
        const int digits = i < 2 ? 1 : 16; /* places, then data words */

        PUT(object, flaw_words[i],
            flaw->known[i] ? json_sprintf("0x%0*" PRIx64, digits, flaw->words[i]) : json_null());
    }
    PUT(object, "injected", json_boolean(flaw->injected));
    return object;
}

/* Each node has a fair share of the room, and real findings come first. */
static void put_findings(json_t *document, const struct judging *judging)
{
    json_t *const list = json_array();
    size_t total = 0;
    size_t nodes = 0;

    for (size_t i = 0; i < judging->row_count; i++) {
        const size_t own = judging->rows[i].run ? judging->rows[i].run->flaws_total : 0;

        total += own;
        nodes += own > 0;
    }
    for (size_t i = 0; i < 2 * judging->row_count && nodes > 0; i++) {
        const struct digest *const run = judging->rows[i % judging->row_count].run;
        size_t share = total > MAX_FLEET_FINDINGS ? max_u64(1, MAX_FLEET_FINDINGS / nodes) : total;

        share = min_u64(share, MAX_FLEET_FINDINGS - json_array_size(list));
        for (size_t j = 0; run && j < run->flaw_count && share > 0; j++) {
            if (run->flaws[j].injected == (i >= judging->row_count)) {
                json_array_append_new(list, flaw_json(run->name, &run->flaws[j]));
                share--;
            }
        }
    }
    PUT(document, "findings", list);
    PUT(document, "findings_total", json_count(total));
}

static json_t *paths_json(const struct judging *judging)
{
    json_t *const list = json_array();

    for (size_t i = 0; i < judging->row_count; i++) {
        const struct digest *const run = judging->rows[i].run;

        if (run && json_array_size(list) + run->path_count > MAX_FLEET_PATHS)
            break;
        for (size_t j = 0; run && j < run->path_count; j++) {
            struct path_result path = run->paths[j];

            path.node = run->name;
            json_array_append_new(list, path_to_json(&path));
        }
    }
    return list;
}

static bool has_failed(const struct row *row)
{
    return state_of(row) == STATE_FAIL;
}

static bool has_not_passed(const struct row *row)
{
    return state_of(row) != STATE_PASS;
}

static bool has_warnings(const struct row *row)
{
    return row->run && row->run->warning_count > 0;
}

static json_t *hostlist_json(const struct judging *judging, bool (*belongs)(const struct row *row))
{
    const char **const names =
        texts_allocate(&judging->fleet->texts, judging->row_count, sizeof *names);
    size_t count = 0;

    for (size_t i = 0; i < judging->row_count && names; i++) {
        if (belongs(&judging->rows[i]))
            names[count++] = listed_name(&judging->rows[i]);
    }

    char *const text = names ? hostlist_format(names, count) : NULL;
    json_t *const list = json_string(text);
    judging->fleet->texts.starved |= !list;
    free(text);
    free(names);
    return list;
}

static int compare_texts(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sorted, since threads read the files in any order. Those with a cause are objects. */
static json_t *files_json(struct texts *texts, json_t *files)
{
    const char **const names = texts_allocate(texts, json_object_size(files), sizeof *names);
    json_t *const list = json_array();
    const char *name = NULL;
    json_t *cause = NULL;
    size_t count = 0;

    if (!names)
        return list;
    json_object_foreach(files, name, cause)
    {
        names[count++] = name;
    }
    qsort(names, count, sizeof *names, compare_texts);
    for (size_t i = 0; i < count; i++) {
        cause = json_object_get(files, names[i]);
        json_array_append_new(
            list, json_is_null(cause)
                      ? json_text(names[i])
                      : json_pack("{so sO}", "file", json_text(names[i]), "cause", cause));
    }
    free(names);
    return list;
}

struct fleet_summary {
    enum verdict verdict;
    struct sentence reason;
};

static void say_count(struct fleet_summary *summary, enum verdict verdict, size_t count,
                      const char *one, const char *many)
{
    if (count == 0)
        return;
    SAY(&summary->reason, "; %zu %s", count, count == 1 ? one : many);
    summary->verdict = verdict > summary->verdict ? verdict : summary->verdict;
}

static void say_running(const struct judging *judging, struct sentence *reason)
{
    uint64_t left_ms = 0;
    size_t count = 0;

    for (size_t i = 0; i < judging->row_count; i++) {
        const struct run_progress *const progress = progress_in(&judging->rows[i]);

        count += is_running(progress);
        left_ms = max_u64(left_ms, is_running(progress) ? time_left_ms(progress) : 0);
    }
    if (count > 0)
        SAY(reason, "; %zu still running", count);
    if (left_ms > 0)
        SAY(reason, ", with up to %s left", show_duration(left_ms).text);
}

static struct fleet_summary judge_fleet(const struct judging *judging,
                                        const size_t counts[STATE_COUNT])
{
    struct fleet_summary summary = {.verdict = judging->gap_verdict};
    struct sentence *const reason = &summary.reason;
    size_t links = 0;
    size_t doubts = 0;

    for (enum state state = 0; state < STATE_COUNT; state++) {
        if (counts[state] == 0)
            continue;
        if (*reason->text)
            SAY(reason, ", %zu %s", counts[state], states[state].phrase);
        else
            SAY(reason, "%zu of %zu node%s %s", counts[state], judging->row_count,
                judging->row_count == 1 ? "" : "s", states[state].phrase);
        if (states[state].verdict > summary.verdict)
            summary.verdict = states[state].verdict;
    }
    if (judging->row_count == 0) {
        SAY(reason, "no report was read");
        summary.verdict = VERDICT_INCOMPLETE;
    }
    for (size_t i = 0; i < judging->blame_count; i++) {
        links += judging->blame[i]->kind == BLAME_LINK;
        doubts += judging->blame[i]->kind != BLAME_LINK && !blame_is_certain(judging->blame[i]);
    }
    say_count(&summary, VERDICT_FAIL, links, "bad link", "bad links");
    say_count(&summary, VERDICT_FAIL, doubts, "undecided fault", "undecided faults");
    say_count(&summary, VERDICT_INCOMPLETE, json_object_size(judging->fleet->unreadable),
              "unreadable file", "unreadable files");
    if (json_array_size(judging->gaps) > 0)
        SAY(reason, "; %s", text_of(json_array_get(judging->gaps, 0)));
    say_running(judging, reason);
    return summary;
}

json_t *document_of(struct judging *judging)
{
    struct fleet *const fleet = judging->fleet;
    json_t *const links = links_json(judging);
    json_t *const document = json_object();
    json_t *const rows = json_array();
    json_t *const missing = json_array();
    json_t *const counters = json_pack("{sI sI}", "reports", (json_int_t)fleet->reports, "nodes",
                                       (json_int_t)judging->row_count);
    size_t counts[STATE_COUNT] = {0};

    qsort(judging->rows, judging->row_count, sizeof *judging->rows, compare_rows);
    for (struct row *row = judging->rows; row < judging->rows + judging->row_count; row++) {
        if (is_running(progress_in(row)) && !progress_is_reason(row))
            row_note(row, "%s", progress_sentence(progress_in(row)).text);
        counts[state_of(row)]++;
        fleet->texts.starved |= json_array_append_new(rows, row_json(row)) != 0;
        if (!row->run)
            json_array_append_new(missing, json_text(row->name));
    }
    for (enum state state = 0; state < STATE_COUNT; state++)
        PUT(counters, states[state].name, json_count(counts[state]));

    const struct fleet_summary summary = judge_fleet(judging, counts);
    PUT(document, "fleet_format", json_count(FLEET_FORMAT));
    PUT(document, "version", json_text(PGSTRESS_VERSION));
    PUT(document, "verdict", json_text(verdict_name(summary.verdict)));
    PUT(document, "reason", json_text(summary.reason.text));
    PUT(document, "counts", counters);
    PUT(document, "failed", hostlist_json(judging, has_failed));
    PUT(document, "not_passed", hostlist_json(judging, has_not_passed));
    PUT(document, "warned", hostlist_json(judging, has_warnings));
    PUT(document, "missing", missing);
    PUT(document, "unreadable", files_json(&fleet->texts, fleet->unreadable));
    PUT(document, "passed_over", files_json(&fleet->texts, fleet->passed_over));
    json_object_set(document, "gaps", judging->gaps);
    PUT(document, "blame", blame_json(judging));
    json_object_set(document, "slow_links", judging->slow_links);
    PUT(document, "rows", rows);
    json_object_set(document, "groups", judging->groups);
    put_findings(document, judging);
    PUT(document, "paths", paths_json(judging));
    PUT(document, "links", links);
    return document;
}
