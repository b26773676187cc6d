/* Finds the slow among like runs. A device is held against the one in the same place on the other
 * nodes, since the places within a node may differ by design. */
#include <math.h>
#include <stdlib.h>

#include "stress/base/text.h"
#include "stress/base/util.h"
#include "stress/fleet/judging.h"
#include "stress/fleet/speed/baseline.h"
#include "stress/result/json.h"

/* Sizes are alike up to this ratio, so that a node that has lost a DIMM stays in its group. */
#define LIKE_SIZE_RATIO 1.3

/* The document takes about 1 KiB for each metric of each place in each group. These keep one file
 * full of unlike figures from using up the memory. */
#define SPARE_PLACES 50000
#define PLACES_PER_REPORT 4096

static const char *const size_names[SIZE_KIND_COUNT] = {"installed_bytes", "host_cap_bytes",
                                                        "gpu_cap_bytes"};

/* How two groups of nodes differ, from the slightest difference to the gravest. */
enum difference {
    DIFFER_IN_NOTHING,
    DIFFER_IN_SIZE,
    DIFFER_IN_OPTIONS,
    DIFFER_IN_VERSION,
    DIFFER_IN_HARDWARE,
    DIFFER_IN_COMMAND,
};

static const char *const difference_phrases[] = {
    [DIFFER_IN_SIZE] = "whose like nodes have other amounts of memory or other caps",
    [DIFFER_IN_OPTIONS] = "whose like nodes ran with other options",
    [DIFFER_IN_VERSION] = "whose like nodes ran another version of pgstress",
    [DIFFER_IN_HARDWARE] = "which has no node with like hardware and workers",
    [DIFFER_IN_COMMAND] = "which has none that passed",
};

struct member {
    struct row *row;
    const struct digest *run;
    size_t group; /* so far */
    double size;  /* by which groups are being split */
};

struct entry {
    const struct sample *sample;
    const struct member *member;
};

struct comparison {
    struct judging *judging;
    double *values;         /* scratch, with room for each entry */
    const json_t *baseline; /* the metric's, or NULL */
    json_t *one, *zero;
};

void row_add_outlier(struct judging *judging, struct row *row, const struct outlier *outlier)
{
    const double speed =
        relative_speed(outlier->sample.value, outlier->median, outlier->sample.scale.unit);
    size_t at = row->outlier_count;

    if (!row->outliers)
        row->outliers =
            texts_allocate(&judging->fleet->texts, MAX_ROW_OUTLIERS + 1, sizeof *row->outliers);
    if (!row->outliers)
        return;
    for (; at > 0; at--) {
        const struct outlier *const other = &row->outliers[at - 1];

        if (relative_speed(other->sample.value, other->median, other->sample.scale.unit) <= speed)
            break;
        row->outliers[at] = *other;
    }
    row->outliers[at] = *outlier;
    row->outlier_count = min_u64(++row->outliers_total, MAX_ROW_OUTLIERS);
}

static int compare_keys(const struct digest *a, const struct digest *b)
{
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return a->hardware != b->hardware ? strcmp(a->hardware, b->hardware)
                                      : strcmp(a->options, b->options);
}

static int compare_members(const void *left, const void *right)
{
    const struct member *const a = left;
    const struct member *const b = right;
    const int keys = compare_keys(a->run, b->run);

    if (keys != 0)
        return keys;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

static bool sizes_are_alike(double a, double b)
{
    return fmax(a, b) <= fmin(a, b) * LIKE_SIZE_RATIO;
}

/* Sorts the members by group. A group is split at each gap in a size, since fixed size classes
 * could separate two nearly equal nodes. */
static void form_groups(struct member *members, size_t count)
{
    for (enum size_kind kind = 0; kind < SIZE_KIND_COUNT; kind++) {
        struct member before = {0};
        size_t group = 0;

        for (size_t i = 0; i < count; i++)
            members[i].size = members[i].run->sizes[kind];
        qsort(members, count, sizeof *members, compare_members);
        for (size_t i = 0; i < count; i++) {
            group += i > 0 && (compare_keys(before.run, members[i].run) != 0 ||
                               before.group != members[i].group ||
                               !sizes_are_alike(before.size, members[i].size));
            before = members[i];
            members[i].group = group;
        }
    }
}

static bool same_metric(const struct entry *a, const struct entry *b)
{
    return a->sample->metric == b->sample->metric && a->sample->scale.unit == b->sample->scale.unit;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *const a = left;
    const struct entry *const b = right;

    if (a->sample->metric != b->sample->metric)
        return strverscmp(a->sample->metric, b->sample->metric);
    if (!same_metric(a, b))
        return a->sample->scale.unit - b->sample->scale.unit;
    if (a->sample->device != b->sample->device)
        return strverscmp(a->sample->device, b->sample->device);
    return (a->member > b->member) - (a->member < b->member);
}

static struct spread spread_over(const struct comparison *comparison, const struct entry *entries,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++)
        comparison->values[i] = entries[i].sample->value;
    return spread_of(comparison->values, count);
}

/* Reads one device's spread from a document. With too few nodes, its deviation is not used. */
static struct spread spread_in(const json_t *place)
{
    const double count = amount_at(place, "median") > 0 ? amount_at(place, "count") : 0;

    return (struct spread){(size_t)fmin(count, MANY_PEERS), .median = amount_at(place, "median"),
                           .deviation = count >= MIN_PEERS ? amount_at(place, "spread") : 0};
}

/* A fleet of unlike nodes has very many spreads of one value, so those share their numbers. */
static json_t *spread_json(const struct comparison *comparison, const struct spread *spread,
                           double limit)
{
    if (spread->count == 1) {
        json_t *const value = json_real(spread->median);

        return json_pack("{sO sO sO sO so so}", "count", comparison->one, "median", value, "spread",
                         comparison->zero, "min", value, "max", value, "limit", amount_json(limit));
    }
    return json_pack("{sI sf sf sf sf so}", "count", (json_int_t)spread->count, "median",
                     spread->median, "spread", spread->deviation, "min", spread->min, "max",
                     spread->max, "limit", amount_json(limit));
}

static void keep_worst_rate(const struct fleet *fleet, const struct entry *entry)
{
    const struct sample *const sample = entry->sample;
    struct row *const row = entry->member->row;

    /* A node has hundreds of measurements, and only the page needs them. */
    if (entry->member->run->kind != REPORT_BURN_IN && !fleet->detailed)
        return;
    if (!row->rates)
        row->rates = json_object();

    const double worst = amount_at(row->rates, sample->metric);
    if (worst == 0 || is_past(sample->value, worst, sample->scale.unit))
        PUT(row->rates, sample->metric, json_real(sample->value));
}

/* One metric of one place. `all` covers every place. */
static json_t *judge_place(const struct comparison *comparison, const struct entry *entries,
                           size_t count, const struct spread *all)
{
    const struct spread own = spread_over(comparison, entries, count);
    const struct spread earlier = spread_in(
        json_object_get(json_object_get(comparison->baseline, "devices"), entries->sample->device));
    const struct spread *peers = NULL;
    const struct scale scale = entries->sample->scale;
    size_t nodes = 0;
    bool twins = true;

    for (size_t i = 0; i < count; i++) {
        nodes += i == 0 || entries[i].member != entries[i - 1].member;
        twins &= entries[i].sample->like == LIKE_TWINS;
    }
    if (nodes >= MIN_PEERS && entries->sample->like != LIKE_BASELINE)
        peers = &own;
    else if (twins && all->count >= MIN_PEERS)
        peers = all;

    const double limit = peers ? slow_limit(peers, scale) : 0;
    for (size_t i = 0; i < count; i++) {
        const struct sample *const sample = entries[i].sample;
        struct row *const row = entries[i].member->row;

        keep_worst_rate(comparison->judging->fleet, &entries[i]);
        if (peers && is_past(sample->value, limit, scale.unit))
            row_add_outlier(comparison->judging, row,
                            &(struct outlier){*sample, peers->median, false});
        else if (is_past(sample->value, slow_limit(&earlier, scale), scale.unit))
            row_add_outlier(comparison->judging, row,
                            &(struct outlier){*sample, earlier.median, true});
    }
    return spread_json(comparison, &own, limit);
}

static bool has_room(struct judging *judging)
{
    const size_t most = SPARE_PLACES + PLACES_PER_REPORT * judging->fleet->reports;

    if (judging->places++ == most) {
        json_array_append_new(judging->gaps,
                              json_string("the reports have too many unlike figures to list"));
        judging->gap_verdict = (enum verdict)max_u64(judging->gap_verdict, VERDICT_INCOMPLETE);
    }
    return judging->places <= most;
}

static json_t *judge_metric(const struct comparison *comparison, const struct entry *entries,
                            size_t count)
{
    const struct spread all = spread_over(comparison, entries, count);
    const enum unit unit = entries->sample->scale.unit;
    json_t *const metric = json_pack("{so ss ss}", "name", json_text(entries->sample->metric),
                                     "unit", unit_name(unit), "shown_in", unit_shown_in(unit));
    json_t *const places = json_object();
    double loosest = 0;

    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && entries[end].sample->device == entries[first].sample->device)
            end++;

        json_t *const place = judge_place(comparison, entries + first, end - first, &all);
        const double limit = amount_at(place, "limit");
        if (limit > 0 && (loosest == 0 || is_past(limit, loosest, unit)))
            loosest = limit;
        if (has_room(comparison->judging))
            PUT(places, entries[first].sample->device, place);
        else
            json_decref(place);
    }

    json_t *const spread = spread_json(comparison, &all, loosest);
    json_object_update(metric, spread);
    json_decref(spread);
    PUT(metric, "baseline", amount_json(amount_at(comparison->baseline, "median")));
    PUT(metric, "devices", places);
    return metric;
}

static struct sentence metric_key(const char *name, const char *unit)
{
    struct sentence key;

    snprintf(key.text, sizeof key.text, "%.16s %s", unit, name);
    return key;
}

static json_t *index_metrics(struct texts *texts, const json_t *group)
{
    json_t *const index = json_object();
    json_t *metric = NULL;

    for (size_t i = 0; (metric = json_array_get(GET(group, "metrics"), i)); i++)
        texts->starved |=
            json_object_set_nocheck(
                index, metric_key(text_at(metric, "name"), text_at(metric, "unit")).text, metric) !=
            0;
    return index;
}

static json_t *judge_group(struct judging *judging, const struct member *members, size_t count,
                           const json_t *baseline)
{
    struct texts *const texts = &judging->fleet->texts;
    json_t *const metrics = json_array();
    json_t *const earlier = index_metrics(texts, baseline);
    size_t total = 0;

    for (size_t i = 0; i < count; i++)
        total += members[i].run->sample_count;

    struct entry *const entries = texts_allocate(texts, total, sizeof *entries);
    struct comparison comparison = {judging, texts_allocate(texts, total, sizeof(double)), NULL,
                                    json_integer(1), json_real(0)};
    if (!entries || !comparison.values)
        goto out;
    for (size_t i = 0, filled = 0; i < count; i++) {
        for (size_t j = 0; j < members[i].run->sample_count; j++)
            entries[filled++] = (struct entry){&members[i].run->samples[j], &members[i]};
    }
    qsort(entries, total, sizeof *entries, compare_entries);
    for (size_t first = 0, end = 1; first < total; first = end++) {
        while (end < total && same_metric(&entries[first], &entries[end]))
            end++;
        comparison.baseline = GET(earlier, metric_key(entries[first].sample->metric,
                                                      unit_name(entries[first].sample->scale.unit))
                                               .text);

        json_t *const metric = judge_metric(&comparison, entries + first, end - first);
        if (has_room(judging))
            json_array_append(metrics, metric);
        json_decref(metric);
    }
out:
    json_decref(comparison.one);
    json_decref(comparison.zero);
    json_decref(earlier);
    free(entries);
    free(comparison.values);
    return metrics;
}

static json_t *describe_group(struct texts *texts, const struct member *members, size_t count)
{
    const struct digest *const run = members->run;
    double *const sizes = texts_allocate(texts, count, sizeof *sizes);
    json_t *const group = json_pack("{ss so so sI}", "command", report_kind_name(run->kind),
                                    "hardware", json_text(run->hardware), "options",
                                    json_text(run->options), "nodes", (json_int_t)count);

    for (enum size_kind kind = 0; kind < SIZE_KIND_COUNT && sizes; kind++) {
        for (size_t i = 0; i < count; i++)
            sizes[i] = members[i].run->sizes[kind];
        PUT(group, size_names[kind], amount_json(spread_of(sizes, count).median));
    }
    free(sizes);
    return group;
}

/* The text of a group that is compared to find this kind of difference. */
static const char *key_at(struct texts *texts, const json_t *group, enum difference difference)
{
    struct sentence version;

    if (difference == DIFFER_IN_COMMAND)
        return text_at(group, "command");
    if (difference == DIFFER_IN_HARDWARE)
        return text_at(group, "hardware");
    if (difference == DIFFER_IN_OPTIONS)
        return text_at(group, "options");
    text_copy(version.text, sizeof version.text, text_at(group, "options"));
    version.text[strcspn(version.text, " ")] = '\0';
    return texts_keep(texts, version.text);
}

/* The baseline's groups, in lists within objects by command, hardware, version and options. */
static json_t *index_groups(struct texts *texts, const json_t *baseline)
{
    json_t *const index = json_object();
    json_t *entry = NULL;

    for (size_t i = 0; (entry = json_array_get(GET(baseline, "groups"), i)); i++) {
        json_t *const group = baseline_open_group(entry);
        json_t *level = index;

        for (enum difference step = DIFFER_IN_COMMAND; step > DIFFER_IN_SIZE; step--) {
            const char *const key = key_at(texts, group, step);

            if (!GET(level, key))
                json_object_set_new_nocheck(
                    level, key, step == DIFFER_IN_OPTIONS ? json_array() : json_object());
            level = GET(level, key);
        }
        texts->starved |= json_array_append(level, entry) != 0;
        json_decref(group);
    }
    return index;
}

static bool have_like_sizes(const json_t *group, const json_t *other)
{
    for (enum size_kind kind = 0; kind < SIZE_KIND_COUNT; kind++) {
        if (!sizes_are_alike(amount_at(group, size_names[kind]),
                             amount_at(other, size_names[kind])))
            return false;
    }
    return true;
}

/* A new reference, or NULL if there is none; `least` says how near the nearest came. */
static json_t *find_like_group(struct texts *texts, const json_t *index, const json_t *group,
                               enum difference *least)
{
    for (*least = DIFFER_IN_COMMAND; *least > DIFFER_IN_SIZE; --*least) {
        index = GET(index, key_at(texts, group, *least));
        if (!index)
            return NULL;
    }
    for (size_t i = 0; i < json_array_size(index); i++) {
        json_t *const other = baseline_open_group(json_array_get(index, i));

        if (have_like_sizes(group, other)) {
            *least = DIFFER_IN_NOTHING;
            return other;
        }
        json_decref(other);
    }
    return NULL;
}

/* A baseline of burn-ins is not asked about `measure`, nor the other way round, as long as it can
 * judge the node by the other. */
static void match_with_baseline(struct texts *texts, const struct member *member,
                                enum difference difference)
{
    struct row *const row = member->row;
    struct sentence cause = {""};

    row->matched |= difference == DIFFER_IN_NOTHING;
    if (difference == DIFFER_IN_NOTHING)
        return;
    SAY(&cause, "its %s was not compared with the baseline, %s",
        report_kind_name(member->run->kind), difference_phrases[difference]);
    if (difference == DIFFER_IN_COMMAND || row->unmatched)
        row_note(row, "%s", cause.text);
    else
        row->unmatched = texts_keep(texts, cause.text);
}

/* Returns whether the `baseline`, an index of groups or NULL, has its like. */
static bool add_group(struct judging *judging, const struct member *members, size_t count,
                      const json_t *baseline)
{
    json_t *const group = describe_group(&judging->fleet->texts, members, count);
    enum difference difference = DIFFER_IN_NOTHING;
    json_t *const earlier = find_like_group(&judging->fleet->texts, baseline, group, &difference);

    PUT(group, "metrics", judge_group(judging, members, count, earlier));
    for (size_t i = 0; i < count; i++) {
        struct row *const row = members[i].row;
        const char *const kind = report_kind_name(members[i].run->kind);

        if (members[i].run == row->run)
            row->group = (int)json_array_size(judging->groups);
        if (members[i].run == row->measured)
            row->measured_group = (int)json_array_size(judging->groups);
        if (baseline)
            match_with_baseline(&judging->fleet->texts, &members[i], difference);
        else if (count < MIN_PEERS && judging->present > 2 * count)
            row_note(row, "too few nodes have like hardware and options to judge its %s's speed",
                     kind);
    }
    json_array_append_new(judging->groups, group);
    json_decref(earlier);
    return difference == DIFFER_IN_NOTHING;
}

/* A run that was cut short or met errors says nothing of speed. */
static bool is_comparable(const struct digest *run, enum report_kind kind)
{
    return run && run->kind == kind && run->verdict == VERDICT_PASS && !run->drill;
}

void compare_rates(struct judging *judging, const json_t *baseline)
{
    struct member *const members =
        texts_allocate(&judging->fleet->texts, 2 * judging->present, sizeof *members);
    size_t count = 0;
    bool matched = false;

    if (!members)
        return;
    for (struct row *row = judging->rows; row < judging->rows + judging->present; row++) {
        if (is_comparable(row->run, REPORT_BURN_IN))
            members[count++] = (struct member){row, row->run, 0, 0};
        if (is_comparable(row->measured, REPORT_MEASURE))
            members[count++] = (struct member){row, row->measured, 0, 0};
    }
    form_groups(members, count);

    json_t *const index = baseline ? index_groups(&judging->fleet->texts, baseline) : NULL;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && members[end].group == members[first].group)
            end++;
        matched |= add_group(judging, members + first, end - first, index);
    }
    json_decref(index);
    for (size_t i = 0; i < count && baseline; i++) {
        if (!members[i].row->matched && !members[i].row->unmatched)
            members[i].row->unmatched = "the baseline has no passing run of the same command";
    }
    if (baseline && !matched && count > 0) {
        json_array_append_new(judging->gaps,
                              json_string("nothing was compared with the baseline, which has no "
                                          "passing run of this version, hardware and options"));
        judging->gap_verdict = judging->gap_verdict ? judging->gap_verdict : VERDICT_INCOMPLETE;
    }
    free(members);
}
