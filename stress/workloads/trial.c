#include "stress/workloads/trial.h"

#include "stress/base/util.h"

#define SCRATCH_PAGES 16

static void note_class(struct sink *sink, const struct finding *finding)
{
    struct trial *const trial = CONTAINER_OF(sink, struct trial, sink);

    trial->classes |= BIT(finding->class);
    trial->findings++;
}

enum status trial_expect(struct trial *trial, uint32_t classes, const char *checker,
                         struct error *err)
{
    const bool missed = (trial->classes & classes) != classes;
    const bool more = trial->findings > (uint32_t)__builtin_popcount(classes);

    trial->classes = 0;
    trial->findings = 0;
    if (more)
        return FAIL(err, STATUS_DEVICE,
                    "the %s checker found errors in scratch memory that nobody planted", checker);
    if (missed)
        return FAIL(err, STATUS_UNAVAILABLE,
                    "the %s checker missed an error planted in scratch memory, "
                    "so nothing that it says can be trusted",
                    checker);
    return STATUS_OK;
}

static enum status check_the_rest(struct trial *trial, struct error *err)
{
    struct pool *const pool = trial->rig.pool;

    if (pool->block_count > 0)
        pool_shed(pool, pool->blocks[0], WORKLOAD_ALLOC);

    const enum status status = pool_wait(pool, err);
    return status == STATUS_OK ? trial_expect(trial, 0, "block and guard", err) : status;
}

static enum status run_trial(const struct workload *workload, struct device *device,
                             uint64_t timeout_ms, struct error *err)
{
    struct tally tally = {0};
    const struct seat seat = {0};
    struct trial trial = {.rig = {.ranks = 1, .nodes = 1, .seats = &seat, .tally = &tally},
                          .sink = {note_class}};
    const struct pool_config config = {
        .device = device,
        .sink = &trial.sink,
        .tally = &tally.pool,
        .unlisted_findings = &tally.unlisted_findings,
        .cap_bytes = MIN_CAP_PAGES * device->page_bytes,
        .timeout_ms = timeout_ms,
    };
    enum status status = pool_open(&config, &trial.rig.pool, err);

    if (status == STATUS_OK)
        status = pool_grow(trial.rig.pool, SCRATCH_PAGES * device->page_bytes, WORKLOAD_ALLOC, err);
    if (status == STATUS_OK)
        status = pool_wait(trial.rig.pool, err);
    if (status == STATUS_OK)
        status = workload->prove(&trial, err);
    if (status == STATUS_OK)
        status = check_the_rest(&trial, err);
    /* Freeing would wait for the device that has just failed to answer. */
    if (status != STATUS_TIMEOUT)
        pool_close(trial.rig.pool);
    return status == STATUS_REFUSED ? STATUS_UNAVAILABLE : status;
}

enum status trials_run(struct device *device, uint32_t chosen, uint64_t timeout_ms,
                       struct error *err)
{
    enum status status = STATUS_OK;

    /* The alloc workload's checks are the pool's, on which every run ends. */
    chosen |= BIT(WORKLOAD_ALLOC);
    for (enum workload_id id = 0; id < WORKLOAD_COUNT && status == STATUS_OK; id++) {
        if (chosen & BIT(id))
            status = run_trial(workloads[id], device, timeout_ms, err);
    }
    return status;
}
