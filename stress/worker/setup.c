#include "stress/worker/setup.h"

#include <string.h>

#include "devices/host/host.h"
#include "fabric/ofi.h"
#include "faults/wrappers.h"
#include "stress/base/clock.h"
#include "stress/base/text.h"
#include "stress/placement/topology.h"
#include "stress/pool/mapping.h"
#include "stress/workloads/heap.h"
#include "stress/workloads/puts/layout.h"
#include "stress/workloads/self_test.h"

/* Locking by hand faults pages in on one thread, which past this would only delay the first fill.
 */
#define HEAP_LOCK_BYTES (64 * MIB)
#define HEAP_LIMIT_MS (10 * MS_PER_S)

#define SET_METHOD(setup, method, text)                                                            \
    text_copy((setup)->methods.method, sizeof(setup)->methods.method, (text))

static uint64_t share_of_available(const void *context)
{
    const struct placement *const placement = context;

    return (uint64_t)((double)excess(limits_available_now(), placement->kept_free_bytes) *
                      placement->machine_share);
}

static enum status open_device(struct worker_setup *setup, struct error *err)
{
    const struct placement *const placement = &setup->config->placement;
    struct heartbeat *const heartbeat = &setup->shared->heartbeat;

    SET_METHOD(setup, sweep, placement->is_gpu ? "gpu" : sweeper_fastest()->name);
    if (placement->is_gpu)
        return gpu_open(placement->gpu.vendor, placement->gpu.ordinal, heartbeat, &setup->device,
                        err);

    const enum status status =
        host_device_open(placement->threads, sweeper_fastest(), heartbeat, &setup->device, err);
    if (status == STATUS_OK)
        host_device_confine(setup->device, &(struct host_bounds){placement->tested_nodes,
                                                                 share_of_available, placement});
    return status;
}

/* A hang with a peer and no workload tells the supervisor to blame the peer's GPU, and not this
 * one. */
static void report_peer_trouble(struct worker_setup *setup, uint32_t index,
                                const struct peer_trouble *trouble)
{
    struct finding finding =
        finding_of(trouble->status == STATUS_TIMEOUT ? FINDING_HANG : FINDING_HEALTH,
                   trouble->on_link ? WORKLOAD_COPIES : WORKLOAD_NONE, trouble->error.text);

    if (trouble->status == STATUS_OK)
        return;
    finding.peer = setup->config->gpu_peers[index].rank;
    text_append(finding.detail, sizeof finding.detail, ", in the worker of %s",
                setup->config->placement.device);
    setup->counters.pairs[index].failures += trouble->on_link;
    setup->sink->take(setup->sink, &finding);
}

/* A call that never returns may hold the driver's locks, and then the next GPU would be blamed for
 * hanging too. So the first such call is the last. */
void setup_open_gpu_peers(struct worker_setup *setup, uint64_t bytes)
{
    const struct worker_config *const config = setup->config;
    struct context *const context = &setup->context;
    struct peer_request request = {
        .vendor = config->placement.gpu.vendor,
        .own_ordinal = config->placement.gpu.ordinal,
        .bytes = round_down(bytes, setup->device->page_bytes),
        .heartbeat = &setup->shared->heartbeat,
        .timeout_ms = config->startup_timeout_ms,
    };
    uint32_t opened = 0;
    uint32_t direct = 0;

    for (uint32_t i = 0; i < config->gpu_peer_count; i++) {
        struct peer_trouble trouble = {0};

        request.peer_ordinal = config->gpu_peers[i].ordinal;

        struct gpu_peer *const peer = gpu_peer_open(&request, &trouble);
        report_peer_trouble(setup, i, &trouble);
        if (trouble.status == STATUS_TIMEOUT)
            break;
        if (!peer)
            continue;
        setup->copy_peers[i] = peer;
        context->gpu_peers[i].waypoint = peer->block;
        context->counters->pairs[i].route = peer->direct ? PAIR_DIRECT : PAIR_THROUGH_HOST;
        opened++;
        direct += peer->direct;
    }
    if (config->gpu_peer_count > 0)
        SET_METHOD(setup, copy_peer,
                   opened < config->gpu_peer_count ? "unavailable"
                   : direct < opened               ? "through host"
                                                   : "direct");
}

void setup_close_gpu_peers(struct worker_setup *setup)
{
    struct peer_trouble trouble = {0};

    for (uint32_t i = 0; i < setup->context.gpu_peer_count && trouble.status == STATUS_OK; i++) {
        gpu_peer_close(setup->copy_peers[i], &trouble);
        report_peer_trouble(setup, i, &trouble);
    }
    memset(setup->copy_peers, 0, sizeof setup->copy_peers);
}

static enum status open_fabric(struct worker_setup *setup, struct error *err)
{
    const struct worker_config *const config = setup->config;
    const struct fabric_request request = {
        .provider = config->provider,
        .nic = config->placement.nic.name,
        .address = config->placement.nic.address,
        .ranks = config->ranks,
        .depth = peers_depth(config->window),
        .atomics = config->workloads & workloads_posting(RMA_ATOMICS),
        .cache_registrations = config->static_pinning && !config->measure.chosen,
        .memory = setup->device->memory,
        .device_ordinal = setup->device->ordinal,
    };

    return ofi_open(&request, &setup->shared->heartbeat, &setup->fabric, err);
}

static enum status wrap_in_faults(struct worker_setup *setup, struct error *err)
{
    const struct worker_config *const config = setup->config;
    enum status status = STATUS_OK;
    bool any = false;

    setup->faults = (struct fault_schedule){
        .seed = config->seed,
        .rank = config->rank,
        .rates = config->inject,
        .job_has_delays = config->job_has_delays,
        .log = &setup->shared->faults,
        .injected_ranks = config->injected_ranks,
        .injected_place = config->injected_place,
    };
    for (enum fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++)
        any |= config->inject.of[kind] > 0;
    if (any)
        status = faults_wrap_device(&setup->faults, &setup->device, err);
    if (any && setup->fabric && status == STATUS_OK)
        status = faults_wrap_fabric(&setup->faults, setup->device, &setup->fabric, err);
    return status;
}

static enum status open_pool(struct worker_setup *setup, struct error *err)
{
    const struct worker_config *const config = setup->config;
    struct counters *const counters = &setup->counters;
    const bool fixed_puts = config->put_bytes && (config->workloads & workloads_posting(RMA_PUTS));
    const struct pool_config pool = {
        .device = setup->device,
        .sink = setup->sink,
        .counters = &counters->pool,
        .unlisted_findings = &counters->unlisted_findings,
        .cap_bytes = config->placement.cap_bytes,
        .least_extent_bytes =
            fixed_puts ? put_span(config->put_bytes, setup->device->page_bytes) : 0,
        .seed = hash_pair(config->seed, config->rank),
        .timeout_ms = config->hang_timeout_ms,
    };

    return pool_open(&pool, &setup->context.pool, err);
}

enum status setup_open(struct worker_setup *setup, struct error *err)
{
    const struct worker_config *const config = setup->config;
    enum status status = topology_bind(&config->placement, err);

    setup->context = (struct context){
        .rank = config->rank,
        .ranks = config->ranks,
        .nodes = config->nodes,
        .locations = setup->locations,
        .link_counters = setup->links,
        .published_links = setup->shared->links,
        .round_channel = setup->round_channel,
        .seed = config->seed,
        .counters = &setup->counters,
        .duration_ms = config->duration_ms,
        .drill = config->drill,
        .put_bytes = config->put_bytes,
        .window = config->window,
        .gpu_peer_count = config->gpu_peer_count,
    };
    memcpy(setup->context.gpu_peers, config->gpu_peers, sizeof config->gpu_peers);
    setup->context.has_sweep_threads =
        config->placement.threads > 1 && strpbrk(config->placement.cpus, ",-");
    if (status == STATUS_OK)
        status = open_device(setup, err);
    if (status == STATUS_OK)
        status = self_tests_run(setup->device, config->workloads, config->startup_timeout_ms,
                                setup->sink, err);
    if (status != STATUS_OK)
        return status;
    heartbeat_advance(&setup->shared->heartbeat);
    if (config->placement.is_gpu && config->placement.driving_cpus[0])
        status = gpu_start_allocator(setup->device, config->hang_timeout_ms, err);
    if (status == STATUS_OK && config->provider[0])
        status = open_fabric(setup, err);
    if (status == STATUS_OK)
        status = topology_bind_driving_thread(&config->placement, err);
    if (status == STATUS_OK)
        status = wrap_in_faults(setup, err);
    return status == STATUS_OK ? open_pool(setup, err) : status;
}

static void note_fabric_methods(struct worker_setup *setup)
{
    const struct registration *const registration = &setup->context.pool->registration;
    const bool on_device = setup->device->memory != MEMORY_HOST && registration->direct;
    const bool locks =
        registration->pins && !on_device &&
        (setup->config->workloads & workloads_posting(RMA_PUTS) || !registration->dynamic);
    const char *const atomics_by = provider_named(setup->config->provider).atomics_by;

    SET_METHOD(setup, nic, setup->fabric->nic);
    SET_METHOD(setup, pinning, locks ? "mlock" : "none");
    if (setup->fabric->pins_by_itself)
        SET_METHOD(setup, pinning, "provider");
    SET_METHOD(setup, rma_path, registration->direct ? "direct" : "staged");
    if (setup->config->workloads & workloads_posting(RMA_ATOMICS))
        SET_METHOD(setup, atomics_memory, on_device ? "device" : "host");
    if ((setup->config->workloads & workloads_posting(RMA_ATOMICS)) && atomics_by)
        SET_METHOD(setup, atomics_by, atomics_by);
}

static void expose_pool(struct worker_setup *setup)
{
    mappings_begin(setup->context.pool, setup->fabric, !setup->config->static_pinning,
                   setup->config->memlock_bytes);
    note_fabric_methods(setup);
}

/* Only a block of the device shows whether the fabric reaches it. */
static enum status expose_empty_pool(struct worker_setup *setup, struct error *err)
{
    struct pool *const pool = setup->context.pool;
    enum status status = STATUS_OK;

    if (setup->fabric->offers_devices)
        status = pool_grow(pool, MIN_BLOCK_PAGES * setup->device->page_bytes, WORKLOAD_ALLOC, err);
    if (status == STATUS_OK || status == STATUS_REFUSED)
        status = pool_wait(pool, err);
    if (status != STATUS_OK)
        return status;
    expose_pool(setup);
    if (pool->block_count > 0)
        pool_shed(pool, pool->blocks[0], WORKLOAD_ALLOC);
    return pool_wait(pool, err);
}

enum status setup_join(struct worker_setup *setup, struct error *err)
{
    enum status status = setup->fabric ? expose_empty_pool(setup, err) : STATUS_OK;

    if (status == STATUS_OK && setup->fabric)
        status = peers_open(&setup->context, setup->fabric, err);
    return status == STATUS_OK ? collective_open(&setup->collective, &setup->context, err) : status;
}

enum status setup_prove_heap(struct worker_setup *setup, struct error *err)
{
    const struct worker_config *const config = setup->config;
    const struct heap_terms terms = {
        .budget_bytes = setup->device->memory == MEMORY_HOST
                            ? min_u64(config->placement.cap_bytes, config->memlock_bytes)
                            : config->placement.cap_bytes,
        .lock_bytes = HEAP_LOCK_BYTES,
        .limit_ms = min_u64(HEAP_LIMIT_MS, config->hang_timeout_ms),
        .now_ns = clock_ns,
    };
    struct heap_outcome outcome;

    if (!setup->fabric || !(config->workloads & BIT(WORKLOAD_ALLOC)))
        return STATUS_OK;
    setup->faults.in_heap = true;

    const enum status status = heap_run(&setup->collective, &terms, &outcome, err);
    setup->faults.in_heap = false;
    setup->counters.heap = outcome.counters;
    return status;
}

enum status setup_start_workloads(struct worker_setup *setup, struct error *err)
{
    const struct worker_config *const config = setup->config;

    if (setup->context.pool->block_count == 0)
        return FAIL(err, STATUS_UNAVAILABLE, "no memory to test: %s",
                    setup->context.pool->refusal.text);
    if (config->workloads & BIT(WORKLOAD_COPIES))
        setup_open_gpu_peers(setup, waypoint_bytes(config->placement.cap_bytes));
    setup->faults.under_way = true;
    if (setup->fabric)
        expose_pool(setup);
    return scheduler_start(&setup->scheduler, &setup->context, config->workloads,
                           config->node_workloads, &setup->faults, err);
}

void setup_end_workloads(struct worker_setup *setup)
{
    fabric_close(setup->fabric);
    setup->fabric = NULL;
    if (setup->context.pool)
        mappings_end(setup->context.pool);
    scheduler_finish(&setup->scheduler);
    peers_close(&setup->context);
    collective_close(&setup->collective);
}

void setup_close(struct worker_setup *setup)
{
    setup_end_workloads(setup);
    pool_close(setup->context.pool);
    setup_close_gpu_peers(setup);
    device_close(setup->device);
}
