/* Holds each node's hardware to --expect and to its twins, as a run does, and notes how else it
 * differs from most nodes'. */
#include <math.h>
#include <stdlib.h>

#include "stress/base/units.h"
#include "stress/fleet/judging.h"
#include "stress/result/hardware/contract.h"

#define MAX_ROW_NOTES 16

static struct shortfall shortfall_of(struct fleet *fleet, const char *node,
                                     const struct judgment *judgment)
{
    const struct part *const part = &judgment->reason.part;
    struct sentence place = {""};

    SAY(&place, "%s%s%s", node, *part->place ? " " : "",
        *part->device ? part->device : part->place);
    return (struct shortfall){
        judgment->verdict,
        texts_keep(&fleet->texts,
                   fleet->criteria.words(&judgment->reason, fleet->criteria.expect).text),
        texts_keep(&fleet->texts, place.text)};
}

struct checked_run {
    struct fleet *fleet;
    struct digest *digest;
};

static void keep_unmet(void *context, const struct judgment *judgment)
{
    const struct checked_run *const run = context;
    struct digest *const digest = run->digest;

    /* Some values, such as a GPU's PCIe link, are saved only at the end of a run. */
    if (judgment->reason.code == REASON_UNTOLD && !digest->finished)
        return;
    if (!digest->unmet)
        digest->unmet = texts_allocate(&run->fleet->texts, MAX_NODE_UNMET, sizeof *digest->unmet);
    /* The last place is kept for a failure. */
    if (digest->unmet &&
        digest->unmet_count < MAX_NODE_UNMET - (size_t)(judgment->verdict != VERDICT_FAIL))
        digest->unmet[digest->unmet_count++] = shortfall_of(run->fleet, digest->name, judgment);
}

static void read_saved(const char *saved, struct expectation *expect,
                       enum status (*read)(struct expectation *, const char *, struct error *))
{
    struct expect_text list;
    struct error ignored;
    char *rest = list.text;

    text_copy(list.text, sizeof list.text, saved);
    for (char *item; (item = strsep(&rest, ",")) && *item;)
        read(expect, item, &ignored);
}

void fleet_add_hardware(struct fleet *fleet, struct digest *digest, const struct node_report *node)
{
    if (!fleet->criteria.expect)
        return;

    struct expectation own = {0};
    struct expectation expect = *fleet->criteria.expect;
    struct trait traits[MAX_TRAITS];
    /* A peak goes on after a worker is lost, and then reads low. */
    const bool ran_its_course = digest->finished && digest->code != REASON_CUT_SHORT &&
                                result_workers_finished(node->result);
    const uint32_t count = traits_of(node->result, ran_its_course, traits);

    /* Only a finished burn-in has rates. */
    if (digest->kind != REPORT_BURN_IN || !digest->finished)
        memset(expect.min_rates, 0, sizeof expect.min_rates);
    read_saved(text_at(node->report->options, "expect"), &own, expect_read);
    read_saved(text_at(node->report->options, "min_rate"), &own, expect_read_min_rate);
    contract_judge(&expect, node->result, keep_unmet, &(struct checked_run){fleet, digest});
    traits_hold_to(traits, count, &own);
    traits_hold_to(traits, count, fleet->criteria.expect);
    digest->traits = texts_allocate(&fleet->texts, count, sizeof *traits);
    digest->trait_count = digest->traits ? count : 0;
    if (digest->traits)
        memcpy(digest->traits, traits, count * sizeof *traits);
}

/* The gravest decides the row, if it is graver than the run's own verdict. */
static void hold_against_row(struct row *row, struct shortfall more)
{
    const struct digest *const run = row->run;
    const enum verdict own = run->drain || !run->drill ? run->verdict : VERDICT_INCOMPLETE;
    struct shortfall other = more;

    if (more.verdict > own && more.verdict > row->shortfall.verdict) {
        other = row->shortfall;
        row->shortfall = more;
    }
    if (other.reason && json_array_size(row->notes) < MAX_ROW_NOTES &&
        !strstr(run->reason, other.reason))
        row_note(row, "%s", other.reason);
}

/* Unless the comparison with like nodes has already listed the same figure as an outlier. */
static void add_slow_path(struct judging *judging, struct row *row, const struct reason *reason)
{
    struct texts *const texts = &judging->fleet->texts;
    const struct part *const part = &reason->part;
    const enum path_kind kind = (enum path_kind)reason->values[2];
    const struct sample sample = {path_metric(texts, kind),
                                  texts_keep(texts, *part->device ? part->device : part->place),
                                  texts_keep(texts, part->pci), (double)reason->values[0],
                                  .scale.unit = (uint8_t)path_unit(kind)};

    for (size_t i = 0; i < row->outlier_count; i++) {
        if (row->outliers[i].sample.metric == sample.metric &&
            row->outliers[i].sample.value == sample.value)
            return;
    }
    row_add_outlier(judging, row, &(struct outlier){sample, (double)reason->values[1], false});
}

static void hold_unlike(void *context, const struct judgment *judgment)
{
    struct judging *const judging = context;
    struct row *const row = &judging->rows[judgment->reason.nodes[0]];

    if (judgment->reason.code == REASON_SLOW_PATH) {
        add_slow_path(judging, row, &judgment->reason);
        return;
    }
    row->unlike_others |= judgment->reason.part.kind == PART_NODE;
    hold_against_row(row, shortfall_of(judging->fleet, row->name, judgment));
}

void judge_twins(struct judging *judging, judgment_sink *sink, void *context)
{
    size_t count = 0;

    for (size_t i = 0; i < judging->present; i++)
        count += judging->rows[i].run->trait_count;

    struct trait *const traits = texts_allocate(&judging->fleet->texts, count, sizeof *traits);
    if (!traits)
        return;
    count = 0;
    for (size_t i = 0; i < judging->present; i++) {
        for (size_t j = 0; j < judging->rows[i].run->trait_count; j++) {
            traits[count] = judging->rows[i].run->traits[j];
            traits[count++].node = (uint32_t)i;
        }
    }
    twins_judge(traits, count, sink, context);
    free(traits);
}

/* Firmware keeps more on some nodes; one DIMM of 32 is 3%. */
#define LIKE_MEMORY_SHARE 0.02

struct feature {
    const char *text; /* NULL if unknown */
    double number;
};

enum feature_kind {
    FEATURE_CPU,
    FEATURE_MEMORY,
    FEATURE_GPUS,
    FEATURE_FACTS, /* one for each, from FACT_THREADS on */
    FEATURE_KIND_COUNT = FEATURE_FACTS + FACT_COUNT - FACT_THREADS
};

static enum fact fact_behind(enum feature_kind kind)
{
    return (enum fact)(kind - FEATURE_FACTS + FACT_THREADS);
}

static struct feature feature_of(const struct row *row, enum feature_kind kind)
{
    const struct digest *const run = row->run;

    if (kind >= FEATURE_FACTS) {
        const char *const text = row->facts ? row->facts[fact_behind(kind)] : "";

        return (struct feature){*text ? text : NULL, 0};
    }
    if (kind == FEATURE_CPU)
        return (struct feature){*run->cpu ? run->cpu : NULL, 0};
    if (kind == FEATURE_MEMORY)
        return (struct feature){run->sizes[SIZE_INSTALLED] > 0 ? "" : NULL,
                                run->sizes[SIZE_INSTALLED]};
    return (struct feature){run->gpus >= 0 ? "" : NULL, run->gpus};
}

static bool are_alike(struct feature a, struct feature b)
{
    return a.text && b.text && strcmp(a.text, b.text) == 0 &&
           fabs(a.number - b.number) <= b.number * LIKE_MEMORY_SHARE;
}

/* Boyer and Moore's vote. Unknown if more than half of the nodes do not agree. */
static struct feature majority_of(const struct judging *judging, enum feature_kind kind)
{
    struct feature leader = {0};
    size_t lead = 0;
    size_t known = 0;
    size_t votes = 0;

    for (size_t i = 0; i < judging->present; i++) {
        const struct feature feature = feature_of(&judging->rows[i], kind);

        if (!feature.text)
            continue;
        known++;
        leader = lead == 0 ? feature : leader;
        lead = are_alike(feature, leader) ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < judging->present; i++)
        votes += are_alike(feature_of(&judging->rows[i], kind), leader);
    return 2 * votes > known ? leader : (struct feature){0};
}

static void note_difference(struct row *row, enum feature_kind kind, struct feature own,
                            struct feature usual)
{
    if (kind >= FEATURE_FACTS)
        row_note(row, "%s: %s, where most nodes have %s", fact_name(fact_behind(kind)), own.text,
                 usual.text);
    else if (kind == FEATURE_CPU)
        row_note(row, "its CPU is %s, where most nodes have %s", own.text, usual.text);
    else if (kind == FEATURE_MEMORY)
        row_note(row, "it has %s of memory, where most nodes have %s",
                 show_size((uint64_t)fmin(own.number, 1e18)).text,
                 show_size((uint64_t)fmin(usual.number, 1e18)).text);
    else
        row_note(row, "it has %g GPUs, where most nodes have %g", own.number, usual.number);
}

static void note_differences(struct judging *judging)
{
    for (enum feature_kind kind = 0; kind < FEATURE_KIND_COUNT; kind++) {
        const struct feature usual = majority_of(judging, kind);

        for (size_t i = 0; i < judging->present && usual.text; i++) {
            const struct feature own = feature_of(&judging->rows[i], kind);
            /* The comparison with twins has said that already. */
            const bool said =
                (kind == FEATURE_MEMORY || kind == FEATURE_GPUS) && judging->rows[i].unlike_others;

            if (own.text && !are_alike(own, usual) && !said)
                note_difference(&judging->rows[i], kind, own, usual);
        }
    }
}

void compare_hardware(struct judging *judging)
{
    for (struct row *row = judging->rows; row < judging->rows + judging->present; row++) {
        for (size_t i = 0; i < row->run->unmet_count; i++)
            hold_against_row(row, row->run->unmet[i]);
    }
    judge_twins(judging, hold_unlike, judging);
    note_differences(judging);
}
