/* Faulty cells under the real cycle. The workload runs once, and the reads and writes that reach a
 * sample of words are recorded. They are then replayed against each fault, one at a time, a word at
 * a time and with no cache. A fault is found if a read differs from what was written. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stress/base/clock.h"
#include "stress/workloads/memory/repeats.h"
#include "tests/memory/fixture.h"

#define CLUSTERS 6
#define MAX_ACCESSES 256
#define NO_STAGE (STAGE_REPEATS + 1)
#define ANY 2

/* In words, from the first of a cluster. Most patterns repeat after 64. */
static const uint64_t distances[] = {0, 1, 8, 64, 320, REPEAT_PERIOD_BYTES / WORD_BYTES, 20480};

#define SAMPLES (CLUSTERS * COUNT_OF(distances))

struct access {
    uint64_t serial; /* of its sweep */
    uint64_t place;  /* in that sweep */
    uint64_t value;  /* that it writes */
    uint32_t stage;
    bool reads;
    bool writes;
    bool of_victim;
};

struct trace {
    uint64_t address;
    uint32_t passes; /* of this cycle, the repeats aside */
    uint32_t cycles;
    uint32_t repeats;
    uint32_t count;
    struct access list[2 * MAX_ACCESSES];
};

static struct fixture fixture;
static struct trace samples[SAMPLES];

enum trigger {
    BY_STATE,
    BY_READ,
    BY_SAME_WRITE, /* of the value that the cell holds */
    BY_CHANGE,
};

enum fault_class {
    STUCK_AT,
    TRANSITION,
    WRITE_DISTURB,
    READ_DISTURB,
    INCORRECT_READ,
    DECEPTIVE_READ,
    INVERSION_COUPLING,
    IDEMPOTENT_COUPLING,
    STATE_COUPLING,
    TRANSITION_COUPLING,
    READ_DESTRUCTIVE_COUPLING,
    INCORRECT_READ_COUPLING,
    READ_DISTURB_COUPLING,
    SAME_WRITE_COUPLING,
    WRITE_DESTRUCTIVE_COUPLING,
    DECEPTIVE_READ_COUPLING,
    CLASS_ROWS
};

/* Each stands for up to four faults, one for each value of the aggressor and the victim. */
static const struct fault_row {
    const char *name;
    enum trigger trigger;
    bool at_aggressor; /* the trigger is; else it is at the victim */
    bool flips;        /* the victim */
    bool misreads;
} rows[CLASS_ROWS] = {
    [STUCK_AT] = {"stuck-at", BY_STATE, .flips = true},
    [TRANSITION] = {"transition", BY_CHANGE, .flips = true},
    [WRITE_DISTURB] = {"write disturb", BY_SAME_WRITE, .flips = true},
    [READ_DISTURB] = {"read disturb", BY_READ, .flips = true, .misreads = true},
    [INCORRECT_READ] = {"incorrect read", BY_READ, .misreads = true},
    [DECEPTIVE_READ] = {"deceptive read", BY_READ, .flips = true},
    [INVERSION_COUPLING] = {"inversion coupling", BY_CHANGE, true, .flips = true},
    [IDEMPOTENT_COUPLING] = {"idempotent coupling", BY_CHANGE, true, .flips = true},
    [STATE_COUPLING] = {"state coupling", BY_STATE, .flips = true},
    [READ_DISTURB_COUPLING] = {"disturb coupling, by a read", BY_READ, true, .flips = true},
    [TRANSITION_COUPLING] = {"transition coupling", BY_CHANGE, .flips = true},
    [READ_DESTRUCTIVE_COUPLING] = {"read destructive coupling", BY_READ, .flips = true,
                                   .misreads = true},
    [INCORRECT_READ_COUPLING] = {"incorrect read coupling", BY_READ, .misreads = true},
    [SAME_WRITE_COUPLING] = {"disturb coupling, by a same write", BY_SAME_WRITE, true,
                             .flips = true},
    [WRITE_DESTRUCTIVE_COUPLING] = {"write destructive coupling", BY_SAME_WRITE, .flips = true},
    [DECEPTIVE_READ_COUPLING] = {"deceptive read coupling", BY_READ, .flips = true},
};

/* Index 0 is the aggressor and 1 the victim. */
struct fault {
    const struct fault_row *row;
    bool one_word;
    uint32_t bits[2];
    uint32_t values[2]; /* that the cells must hold; at the trigger, before it */
};

struct weakening {
    uint32_t dropped_stages;
    bool blocks_ascend; /* also in the downward pass */
    bool spares_period; /* tries no words that lie a multiple of REPEAT_PERIOD_BYTES apart */
};

/* Until rests begin, the stage follows from the accesses so far. A swap may come twice, and each of
 * the four passes of March SS makes three accesses. */
static uint32_t next_stage(struct trace *trace, const struct sweep_op *sweep)
{
    const uint32_t repeats =
        repeat_passes(fixture.memory_kind) + (fixture.memory_kind == MEMORY_HOST ? 4 * 2 : 0);

    if (sweep->kind == SWEEP_SWAP) {
        trace->cycles += trace->passes != 1;
        trace->passes = 0;
    }
    if (trace->cycles == 2 && trace->passes == STAGE_RANDOM && trace->repeats++ < repeats)
        return STAGE_REPEATS;
    return trace->passes < STAGE_COUNT ? trace->passes++ : NO_STAGE;
}

static void watch(struct fixture *watched, const struct visit *visit)
{
    const struct sweep_op *const sweep = visit->sweep;

    (void)watched;
    for (struct trace *trace = samples; trace < samples + SAMPLES; trace++) {
        const uint64_t offset = trace->address - visit->address;

        if (offset >= sweep->bytes)
            continue;
        REQUIRE(trace->count < MAX_ACCESSES, "too many accesses");
        trace->list[trace->count++] = (struct access){
            .serial = visit->serial,
            .place = sweep->descending ? ~offset : offset,
            .value = visit->write ? pattern_word(visit->write, offset / WORD_BYTES) : 0,
            .stage = next_stage(trace, sweep),
            .reads = visit->expect != NULL,
            .writes = visit->write != NULL,
        };
    }
}

/* The first access of each trace is the first fill, and the last is the last check. With
 * `peak_steps`, mixed phases and memory peaks of so many steps alternate. The accesses' stages are
 * then not known. */
static void record_with_peaks(uint64_t seed, uint64_t cycles, enum memory_kind memory,
                              uint64_t peak_steps)
{
    memset(samples, 0, sizeof samples);
    fixture = (struct fixture){
        .watch = watch, .seed = seed, .duration_ms = 10000, .pass_ms = 1, .memory_kind = memory};
    fixture_start(&fixture);

    const struct pool *const pool = fixture.context.pool;
    for (uint32_t i = 0; i < SAMPLES; i++) {
        /* The first blocks are small, and so is the last. */
        const uint64_t cluster = i / COUNT_OF(distances);
        const struct pool_block *const block = pool->blocks[pool->block_count - 2 - 3 * cluster];
        const uint64_t word = hash_pair(seed, cluster) % 8192 + distances[i % COUNT_OF(distances)];
        const uint64_t address = block->extents[1].address + word * WORD_BYTES;
        const struct pattern fill = extent_pattern_at(pool_locate(pool, address), address);

        samples[i].address = address;
        samples[i].list[samples[i].count++] =
            (struct access){.value = pattern_word(&fill, 0), .stage = NO_STAGE, .writes = true};
    }
    for (uint64_t step = 0; fixture_cycles(&fixture) < cycles; step++) {
        fixture.counters.phase = peak_steps && step / peak_steps % 2 ? PHASE_MEMORY : PHASE_MIXED;
        fixture_step(&fixture);
    }

    /* The next pass has begun, and is cut off. */
    const uint64_t end = fixture.sweeps;
    fixture_finish(&fixture);
    for (struct trace *trace = samples; trace < samples + SAMPLES; trace++) {
        struct access check = trace->list[--trace->count];

        REQUIRE(check.serial >= end && check.reads && !check.writes, "no last check");
        while (trace->list[trace->count - 1].writes)
            trace->count--;
        check.stage = NO_STAGE;
        trace->list[trace->count++] = check;
    }
}

static void record(uint64_t seed, uint64_t cycles, enum memory_kind memory)
{
    record_with_peaks(seed, cycles, memory, 0);
}

static bool comes_first(const struct trace *const traces[2], const uint32_t next[2],
                        struct weakening weakening)
{
    const struct access *const one = &traces[0]->list[next[0]];
    const struct access *const other = &traces[1]->list[next[1]];

    if (weakening.blocks_ascend && one->stage == STAGE_INVERT_DOWNWARD &&
        other->stage == STAGE_INVERT_DOWNWARD &&
        traces[0]->address / GIB != traces[1]->address / GIB)
        return traces[0]->address < traces[1]->address;
    return one->serial != other->serial ? one->serial < other->serial : one->place < other->place;
}

/* What reaches the two words, in order. They may be the same. */
static const struct trace *merge(const struct trace *aggressor, const struct trace *victim,
                                 struct weakening weakening)
{
    static struct trace merged;
    const struct trace *const traces[2] = {aggressor, victim};
    uint32_t next[2] = {aggressor == victim ? aggressor->count : 0, 0};

    merged.count = 0;
    while (next[0] < aggressor->count || next[1] < victim->count) {
        const bool of_victim = next[0] == aggressor->count ||
                               (next[1] < victim->count && !comes_first(traces, next, weakening));
        struct access access = traces[of_victim]->list[next[of_victim]++];

        access.of_victim = of_victim;
        if (!(weakening.dropped_stages & BIT(access.stage)))
            merged.list[merged.count++] = access;
    }
    return &merged;
}

static bool holds(const struct fault *fault, const uint64_t words[2], bool victim)
{
    const uint64_t value = words[victim || fault->one_word] >> fault->bits[victim] & 1;

    return fault->values[victim] == ANY || fault->values[victim] == value;
}

/* Within one word, the fault acts after the write of all its bits. */
static bool is_found(const struct fault *fault, const struct trace *trace)
{
    const struct fault_row *const row = fault->row;
    const bool at = !row->at_aggressor;
    const uint64_t flip = (uint64_t)row->flips << fault->bits[1];
    uint64_t words[2] = {0};
    uint64_t written[2] = {0};

    for (const struct access *access = trace->list; access < trace->list + trace->count; access++) {
        const bool nth = access->of_victim;
        const bool primed = (nth == at || fault->one_word) && holds(fault, words, at);

        if (access->reads && words[nth] != written[nth])
            return true;
        if (access->reads && primed && row->trigger == BY_READ && holds(fault, words, !at)) {
            if (row->misreads)
                return true;
            words[1] ^= flip;
        }
        if (access->writes) {
            const bool changes = (words[nth] ^ access->value) >> fault->bits[at] & 1;

            words[nth] = written[nth] = access->value;
            if (primed && row->trigger == (changes ? BY_CHANGE : BY_SAME_WRITE) &&
                holds(fault, words, !at))
                words[1] ^= flip;
        }
        if (row->trigger == BY_STATE && holds(fault, words, false) && holds(fault, words, true))
            words[1] ^= flip;
    }
    return false;
}

struct counts {
    uint64_t tried;
    uint64_t found;
};

static void try_values(enum fault_class class, struct fault fault, const struct trace *trace,
                       struct counts *counts)
{
    for (uint32_t values = 0; values < 4; values++) {
        fault.values[0] = class < INVERSION_COUPLING ? ANY : values / 2;
        fault.values[1] = class == INVERSION_COUPLING ? ANY : values % 2;
        counts->tried++;
        counts->found += is_found(&fault, trace);
    }
}

static double percent_of(struct counts counts)
{
    return 100.0 * (double)counts.found / (double)counts.tried;
}

/* Every pair of bits, in two words; or every bit of every word. */
static double found_within_words(enum fault_class class, struct weakening weakening)
{
    const bool couples = class >= INVERSION_COUPLING;
    struct counts counts = {0};

    for (uint32_t i = 0; i < (couples ? 2 : SAMPLES); i++) {
        const struct trace *const trace = merge(&samples[i], &samples[i], weakening);

        for (uint32_t pair = 0; pair < (couples ? 64 * 64 : 64); pair++) {
            if (!couples || pair / 64 != pair % 64)
                try_values(class,
                           (struct fault){&rows[class], true, .bits = {pair / 64, pair % 64}},
                           trace, &counts);
        }
    }
    return percent_of(counts);
}

/* Every pair of words in both orders, with bits in the same column and in different ones. */
static double found_across_words(enum fault_class class, struct weakening weakening)
{
    struct rng rng = {class};
    struct counts counts = {0};

    for (uint32_t pair = 0; pair < SAMPLES * SAMPLES; pair++) {
        if (pair / SAMPLES == pair % SAMPLES ||
            (weakening.spares_period && samples[pair / SAMPLES].address % REPEAT_PERIOD_BYTES ==
                                            samples[pair % SAMPLES].address % REPEAT_PERIOD_BYTES))
            continue;

        const struct trace *const trace =
            merge(&samples[pair / SAMPLES], &samples[pair % SAMPLES], weakening);
        for (uint32_t i = 0; i < 4; i++) {
            const uint32_t bit = (uint32_t)rng_below(&rng, 64);
            const uint32_t other = i % 2 ? bit : (uint32_t)rng_below(&rng, 64);

            try_values(class, (struct fault){&rows[class], .bits = {bit, other}}, trace, &counts);
        }
    }
    return percent_of(counts);
}

static const struct weakening none;

static void expect_found(enum fault_class class, double least, struct weakening weakening)
{
    const double within = found_within_words(class, weakening);
    const double across =
        class < INVERSION_COUPLING ? within : found_across_words(class, weakening);

    printf("  %-34s %6.2f%% within a word, %6.2f%% across\n", rows[class].name, within, across);
    fflush(stdout);
    ck_assert_double_ge(within, least);
    ck_assert_double_ge(across, least);
}

START_TEST(two_cycles_find_every_static_fault)
{
    record((uint64_t)_i, 2, MEMORY_HOST);
    printf("two cycles, seed %d:\n", _i);
    for (enum fault_class class = 0; class < CLASS_ROWS; class ++)
        expect_found(class, 100, none);
}
END_TEST

START_TEST(peaks_that_postpone_passes_hide_no_fault)
{
    record(0, 2, MEMORY_HOST);

    const uint32_t usual_accesses = samples[0].count;
    record_with_peaks(0, 2, MEMORY_HOST, 13);
    ck_assert_uint_gt(samples[0].count, usual_accesses + 10);
    printf("two cycles, with postponed passes:\n");
    for (enum fault_class class = 0; class < CLASS_ROWS; class ++)
        expect_found(class, 100, none);
}
END_TEST

START_TEST(one_cycle_finds_most)
{
    record(0, 1, MEMORY_HOST);
    printf("one cycle:\n");
    for (enum fault_class class = 0; class < CLASS_ROWS; class ++)
        expect_found(class,
                     class == READ_DISTURB_COUPLING || class >= SAME_WRITE_COUPLING
                         ? 20
                         : (class == DECEPTIVE_READ ? 50 : 90),
                     none);
}
END_TEST

START_TEST(without_march_ss_a_gpu_misses_only_words_a_whole_period_apart)
{
    record(0, 2, MEMORY_CUDA);
    printf("two cycles on a GPU, words a whole period apart left out:\n");
    for (enum fault_class class = READ_DISTURB_COUPLING; class < CLASS_ROWS; class ++)
        expect_found(class, 100, (struct weakening){.spares_period = true});
    ck_assert_double_lt(found_across_words(DECEPTIVE_READ_COUPLING, none), 100);
}
END_TEST

static int compare_values(const void *one, const void *other)
{
    return (int)*(const uint32_t *)one - (int)*(const uint32_t *)other;
}

/* The replay tries a sample of pairs. This tries all: each cell must hold a 0 and a 1, in some pass
 * that only reads, beside a 0 and a 1 in every other cell of the period. */
START_TEST(the_backgrounds_give_any_two_cells_of_a_period_all_four_values)
{
    static uint32_t values[REPEAT_PERIOD_BYTES * 8];
    struct extent extent = {.address = 4096, .bytes = REPEAT_PERIOD_BYTES};
    uint32_t reads = 0;

    for (uint32_t pass = 0; pass < repeat_passes(MEMORY_CUDA); pass++) {
        const struct sweep_op sweep = repeat_sweep(&extent, pass);

        extent.pattern = sweep.write;
        for (uint32_t cell = 0; sweep.kind == SWEEP_SCRUB && cell < COUNT_OF(values); cell++)
            values[cell] |= (uint32_t)(pattern_word(&sweep.expect, cell / 64) >> cell % 64 & 1)
                            << reads;
        reads += sweep.kind == SWEEP_SCRUB;
    }
    /* Different series with equally many ones have both 01 and 10. */
    qsort(values, COUNT_OF(values), sizeof values[0], compare_values);

    uint32_t ones = BIT(reads) - 1;
    uint32_t zeros = ones;
    for (uint32_t cell = 0; cell < COUNT_OF(values); cell++) {
        REQUIRE(cell == 0 || values[cell] != values[cell - 1], "two cells hold the same");
        REQUIRE(__builtin_popcount(values[cell]) == __builtin_popcount(values[0]), "unequal ones");
        ones &= values[cell];
        zeros &= ~values[cell];
    }
    ck_assert(ones && zeros);
}
END_TEST

START_TEST(only_march_ss_and_passes_that_write_nothing_are_slow)
{
    const struct extent extent = {.address = 4096, .bytes = REPEAT_PERIOD_BYTES};

    for (uint32_t pass = 0; pass < repeat_passes(MEMORY_HOST); pass++) {
        const struct sweep_op sweep = repeat_sweep(&extent, pass);

        ck_assert(repeat_is_slow(MEMORY_HOST, pass) ==
                  (sweep.marches || sweep.kind == SWEEP_SCRUB));
    }
}
END_TEST

enum decoding {
    TO_THE_OTHER_WORD,
    TO_BOTH_WITH_AND,
    TO_BOTH_WITH_OR,
    DECODINGS
};

/* The aggressor's address is decoded wrongly. One that reaches no word reads as stuck-at cells. */
static bool misdecoding_is_found(enum decoding decoding, const struct trace *trace)
{
    uint64_t words[2] = {0};
    uint64_t written[2] = {0};

    for (const struct access *access = trace->list; access < trace->list + trace->count; access++) {
        const uint64_t misread[DECODINGS] = {words[1], words[0] & words[1], words[0] | words[1]};
        const bool nth = access->of_victim;

        if (access->reads && (nth ? words[1] : misread[decoding]) != written[nth])
            return true;
        if (access->writes)
            words[1] = words[nth] = written[nth] = access->value;
    }
    return false;
}

static double misdecodings_found(struct weakening weakening)
{
    struct counts counts = {0};

    for (uint32_t pair = 0; pair < SAMPLES * SAMPLES; pair++) {
        const struct trace *const trace =
            merge(&samples[pair / SAMPLES], &samples[pair % SAMPLES], weakening);

        for (enum decoding decoding = 0; pair / SAMPLES != pair % SAMPLES && decoding < DECODINGS;
             decoding++) {
            counts.tried++;
            counts.found += misdecoding_is_found(decoding, trace);
        }
    }
    return percent_of(counts);
}

START_TEST(one_cycle_finds_every_address_decoder_fault)
{
    record(0, 1, MEMORY_HOST);
    ck_assert_double_eq(misdecodings_found(none), 100);
}
END_TEST

START_TEST(a_weakened_cycle_misses_faults)
{
    const struct weakening no_read = {.dropped_stages = BIT(STAGE_REPEATS) | BIT(STAGE_READ)};
    const struct weakening no_toggles = {.dropped_stages =
                                             BIT(STAGE_REPEATS) | family_stages(FAMILY_BUS_TOGGLE)};
    const struct weakening no_downward = {.dropped_stages =
                                              BIT(STAGE_REPEATS) | BIT(STAGE_INVERT_DOWNWARD)};
    const struct weakening blocks_ascend = {.dropped_stages = BIT(STAGE_REPEATS),
                                            .blocks_ascend = true};
    const struct weakening no_repeats = {.dropped_stages = BIT(STAGE_REPEATS)};

    record(0, 2, MEMORY_HOST);
    ck_assert_double_lt(found_within_words(DECEPTIVE_READ_COUPLING, no_repeats), 100);
    ck_assert_double_lt(found_across_words(SAME_WRITE_COUPLING, no_repeats), 100);
    ck_assert_double_eq(found_across_words(IDEMPOTENT_COUPLING, no_repeats), 100);
    ck_assert_double_lt(found_within_words(DECEPTIVE_READ, no_read), 100);
    ck_assert_double_lt(found_within_words(IDEMPOTENT_COUPLING, no_toggles), 100);
    ck_assert_double_lt(found_across_words(IDEMPOTENT_COUPLING, no_downward), 100);
    ck_assert_double_lt(found_across_words(IDEMPOTENT_COUPLING, blocks_ascend), 100);
}
END_TEST

START_TEST(healthy_cells_read_what_was_written)
{
    record(0, 2, MEMORY_HOST);
    for (enum trigger trigger = BY_STATE; trigger <= BY_CHANGE; trigger++) {
        const struct fault_row harmless = {.trigger = trigger};
        const struct fault fault = {&harmless, .values = {ANY, ANY}};

        ck_assert(!is_found(&fault, merge(&samples[0], &samples[SAMPLES - 1], none)));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, two_cycles_find_every_static_fault, 0, 2);
    tcase_add_test(tests, peaks_that_postpone_passes_hide_no_fault);
    tcase_add_test(tests, one_cycle_finds_most);
    tcase_add_test(tests, without_march_ss_a_gpu_misses_only_words_a_whole_period_apart);
    tcase_add_test(tests, the_backgrounds_give_any_two_cells_of_a_period_all_four_values);
    tcase_add_test(tests, only_march_ss_and_passes_that_write_nothing_are_slow);
    tcase_add_test(tests, one_cycle_finds_every_address_decoder_fault);
    tcase_add_test(tests, a_weakened_cycle_misses_faults);
    tcase_add_test(tests, healthy_cells_read_what_was_written);
}
