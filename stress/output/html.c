/* Fills the slots of page/frame.html. The verdicts are written here, so that they need no script;
 * the scripts draw the charts from the fleet's document. */
#include "stress/output/html.h"

#include <string.h>

#include "stress/base/util.h"
#include "stress/fleet/fleet.h"
#include "stress/fleet/speed/spread.h"
#include "stress/output/draft.h"
#include "stress/output/page.h"
#include "stress/result/fields.h"

#define MOST_OPEN_PASSES 12
#define MOST_OPEN_PATHS 40

/* A node's `state`, and a fleet's `verdict`. Each has a sign of its own in the style sheet. */
static const struct state {
    const char *name;
    const char *label;
} states[] = {
    {"fail", "Fail"}, {"drill", "Drill"},           {"missing", "No report"},
    {"slow", "Slow"}, {"incomplete", "Incomplete"}, {"pass", "Pass"},
};

static const struct state *state_of(const json_t *object, const char *key)
{
    static const struct state unknown = {"incomplete", "Incomplete"};

    for (size_t i = 0; i < COUNT_OF(states); i++) {
        if (text_is(object, key, states[i].name))
            return &states[i];
    }
    return &unknown;
}

/* All outside text in the markup goes through here. */
static void put_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            fprintf(out, "&#%d;", *text);
        else if ((unsigned char)*text < ' ' || *text == '\x7f')
            fputs("&#xfffd;", out);
        else
            fputc(*text, out);
    }
}

/* Nothing if there is no text. */
static void put_between(FILE *out, const char *before, const char *text, const char *after)
{
    if (!*text)
        return;
    fputs(before, out);
    put_text(out, text);
    fputs(after, out);
}

static void put_cell(FILE *out, const json_t *object, const char *key)
{
    fputs("<td>", out);
    put_text(out, text_at(object, key));
    fputs("</td>", out);
}

static const json_t *lone_row(const json_t *fleet)
{
    const json_t *const rows = json_object_get(fleet, "rows");

    return json_array_size(rows) == 1 ? json_array_get(rows, 0) : NULL;
}

static void put_subject(FILE *out, const json_t *fleet)
{
    if (lone_row(fleet))
        put_text(out, text_at(lone_row(fleet), "name"));
    else
        fprintf(out, "%zu nodes", json_array_size(json_object_get(fleet, "rows")));
}

static void put_title(FILE *out, const json_t *fleet)
{
    fprintf(out, "%s: ", state_of(fleet, "verdict")->label);
    put_subject(out, fleet);
}

static void put_banner(FILE *out, const json_t *fleet)
{
    const struct state *const verdict = state_of(fleet, "verdict");
    const json_t *const gaps = json_object_get(fleet, "gaps");

    fprintf(out, "<div class=\"banner %s\"><h1 class=\"sign\">%s</h1><div><p class=\"subject\">",
            verdict->name, verdict->label);
    put_subject(out, fleet);
    put_between(out, "</p><p>", text_at(fleet, "reason"), "");
    if (text_is(fleet, "verdict", "incomplete"))
        fputs("</p><p>Not accepted, though no part is shown to be faulty.", out);
    fputs("</p></div></div>\n", out);
    for (size_t i = 0; i < json_array_size(gaps); i++)
        put_between(out, "<p class=\"incomplete sign\">", text_of(json_array_get(gaps, i)),
                    "</p>\n");
    if (lone_row(fleet))
        return;
    fputs("<ul class=\"tiles\">", out);
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        const double count =
            json_number_value(json_object_get(json_object_get(fleet, "counts"), states[i].name));

        fprintf(out, "<li class=\"%s%s\"><b>%.0f</b><span class=\"sign\">%s</span></li>",
                states[i].name, count > 0 ? "" : " none", count, states[i].label);
    }
    fputs("</ul>\n", out);
    put_between(out, "<p class=\"hosts\">Failed <code>", text_at(fleet, "failed"), "</code></p>\n");
    put_between(out, "<p class=\"hosts\">Not passed <code>", text_at(fleet, "not_passed"),
                "</code></p>\n");
    put_between(out, "<p class=\"hosts\">Health warnings <code>", text_at(fleet, "warned"),
                "</code></p>\n");
}

static const char *serial_of_part(const json_t *row)
{
    const json_t *entry = NULL;

    for (size_t i = 0; (entry = json_array_get(json_object_get(row, "to_clear"), i)); i++) {
        if (text_is(entry, "part", text_at(row, "part")) &&
            text_is(entry, "run_id", text_at(row, "run_id")))
            return text_at(entry, "serial");
    }
    return "";
}

static void put_row(FILE *out, const json_t *row, size_t index)
{
    const struct state *const state = state_of(row, "state");
    const json_t *const notes = json_object_get(row, "notes");
    const json_t *const earlier = json_object_get(row, "earlier");
    const json_t *entry = NULL;

    fprintf(out,
            "<tr data-row=\"%zu\"><td class=\"%s\"><span class=\"sign badge\">%s</span></td><th>",
            index, state->name, state->label);
    put_text(out, text_at(row, "name"));
    put_between(out, "<small>serial ", text_at(row, "serial"), "</small>");
    fputs("</th>", out);
    fputs("<td>", out);
    put_text(out, text_at(row, "part"));
    put_between(out, "<small>serial ", serial_of_part(row), "</small>");
    fputs("</td><td>", out);
    put_text(out, text_at(row, "reason"));
    put_between(out, "<small>", text_at(row, "tested"), "</small>");
    for (size_t i = 0; (entry = json_array_get(json_object_get(row, "warnings"), i)); i++)
        put_between(out, "<small class=\"warning\">warning: ", text_of(entry), "</small>");
    for (size_t i = 0; (entry = json_array_get(json_object_get(row, "to_clear"), i)); i++) {
        fputs("<small>to clear ", out);
        put_text(out, *text_at(entry, "part") ? text_at(entry, "part") : "it");
        put_between(out, " (serial ", text_at(entry, "serial"), ")");
        put_between(out, ": ", text_at(entry, "needs"), "");
        fputs("</small>", out);
    }
    for (size_t i = 0; i < json_array_size(notes); i++)
        put_between(out, "<small>", text_of(json_array_get(notes, i)), "</small>");
    if (json_is_object(earlier)) {
        put_between(out, "<small>earlier run: ", state_of(earlier, "verdict")->name, "");
        put_between(out, " at ", text_at(earlier, "started"), "");
        put_between(out, ": ", text_at(earlier, "reason"), "");
        fputs("</small>", out);
    }
    fputs("</td>", out);
    put_cell(out, row, "started");
    fputs("</tr>\n", out);
}

static void put_rows(FILE *out, const json_t *fleet, bool passed)
{
    const json_t *const rows = json_object_get(fleet, "rows");
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(rows); i++)
        count += text_is(json_array_get(rows, i), "state", "pass") == passed;
    if (count == 0)
        return;
    fprintf(out, "<details%s><summary>%zu node%s %s</summary>",
            passed && count > MOST_OPEN_PASSES ? "" : " open", count, count == 1 ? "" : "s",
            passed ? "passed" : "did not pass");
    fputs("<div class=\"scroll\"><table class=\"nodes\"><thead><tr><th>Verdict</th><th>Node</th>"
          "<th>Part</th><th>Reason</th><th>Started</th></tr></thead><tbody>\n",
          out);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (text_is(json_array_get(rows, i), "state", "pass") == passed)
            put_row(out, json_array_get(rows, i), i);
    }
    fputs("</tbody></table></div></details>\n", out);
}

static void put_unreadable(FILE *out, const json_t *file)
{
    put_cell(out, file, "file");
    put_cell(out, file, "cause");
}

static void put_passed_over(FILE *out, const json_t *file)
{
    put_between(out, "<td>", text_of(file), "</td>");
}

static void put_blame(FILE *out, const json_t *blame)
{
    fputs("<td>", out);
    put_text(out, text_at(blame, "kind"));
    fputs(true_at(blame, "injected") ? " (injected)</td>" : "</td>", out);
    put_cell(out, blame, "part");
    put_cell(out, blame, "reason");
}

static void put_figure(FILE *out, const json_t *link, const char *key)
{
    put_between(out, "<td>", show_rate(amount_at(link, key), text_at(link, "shown_in")).text,
                "</td>");
}

static void put_slow_link(FILE *out, const json_t *link)
{
    put_cell(out, link, "from");
    put_cell(out, link, "to");
    put_figure(out, link, "value");
    put_figure(out, link, "median");
}

static void put_path(FILE *out, const json_t *path)
{
    static const char *const rates[] = {"bytes_per_second", "rated_bytes_per_second"};
    /* The kinds differ only in their unit. */
    const enum path_kind kind =
        text_is(path, "kind", path_kind_name(PATH_NIC)) ? PATH_NIC : PATH_HOST;

    put_cell(out, path, "node");
    put_cell(out, path, "kind");
    put_cell(out, path, "from");
    put_cell(out, path, "to");
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        fprintf(out, "<td>%s</td>",
                bytes_at(path, rates[i]) ? show_path_rate(kind, bytes_at(path, rates[i]), 3).text
                                         : "");
}

static void put_list(FILE *out, const json_t *list, const char *title, const char *headings,
                     void (*put_cells)(FILE *, const json_t *))
{
    if (json_array_size(list) == 0)
        return;
    fprintf(out,
            "<details%s><summary>%s: %zu</summary><div "
            "class=\"scroll\"><table><thead><tr>%s</tr></thead><tbody>\n",
            put_cells == put_path && json_array_size(list) > MOST_OPEN_PATHS ? "" : " open", title,
            json_array_size(list), headings);
    for (size_t i = 0; i < json_array_size(list); i++) {
        fputs("<tr>", out);
        put_cells(out, json_array_get(list, i));
        fputs("</tr>\n", out);
    }
    fputs("</tbody></table></div></details>\n", out);
}

static void put_verdicts(FILE *out, const json_t *fleet)
{
    put_banner(out, fleet);
    put_rows(out, fleet, false);
    put_list(out, json_object_get(fleet, "unreadable"), "Files that could not be read",
             "<th>File</th><th>Cause</th>", put_unreadable);
    put_list(out, json_object_get(fleet, "blame"), "Blame within jobs",
             "<th>Kind</th><th>Part</th><th>Reason</th>", put_blame);
    put_list(out, json_object_get(fleet, "slow_links"), "Slow links",
             "<th>From</th><th>To</th><th>Measured</th><th>Median</th>", put_slow_link);
    put_rows(out, fleet, true);
    put_list(out, json_object_get(fleet, "paths"), "Paths at their peak",
             "<th>Node</th><th>Kind</th><th>From</th><th>To</th><th>Rate</th><th>Rating</th>",
             put_path);
    put_list(out, json_object_get(fleet, "passed_over"), "Files passed over", "<th>File</th>",
             put_passed_over);
}

/* In JSON a `<` can only be inside a string, where its escape means the same. Without one, nothing
 * can end the script element that holds the data. */
static int put_data(const char *json, size_t length, void *out)
{
    for (size_t i = 0; i < length; i++) {
        if (json[i] == '<')
            fputs("\\u003c", out);
        else
            fputc_unlocked(json[i], out);
    }
    return 0;
}

/* False if it cannot be filled. */
static bool fill_slot(FILE *out, const char *slot, const json_t *fleet)
{
    static const char *const scripts[] = {page_draw_js,  page_spread_js, page_time_js,
                                          page_links_js, page_pairs_js,  page_bits_js,
                                          page_main_js};

    if (strcmp(slot, "data") == 0)
        return json_dump_callback(fleet, put_data, out, JSON_COMPACT | JSON_REAL_PRECISION(6)) == 0;
    if (strcmp(slot, "title") == 0) {
        put_title(out, fleet);
    } else if (strcmp(slot, "version") == 0) {
        put_text(out, text_at(fleet, "version"));
    } else if (strcmp(slot, "style") == 0) {
        fputs(page_style_css, out);
    } else if (strcmp(slot, "verdicts") == 0) {
        put_verdicts(out, fleet);
    } else if (strcmp(slot, "scripts") == 0) {
        for (size_t i = 0; i < COUNT_OF(scripts); i++)
            fputs(scripts[i], out);
    } else {
        return false;
    }
    return true;
}

char *html_page(const json_t *fleet)
{
    struct draft draft;
    FILE *const out = draft_open(&draft);
    const char *at = page_frame_html;

    if (!out)
        return NULL;
    for (const char *mark = NULL; (mark = strstr(at, "{{"));) {
        char slot[16] = "";

        fwrite(at, 1, (size_t)(mark - at), out);
        sscanf(mark, "{{%15[a-z]", slot);
        draft.spoiled |= !fill_slot(out, slot, fleet);
        at = mark + strlen("{{}}") + strlen(slot);
    }
    fputs(at, out);
    return draft_close(&draft);
}

char *html_page_of_report(const struct report *report)
{
    json_t *const fleet = fleet_of_report(report);
    char *const page = fleet ? html_page(fleet) : NULL;

    json_decref(fleet);
    return page;
}
