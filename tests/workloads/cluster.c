#include "tests/workloads/cluster.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "devices/host/host.h"
#include "faults/wrappers.h"
#include "stress/comm/peers.h"
#include "stress/pool/mapping.h"
#include "stress/workloads/puts/layout.h"

#define MAX_FOUND 16384
#define DURATION_MS 400
#define TURNS_PER_SLICE 8

/* Replaces the C library's. There is no other thread to wait for, and on a busy machine each poll
 * of the opaque device would give away a whole time slice. */
int sched_yield(void)
{
    return 0;
}

static void take_finding(struct sink *sink, const struct finding *finding)
{
    const struct node *const finder = CONTAINER_OF(sink, struct node, sink);
    struct cluster *const cluster = finder->cluster;
    struct found found = {*finding, finder->context.rank, false};

    REQUIRE(cluster->found_count < MAX_FOUND && finding_is_well_formed(finding), "%s",
            found_text(&found).text);
    for (uint32_t rank = 0; rank < cluster->recipe.ranks; rank++) {
        struct node *const node = &cluster->nodes[rank];

        found.injected |= fault_explains(&node->log, rank, &node->detections, finding, found.rank,
                                         heartbeat_now_ms(&cluster->heartbeat));
    }
    cluster->found[cluster->found_count++] = found;
}

static void open_node(struct cluster *cluster, uint32_t rank, uint64_t least_extent_bytes)
{
    const struct recipe *const recipe = &cluster->recipe;
    struct node *const node = &cluster->nodes[rank];
    struct error *const err = &cluster->err;
    bool injects = false;

    cluster->locations[rank].node = rank % recipe->nodes;
    node->cluster = cluster;
    node->sink.take = take_finding;
    node->faults = (struct fault_schedule){recipe->seed, rank, recipe->inject, .log = &node->log};
    node->context = (struct context){
        .rank = rank,
        .ranks = recipe->ranks,
        .nodes = recipe->nodes,
        .locations = cluster->locations,
        .link_counters = node->link_counters,
        .seed = recipe->seed,
        .counters = &node->counters,
        .duration_ms = DURATION_MS,
        .put_bytes = recipe->put_bytes,
        .window = recipe->window,
    };
    if (recipe->path == RMA_PATH_HOST)
        MUST(cluster,
             host_device_open(1, sweeper_fastest(), &cluster->heartbeat, &node->bare, err));
    else
        MUST(cluster, opaque_device_open(&cluster->heartbeat, &node->bare, err));
    node->device = node->bare;
    node->fabric = net_open(&cluster->net, rank, &cluster->heartbeat);
    for (enum fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++)
        injects |= recipe->inject.of[kind] > 0;
    if (injects) {
        MUST(cluster, faults_wrap_device(&node->faults, &node->device, err));
        MUST(cluster, faults_wrap_fabric(&node->faults, node->device, &node->fabric, err));
    }

    const struct pool_config config = {
        .device = node->device,
        .sink = &node->sink,
        .counters = &node->counters.pool,
        .unlisted_findings = &node->counters.unlisted_findings,
        .cap_bytes = recipe->cap_bytes,
        .least_extent_bytes = least_extent_bytes,
        .seed = hash_pair(recipe->seed, rank),
        .timeout_ms = CLUSTER_TIMEOUT_MS,
    };
    MUST(cluster, pool_open(&config, &node->context.pool, err));
}

struct cluster *cluster_open(struct recipe recipe)
{
    const uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    const uint64_t span = recipe.put_bytes ? put_span(recipe.put_bytes, page_bytes) : 0;
    struct cluster *const cluster = calloc(1, sizeof *cluster);

    ck_assert_ptr_nonnull(cluster);
    recipe.ranks = recipe.ranks ? recipe.ranks : 2;
    recipe.nodes = recipe.nodes ? recipe.nodes : 1;
    recipe.workloads = recipe.workloads ? recipe.workloads : HOST_WORKLOADS;
    recipe.window = recipe.window ? recipe.window : 16;
    recipe.memlock_bytes = recipe.memlock_bytes ? recipe.memlock_bytes : UINT64_MAX;
    recipe.cap_bytes = max_u64(
        recipe.cap_bytes, max_u64(MIN_CAP_PAGES * page_bytes, pool_least_cap(span, page_bytes)));
    cluster->recipe = recipe;
    cluster->round_ms = 1;
    cluster->rng = (struct rng){mix64(recipe.seed)};
    cluster->net = (struct net){
        .rng = {rng_next(&cluster->rng)},
        .reaches_devices = recipe.path == RMA_PATH_DIRECT,
        .pins = recipe.provider_pins,
        .stalls_together = recipe.stalls_together,
        .copies_by_cpu = recipe.copies_by_cpu || recipe.stalls_together,
        .memlock_bytes = recipe.memlock_bytes,
    };
    cluster->found = malloc(MAX_FOUND * sizeof *cluster->found);
    ck_assert_ptr_nonnull(cluster->found);
    for (uint32_t rank = 0; rank < recipe.ranks; rank++)
        open_node(cluster, rank, span);
    return cluster;
}

static void repeat_until_done(struct node *node, enum status (*step)(struct pool *, struct error *))
{
    enum status status;

    while ((status = step(node->context.pool, &node->cluster->err)) == STATUS_BUSY)
        REQUIRE(node->context.pool->live_bytes <= node->cluster->recipe.cap_bytes, "over the cap");
    MUST(node->cluster, status);
}

void cluster_fill(struct cluster *cluster)
{
    for (uint32_t rank = 0; rank < cluster->recipe.ranks; rank++)
        repeat_until_done(&cluster->nodes[rank], pool_climb);
}

void cluster_start(struct cluster *cluster)
{
    const struct recipe *const recipe = &cluster->recipe;

    for (struct node *node = cluster->nodes; node < cluster->nodes + recipe->ranks; node++) {
        node->faults.under_way = true;
        mappings_begin(node->context.pool, node->fabric, !recipe->static_pinning,
                       recipe->memlock_bytes);
        REQUIRE(node->context.pool->registration.direct == (recipe->path != RMA_PATH_STAGED),
                "wrong path");
        MUST(cluster, peers_open(&node->context, node->fabric, &cluster->err));
        MUST(cluster, scheduler_start(&node->scheduler, &node->context, recipe->workloads,
                                      recipe->workloads, &node->faults, &cluster->err));
    }
}

struct cluster *cluster_launch(struct recipe recipe)
{
    struct cluster *const cluster = cluster_open(recipe);

    cluster_fill(cluster);
    cluster_start(cluster);
    return cluster;
}

static void take_turn(struct cluster *cluster, struct node *node)
{
    if (node->scheduler.count == 0 || node->frozen)
        return;

    const uint64_t turn = rng_below(&cluster->rng, node->scheduler.count);
    node->context.slices += node->context.peers->turns % TURNS_PER_SLICE == 0;
    node->context.slice_ms = cluster->heartbeat.watchdog_ms;
    MUST(cluster, peers_progress(node->context.peers, &cluster->err));
    MUST(cluster, node->scheduler.running[turn].row->step(node->scheduler.running[turn].state,
                                                          &cluster->err));
    REQUIRE(node->context.pool->live_bytes <= cluster->recipe.cap_bytes, "over the cap");
}

void cluster_run(struct cluster *cluster, uint32_t rounds)
{
    const uint32_t ranks = cluster->recipe.ranks;
    const uint32_t turns = ranks * (uint32_t)__builtin_popcount(cluster->recipe.workloads);

    for (; rounds > 0; rounds--) {
        for (uint32_t i = 0; i < turns; i++)
            take_turn(cluster, &cluster->nodes[rng_below(&cluster->rng, ranks)]);
        cluster->heartbeat.watchdog_ms += cluster->round_ms;
    }
}

static void end_workloads(struct node *node)
{
    fabric_close(node->fabric);
    node->fabric = NULL;
    mappings_end(node->context.pool);
    scheduler_finish(&node->scheduler);
    peers_close(&node->context);
}

void cluster_kill(struct cluster *cluster, uint32_t rank)
{
    struct node *const node = &cluster->nodes[rank];

    if (!node->context.pool)
        return;
    end_workloads(node);
    pool_close(node->context.pool);
    node->context.pool = NULL;
    device_close(node->device);
}

static bool has_drained(const struct cluster *cluster)
{
    for (uint32_t rank = 0; rank < cluster->recipe.ranks; rank++) {
        if (cluster->nodes[rank].scheduler.count > 0 &&
            !scheduler_drained(&cluster->nodes[rank].scheduler))
            return false;
    }
    return true;
}

void cluster_finish(struct cluster *cluster)
{
    struct node *const end = cluster->nodes + cluster->recipe.ranks;

    for (struct node *node = cluster->nodes; node < end; node++) {
        if (node->scheduler.count > 0)
            scheduler_stop(&node->scheduler);
    }
    RUN_UNTIL(cluster, has_drained(cluster));
    for (struct node *node = cluster->nodes; node < end; node++) {
        if (!node->context.pool)
            continue;
        end_workloads(node);
        repeat_until_done(node, pool_empty);
        REQUIRE(node->context.pool->live_bytes == 0 && node->counters.pool.held_bytes == 0,
                "memory is left after the last check");
    }
}

void cluster_close(struct cluster *cluster)
{
    for (uint32_t rank = 0; rank < cluster->recipe.ranks; rank++)
        cluster_kill(cluster, rank);
    free(cluster->found);
    free(cluster);
}

void cluster_expect_pass(const struct cluster *cluster)
{
    const struct recipe *const recipe = &cluster->recipe;

    REQUIRE(cluster->found_count == 0, "%s", found_text(cluster->found).text);
    for (uint32_t rank = 0; rank < recipe->ranks; rank++) {
        const struct counters *const counters = &cluster->nodes[rank].counters;

        ck_assert_uint_eq(counters->unlisted_findings, 0);
        ck_assert_uint_eq(counters->pool.set_aside_bytes, 0);
        ck_assert_uint_ge(counters->pool.covered_bytes, recipe->cap_bytes / 100 * 95);
        ck_assert_uint_le(counters->pool.covered_bytes, counters->pool.peak_bytes);
        ck_assert_uint_le(counters->pool.peak_bytes, recipe->cap_bytes);
        for (enum workload_id id = 0; id < WORKLOAD_COUNT; id++)
            REQUIRE((counters->workloads[id].ops > 0) == ((recipe->workloads & BIT(id)) != 0),
                    "rank %u did %" PRIu64 " of %s", rank, counters->workloads[id].ops,
                    workloads[id]->name);
    }
}

void *node_state(const struct node *node, enum workload_id workload)
{
    for (uint32_t i = 0; i < node->scheduler.count; i++) {
        if (node->scheduler.running[i].row == workloads[workload])
            return node->scheduler.running[i].state;
    }
    return NULL;
}

struct error found_text(const struct found *found)
{
    const struct finding *const finding = &found->finding;
    struct error text;

    error_format(&text, "rank %u found %s (%s) at %#" PRIx64 " in workload %u: %s", found->rank,
                 finding_kind_name(finding->kind),
                 finding->class ? finding_class_name(finding->class) : "no class", finding->address,
                 finding->workload, finding->detail);
    return text;
}
