/* The links between nodes: which are slow, whose fault that is, and the list for the page. */
#include <math.h>
#include <stdlib.h>

#include "stress/base/util.h"
#include "stress/fleet/judging.h"
#include "stress/result/json.h"

#define MAX_SLOW_LINKS 1024

/* Wide, since a pair meets only briefly, and some are more switches apart than others. */
static const struct {
    const char *name;
    struct scale scale;
} figures[LINK_FIGURE_COUNT] = {
    [LINK_RATE] = {"link rate", {FIGURE_BITS, 50, 75}},
    [LINK_LATENCY] = {"link latency", {FIGURE_MICROSECONDS, 75, 85}},
};

/* One figure of the links within one group. */
struct comparison {
    struct judging *judging;
    struct row *const *members; /* of the group */
    size_t count;
    enum link_figure figure;
    struct spread usual;
    double limit;
    struct ends {
        size_t links; /* in either direction */
        size_t slow;
        double slow_sum;
    } * ends; /* by row */
};

typedef void link_visitor(struct comparison *comparison, struct row *from, struct row *to,
                          const struct link *link);

/* In a short run, a pair may have timed only a few round trips, and all while one end was busy. */
static bool is_judged(enum link_figure figure, const struct digest *run)
{
    return figure != LINK_LATENCY || run->seconds >= SHORT_RUN_SECONDS;
}

/* If most links have slowed alike, none is an outlier, and each NIC's best peak may still be fast.
 * Only a baseline shows that. Within a fleet, links are compared one by one. */
void digest_add_link_medians(struct digest *digest, struct texts *texts)
{
    for (enum link_figure figure = 0; figure < LINK_FIGURE_COUNT; figure++) {
        char metric[32];

        snprintf(metric, sizeof metric, "median %s", figures[figure].name);
        if (digest->link_spreads[figure].count > 0 && is_judged(figure, digest))
            digest->samples[digest->sample_count++] =
                (struct sample){texts_keep(texts, metric), texts_keep(texts, "network"),
                                texts_keep(texts, ""),     digest->link_spreads[figure].median,
                                figures[figure].scale,     LIKE_BASELINE};
    }
}

/* From each node's own median and spread, since not all of its links are kept. */
static void find_usual(struct comparison *comparison, double *values)
{
    double *const deviations = values + comparison->count;
    size_t count = 0;

    for (size_t i = 0; i < comparison->count; i++) {
        const struct spread *const own =
            &comparison->members[i]->run->link_spreads[comparison->figure];

        if (own->count > 0 && is_judged(comparison->figure, comparison->members[i]->run)) {
            values[count] = own->median;
            deviations[count++] = own->deviation;
        }
    }
    comparison->usual = spread_of(values, count);
    /* Among three nodes, one slow link moves the medians of two. */
    comparison->usual.deviation =
        fmax(comparison->usual.deviation, spread_of(deviations, count).median);
    comparison->limit =
        count > MIN_PEERS ? slow_limit(&comparison->usual, figures[comparison->figure].scale) : 0;
}

static void visit_links(struct comparison *comparison, link_visitor *visit)
{
    const struct judging *const judging = comparison->judging;

    for (size_t member = 0; member < comparison->count; member++) {
        struct row *const from = comparison->members[member];

        for (size_t i = 0; i < from->run->link_count; i++) {
            const struct link *const link = &from->run->links[i];
            struct row *const to = find_row(judging, link->to);

            /* A link to a node that failed, or has run since, tells nothing of these two. */
            if (to && to->group == from->group && to->run->run_id == from->run->run_id &&
                link->figures[comparison->figure] > 0 && is_judged(comparison->figure, from->run))
                visit(comparison, from, to, link);
        }
    }
}

static bool is_slow(const struct comparison *comparison, double value)
{
    return is_past(value, comparison->limit, figures[comparison->figure].scale.unit);
}

static struct ends *ends_of(const struct comparison *comparison, const struct row *row)
{
    return &comparison->ends[row - comparison->judging->rows];
}

static void count_link(struct comparison *comparison, struct row *from, struct row *to,
                       const struct link *link)
{
    struct ends *const both[] = {ends_of(comparison, from), ends_of(comparison, to)};
    const double value = link->figures[comparison->figure];

    for (size_t i = 0; i < COUNT_OF(both); i++) {
        both[i]->links++;
        both[i]->slow += is_slow(comparison, value);
        both[i]->slow_sum += is_slow(comparison, value) ? value : 0;
    }
}

/* Slow with several partners, and on most of what it sends or of what it receives. */
static bool is_slow_node(const struct comparison *comparison, const struct row *row)
{
    const struct ends *const ends = ends_of(comparison, row);

    return ends->slow > 2 && 4 * ends->slow > ends->links;
}

static void add_outlier(const struct comparison *comparison, struct row *row, const char *part,
                        double value)
{
    const struct sample sample = {figures[comparison->figure].name,  part,           "", value,
                                  figures[comparison->figure].scale, LIKE_SAME_PLACE};

    row_add_outlier(comparison->judging, row,
                    &(struct outlier){sample, comparison->usual.median, false});
}

static void blame_link(struct comparison *comparison, struct row *from, struct row *to,
                       const struct link *link)
{
    struct judging *const judging = comparison->judging;
    const double value = link->figures[comparison->figure];
    const enum unit unit = figures[comparison->figure].scale.unit;
    const char *const nic = comparison->figure == LINK_RATE ? link->nic : "";
    char part[3 * NODE_NAME_BYTES];

    if (!is_slow(comparison, value) || is_slow_node(comparison, from) ||
        is_slow_node(comparison, to))
        return;
    snprintf(part, sizeof part, "%s%s%.64s -> %s", from->name, *nic ? " " : "", nic, to->name);
    add_outlier(comparison, from, texts_keep(&judging->fleet->texts, part), value);
    add_outlier(comparison, to, texts_keep(&judging->fleet->texts, part), value);
    if (json_array_size(judging->slow_links) < MAX_SLOW_LINKS)
        json_array_append_new(judging->slow_links,
                              json_pack("{ss ss ss ss ss sf sf}", "from", from->name, "to",
                                        to->name, "metric", figures[comparison->figure].name,
                                        "unit", unit_name(unit), "shown_in", unit_shown_in(unit),
                                        "value", value, "median", comparison->usual.median));
}

static void judge_links(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++)
        *ends_of(comparison, comparison->members[i]) = (struct ends){0};
    visit_links(comparison, count_link);
    visit_links(comparison, blame_link);
    for (size_t i = 0; i < comparison->count; i++) {
        struct row *const row = comparison->members[i];
        const struct ends *const ends = ends_of(comparison, row);

        if (is_slow_node(comparison, row))
            add_outlier(comparison, row, "network", ends->slow_sum / (double)ends->slow);
    }
}

static int compare_groups(const void *left, const void *right)
{
    const struct row *const a = *(struct row *const *)left;
    const struct row *const b = *(struct row *const *)right;

    return a->group != b->group ? ORDER(a->group, b->group) : ORDER(a, b);
}

void compare_links(struct judging *judging)
{
    struct texts *const texts = &judging->fleet->texts;
    double *const values = texts_allocate(texts, 2 * judging->present, sizeof *values);
    struct ends *const ends = texts_allocate(texts, judging->present, sizeof *ends);
    struct row **const members = texts_allocate(texts, judging->present, sizeof(struct row *));
    size_t count = 0;

    if (!values || !ends || !members)
        goto out;
    for (size_t i = 0; i < judging->present; i++) {
        if (judging->rows[i].group >= 0)
            members[count++] = &judging->rows[i];
    }
    qsort(members, count, sizeof(struct row *), compare_groups);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && members[end]->group == members[first]->group)
            end++;
        for (enum link_figure figure = 0; figure < LINK_FIGURE_COUNT; figure++) {
            struct comparison comparison = {judging, members + first, end - first, figure,
                                            .ends = ends};

            find_usual(&comparison, values);
            if (comparison.limit > 0)
                judge_links(&comparison);
        }
    }
out:
    free(values);
    free(ends);
    free(members);
}

json_t *links_json(const struct judging *judging)
{
    json_t *const nodes = json_array();
    json_t *const list = json_array();
    size_t total = 0;

    for (size_t i = 0; i < judging->present; i++)
        total += judging->rows[i].run->links_total;
    for (size_t i = 0; i < judging->present && total > 0 && judging->fleet->detailed; i++) {
        const struct digest *const run = judging->rows[i].run;
        const size_t share = total > MAX_FLEET_LINKS ? MAX_FLEET_LINKS / judging->present : total;

        json_array_append_new(nodes, json_text(run->name));
        for (size_t j = 0; j < min_u64(run->link_count, share); j++) {
            const struct link *const link = &run->links[j];
            const struct row *const to = find_row(judging, link->to);

            if (to)
                json_array_append_new(list, json_pack("[I I o o I]", (json_int_t)i,
                                                      (json_int_t)(to - judging->rows),
                                                      amount_json(link->figures[LINK_RATE]),
                                                      amount_json(link->figures[LINK_LATENCY]),
                                                      (json_int_t)fmin(link->errors, 1e18)));
        }
    }
    return json_pack("{sI so so}", "total", (json_int_t)total, "nodes", nodes, "list", list);
}
