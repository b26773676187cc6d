#include "stress/result/hardware/twins.h"

#include <stdlib.h>

#include "stress/base/random.h"

/* Firmware and a crash kernel keep a little more on some nodes. One DIMM of 64 is 1.6%. */
#define LIKE_MEMORY_PERCENT 1
#define LIKE_MEMORY_BYTES (GIB / 2)

#define SLOW_PERCENT 80
#define LEAST_RATE_TWINS 3

/* A P100 has four NVLinks and a V100 six. Later modules have twelve or more. */
#define MOST_CUBE_MESH_LINKS 6

/* Not even a brief peak falls this many times short by chance. */
#define BRIEF_PEAK_ERROR 10

static const struct {
    enum reason_code code;
    enum verdict verdict;
    enum part_kind of;
    enum expect_key excuse; /* EXPECT_KEY_COUNT: none */
} rules[TRAIT_RATE] = {
    [TRAIT_GPUS] = {REASON_FEWER_GPUS, VERDICT_INCOMPLETE, PART_NODE, EXPECT_GPUS},
    [TRAIT_NICS] = {REASON_FEWER_NICS, VERDICT_INCOMPLETE, PART_NODE, EXPECT_NICS},
    [TRAIT_MEMORY] = {REASON_LESS_MEMORY, VERDICT_INCOMPLETE, PART_NODE, EXPECT_MEMORY},
    [TRAIT_GPU_LINKS] = {REASON_FEWER_LINKS, VERDICT_FAIL, PART_GPU, EXPECT_KEY_COUNT},
    [TRAIT_PORT_RATE] = {REASON_SLOWER_PORT, VERDICT_INCOMPLETE, PART_NIC, EXPECT_NIC_RATE},
    [TRAIT_PCIE] = {REASON_LESSER_PCIE, VERDICT_INCOMPLETE, PART_GPU, EXPECT_PCIE},
};

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_pair(hash, hash_bytes(text, strlen(text)));
}

/* `context` is whatever else twins must have in common. */
static struct trait trait_of(enum trait_kind kind, const struct component *part, uint64_t amount,
                             uint64_t context)
{
    struct trait trait = {hash_text(hash_text(context, part->model), part->board), amount,
                          .kind = (uint8_t)kind, .bridged = part->bridged};

    text_copy(trait.name, sizeof trait.name, part->name);
    text_copy(trait.place, sizeof trait.place, part->place);
    return trait;
}

static const struct worker_result *worker_on(const struct result *result,
                                             const struct path_result *path)
{
    for (uint32_t i = 0; i < result->worker_count; i++) {
        const struct part *const part = &result->workers[i].part;

        if (strcmp(part->device, path_device(path)) == 0 &&
            (!path->pci[0] || strcmp(part->pci, path->pci) == 0))
            return &result->workers[i];
    }
    return NULL;
}

/* A NIC's rate also depends on its workers: how many there are, and whose memory they have. */
static uint64_t hash_workers_through(const struct result *result, const char *nic)
{
    uint64_t hash = 0;

    for (uint32_t i = 0; i < result->worker_count; i++) {
        const struct worker_result *const worker = &result->workers[i];

        if (strcmp(worker->methods.nic, nic) == 0)
            hash += hash_text(hash_text(worker->workloads, worker->part.model),
                              worker->methods.rma_path);
    }
    return hash;
}

/* If so, the node's GPUs are not all joined alike, and even its direct paths may differ. */
static bool has_pair_through_host(const struct result *result)
{
    for (uint32_t i = 0; i < result->path_count; i++) {
        if (result->paths[i].through_host)
            return true;
    }
    return false;
}

/* The boards of those GPUs join some pairs by one link and others by two. */
static bool may_be_in_cube_mesh(const struct path_result *path, const struct component *gpu)
{
    return strncmp(path->from, "cuda", strlen("cuda")) == 0 &&
           gpu->links_up <= MOST_CUBE_MESH_LINKS;
}

/* Partitions of a card differ only in the function of their PCI address. */
static bool stays_on_card(const struct result *result, const struct path_result *path)
{
    for (uint32_t i = 0; i < result->worker_count; i++) {
        const struct part *const far = &result->workers[i].part;

        if (strcmp(far->device, path->to) == 0)
            return far->pci[0] && strncmp(far->pci, path->pci, strcspn(far->pci, ".")) == 0;
    }
    return false;
}

/* Host memory has no twins: NUMA nodes may differ in their channels, and in the CPUs at work. */
static uint64_t twins_of_path(const struct result *result, const struct path_result *path)
{
    static const struct component unlisted;
    const struct worker_result *const worker = worker_on(result, path);
    const struct component *const listed =
        result_component_at(result, path->pci[0] ? path->pci : path_device(path));
    const struct component *const part = listed ? listed : &unlisted;
    const uint64_t model =
        hash_text(hash_text(hash_text(0, result->cpu), part->model), part->board);

    if (path->cpu_bound || path->uncertain || path->kind == PATH_HOST)
        return 0;
    /* A NIC that is not on the PCI bus is software, as Soft-RoCE is. A lone node's traffic does not
     * leave it. */
    if (path->kind == PATH_NIC)
        return !listed ? 0
                       : hash_pair(hash_pair(hash_text(model, part->link_layer),
                                             part->bits_per_second + (result->link_count > 0 ||
                                                                      result->node_count > 1)),
                                   hash_workers_through(result, path->from));
    /* Bridges and PCIe join some pairs of GPUs better than others. */
    if (!worker || (path->kind == PATH_PEER &&
                    (part->links_up == 0 || part->bridged || may_be_in_cube_mesh(path, part) ||
                     has_pair_through_host(result) || stays_on_card(result, path))))
        return 0;

    /* A MIG instance has less memory than its card, and less bandwidth. */
    const uint64_t like = hash_pair(hash_text(model, worker->part.model),
                                    hash_pair(worker->total_bytes / GIB, worker->workloads));
    return path->kind == PATH_PCIE ? hash_pair(like, path->rated_bytes_per_second) : like;
}

static struct trait trait_of_path(const struct result *result, const struct path_result *path)
{
    struct trait trait = {twins_of_path(result, path), path->bytes_per_second,
                          .kind = (uint8_t)(TRAIT_RATE + path->kind), .uncertain = path->uncertain};

    trait.one_partner =
        path->kind == PATH_NIC && (result->node_count == 2 || result->link_count == 1);
    text_copy(trait.name, sizeof trait.name, path_device(path));
    text_copy(trait.to, sizeof trait.to, path->kind == PATH_PEER ? path->to : "");
    text_copy(trait.place, sizeof trait.place, path->pci);
    return trait;
}

/* The GPU's own clock times it, so a busy host is no excuse. MIG instances with equal memory may
 * differ in their multiprocessors. */
static struct trait trait_of_arithmetic(const struct result *result,
                                        const struct worker_result *worker)
{
    const struct component *const card = result_component_at(result, worker->part.pci);
    const uint64_t model = hash_text(hash_text(0, card ? card->board : ""), worker->part.model);
    struct trait trait = {hash_pair(model, hash_pair(worker->total_bytes / GIB, worker->workloads)),
                          worker->peak_ops_per_second, .kind = TRAIT_ARITHMETIC};

    if (strncmp(worker->part.uuid, "MIG-", strlen("MIG-")) == 0)
        trait.twins = 0;
    text_copy(trait.name, sizeof trait.name, worker->part.device);
    text_copy(trait.place, sizeof trait.place, worker->part.pci);
    return trait;
}

static uint32_t traits_of_components(const struct result *result, const struct component *node,
                                     struct trait *out)
{
    uint32_t count = 0;
    uint32_t nics = 0;
    /* Some clouds give all their guests one model name, whatever their size. */
    const uint64_t cpus = hash_text(node->threads, result->cpu);
    /* A guest with a part of a baseboard has only the links within that part. */
    const uint64_t baseboard = hash_text(result->gpus_present, node->model);
    for (uint32_t i = 1; i < result->component_count && count < MAX_TRAITS / 4; i++) {
        const struct component *const part = &result->components[i];

        nics += part->kind == PART_NIC && !part->down;
        if (part->kind == PART_GPU && part->has_links)
            out[count++] = trait_of(TRAIT_GPU_LINKS, part, part->links_up, baseboard);
        /* Where the slot can be seen, the link is held to that, and an older slot passes. */
        if (part->kind == PART_GPU && rating_of_pcie(part->pcie) > 0) {
            out[count] = trait_of(TRAIT_PCIE, part, rating_of_pcie(part->pcie), baseboard);
            out[count++].excused = !part->pcie_in_doubt;
        }
        /* One model of card may serve both the InfiniBand fabric and slower Ethernet storage. */
        if (part->kind == PART_NIC && !part->down && part->bits_per_second > 0)
            out[count++] = trait_of(TRAIT_PORT_RATE, part, part->bits_per_second,
                                    hash_text(0, part->link_layer));
    }
    if (result->gpus_known) {
        out[count++] = trait_of(TRAIT_GPUS, node, result->gpus_present, cpus);
        out[count++] = trait_of(TRAIT_NICS, node, nics, cpus);
    }
    if (result->installed_bytes > 0)
        out[count++] = trait_of(TRAIT_MEMORY, node, result->installed_bytes, cpus);
    return count;
}

/* A floor for NICs is not meant for the loopback that a lone node uses in their place. */
static bool stands_in_for_nics(const struct result *result, const struct path_result *path)
{
    bool has_nic = false;

    for (uint32_t i = 0; i < result->component_count; i++)
        has_nic |= result->components[i].kind == PART_NIC && !result->components[i].down;
    return has_nic && path->kind == PATH_NIC && !result_component_at(result, path->from) &&
           result->link_count == 0 && result->node_count <= 1;
}

/* The tasks of a node share its memory and its NICs, and one may gain what another loses. So each
 * adds its rates in its first and last cycles, for join_tasks to add up. Returns the new count. */
static uint32_t add_cycles(const struct result *result, const struct path_result *path,
                           struct trait *out, uint32_t count)
{
    if ((path->kind != PATH_HOST && path->kind != PATH_NIC) || stands_in_for_nics(result, path))
        return count;
    for (uint8_t received = 0; received <= 1; received++) {
        struct peak peaks[SHARED_PEAKS];
        const uint32_t peak_count = path_peaks_to_share(result, path, received, peaks);

        for (uint32_t i = 0; i < peak_count && count < MAX_TRAITS; i++) {
            struct trait *const trait = &out[count++];

            *trait = trait_of_path(result, path);
            trait->amount = peak_bytes_per_second(peaks[i]);
            trait->cycle = (uint32_t)peaks[i].cycle;
            trait->of_cycle = true;
            trait->received = received;
        }
    }
    return count;
}

uint32_t traits_of(const struct result *result, bool finished, struct trait out[MAX_TRAITS])
{
    const struct component *const node = result_node_component(result);
    uint32_t count = node ? traits_of_components(result, node, out) : 0;

    for (uint32_t i = 0; finished && i < result->path_count && count < MAX_TRAITS; i++) {
        const struct path_result *const path = &result->paths[i];
        struct trait trait = trait_of_path(result, path);

        if (stands_in_for_nics(result, path)) {
            trait.amount = 0;
            trait.uncertain = true;
        }
        out[count++] = trait;
    }
    for (uint32_t i = 0; finished && i < result->worker_count && count < MAX_TRAITS; i++) {
        if (result->workers[i].peak_ops_per_second > 0)
            out[count++] = trait_of_arithmetic(result, &result->workers[i]);
    }
    for (uint32_t i = 0; finished && result->shares_node && i < result->path_count; i++)
        count = add_cycles(result, &result->paths[i], out, count);
    traits_hold_to(out, count, &result->expect);
    return count;
}

void traits_hold_to(struct trait *traits, size_t count, const struct expectation *expect)
{
    for (size_t i = 0; i < count; i++) {
        struct trait *const trait = &traits[i];

        if (trait->kind >= TRAIT_RATE && trait->kind < TRAIT_ARITHMETIC)
            trait->floor = expect->min_rates[trait->kind - TRAIT_RATE];
        trait->excused |= trait->kind >= TRAIT_RATE
                              ? trait->floor > 0
                              : rules[trait->kind].excuse < EXPECT_KEY_COUNT &&
                                    is_expected(expect, rules[trait->kind].excuse);
    }
}

bool trait_is_well_formed(const struct trait *trait)
{
    return trait->kind < TRAIT_KIND_COUNT && IS_TEXT(trait->name) && IS_TEXT(trait->to) &&
           IS_TEXT(trait->place);
}

static bool are_twins(const struct trait *a, const struct trait *b)
{
    return a->kind == b->kind && a->twins == b->twins;
}

static int compare_parts(const void *left, const void *right)
{
    const struct trait *const a = left;
    const struct trait *const b = right;

    if (a->kind != b->kind || a->node != b->node)
        return a->kind != b->kind ? ORDER(a->kind, b->kind) : ORDER(a->node, b->node);
    if (strcmp(a->place, b->place) != 0)
        return strcmp(a->place, b->place);
    /* MIG instances share an address, and the paths of host memory and of NICs have none. */
    return strcmp(a->name, b->name) != 0 ? strcmp(a->name, b->name) : strcmp(a->to, b->to);
}

static int compare_cycles(const void *left, const void *right)
{
    const struct trait *const a = left;
    const struct trait *const b = right;
    const int order = compare_parts(a, b);

    if (order != 0 || a->of_cycle != b->of_cycle)
        return order != 0 ? order : ORDER(a->of_cycle, b->of_cycle);
    return a->received != b->received ? ORDER(a->received, b->received) : ORDER(a->cycle, b->cycle);
}

void trait_state_rate(const struct trait *trait, struct result *result)
{
    for (uint32_t i = 0; i < result->path_count && trait->shared && trait->amount > 0; i++) {
        struct path_result *const path = &result->paths[i];
        struct trait own = trait_of_path(result, path);

        own.node = trait->node;
        if (compare_parts(&own, trait) == 0) {
            path->bytes_per_second = trait->amount;
            path->uncertain = trait->uncertain;
        }
    }
}

static int compare_amounts(const void *left, const void *right)
{
    const struct trait *const a = left;
    const struct trait *const b = right;

    if (!are_twins(a, b))
        return a->kind != b->kind ? ORDER(a->kind, b->kind) : ORDER(a->twins, b->twins);
    return a->amount != b->amount ? ORDER(a->amount, b->amount) : compare_parts(a, b);
}

/* Joins what a node's tasks say of one part; it is sorted by compare_cycles. A shared path has the
 * rate of its best cycle, and a NIC that of its slower direction, as in a single task. */
static struct trait join_part(const struct trait *first, const struct trait *end)
{
    struct trait joined = *first;
    uint64_t best[2] = {0}; /* sent, and received */
    uint64_t sum = 0;

    for (const struct trait *trait = first + 1; trait < end; trait++) {
        if (trait->of_cycle) {
            sum = trait->amount + (compare_cycles(trait - 1, trait) == 0 ? sum : 0);
            best[trait->received != 0] = max_u64(best[trait->received != 0], sum);
            continue;
        }
        joined.amount = max_u64(joined.amount, trait->amount);
        if (joined.kind >= TRAIT_RATE) {
            joined.twins = joined.twins && trait->twins ? joined.twins + trait->twins : 0;
            joined.uncertain |= trait->uncertain;
            joined.shared = true;
        }
    }
    joined.amount = max_u64(joined.amount, best[1] > 0 ? min_u64(best[0], best[1]) : best[0]);
    return joined;
}

/* Returns how many traits are left. */
static size_t join_tasks(struct trait *traits, size_t count)
{
    size_t kept = 0;

    qsort(traits, count, sizeof *traits, compare_cycles);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && compare_parts(&traits[first], &traits[end]) == 0)
            end++;
        traits[kept++] = join_part(traits + first, traits + end);
    }
    return kept;
}

/* The amount that one of the twins is held to. They are sorted by amount. */
static uint64_t amount_due(const struct trait *twins, size_t count, const struct trait *trait)
{
    const struct trait *const best = &twins[count - 1];

    /* What three quarters of the other nodes have at least, and two of them. */
    if (rules[trait->kind].of == PART_NODE)
        return count < 3 ? 0 : twins[count - max_u64((3 * (count - 1) + 3) / 4, 2)].amount;
    /* A card works without its bridge, and is also sold so. */
    return trait->amount == 0 && best->bridged ? 0 : best->amount;
}

static void judge_trait(const struct trait *trait, uint64_t due, judgment_sink *sink, void *context)
{
    const uint64_t slack =
        trait->kind == TRAIT_MEMORY ? due / 100 * LIKE_MEMORY_PERCENT + LIKE_MEMORY_BYTES : 0;

    if (trait->excused || trait->amount >= excess(due, slack))
        return;

    struct component component = {.kind = rules[trait->kind].of};
    text_copy(component.name, sizeof component.name, trait->name);
    text_copy(component.place, sizeof component.place, trait->place);

    struct judgment judgment = {
        rules[trait->kind].verdict,
        rules[trait->kind].verdict == VERDICT_FAIL,
        {rules[trait->kind].code, .nodes = {trait->node}, .rank = NO_RANK,
         .part = component_part(&component), .values = {trait->amount, due}},
    };
    if (trait->kind == TRAIT_GPU_LINKS)
        judgment.reason.part.kind = PART_GPU_LINK;
    if (trait->kind == TRAIT_PCIE)
        judgment.reason.part.kind = PART_PCIE_LINK;
    sink(context, &judgment);
}

static struct part part_of_rate(const struct trait *trait, enum path_kind kind)
{
    struct part part = {.numa = -1};

    if (kind == PATH_NIC) {
        part_set_nic(&part, trait->name, "");
        return part;
    }
    text_copy(part.device, sizeof part.device, trait->name);
    text_copy(part.pci, sizeof part.pci, trait->place);
    part_classify(&part);
    part.kind = kind == PATH_PCIE ? PART_PCIE_LINK : kind == PATH_PEER ? PART_GPU_LINK : part.kind;
    return part;
}

/* The twins are sorted by amount, and a slow one is in the lower half of them. */
static void judge_rate(const struct trait *twins, size_t count, const struct trait *trait,
                       judgment_sink *sink, void *context)
{
    const enum path_kind kind = (enum path_kind)(trait->kind - TRAIT_RATE);
    const bool compared = trait->twins && !trait->excused && count > LEAST_RATE_TWINS;
    const uint64_t median =
        compared ? twins[(count + 1) / 2].amount / 2 + twins[count / 2].amount / 2 : 0;
    struct judgment judgment = {VERDICT_INCOMPLETE, .reason.code = REASON_SLOW_PATH};
    struct reason *const reason = &judgment.reason;

    if (trait->amount >= max_u64(trait->floor, median / 100 * SLOW_PERCENT))
        return;
    if (trait->floor > 0 &&
        (!trait->uncertain ||
         (trait->amount > 0 && trait->amount < trait->floor / BRIEF_PEAK_ERROR)))
        judgment = (struct judgment){VERDICT_FAIL, true, .reason.code = REASON_BELOW_MIN_RATE};
    else if (trait->floor > 0)
        reason->code = REASON_RATE_UNMEASURED;
    if (judgment.verdict == VERDICT_FAIL && trait->one_partner)
        judgment = (struct judgment){VERDICT_INCOMPLETE, .reason.code = REASON_SLOW_PAIR};
    reason->nodes[0] = trait->node;
    reason->rank = NO_RANK;
    reason->part = part_of_rate(trait, kind);
    reason->values[0] = trait->amount;
    reason->values[1] = max_u64(trait->floor, median);
    reason->values[2] = kind;
    reason->values[3] = trait->one_partner;
    text_copy(reason->peer_device, sizeof reason->peer_device, trait->to);
    sink(context, &judgment);
}

size_t twins_judge(struct trait *traits, size_t count, judgment_sink *sink, void *context)
{
    if (count == 0)
        return 0;
    count = join_tasks(traits, count);
    /* The worst comes first: a GPU with no link up takes one from each of its neighbors. */
    qsort(traits, count, sizeof *traits, compare_amounts);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && are_twins(&traits[first], &traits[end]))
            end++;
        for (const struct trait *trait = traits + first; trait < traits + end; trait++) {
            if (trait->kind >= TRAIT_RATE)
                judge_rate(traits + first, end - first, trait, sink, context);
            else
                judge_trait(trait, amount_due(traits + first, end - first, trait), sink, context);
        }
    }
    return count;
}
