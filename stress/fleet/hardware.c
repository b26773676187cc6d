/* Notes nodes whose hardware differs from the majority's. A fleet may be mixed on purpose, so this
 * changes no verdict. */
#include <math.h>
#include <stdlib.h>

#include "stress/base/text.h"
#include "stress/fleet/judging.h"

/* Firmware keeps more on some nodes; one DIMM of 32 is 3%. */
#define LIKE_MEMORY_SHARE 0.02

struct trait {
    const char *text; /* NULL if unknown */
    double number;
};

enum trait_kind {
    TRAIT_CPU,
    TRAIT_MEMORY,
    TRAIT_GPUS,
    TRAIT_FACTS, /* one for each, from FACT_THREADS on */
    TRAIT_KIND_COUNT = TRAIT_FACTS + FACT_COUNT - FACT_THREADS
};

static enum fact fact_behind(enum trait_kind kind)
{
    return (enum fact)(kind - TRAIT_FACTS + FACT_THREADS);
}

static struct trait trait_of(const struct row *row, enum trait_kind kind)
{
    const struct digest *const run = row->run;

    if (kind >= TRAIT_FACTS) {
        const char *const text = row->facts ? row->facts[fact_behind(kind)] : "";

        return (struct trait){*text ? text : NULL, 0};
    }
    if (kind == TRAIT_CPU)
        return (struct trait){*run->cpu ? run->cpu : NULL, 0};
    if (kind == TRAIT_MEMORY)
        return (struct trait){run->sizes[SIZE_INSTALLED] > 0 ? "" : NULL,
                              run->sizes[SIZE_INSTALLED]};
    return (struct trait){run->gpus >= 0 ? "" : NULL, run->gpus};
}

static bool are_alike(struct trait a, struct trait b)
{
    return a.text && b.text && strcmp(a.text, b.text) == 0 &&
           fabs(a.number - b.number) <= b.number * LIKE_MEMORY_SHARE;
}

/* Boyer and Moore's vote. Unknown if more than half of the nodes do not agree. */
static struct trait majority_of(const struct judging *judging, enum trait_kind kind)
{
    struct trait leader = {0};
    size_t lead = 0;
    size_t known = 0;
    size_t votes = 0;

    for (size_t i = 0; i < judging->present; i++) {
        const struct trait trait = trait_of(&judging->rows[i], kind);

        if (!trait.text)
            continue;
        known++;
        leader = lead == 0 ? trait : leader;
        lead = are_alike(trait, leader) ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < judging->present; i++)
        votes += are_alike(trait_of(&judging->rows[i], kind), leader);
    return 2 * votes > known ? leader : (struct trait){0};
}

static void note_difference(struct row *row, enum trait_kind kind, struct trait own,
                            struct trait usual)
{
    if (kind >= TRAIT_FACTS)
        row_note(row, "%s: %s, where most nodes have %s", fact_name(fact_behind(kind)), own.text,
                 usual.text);
    else if (kind == TRAIT_CPU)
        row_note(row, "its CPU is %s, where most nodes have %s", own.text, usual.text);
    else if (kind == TRAIT_MEMORY)
        row_note(row, "it has %s of memory, where most nodes have %s",
                 show_size((uint64_t)fmin(own.number, 1e18)).text,
                 show_size((uint64_t)fmin(usual.number, 1e18)).text);
    else
        row_note(row, "it has %g GPUs, where most nodes have %g", own.number, usual.number);
}

void compare_hardware(struct judging *judging)
{
    for (enum trait_kind kind = 0; kind < TRAIT_KIND_COUNT; kind++) {
        const struct trait usual = majority_of(judging, kind);

        for (size_t i = 0; i < judging->present && usual.text; i++) {
            const struct trait own = trait_of(&judging->rows[i], kind);

            if (own.text && !are_alike(own, usual))
                note_difference(&judging->rows[i], kind, own, usual);
        }
    }
}
