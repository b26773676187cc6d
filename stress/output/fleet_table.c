#include "stress/output/fleet_table.h"

#include <math.h>

#include "stress/base/text.h"
#include "stress/base/util.h"
#include "stress/fleet/hostlist.h"
#include "stress/fleet/speed/spread.h"
#include "stress/output/summary.h"
#include "stress/output/table.h"
#include "stress/result/fields.h"

#define MAX_PART_BYTES 48 /* one long part must not push every reason aside */
#define MAX_LISTED_OTHERS 8

static const json_t *item(const json_t *object, const char *list, size_t index)
{
    return json_array_get(json_object_get(object, list), index);
}

static struct shown figure(const json_t *object, const char *key)
{
    const double value = amount_at(object, key);

    return value > 0 ? show_rate(value, text_at(object, "shown_in")) : (struct shown){"-"};
}

static void begin_aside(struct table *table)
{
    for (size_t i = 1; i < table->column_count; i++)
        table_cell(table, "%s", "");
}

static void add_row(struct table *table, const json_t *row)
{
    const json_t *const earlier = json_object_get(row, "earlier");
    const char *const part = text_at(row, "part");
    const bool fits = strlen(part) <= MAX_PART_BYTES;
    const char *const tested = text_at(row, "tested");
    const bool passed = text_is(row, "state", "pass");
    const bool running =
        true_at(json_object_get(row, "progress"), "running") && text_is(row, "state", "incomplete");
    const json_t *note = NULL;

    table_cell(table, "%s", text_at(row, "name"));
    table_cell(table, "%s", running ? "RUNNING" : show_capitals(text_at(row, "state")).text);
    table_cell(table, "%s", !fits ? "see below" : *part ? part : "-");
    table_cell(table, "%s%s%s", text_at(row, "reason"), passed && *tested ? "; " : "",
               passed ? tested : "");
    if (!fits) {
        begin_aside(table);
        table_cell(table, "part: %s", part);
    }
    if (!passed && *tested) {
        begin_aside(table);
        table_cell(table, "%s", tested);
    }
    for (size_t i = 0; (note = item(row, "warnings", i)); i++) {
        begin_aside(table);
        table_cell(table, "warning: %s", text_of(note));
    }
    for (size_t i = 0; (note = item(row, "to_clear", i)); i++) {
        begin_aside(table);
        table_cell(table, "to clear %s: %s", *text_at(note, "part") ? text_at(note, "part") : "it",
                   text_at(note, "needs"));
    }
    if (json_is_object(earlier)) {
        begin_aside(table);
        table_cell(table, "earlier, %s, %s: %s", text_at(earlier, "started"),
                   text_is(earlier, "verdict", "fail") ? "it failed" : "it was in doubt",
                   text_at(earlier, "reason"));
    }
    for (size_t i = 0; (note = item(row, "notes", i)); i++) {
        begin_aside(table);
        table_cell(table, "note: %s", text_of(note));
    }
}

static enum status print_rows(FILE *out, const json_t *document, bool brief, struct error *err)
{
    static const struct column columns[] = {{"NODE", ALIGN_LEFT},
                                            {"VERDICT", ALIGN_LEFT},
                                            {"PART", ALIGN_LEFT},
                                            {"REASON", ALIGN_LEFT}};
    const json_t *row = item(document, "rows", 0);
    struct table table;

    if (!row || (brief && text_is(row, "state", "pass")))
        return STATUS_OK;
    table_start(&table, columns, COUNT_OF(columns));
    for (size_t i = 0; (row = item(document, "rows", i)); i++) {
        if (!brief || !text_is(row, "state", "pass"))
            add_row(&table, row);
    }

    const enum status status = table_finish(&table, out, 0, err);
    fputc('\n', out);
    return status;
}

static struct shown size_at(const json_t *group, const char *key)
{
    return show_size((uint64_t)fmin(amount_at(group, key), 1e18));
}

static enum status print_group(FILE *out, const json_t *group, struct error *err)
{
    static const struct column columns[] = {{"RATE", ALIGN_LEFT},       {"MEDIAN", ALIGN_RIGHT},
                                            {"SPREAD", ALIGN_RIGHT},    {"SLOWEST", ALIGN_RIGHT},
                                            {"SLOW PAST", ALIGN_RIGHT}, {"BASELINE", ALIGN_RIGHT}};
    const double nodes = amount_at(group, "nodes");
    const json_t *metric = NULL;
    bool baseline = false;
    struct table table;

    print_line(out, "%s of %.0f node%s: %s, %s of %s host memory", text_at(group, "command"), nodes,
               nodes == 1 ? "" : "s", text_at(group, "hardware"),
               size_at(group, "host_cap_bytes").text, size_at(group, "installed_bytes").text);
    print_line(out, "  %s", text_at(group, "options"));
    for (size_t i = 0; (metric = item(group, "metrics", i)); i++)
        baseline |= amount_at(metric, "baseline") > 0;
    table_start(&table, columns, COUNT_OF(columns) - !baseline);
    for (size_t i = 0; (metric = item(group, "metrics", i)); i++) {
        const bool time = text_is(metric, "unit", unit_name(FIGURE_MICROSECONDS));

        table_cell(&table, "%s", text_at(metric, "name"));
        table_cell(&table, "%s", figure(metric, "median").text);
        table_cell(&table, "%.1f%%",
                   100 * amount_at(metric, "spread") /
                       json_number_value(json_object_get(metric, "median")));
        table_cell(&table, "%s", figure(metric, time ? "max" : "min").text);
        table_cell(&table, "%s", figure(metric, "limit").text);
        if (baseline)
            table_cell(&table, "%s", figure(metric, "baseline").text);
    }

    const enum status status = table_finish(&table, out, 2, err);
    fputc('\n', out);
    return status;
}

/* All that keeps the fleet from passing, and is no one node's. */
static void print_troubles(FILE *out, const char *prefix, const json_t *document)
{
    const json_t *entry = NULL;

    for (size_t i = 0; (entry = item(document, "blame", i)); i++) {
        const char *const other = text_of(item(entry, "nodes", 1));

        if (*other || text_is(entry, "kind", "link") || text_is(entry, "kind", "undecided"))
            print_line(out, "%s%s%s %s%s%s: %s", prefix,
                       true_at(entry, "injected") ? "injected " : "",
                       text_is(entry, "kind", "link") ? "bad link" : "undecided",
                       text_of(item(entry, "nodes", 0)), *other ? " <-> " : "", other,
                       text_at(entry, "reason"));
    }
    for (size_t i = 0; (entry = item(document, "slow_links", i)); i++)
        print_line(out, "%sslow link %s -> %s: %s, against a median of %s", prefix,
                   text_at(entry, "from"), text_at(entry, "to"), figure(entry, "value").text,
                   figure(entry, "median").text);
    for (size_t i = 0; (entry = item(document, "unreadable", i)); i++)
        print_line(out, "%sunreadable %s: %s", prefix, text_at(entry, "file"),
                   text_at(entry, "cause"));
    for (size_t i = 0; (entry = item(document, "gaps", i)); i++)
        print_line(out, "%s%s", prefix, text_of(entry));
}

static void print_passed_over(FILE *out, const char *prefix, const json_t *document, bool brief)
{
    const size_t count = json_array_size(json_object_get(document, "passed_over"));
    const size_t listed = brief ? 0 : min_u64(count, MAX_LISTED_OTHERS);

    for (size_t i = 0; i < listed; i++)
        print_line(out, "%spassed over %s: not a run's report", prefix,
                   text_of(item(document, "passed_over", i)));
    if (count > listed)
        print_line(out, "%spassed over %zu %s%s", prefix, count - listed, listed ? "more " : "",
                   count - listed == 1 ? "file that is not a run's report"
                                       : "files that are not runs' reports");
}

enum status fleet_print(FILE *out, const json_t *document, bool brief, struct error *err)
{
    enum status status = print_rows(out, document, brief, err);
    const json_t *group = NULL;

    for (size_t i = 0; !brief && status == STATUS_OK && (group = item(document, "groups", i)); i++)
        status = print_group(out, group, err);
    print_passed_over(out, "", document, brief);
    if (*text_at(document, "warned"))
        print_line(out, "health warnings on %s", text_at(document, "warned"));
    print_troubles(out, "", document);
    print_line(out, "%s: %s", show_capitals(text_at(document, "verdict")).text,
               text_at(document, "reason"));
    return status;
}

void fleet_print_list(FILE *out, FILE *aside, const json_t *document, bool only_failed)
{
    const char *const list = text_at(document, only_failed ? "failed" : "not_passed");
    const json_t *row = NULL;

    if (*list)
        fprintf(out, "%s\n", list);
    for (size_t i = 0; (row = item(document, "rows", i)); i++) {
        const bool listed = only_failed ? true_at(row, "drain") : !text_is(row, "state", "pass");
        char quoted[4 * NODE_NAME_BYTES + 2] = "";

        if (!listed || hostlist_can_hold(text_at(row, "listed_as")))
            continue;
        text_append_quoted(quoted, sizeof quoted, text_at(row, "listed_as"));
        print_line(aside,
                   "pgstress: node %s belongs on the list, but a host list cannot hold its name",
                   quoted);
    }
    print_passed_over(aside, "pgstress: ", document, true);
    print_troubles(aside, "pgstress: ", document);
    if (!item(document, "rows", 0))
        print_line(aside, "pgstress: %s", text_at(document, "reason"));
}
