/* One thing goes wrong that pgstress did not plant, and it is found and named. */
#include <inttypes.h>
#include <string.h>

#include "stress/workloads/atomics/atomics.h"
#include "stress/workloads/puts/puts.h"
#include "stress/workloads/stream/stream.h"
#include "tests/support/suite.h"
#include "tests/workloads/cluster.h"

enum mishap {
    BIT_WRONG,
    SHORT,
    LATE,
    LOST,
    LONG,
    TWICE,
    WRONG_FETCH,
    NEIGHBOR,
    NO_EVENT,
    TWO_EVENTS,
    ERROR_EVENT,
};

/* The packet that it hits is the first after `spared` that is of this sort. */
struct trap {
    enum mishap mishap;
    enum op_kind kind;
    enum variant variant;
    uint64_t width;
    const struct message *like; /* for a message: its workload and verb */
    uint64_t spared;
    bool remote;  /* not a rank's atomics on its own word */
    bool streams; /* the run is of `stream` alone */
    bool sprung;
    uint32_t from;
    uint32_t to;
    struct block place;
};

static bool is_prey(const struct trap *trap, const struct packet *packet)
{
    struct message message;

    memcpy(&message, packet->message, sizeof message);
    if (trap->like || !packet->op)
        return trap->like && !packet->op && message.workload == trap->like->workload &&
               message.verb == trap->like->verb;
    if (trap->kind <= OP_GET || packet->op->kind <= OP_GET)
        return packet->op->kind == trap->kind && packet->bytes >= trap->width;

    const struct transfer *const transfer = CONTAINER_OF(packet->op, struct transfer, op);
    const struct runner *const runner = CONTAINER_OF(transfer->lease, struct runner, lease);
    /* To lose or repeat a compare-swap that is meant to fail changes nothing. */
    return runner->terms.variant == trap->variant &&
           (!trap->remote || packet->from != packet->to) && packet->bytes == trap->width &&
           (packet->op->kind != OP_COMPARE_SWAP ||
            memcmp(packet->remote, &transfer->args.compare, packet->bytes) == 0);
}

static void spring(enum mishap mishap, struct packet *packet)
{
    const bool atomic = packet->op && packet->op->kind >= OP_FETCH_ADD;
    uint8_t *const result = atomic ? packet->local + offsetof(struct atomic_args, result) : NULL;
    uint8_t *written = packet->message + FABRIC_MESSAGE_BYTES - 1;

    if (packet->op)
        written = (packet->op->kind == OP_GET ? packet->local : packet->remote) + packet->bytes / 2;
    packet->bytes = packet->bytes - (mishap == SHORT ? 4 : 0) + (mishap == LONG ? 4 : 0);
    if (mishap == LATE)
        packet->remote += 8;
    packet->events = mishap == NO_EVENT ? 0 : mishap == TWO_EVENTS ? 2 : 1;
    packet->fails = mishap == ERROR_EVENT;
    if (mishap != LOST && mishap != ERROR_EVENT)
        packet_apply(packet);
    else if (atomic)
        memcpy(result, packet->remote, packet->bytes);
    if (mishap == TWICE)
        packet_apply(packet);
    if (mishap == BIT_WRONG)
        *written ^= 0x10;
    if (mishap == WRONG_FETCH && atomic)
        result[0] ^= 1;
    if (mishap == NEIGHBOR)
        packet->remote[packet->from % 2 ? -1 : (int64_t)packet->bytes] ^= 1;
}

static void meddle(void *context, struct packet *packet)
{
    struct trap *const trap = context;

    if (trap->sprung || !is_prey(trap, packet) || trap->spared-- > 0) {
        packet_apply(packet);
        return;
    }
    trap->sprung = true;
    trap->from = packet->from;
    trap->to = packet->to;
    if (packet->op)
        trap->place =
            (struct block){packet->op->remote.address + packet->op->offset, packet->bytes};
    spring(trap->mishap, packet);
}

static struct cluster *run_into(struct trap *trap, struct recipe recipe)
{
    struct cluster *const cluster = cluster_launch(recipe);

    cluster->net.meddle = meddle;
    cluster->net.context = trap;
    /* Where `stream` paces its transfers. */
    for (uint32_t rank = 0; recipe.stalls_together && rank < cluster->recipe.ranks; rank++)
        cluster->nodes[rank].counters.phase = PHASE_FABRIC;
    RUN_UNTIL(cluster, trap->sprung);
    cluster->round_ms = 5;
    cluster_finish(cluster);
    ck_assert_msg(cluster->found_count > 0, "it went unseen");
    return cluster;
}

/* Every finding is at the trap's place, and together they have exactly these classes. */
static void expect_corruption(const struct cluster *cluster, const struct trap *trap,
                              enum workload_id workload, uint32_t classes)
{
    const bool get = trap->kind == OP_GET;
    uint32_t seen = 0;

    for (uint32_t i = 0; i < cluster->found_count; i++) {
        const struct found *const found = &cluster->found[i];
        const struct finding *const finding = &found->finding;
        const bool there =
            finding->has_place && ranges_overlap(finding->address, finding->bytes,
                                                 trap->place.address - 1, trap->place.bytes + 2);
        const bool any_guest = trap->variant == VARIANT_CONTENDED && cluster->recipe.nodes == 1;
        const uint32_t peer = any_guest ? NO_RANK : trap->from;

        ck_assert_msg(finding->kind == FINDING_CORRUPTION && finding->workload == workload &&
                          (classes & BIT(finding->class)) && (get || there),
                      "%s", found_text(found).text);
        ck_assert_uint_eq(found->rank, get ? trap->from : trap->to);
        ck_assert_uint_eq(finding->peer, get ? trap->to : peer);
        ck_assert_uint_ne(finding->expected, finding->actual);
        seen |= BIT(finding->class);
    }
    ck_assert_uint_eq(seen, classes);
}

static const struct {
    enum op_kind kind;
    enum mishap mishap;
    uint64_t least_bytes;
    uint32_t classes;
} transfers[] = {
    {OP_PUT, BIT_WRONG, 1, BIT(CLASS_BIT_FLIP)},
    {OP_PUT, SHORT, 5, BIT(CLASS_TORN)},
    {OP_PUT, LATE, 24, BIT(CLASS_MISROUTED) | BIT(CLASS_NEIGHBOR)},
    {OP_PUT, LOST, 1, BIT(CLASS_LOST)},
    {OP_PUT, LONG, 1, BIT(CLASS_NEIGHBOR)},
    {OP_GET, BIT_WRONG, 1, BIT(CLASS_BIT_FLIP)},
    {OP_GET, SHORT, 5, BIT(CLASS_TORN)},
    {OP_GET, LOST, 1, BIT(CLASS_LOST)},
    {OP_GET, LONG, 1, BIT(CLASS_NEIGHBOR)},
};

static const uint64_t put_sizes[] = {0, 0, 0, 1, 27, 4096, 70 * KIB};

START_TEST(one_bad_put_or_get_is_found_with_its_class)
{
    const size_t row = (size_t)_i / COUNT_OF(put_sizes);
    const uint64_t size = put_sizes[(size_t)_i % COUNT_OF(put_sizes)];
    struct trap trap = {transfers[row].mishap, transfers[row].kind,
                        .width = transfers[row].least_bytes, .spared = (uint64_t)_i % 11};
    struct cluster *const cluster =
        run_into(&trap, (struct recipe){.workloads = BIT(WORKLOAD_PUTS),
                                        .path = (enum rma_path)(_i % RMA_PATH_COUNT),
                                        .static_pinning = _i % 2,
                                        .put_bytes = size ? max_u64(size, trap.width) : 0,
                                        .seed = (uint64_t)_i});

    expect_corruption(cluster, &trap, WORKLOAD_PUTS, transfers[row].classes);
    cluster_close(cluster);
}
END_TEST

/* All but its first few transfers land on an earlier one, and not on a prefill. */
START_TEST(one_bad_transfer_of_a_stream_is_found_at_its_target_with_its_class)
{
    const size_t row = (size_t)_i % COUNT_OF(transfers);
    const bool get = transfers[row].kind == OP_GET;
    struct trap trap = {transfers[row].mishap, transfers[row].kind, .width = KIB,
                        .spared = (uint64_t)_i % 7};
    struct cluster *const cluster = run_into(
        &trap,
        (struct recipe){.workloads = BIT(WORKLOAD_STREAM),
                        .path = (enum rma_path)((size_t)_i / COUNT_OF(transfers) % RMA_PATH_COUNT),
                        .static_pinning = _i % 2,
                        .stalls_together = (size_t)_i >= COUNT_OF(transfers) * 2 * RMA_PATH_COUNT,
                        .seed = (uint64_t)_i});
    uint32_t classes = 0;

    for (const struct found *found = cluster->found; found < cluster->found + cluster->found_count;
         found++) {
        ck_assert(found->finding.kind == FINDING_CORRUPTION && found->finding.has_place);
        ck_assert_uint_eq(found->finding.workload, WORKLOAD_STREAM);
        ck_assert_uint_eq(found->rank, get ? trap.from : trap.to);
        ck_assert_uint_eq(found->finding.peer, get ? trap.to : trap.from);
        classes |= BIT(found->finding.class);
    }
    ck_assert_msg(classes == transfers[row].classes, "%s", found_text(cluster->found).text);
    ck_assert_uint_le(cluster->found_count, 2);
    cluster_close(cluster);
}
END_TEST

/* Long enough for a check to stop before it has seen all that is missing. */
#define LONG_PAYLOAD_BYTES (192 * KIB)

static const struct gap {
    uint32_t from_eighth;
    uint32_t to_eighth;
    enum finding_class class;
} gaps[] = {{0, 8, CLASS_LOST}, {0, 5, CLASS_TORN}, {3, 8, CLASS_TORN}, {2, 6, CLASS_TORN}};

struct gap_trap {
    struct gap gap;
    uint32_t spared;
    bool sprung;
};

static void leave_gap(void *context, struct packet *packet)
{
    struct gap_trap *const trap = context;

    if (trap->sprung || !packet->op || packet->bytes < LONG_PAYLOAD_BYTES || trap->spared-- > 0) {
        packet_apply(packet);
        return;
    }

    const bool get = packet->op->kind == OP_GET;
    uint8_t *const to = get ? packet->local : packet->remote;
    const uint8_t *const from = get ? packet->remote : packet->local;
    const uint64_t end = packet->bytes / 8 * trap->gap.to_eighth;
    memcpy(to, from, packet->bytes / 8 * trap->gap.from_eighth);
    memcpy(to + end, from + end, packet->bytes - end);
    trap->sprung = true;
}

/* The check goes upward after a NIC, and downward after a CPU. The first transfer lands on a
 * prefill. */
START_TEST(a_long_transfer_is_lost_only_if_none_of_it_came)
{
    struct gap_trap trap = {gaps[_i / 4], .spared = _i / 2 % 2 ? 3 : 0};
    struct cluster *const cluster =
        cluster_launch((struct recipe){.ranks = 1,
                                       .workloads = BIT(WORKLOAD_STREAM),
                                       .cap_bytes = 128 * MIB,
                                       .copies_by_cpu = _i % 2});

    cluster->net.meddle = leave_gap;
    cluster->net.context = &trap;
    RUN_UNTIL(cluster, trap.sprung);
    cluster_finish(cluster);
    ck_assert_uint_eq(cluster->found_count, 1);
    ck_assert_msg(cluster->found->finding.class == trap.gap.class, "%s",
                  found_text(cluster->found).text);
    cluster_close(cluster);
}
END_TEST

static void count_read_backs(void *context, struct packet *packet)
{
    uint32_t *const count = context;

    packet_apply(packet);
    *count += packet->op && packet->bytes == WORD_BYTES;
}

START_TEST(a_put_of_a_stream_is_read_back_unless_shm_copies_it_to_host_memory)
{
    const struct recipe recipe = {.workloads = BIT(WORKLOAD_STREAM),
                                  .path = (enum rma_path)(_i / 3),
                                  .copies_by_cpu = _i % 3 > 0,
                                  .stalls_together = _i % 3 == 2};
    struct cluster *const cluster = cluster_launch(recipe);
    uint32_t read_backs = 0;

    cluster->net.meddle = count_read_backs;
    cluster->net.context = &read_backs;
    RUN_UNTIL(cluster, cluster->nodes[0].counters.workloads[WORKLOAD_STREAM].details[WAY_PUT] >= 3);
    ck_assert(recipe.stalls_together && recipe.path == RMA_PATH_HOST ? read_backs == 0
                                                                     : read_backs >= 3);
    cluster_finish(cluster);
    ck_assert_uint_eq(cluster->found_count, 0);
    cluster_close(cluster);
}
END_TEST

static void spoil_read_back(void *context, struct packet *packet)
{
    bool *const done = context;

    packet_apply(packet);
    if (!*done && packet->op && packet->bytes == WORD_BYTES) {
        *packet->local ^= 1;
        *done = true;
    }
}

START_TEST(the_word_that_a_stream_reads_back_is_checked)
{
    struct cluster *const cluster =
        cluster_launch((struct recipe){.workloads = BIT(WORKLOAD_STREAM)});
    bool done = false;

    cluster->net.meddle = spoil_read_back;
    cluster->net.context = &done;
    RUN_UNTIL(cluster, done);
    cluster_finish(cluster);
    ck_assert_uint_eq(cluster->found_count, 1);
    ck_assert_uint_eq(cluster->found->finding.class, CLASS_BIT_FLIP);
    cluster_close(cluster);
}
END_TEST

static const struct {
    enum mishap mishap;
    enum finding_class class;
} bad_atomics[] = {
    {LOST, CLASS_LOST},
    {TWICE, CLASS_DUPLICATED},
    {WRONG_FETCH, CLASS_WRONG_VALUE},
    {NEIGHBOR, CLASS_NEIGHBOR},
};

START_TEST(one_bad_atomic_is_found_with_its_class_in_each_variant_and_width)
{
    const size_t row = (size_t)_i / 2 % COUNT_OF(bad_atomics);
    struct trap trap = {bad_atomics[row].mishap, OP_FETCH_ADD,
                        (enum variant)((size_t)_i / 2 / COUNT_OF(bad_atomics)), _i % 2 ? 4 : 8,
                        .spared = mix64((uint64_t)_i) % 32};
    struct cluster *const cluster =
        run_into(&trap, (struct recipe){.ranks = 3,
                                        .workloads = BIT(WORKLOAD_ATOMICS),
                                        .path = (enum rma_path)(_i % RMA_PATH_COUNT),
                                        .seed = (uint64_t)_i});

    expect_corruption(cluster, &trap, WORKLOAD_ATOMICS, BIT(bad_atomics[row].class));
    ck_assert_uint_eq(cluster->found_count, 1);
    cluster_close(cluster);
}
END_TEST

START_TEST(a_bad_atomic_in_a_contest_is_laid_to_the_guest_from_another_node)
{
    const size_t row = (size_t)_i % COUNT_OF(bad_atomics);
    struct trap trap = {bad_atomics[row].mishap,      OP_FETCH_ADD,  VARIANT_CONTENDED, 8,
                        .spared = 100 * (uint64_t)_i, .remote = true};
    struct cluster *const cluster = run_into(
        &trap,
        (struct recipe){
            .ranks = 4, .nodes = 4, .workloads = BIT(WORKLOAD_ATOMICS), .seed = (uint64_t)_i});

    expect_corruption(cluster, &trap, WORKLOAD_ATOMICS, BIT(bad_atomics[row].class));
    cluster_close(cluster);
}
END_TEST

#define MESSAGE(id, what)                                                                          \
    &(const struct message)                                                                        \
    {                                                                                              \
        .workload = WORKLOAD_##id, .verb = VERB_##what                                             \
    }

static const struct {
    struct trap trap;
    const char *detail;
} troubles[] = {
    {{BIT_WRONG, .like = MESSAGE(PUTS, GRANT)}, "damaged"},
    {{BIT_WRONG, .like = MESSAGE(ATOMICS, DONE)}, "damaged"},
    {{NO_EVENT, .like = MESSAGE(PUTS, ASK)}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(PUTS, GRANT)}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(PUTS, DONE)}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(PUTS, CHECKED)}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(ATOMICS, ASK)}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(ATOMICS, GRANT)}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(ATOMICS, DONE)}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(ATOMICS, CHECKED)}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(ATOMICS, INVITE)}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(ATOMICS, LEAVE)}, "no answer"},
    {{NO_EVENT, .kind = OP_PUT}, "did not complete"},
    {{NO_EVENT, .kind = OP_GET}, "did not complete"},
    {{NO_EVENT, OP_FETCH_ADD, VARIANT_WINDOWED, .width = 8}, "did not complete"},
    {{TWO_EVENTS, .kind = OP_PUT}, "completed twice"},
    {{ERROR_EVENT, .kind = OP_PUT}, "the net failed"},
    {{ERROR_EVENT, OP_FETCH_ADD, VARIANT_SWAP, .width = 4}, "the net failed"},
    {{NO_EVENT, .like = MESSAGE(STREAM, ASK), .streams = true}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(STREAM, GRANT), .streams = true}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(STREAM, DONE), .streams = true}, "no answer"},
    {{NO_EVENT, .like = MESSAGE(STREAM, CHECKED), .streams = true}, "no answer"},
    {{NO_EVENT, .kind = OP_PUT, .streams = true}, "did not complete"},
    {{NO_EVENT, .kind = OP_GET, .width = KIB, .streams = true}, "did not complete"},
    {{ERROR_EVENT, .kind = OP_GET, .width = KIB, .streams = true}, "the net failed"},
};

START_TEST(trouble_in_the_fabric_is_a_fabric_finding_and_the_run_still_ends)
{
    struct trap trap = troubles[_i / 2].trap;

    trap.spared = 3;
    struct cluster *const cluster =
        run_into(&trap, (struct recipe){.ranks = 3,
                                        .workloads = trap.streams ? BIT(WORKLOAD_STREAM)
                                                                  : BIT(WORKLOAD_PUTS) |
                                                                        BIT(WORKLOAD_ATOMICS),
                                        .window = _i % 2 ? 1 : 16,
                                        .seed = (uint64_t)_i});
    bool named = false;
    for (const struct found *found = cluster->found; found < cluster->found + cluster->found_count;
         found++) {
        const uint32_t peer = found->finding.peer;

        ck_assert_msg(found->finding.kind == FINDING_FABRIC, "%s", found_text(found).text);
        ck_assert_msg((found->rank == trap.from && peer == trap.to) ||
                          (found->rank == trap.to && peer == trap.from),
                      "trouble from %u to %u, but peer %u is blamed: %s", trap.from, trap.to, peer,
                      found_text(found).text);
        named |= strstr(found->finding.detail, troubles[_i / 2].detail) != NULL;
    }
    ck_assert_msg(named, "%s", found_text(cluster->found).text);
    cluster_close(cluster);
}
END_TEST

/* A lone rank's source and target share a lease id, as those of two ranks do by chance. Here a
 * put or a get never moves. Only the end that does it can say that it is still at work, and only
 * the other end may take that for an answer. */
START_TEST(only_the_other_end_of_a_slow_transfer_hears_that_it_is_under_way)
{
    struct cluster *const cluster =
        cluster_launch((struct recipe){.ranks = 1, .workloads = BIT(WORKLOAD_STREAM)});
    const struct streamer *const stream = node_state(&cluster->nodes[0], WORKLOAD_STREAM);
    const struct stream_slot *const source = &stream->sources.slots[0];
    const struct stream_slot *const target = &stream->targets.slots[stream->peak_slots - 1];
    const struct stream_slot *const doer = _i == WAY_PUT ? source : target;
    const struct stream_slot *const other = _i == WAY_PUT ? target : source;
    struct trap trap = {NO_EVENT, _i == WAY_PUT ? OP_PUT : OP_GET, .width = KIB};

    ck_assert_uint_eq(stream->mixed_slots, 1);
    cluster->net.meddle = meddle;
    cluster->net.context = &trap;
    RUN_UNTIL(cluster, trap.sprung);

    const uint64_t stuck_ms = context_now_ms(&cluster->nodes[0].context);
    cluster_run(cluster, CLUSTER_TIMEOUT_MS);
    ck_assert_uint_gt(other->lease.heard_ms, stuck_ms);
    ck_assert_uint_le(doer->lease.heard_ms, stuck_ms);
    cluster_finish(cluster);
    ck_assert_ptr_nonnull(strstr(cluster->found->finding.detail, "did not complete"));
    cluster_close(cluster);
}
END_TEST

START_TEST(a_lost_peer_is_no_finding_and_the_others_drain)
{
    const uint32_t ranks = 2 + (uint32_t)_i % 3;
    struct cluster *const cluster =
        cluster_launch((struct recipe){.ranks = ranks,
                                       .path = (enum rma_path)(_i / 3 % RMA_PATH_COUNT),
                                       .static_pinning = _i % 4 == 0,
                                       .stalls_together = _i % 2,
                                       .seed = (uint64_t)_i});
    uint64_t set_aside_bytes = 0;

    cluster_run(cluster, 100 + 7 * (uint32_t)_i);
    cluster_kill(cluster, 0);
    cluster_run(cluster, 50);
    for (uint32_t rank = 1; rank < ranks; rank++)
        peers_lose(cluster->nodes[rank].context.peers, 0);
    cluster_run(cluster, 50);
    cluster_finish(cluster);
    REQUIRE(cluster->found_count == 0, "%s", found_text(cluster->found).text);
    for (uint32_t rank = 1; rank < ranks; rank++) {
        const struct pool_counters *const counters = &cluster->nodes[rank].counters.pool;

        set_aside_bytes += counters->set_aside_bytes;
        ck_assert_uint_ge(counters->covered_bytes, cluster->recipe.cap_bytes / 10 * 9);
    }
    ck_assert_uint_gt(set_aside_bytes, 0);
    cluster_close(cluster);
}
END_TEST

static bool maps(const struct mapping *mapping, uint64_t address)
{
    return mapping->extent &&
           ranges_overlap(mapping->span.address, mapping->span.bytes, address, 1);
}

static bool is_open_to_puts(const struct node *node, uint64_t address)
{
    const struct puts *const puts = node_state(node, WORKLOAD_PUTS);
    const struct streamer *const stream = node_state(node, WORKLOAD_STREAM);

    for (uint32_t i = 0; i < MAX_TARGET_MAPPINGS; i++) {
        if (maps(&puts->targets[i].side.mapping, address))
            return true;
    }
    for (uint32_t i = 0; stream && i < MAX_STREAM_SLOTS; i++) {
        const struct stream_slot *const target = &stream->targets.slots[i];

        if (target->mapping.extent &&
            ranges_overlap(target->mapping.span.address + STREAM_GUARD_BYTES, target->terms.bytes,
                           address, 1))
            return true;
    }
    return false;
}

/* Any word of a live block, but half the time one in a lent extent: that is where the risk is. */
static uint64_t choose_word(const struct node *node, struct rng *rng)
{
    const struct pool *const pool = node->context.pool;
    const bool lent = rng_below(rng, 2);

    for (uint32_t tries = 0;; tries++) {
        const struct block block = pool->blocks[rng_below(rng, pool->block_count)]->memory;
        const uint64_t address =
            block.address + round_down(rng_below(rng, block.bytes), WORD_BYTES);

        if (!is_open_to_puts(node, address) &&
            (!lent || tries > 1000 || pool_locate(pool, address)->holder == HOLDER_BORROWER))
            return address;
    }
}

START_TEST(every_bit_flipped_at_rest_at_any_moment_is_found)
{
    static const uint32_t mixes[] = {HOST_WORKLOADS, BIT(WORKLOAD_PUTS) | BIT(WORKLOAD_ATOMICS)};
    struct cluster *const cluster = cluster_launch((struct recipe){.path = (enum rma_path)(_i / 4),
                                                                   .workloads = mixes[_i / 2 % 2],
                                                                   .static_pinning = _i % 2,
                                                                   .seed = (uint64_t)_i});
    const struct node *const node = &cluster->nodes[0];
    struct {
        uint64_t address;
        uint32_t found_before;
    } flips[500];

    for (size_t i = 0; i < COUNT_OF(flips); i++) {
        cluster_run(cluster, (uint32_t)rng_below(&cluster->rng, 4));
        flips[i].address = choose_word(node, &cluster->rng);
        flips[i].found_before = cluster->found_count;
        MUST(cluster,
             device_flip(node->bare, flips[i].address, UINT64_C(1) << i % 64, &cluster->err));
    }
    cluster_finish(cluster);
    for (size_t i = 0; i < COUNT_OF(flips); i++) {
        bool seen = false;

        for (uint32_t j = flips[i].found_before; j < cluster->found_count; j++)
            seen |= ranges_overlap(cluster->found[j].finding.address,
                                   cluster->found[j].finding.bytes, flips[i].address, WORD_BYTES);
        REQUIRE(seen,
                "flip %zu at %#" PRIx64 " went unseen (%" PRIu64 " findings were only counted)", i,
                flips[i].address, node->context.counters->unlisted_findings);
    }
    cluster_close(cluster);
}
END_TEST

START_TEST(a_bit_flipped_beside_a_payload_between_two_transfers_is_found)
{
    struct cluster *const cluster = cluster_launch((struct recipe){
        .workloads = BIT(WORKLOAD_STREAM), .path = (enum rma_path)(_i / 2), .seed = (uint64_t)_i});
    const struct node *const node = &cluster->nodes[0];
    const struct streamer *const stream = node_state(node, WORKLOAD_STREAM);
    const struct stream_slot *const target = &stream->targets.slots[stream->peak_slots - 1];

    RUN_UNTIL(cluster, target->uses > 1 && target->state == SLOT_WAITING);

    const uint64_t address =
        target->mapping.span.address + (_i % 2 ? STREAM_GUARD_BYTES + target->terms.bytes : 0);
    MUST(cluster, device_flip(node->bare, address, 1, &cluster->err));
    cluster_finish(cluster);
    ck_assert_uint_eq(cluster->found_count, 1);
    ck_assert_uint_eq(cluster->found->finding.address, address);
    ck_assert_uint_eq(cluster->found->finding.class, CLASS_BIT_FLIP);
    cluster_close(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, one_bad_put_or_get_is_found_with_its_class, 0,
                        COUNT_OF(transfers) * COUNT_OF(put_sizes));
    tcase_add_loop_test(tests, one_bad_transfer_of_a_stream_is_found_at_its_target_with_its_class,
                        0, COUNT_OF(transfers) * 3 * RMA_PATH_COUNT);
    tcase_add_loop_test(tests, a_bit_flipped_beside_a_payload_between_two_transfers_is_found, 0,
                        2 * RMA_PATH_COUNT);
    tcase_add_loop_test(tests, a_long_transfer_is_lost_only_if_none_of_it_came, 0,
                        4 * COUNT_OF(gaps));
    tcase_add_loop_test(tests, a_put_of_a_stream_is_read_back_unless_shm_copies_it_to_host_memory,
                        0, 3 * RMA_PATH_COUNT);
    tcase_add_test(tests, the_word_that_a_stream_reads_back_is_checked);
    tcase_add_loop_test(tests, one_bad_atomic_is_found_with_its_class_in_each_variant_and_width, 0,
                        2 * COUNT_OF(bad_atomics) * (VARIANT_COMPARE_SWAP + 1));
    tcase_add_loop_test(tests, a_bad_atomic_in_a_contest_is_laid_to_the_guest_from_another_node, 0,
                        8);
    tcase_add_loop_test(tests, trouble_in_the_fabric_is_a_fabric_finding_and_the_run_still_ends, 0,
                        2 * COUNT_OF(troubles));
    tcase_add_loop_test(tests, only_the_other_end_of_a_slow_transfer_hears_that_it_is_under_way, 0,
                        WAY_COUNT);
    tcase_add_loop_test(tests, a_lost_peer_is_no_finding_and_the_others_drain, 0, 18);
    tcase_add_loop_test(tests, every_bit_flipped_at_rest_at_any_moment_is_found, 0,
                        4 * RMA_PATH_COUNT);
}
