/* The memory workload: passes over all live extents, each checking the old pattern and writing the
 * next. A pass does not wait for an extent that is lent. At the end of a cycle, make-up passes take
 * such extents, and new blocks, through the stages that they have missed. */
#include <stdlib.h>

#include "stress/base/clock.h"
#include "stress/base/util.h"
#include "stress/workloads/memory/coverage.h"
#include "stress/workloads/memory/cursor.h"
#include "stress/workloads/memory/repeats.h"
#include "stress/workloads/memory/rest.h"
#include "stress/workloads/self_test.h"

#define DETAIL_AGED FAMILY_COUNT
#define DETAIL_REPEATS (FAMILY_COUNT + 1)

/* While one batch finishes, the device's other lanes already have the next. */
#define BATCHES 2

/* Enough to keep a lane busy while the other workloads have their slices. */
#define EXTENTS_PER_LANE 16

/* The batches together hold at most this share of the cap, which leaves the rest to borrow. */
#define BATCHES_PER_CAP 32

/* The repeats come late in the second cycle, so that a short run has nearly all other patterns in
 * both polarities first. They then come seldom, since they take as long as several cycles. */
#define FIRST_REPEATS_PASS (STAGE_COUNT + STAGE_RANDOM)
#define CYCLES_PER_REPEATS 8
#define PEAKS_PER_FULL_LOAD 4

#define CYCLES_BEFORE_RESTS 2
#define LATEST_RESTS_SHARE 3
#define LONG_REST_MS (60 * MS_PER_S)

/* With two hang timeouts, longer than any lease keeps an extent. */
#define LEASE_SLACK_MS (5 * MS_PER_S)

/* With more than this share swapped out, the last check makes the run incomplete. */
#define SWAPPED_SHARE 20

/* The extents of one sweep. */
struct pair {
    struct extent *extent;
    struct extent *other; /* in a swap; `extent` again while its own halves are swapped back */
    uint32_t stages;      /* one bit, or none for a guard and after a rest */
};

struct chunk {
    struct work work;
    struct pair *pairs;
    uint64_t bytes;
};

struct passes {
    struct context *context;
    struct rng rng;
    uint64_t batch_bytes;
    struct chunk chunks[BATCHES];
    uint32_t oldest;

    uint64_t pass;         /* the number of the latest pass over all extents */
    uint64_t counted_pass; /* its number when a cycle was last counted, plus one */
    uint32_t make_up;      /* the stages of the make-up passes to come; the lowest is under way */
    uint64_t repeats_pass; /* its number when the repeats are next due */
    uint32_t repeats_left; /* passes of repeats.h, which come before pass number `pass` */
    struct cursor cursor;
    struct cursor extra_cursor; /* of the rewrites that run while a pass is postponed */

    struct coverage coverage;
    struct rest rest;
    bool rest_begun; /* since the latest pass over all extents began */
    uint64_t started_ms;
    uint64_t swept_ms; /* when a batch last finished */
    bool swapped_out;  /* past the duration: no pass is to be had, and a cycle could take days */
};

static struct workload_counters *counters_of(const struct passes *self)
{
    return &self->context->counters->workloads[WORKLOAD_MEMORY];
}

static uint32_t all_repeats(const struct passes *self)
{
    return repeat_passes(self->context->pool->config.device->memory);
}

static uint32_t repeat_of(const struct passes *self)
{
    return all_repeats(self) - self->repeats_left;
}

static enum stage stage_of(const struct passes *self)
{
    if (self->repeats_left > 0)
        return STAGE_REPEATS;
    return (enum stage)(self->make_up ? (uint32_t)__builtin_ctz(self->make_up)
                                      : self->pass % STAGE_COUNT);
}

static bool descends(const struct passes *self)
{
    return self->repeats_left > 0 ? repeat_descends(repeat_of(self))
                                  : stage_of(self) == STAGE_INVERT_DOWNWARD;
}

/* The repeats can last for minutes, and their slower passes load the memory fully only where there
 * are many CPUs. So some memory peaks postpone those passes, and rewrite what the memory holds. If
 * every peak did, the repeats would take several times as long. */
static bool is_postponed(const struct passes *self)
{
    const struct context *const context = self->context;

    return self->repeats_left > 0 && context->counters->phase == PHASE_MEMORY &&
           context->cycle % PEAKS_PER_FULL_LOAD == 0 &&
           repeat_is_slow(context->pool->config.device->memory, repeat_of(self));
}

/* A run cannot pass without one whole cycle, so that is finished after the duration if need be. */
static bool wants_more(const struct passes *self)
{
    const struct context *const context = self->context;
    const uint64_t waited_ms =
        context_now_ms(context) - max_u64(self->swept_ms, context->stopping_since_ms);

    return context_wants_more(context, WORKLOAD_MEMORY) ||
           (context->stopping && self->coverage.cycles == 0 && !context->drill &&
            !self->swapped_out &&
            waited_ms < 2 * context->pool->config.timeout_ms + LEASE_SLACK_MS);
}

static bool is_sweeping(const struct passes *self)
{
    for (uint32_t i = 0; i < BATCHES; i++) {
        if (self->chunks[i].work.batch.count > 0)
            return true;
    }
    return false;
}

/* Whether make-up passes could complete the cycle. */
static bool cycle_is_ending(const struct passes *self)
{
    if (self->context->stopping)
        return true;
    if (self->pass + 1 - self->counted_pass < STAGE_COUNT)
        return false;
    for (uint32_t i = 0; i < self->rest.count; i++) {
        if (coverage_lack(&self->coverage, self->rest.extents[i]))
            return false;
    }
    return true;
}

/* Counts what has been covered, and goes on to make-up passes or to the next pass over all. */
static void choose_pass(struct passes *self, bool ending)
{
    struct pool *const pool = self->context->pool;
    const uint64_t cycles = self->coverage.cycles;
    const uint32_t lacking = coverage_count(&self->coverage, pool, counters_of(self)->details);

    if (self->coverage.cycles > cycles) {
        self->counted_pass = self->pass + 1;
        rest_choose_kept_blocks(pool, &self->rng);
        ending = false;
    }
    pool->keeps_all = ending;
    self->make_up = ending ? lacking : 0;
    /* After the duration, no pass over all is begun while a lent extent is waited for. */
    if (ending && self->context->stopping)
        self->make_up |= BIT(STAGE_READ);
    if (self->make_up)
        return;
    self->pass++;
    self->rest_begun = false;
    if (self->pass >= self->repeats_pass && self->coverage.cycles > 0 && !ending) {
        self->repeats_left = all_repeats(self);
        self->repeats_pass += (uint64_t)CYCLES_PER_REPEATS * STAGE_COUNT;
    }
}

static void end_pass(struct passes *self)
{
    const uint32_t further = self->make_up & (self->make_up - 1);
    const bool repeating = self->repeats_left > 0 && !self->context->stopping;
    const bool ending = !further && !repeating && cycle_is_ending(self);

    if (ending && is_sweeping(self))
        return;
    /* So that the progress line shows the patterns that are left. */
    if (further && self->context->stopping)
        coverage_count(&self->coverage, self->context->pool, counters_of(self)->details);
    counters_of(self)->details[DETAIL_REPEATS] += repeating && self->repeats_left == 1;
    self->repeats_left = repeating ? self->repeats_left - 1 : 0;
    if (repeating)
        self->rest_begun = false;
    else if (further)
        self->make_up = further;
    else
        choose_pass(self, ending);
    self->cursor = (struct cursor){.descends = descends(self)};
}

static void add_sweep(struct chunk *chunk, struct extent *extent, uint32_t stages,
                      struct sweep_op sweep)
{
    chunk->pairs[chunk->work.batch.count] = (struct pair){extent, NULL, stages};
    work_add(&chunk->work, sweep);
}

/* Turns the sweep of an earlier extent in the batch into a swap with this one, if there is one. */
static bool join_swap(struct chunk *chunk, struct extent *extent)
{
    for (uint32_t i = chunk->work.batch.count; i-- > 0;) {
        struct pair *const pair = &chunk->pairs[i];
        struct sweep_op *const sweep = &chunk->work.sweeps[i];

        if (sweep->kind == SWEEP_SWAP && !pair->other && pair->extent->bytes == extent->bytes) {
            pair->other = extent;
            sweep->bytes = extent->bytes;
            sweep->other = extent->address;
            sweep->write = extent->pattern;
            return true;
        }
    }
    return false;
}

static void add_rewrite(struct chunk *chunk, struct extent *extent, struct pattern pattern)
{
    extent->history.sweeping = true;
    chunk->bytes += extent->bytes;
    add_sweep(chunk, extent, 0, extent_rewrite(extent, pattern));
}

static void add_stage(const struct passes *self, struct chunk *chunk, struct extent *extent)
{
    const enum stage stage = stage_of(self);

    extent_hold(extent);
    extent->history.sweeping = true;
    chunk->bytes += extent->bytes;
    if (stage == STAGE_REPEATS)
        add_sweep(chunk, extent, BIT(stage),
                  is_postponed(self) ? extent_rewrite(extent, extent->pattern)
                                     : repeat_sweep(extent, repeat_of(self)));
    else if (stage != STAGE_BLOCK_COPY || !join_swap(chunk, extent))
        add_sweep(
            chunk, extent, BIT(stage),
            stage_sweep(extent, stage, self->pass / STAGE_COUNT, self->context->pool->config.seed));
}

static bool has_room(const struct passes *self, const struct chunk *chunk)
{
    return chunk->bytes < self->batch_bytes && chunk->work.batch.count < chunk->work.room;
}

/* Returns false if it stops short of the block's end. */
static bool add_block(const struct passes *self, struct chunk *chunk, struct cursor *cursor,
                      struct pool_block *block)
{
    const enum stage stage = stage_of(self);

    for (struct extent *extent; (extent = cursor_extent(cursor, block)); cursor->extent++) {
        if (!has_room(self, chunk) || extent->history.sweeping)
            return false;
        if (extent->holder == HOLDER_GUARD && !self->make_up) {
            block->lent++;
            add_rewrite(chunk, extent, extent->pattern);
        } else if (extent->holder == HOLDER_NONE &&
                   (!self->make_up || (coverage_lack(&self->coverage, extent) & BIT(stage)))) {
            add_stage(self, chunk, extent);
        }
    }
    return true;
}

/* Resting extents miss passes, so rests wait for the two cycles that find the static faults. A
 * third into the duration they stop waiting, but only long rests may delay the first cycle. */
static bool may_rest(const struct passes *self)
{
    const struct context *const context = self->context;
    const bool late =
        context_now_ms(context) - self->started_ms > context->duration_ms / LATEST_RESTS_SHARE;

    return self->coverage.cycles >= CYCLES_BEFORE_RESTS ||
           (late && (self->coverage.cycles > 0 || rest_length_ms(context) >= LONG_REST_MS));
}

static void add_rested(struct passes *self, struct chunk *chunk)
{
    if (self->context->stopping) {
        rest_cut_short(&self->rest);
        return;
    }
    /* At most one group in a pass, or short rests would crowd the passes out. */
    if (self->rest.count == 0 && !self->rest_begun && self->pass > 0 && may_rest(self)) {
        self->rest_begun = true;
        rest_begin(&self->rest);
    }
    for (struct extent *extent; has_room(self, chunk) && (extent = rest_next(&self->rest));)
        add_rewrite(chunk, extent, pattern_inverse(extent->pattern));
}

static enum status launch(struct passes *self, struct chunk *chunk, struct error *err)
{
    const bool postponed = is_postponed(self);
    struct cursor *const cursor = postponed ? &self->extra_cursor : &self->cursor;
    struct pool_block *block;

    chunk->bytes = 0;
    add_rested(self, chunk);
    do
        block = cursor_block(cursor, self->context->pool);
    while (block && add_block(self, chunk, cursor, block));
    if (!block && postponed)
        *cursor = (struct cursor){0};
    else if (!block)
        end_pass(self);
    return chunk->work.batch.count > 0 ? work_submit(&chunk->work, err) : STATUS_OK;
}

static void note_extent(struct passes *self, struct extent *extent, uint32_t stages,
                        struct pattern pattern)
{
    struct workload_counters *const counters = counters_of(self);

    pool_note_sweep(self->context->pool, extent, pattern);
    extent->history.sweeping = false;
    counters->bytes += extent->bytes;
    if (extent->holder == HOLDER_GUARD) {
        extent->block->lent--;
        return;
    }
    counters->ops++;
    coverage_note_sweep(extent, stages);
    if (stages)
        extent_return(extent);
    else
        counters->details[DETAIL_AGED] += rest_note_sweep(&self->rest);
}

/* An extent has one pattern, so halves that have traded places trade them again in a further
 * batch. */
static void swap_back(struct passes *self, struct chunk *chunk, struct pair pair,
                      struct sweep_op sweep)
{
    const struct pattern first_half = sweep.expect;

    counters_of(self)->bytes += pair.extent->bytes;
    sweep.expect = sweep.write;
    sweep.write = first_half;
    pair.other = pair.extent;
    chunk->pairs[chunk->work.batch.count] = pair;
    work_add(&chunk->work, sweep);
}

/* Asks the system at most once a second. */
static void note_batch(struct passes *self)
{
    const struct pool *const pool = self->context->pool;
    struct device *const device = pool->config.device;
    const uint64_t now_ms = context_now_ms(self->context);

    if (self->context->stopping && device->ops->swapped_bytes &&
        now_ms / MS_PER_S != self->swept_ms / MS_PER_S)
        self->swapped_out |= device->ops->swapped_bytes(device) > pool->live_bytes / SWAPPED_SHARE;
    self->swept_ms = now_ms;
}

static enum status collect(struct passes *self, struct chunk *chunk, struct error *err)
{
    const enum status status = work_poll(&chunk->work, err);
    const uint32_t count = chunk->work.batch.count;

    if (status != STATUS_OK)
        return status;
    work_report(&chunk->work);
    work_clear(&chunk->work);
    note_batch(self);
    for (uint32_t i = 0; i < count; i++) {
        const struct pair pair = chunk->pairs[i];
        const struct sweep_op sweep = chunk->work.sweeps[i];

        if (sweep.kind == SWEEP_SWAP && !pair.other)
            swap_back(self, chunk, pair, sweep);
        else
            note_extent(self, pair.extent, pair.stages, sweep.write);
        if (pair.other && pair.other != pair.extent)
            note_extent(self, pair.other, pair.stages, sweep.expect);
    }
    return chunk->work.batch.count > 0 ? work_submit(&chunk->work, err) : STATUS_OK;
}

static enum status memory_step(void *state, struct error *err)
{
    struct passes *const self = state;
    enum status status = STATUS_OK;

    for (uint32_t i = 0; i < BATCHES && status == STATUS_OK; i++) {
        struct chunk *const chunk = &self->chunks[(self->oldest + i) % BATCHES];

        if (!chunk->work.running && wants_more(self))
            status = launch(self, chunk, err);
    }
    if (status == STATUS_OK && self->chunks[self->oldest].work.running)
        status = collect(self, &self->chunks[self->oldest], err);
    if (status == STATUS_OK)
        self->oldest = (self->oldest + 1) % BATCHES;
    return status == STATUS_BUSY ? STATUS_OK : status;
}

static bool memory_drained(const void *state)
{
    return !is_sweeping(state) && !wants_more(state);
}

static enum status memory_start(struct context *context, void **state, struct error *err)
{
    const struct pool *const pool = context->pool;
    const uint64_t extents = (uint64_t)pool->config.device->lanes * EXTENTS_PER_LANE;
    const uint32_t room = (uint32_t)(2 * extents);
    struct passes *const self = calloc(1, sizeof *self);

    if (!self)
        return FAIL_NO_HEAP(err);
    *state = self;
    self->context = context;
    self->rng = rng_stream(context->seed, STREAM_MEMORY, context->rank);
    self->batch_bytes =
        min_u64(extents * pool->extent_bytes, pool->config.cap_bytes / BATCHES_PER_CAP);
    self->coverage.owed = ALL_STAGES;
    self->repeats_pass = FIRST_REPEATS_PASS;
    self->started_ms = context_now_ms(context);

    enum status status = rest_init(&self->rest, context, &self->rng, err);
    for (uint32_t i = 0; i < BATCHES && status == STATUS_OK; i++) {
        struct chunk *const chunk = &self->chunks[i];

        chunk->pairs = calloc(room, sizeof *chunk->pairs);
        chunk->work.workload = WORKLOAD_MEMORY;
        status = chunk->pairs ? work_init(&chunk->work, context->pool, room, false, err)
                              : FAIL_NO_HEAP(err);
    }
    return status;
}

static void memory_finish(void *state)
{
    struct passes *const self = state;

    rest_free(&self->rest);
    for (uint32_t i = 0; i < BATCHES; i++) {
        work_free(&self->chunks[i].work);
        free(self->chunks[i].pairs);
    }
    free(self);
}

/* Flips a bit in the second of two like extents, and runs one batch with both at `stage`. */
static enum status prove_stage(struct self_test *self_test, struct passes *self, enum stage stage,
                               struct error *err)
{
    struct pool_block *const block = self_test->context.pool->blocks[0];
    struct extent *const second = &block->extents[block->extent_count / 2];
    struct chunk *const chunk = &self->chunks[0];
    enum status status =
        self_test_flip(self_test, second->address + second->bytes / 2, BIT(stage), err);

    self->pass = stage;
    self->repeats_left = stage == STAGE_REPEATS; /* the last of them */
    add_stage(self, chunk, second - 1);
    add_stage(self, chunk, second);
    if (status == STATUS_OK)
        status = work_submit(&chunk->work, err);
    while (status == STATUS_OK && chunk->work.running) {
        status = collect(self, chunk, err);
        status = status == STATUS_BUSY ? STATUS_OK : status;
    }
    return status == STATUS_OK ? self_test_expect(self_test, BIT(CLASS_BIT_FLIP), "sweep", err)
                               : status;
}

static enum status memory_prove(struct self_test *self_test, struct error *err)
{
    void *state = NULL;
    enum status status = memory_start(&self_test->context, &state, err);

    for (enum stage stage = 0; stage <= STAGE_REPEATS && status == STATUS_OK; stage++)
        status = prove_stage(self_test, state, stage, err);
    if (state)
        memory_finish(state);
    return status;
}

const struct workload memory_workload = {
    .name = "memory",
    .summary = "checks and rewrites all memory with a cycle of patterns",
    .feeds_device = true,
    .pace = PACE_STEADY,
    .pattern_count = FAMILY_COUNT,
    .details_name = "patterns",
    .details =
        {
            [FAMILY_ADDRESS] = "address",
            [FAMILY_INVERSIONS] = "moving_inversions",
            [FAMILY_WALKING] = "walking_bits",
            [FAMILY_CHECKERBOARD] = "checkerboard",
            [FAMILY_RANDOM] = "random",
            [FAMILY_BLOCK_COPY] = "block_copy",
            [FAMILY_MODULO_20] = "modulo_20",
            [FAMILY_BUS_TOGGLE] = "bus_toggle",
            [DETAIL_AGED] = "aged_regions",
            [DETAIL_REPEATS] = "repeats",
        },
    .details_are_least = true,
    .progress_in_bytes = true,
    .prove = memory_prove,
    .start = memory_start,
    .step = memory_step,
    .drained = memory_drained,
    .finish = memory_finish,
};
