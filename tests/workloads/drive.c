/* A simulation: the `stream` rate that one driving thread can keep up. The scheduler, the pool and
 * the workloads are the product's. The GPU and the NIC only let time pass, and move no data. The
 * rank is its own partner, so it sends and receives at that rate, as a worker in a job does. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stress/base/clock.h"
#include "stress/base/util.h"
#include "stress/comm/peers.h"
#include "stress/worker/scheduler.h"

#define CAP_BYTES (76 * GIB)
#define WINDOW 32

#define KERNEL_NS (10 * NS_PER_US)
#define SWEEP_BYTES_PER_NS 1200

/* Four times a link of 400 Gb/s, so that the link does not hide the thread's limit. */
#define LINK_BYTES_PER_NS 200
#define ONE_WAY_NS (2 * NS_PER_US)

enum {
    MAX_QUEUED = 1024
};

struct gpu {
    struct device base;
    uint64_t next_address;
    uint64_t free_at_ns[2]; /* by `urgent` */
    struct {
        const struct batch *batch;
        uint64_t due_ns;
    } running[MAX_QUEUED];
};

/* Messages and payloads share one queue, as on one connection. */
struct nic {
    struct fabric base;
    uint64_t free_at_ns;
    uint64_t head;
    uint64_t tail;
    struct {
        struct event event;
        uint64_t due_ns;
    } queue[MAX_QUEUED];
};

static enum status gpu_alloc(struct device *device, uint64_t bytes, struct block *out,
                             struct error *err)
{
    struct gpu *const gpu = CONTAINER_OF(device, struct gpu, base);

    (void)err;
    *out = (struct block){gpu->next_address, bytes};
    gpu->next_address += bytes;
    return STATUS_OK;
}

static void gpu_release(struct device *device, struct block block)
{
    (void)device;
    (void)block;
}

static enum status gpu_submit(struct device *device, struct batch *batch, struct error *err)
{
    struct gpu *const gpu = CONTAINER_OF(device, struct gpu, base);
    uint64_t *const free_at_ns = &gpu->free_at_ns[batch->urgent];
    uint64_t bytes = 0;

    (void)err;
    for (uint32_t i = 0; i < batch->count; i++)
        bytes += batch->sweeps[i].bytes;
    *free_at_ns = max_u64(*free_at_ns, clock_ns() + KERNEL_NS) + bytes / SWEEP_BYTES_PER_NS;
    while (gpu->running[batch->started].batch)
        batch->started++;
    gpu->running[batch->started].batch = batch;
    gpu->running[batch->started].due_ns = *free_at_ns;
    return STATUS_OK;
}

static enum status gpu_poll(struct device *device, struct batch *batch, struct error *err)
{
    struct gpu *const gpu = CONTAINER_OF(device, struct gpu, base);

    (void)err;
    if (clock_ns() < gpu->running[batch->started].due_ns)
        return STATUS_BUSY;
    gpu->running[batch->started].batch = NULL;
    batch->finished = batch->count;
    return STATUS_OK;
}

static enum status nic_register(struct fabric *fabric, const struct range *range,
                                struct region **out, struct error *err)
{
    (void)fabric;
    *out = calloc(1, sizeof **out);
    if (!*out)
        return FAIL_NO_HEAP(err);
    (*out)->range = *range;
    return STATUS_OK;
}

static void nic_release(struct fabric *fabric, struct region *region)
{
    (void)fabric;
    free(region);
}

static enum status enqueue(struct fabric *fabric, const struct event *event, uint64_t bytes,
                           uint64_t latency_ns)
{
    struct nic *const nic = CONTAINER_OF(fabric, struct nic, base);

    if (nic->tail - nic->head == MAX_QUEUED)
        return STATUS_BUSY;
    nic->free_at_ns = max_u64(nic->free_at_ns, clock_ns()) + bytes / LINK_BYTES_PER_NS;
    nic->queue[nic->tail % MAX_QUEUED].event = *event;
    nic->queue[nic->tail++ % MAX_QUEUED].due_ns = nic->free_at_ns + latency_ns;
    return STATUS_OK;
}

static enum status nic_send(struct fabric *fabric, uint32_t peer, const void *message,
                            struct error *err)
{
    struct event event = {.kind = EVENT_MESSAGE, .peer = peer};

    (void)err;
    memcpy(event.message, message, sizeof event.message);
    return enqueue(fabric, &event, sizeof event.message, ONE_WAY_NS);
}

static enum status nic_post(struct fabric *fabric, struct op *op, struct error *err)
{
    (void)err;
    return enqueue(fabric, &(struct event){.kind = EVENT_DONE, .op = op}, op->bytes,
                   2 * ONE_WAY_NS);
}

static enum status nic_progress(struct fabric *fabric, struct events *events, struct error *err)
{
    struct nic *const nic = CONTAINER_OF(fabric, struct nic, base);
    const uint64_t now_ns = clock_ns();

    (void)err;
    while (nic->head < nic->tail && nic->queue[nic->head % MAX_QUEUED].due_ns <= now_ns &&
           events->count < FABRIC_MAX_EVENTS)
        events->list[events->count++] = nic->queue[nic->head++ % MAX_QUEUED].event;
    return STATUS_OK;
}

/* With no data moved, each word that is read back is wrong. */
static void ignore_finding(struct sink *sink, const struct finding *finding)
{
    (void)sink;
    (void)finding;
}

static enum status run(struct context *context, struct fabric *fabric, struct error *err)
{
    const uint32_t chosen = BIT(WORKLOAD_MEMORY) | BIT(WORKLOAD_STREAM);
    static struct scheduler scheduler;
    static struct fault_schedule no_faults;
    enum status status;

    while ((status = pool_climb(context->pool, err)) == STATUS_BUSY)
        continue;
    if (status != STATUS_OK)
        return status;
    mappings_begin(context->pool, fabric, true, UINT64_MAX);
    status = peers_open(context, fabric, err);
    if (status == STATUS_OK)
        status = scheduler_start(&scheduler, context, chosen, chosen, &no_faults, err);
    while (status == STATUS_OK && context->counters->paths[PATH_NIC].total_ns == 0)
        status = scheduler_run_slice(&scheduler, err);
    return status;
}

int main(void)
{
    static const struct device_ops gpu_ops = {
        .alloc = gpu_alloc, .release = gpu_release, .submit = gpu_submit, .poll = gpu_poll};
    static const struct fabric_ops nic_ops = {.register_range = nic_register,
                                              .release = nic_release,
                                              .send = nic_send,
                                              .post = nic_post,
                                              .progress = nic_progress};
    static struct heartbeat heartbeat;
    static struct counters counters;
    static const struct rank_location location;
    static struct sink sink = {ignore_finding};
    static struct gpu gpu = {
        {&gpu_ops, &heartbeat, MEMORY_CUDA, .page_bytes = 4 * KIB, .lanes = 64},
        .next_address = GIB};
    static struct nic nic = {
        .base = {&nic_ops, &heartbeat, .offers_devices = true, .pins_by_itself = true}};
    static struct context context = {.ranks = 1,
                                     .nodes = 1,
                                     .locations = &location,
                                     .counters = &counters,
                                     .duration_ms = MS_PER_S,
                                     .window = WINDOW};
    const struct pool_config config = {
        .device = &gpu.base,
        .sink = &sink,
        .counters = &counters.pool,
        .unlisted_findings = &counters.unlisted_findings,
        .cap_bytes = CAP_BYTES,
    };
    struct error err;

    if (pool_open(&config, &context.pool, &err) != STATUS_OK ||
        run(&context, &nic.base, &err) != STATUS_OK) {
        fprintf(stderr, "drive: %s\n", err.text);
        return EXIT_FAILURE;
    }
    printf("{\"rate\": %" PRIu64 "}\n", peak_bytes_per_second(counters.paths[PATH_NIC].best));
    return EXIT_SUCCESS;
}
