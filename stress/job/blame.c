#include "stress/job/blame.h"

#include <math.h>
#include <stdlib.h>

#include "stress/base/util.h"

/* A node's own fault would have had to pick the same partner against these odds, before the link
 * to that partner is blamed. */
#define ODDS 100.0

/* Past this many bad links, it is the node that they share. */
#define MOST_LINKS 5

/* With more faults than this, some nodes fail with several partners by chance. */
#define FEW_FAULTS 5

/* Where this many failures were to be expected, a quarter of them is not luck. */
#define TELLING_COUNT 16.0

/* All the grievances between two nodes. */
struct edge {
    struct grievance_end ends[2];
    bool found_at[2];
    bool severed;
    bool explained;
    uint32_t occasions;
};

struct suspect {
    uint32_t degree; /* edges not yet explained */
    uint32_t clean;
    uint32_t lower;    /* neighbors that failed with fewer */
    uint32_t doubtful; /* those of them to which the link would not be blamed */
    uint32_t entry;    /* 1 + its place in the output, once it is convicted */
    bool sent;
    bool received;
};

struct trial {
    struct edge *edges;
    uint32_t edge_count;
    struct suspect *suspects;
    uint32_t nodes;
    struct blame *out;
    uint32_t out_count;
    uint32_t open_edges; /* not yet explained */
    bool strict;         /* a node must stand out from chance too */
    bool widespread;     /* the failures look like one fault that many share */
};

const char *blame_kind_name(enum blame_kind kind)
{
    static const char *const names[] = {"node", "sender", "receiver", "link", "undecided"};

    return names[kind];
}

static uint64_t key_of(const struct edge *edge)
{
    return (uint64_t)edge->ends[0].node << 32 | edge->ends[1].node;
}

static int compare_edges(const void *a, const void *b)
{
    return (key_of(a) > key_of(b)) - (key_of(a) < key_of(b));
}

static void gather_edges(struct trial *trial, const struct grievance *grievances, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct grievance *const grievance = &grievances[i];
        const uint32_t side = grievance->finder.node > grievance->peer.node;
        struct edge *const edge = &trial->edges[i];

        *edge = (struct edge){.severed = grievance->severed, .occasions = grievance->occasions};
        edge->ends[side] = grievance->finder;
        edge->ends[!side] = grievance->peer;
        edge->found_at[side] = true;
    }
    qsort(trial->edges, count, sizeof *trial->edges, compare_edges);
    for (uint32_t i = 0; i < count; i++) {
        const struct edge next = trial->edges[i];
        struct edge *const last = &trial->edges[trial->edge_count - (trial->edge_count > 0)];

        if (trial->edge_count == 0 || key_of(last) != key_of(&next)) {
            trial->edges[trial->edge_count++] = next;
            continue;
        }
        for (uint32_t side = 0; side < 2; side++) {
            grievance_end_narrow(&last->ends[side], &next.ends[side]);
            last->found_at[side] |= next.found_at[side];
        }
        last->severed |= next.severed;
        last->occasions += next.occasions;
    }
}

/* Partners take turns lease by lease, so a fault in a node falls on each of them alike. */
static bool points_at_link(const struct trial *trial, const struct edge *edge)
{
    const double clean = (double)min_u64(trial->suspects[edge->ends[0].node].clean,
                                         trial->suspects[edge->ends[1].node].clean);

    return clean > 0 && (edge->severed || pow(clean + 1, edge->occasions - 1.0) >= ODDS);
}

static void count_neighbors(struct trial *trial)
{
    for (uint32_t i = 0; i < trial->nodes; i++)
        trial->suspects[i].degree = trial->suspects[i].lower = trial->suspects[i].doubtful = 0;
    trial->open_edges = 0;
    for (uint32_t i = 0; i < trial->edge_count; i++)
        trial->open_edges += !trial->edges[i].explained;
    for (uint32_t i = 0; i < 2 * trial->edge_count; i++)
        trial->suspects[trial->edges[i / 2].ends[i % 2].node].degree +=
            !trial->edges[i / 2].explained;
    for (uint32_t i = 0; i < 2 * trial->edge_count; i++) {
        const struct edge *const edge = &trial->edges[i / 2];
        struct suspect *const self = &trial->suspects[edge->ends[i % 2].node];

        if (!edge->explained && trial->suspects[edge->ends[!(i % 2)].node].degree < self->degree) {
            self->lower++;
            self->doubtful += !points_at_link(trial, edge);
        }
    }
}

/* Whether it is against the odds that any node would have so many failures, if they fell on all
 * pairs as they do on those without it. By Chernoff's bound on the binomial tail. */
static bool beats_chance(const struct trial *trial, const struct suspect *suspect)
{
    const double others = trial->nodes - 1.0;
    const double own = suspect->degree / others;
    const double usual = (trial->open_edges - suspect->degree) / (others * (others - 1) / 2);

    if (own <= usual || usual <= 0)
        return own > usual;

    const double divergence =
        own * log(own / usual) + (own < 1 ? (1 - own) * log((1 - own) / (1 - usual)) : 0);
    return others * divergence >= log(ODDS * trial->nodes);
}

/* It failed with several that did better, and a few bad links would not account for that. */
static bool stands_out(const struct trial *trial, const struct suspect *suspect)
{
    return suspect->lower >= 2 &&
           (suspect->doubtful >= 2 || suspect->lower > MOST_LINKS ||
            suspect->lower > suspect->clean) &&
           (!trial->strict || beats_chance(trial, suspect));
}

static void explain(struct trial *trial, const struct edge *edge, uint32_t side)
{
    struct suspect *const suspect = &trial->suspects[edge->ends[side].node];
    struct blame *const blame = &trial->out[suspect->entry - 1];
    struct grievance_end end = {0, blame->rank, blame->rail};

    if (blame->partners++ == 0)
        end = edge->ends[side];
    grievance_end_narrow(&end, &edge->ends[side]);
    blame->rank = end.rank;
    blame->rail = end.rail;
    blame->occasions += edge->occasions;
    blame->severed |= edge->severed;
    suspect->received |= edge->found_at[side];
    suspect->sent |= edge->found_at[!side];
    blame->kind = blame->severed || (suspect->sent && suspect->received) ? BLAME_NODE
                  : suspect->sent                                        ? BLAME_SENDER
                                                                         : BLAME_RECEIVER;
}

/* The worst go first, since they may account for all that is held against the rest. */
static bool convict_the_worst(struct trial *trial)
{
    uint32_t worst = 0;

    count_neighbors(trial);
    for (uint32_t i = 0; i < trial->nodes; i++) {
        if (stands_out(trial, &trial->suspects[i]) && trial->suspects[i].degree > worst)
            worst = trial->suspects[i].degree;
    }
    for (uint32_t i = 0; i < trial->nodes; i++) {
        if (stands_out(trial, &trial->suspects[i]) && trial->suspects[i].degree == worst) {
            trial->out[trial->out_count++] = (struct blame){.node = i, .other = i};
            trial->suspects[i].entry = trial->out_count;
        }
    }
    for (uint32_t i = 0; i < 2 * trial->edge_count; i++)
        trial->edges[i / 2].explained |=
            trial->suspects[trial->edges[i / 2].ends[i % 2].node].entry > 0;
    return worst > 0;
}

static void reopen(struct trial *trial, const struct standing *standings)
{
    trial->out_count = 0;
    for (uint32_t i = 0; i < trial->nodes; i++)
        trial->suspects[i] = (struct suspect){.clean = standings[i].clean_partners};
    for (uint32_t i = 0; i < 2 * trial->edge_count; i++) {
        struct edge *const edge = &trial->edges[i / 2];
        struct suspect *const self = &trial->suspects[edge->ends[i % 2].node];

        edge->explained =
            standings[edge->ends[0].node].faulty || standings[edge->ends[1].node].faulty;
        self->clean -= !edge->found_at[i % 2] && self->clean > 0;
    }
}

/* Bad nodes fail with each other too. Nodes behind one bad switch do not. */
static bool convicts_get_along(const struct trial *trial)
{
    const double convicts = trial->out_count;
    double edges[3] = {0}; /* by how many of their ends are convicted */

    for (const struct edge *edge = trial->edges; edge < trial->edges + trial->edge_count; edge++)
        edges[(trial->suspects[edge->ends[0].node].entry > 0) +
              (trial->suspects[edge->ends[1].node].entry > 0)]++;

    const double expected = edges[1] * (convicts - 1) / (2 * (trial->nodes - convicts));
    return expected >= TELLING_COUNT && edges[2] < expected / 4;
}

static void find_convicts(struct trial *trial, const struct standing *standings)
{
    reopen(trial, standings);
    while (convict_the_worst(trial))
        continue;
    if (trial->out_count + trial->open_edges <= FEW_FAULTS)
        return;

    const uint32_t accused = trial->out_count;
    trial->strict = true;
    reopen(trial, standings);
    while (convict_the_worst(trial))
        continue;
    if (convicts_get_along(trial))
        reopen(trial, standings);
    trial->widespread = trial->out_count < accused;
}

static void hold_trial(struct trial *trial, const struct standing *standings)
{
    find_convicts(trial, standings);
    for (uint32_t i = 0; i < trial->edge_count; i++) {
        const struct edge *const edge = &trial->edges[i];
        const uint32_t first = edge->ends[0].node;
        const uint32_t second = edge->ends[1].node;

        /* Between two bad nodes, it shows nothing about either. */
        if (!trial->suspects[first].entry != !trial->suspects[second].entry &&
            !standings[first].faulty && !standings[second].faulty)
            explain(trial, edge, trial->suspects[second].entry > 0);
        if (!edge->explained)
            trial->out[trial->out_count++] = (struct blame){
                !trial->widespread && points_at_link(trial, edge) ? BLAME_LINK : BLAME_UNDECIDED,
                edge->ends[0].node,
                edge->ends[1].node,
                1,
                VARIOUS,
                VARIOUS,
                edge->occasions,
                edge->severed};
    }
}

enum status blame_find(const struct standing *standings, uint32_t nodes,
                       const struct grievance *grievances, uint32_t count, struct blame *out,
                       uint32_t *out_count, struct error *err)
{
    struct trial trial = {
        .edges = calloc(count + 1, sizeof *trial.edges),
        .suspects = calloc(nodes, sizeof *trial.suspects),
        .nodes = nodes,
        .out = out,
    };
    const enum status status = trial.edges && trial.suspects ? STATUS_OK : FAIL_NO_HEAP(err);

    if (status == STATUS_OK) {
        gather_edges(&trial, grievances, count);
        hold_trial(&trial, standings);
    }
    *out_count = trial.out_count;
    free(trial.edges);
    free(trial.suspects);
    return status;
}
