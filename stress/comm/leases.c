/* Leases: their deadlines, their operations, and what an abandoned one leaves behind. */
#include <stdlib.h>

#include "stress/base/clock.h"
#include "stress/base/text.h"
#include "stress/base/units.h"
#include "stress/base/util.h"
#include "stress/comm/peers_private.h"

/* A lease outlasts the hang timeout by this much, so that the supervisor names a hung peer before
 * anyone blames the link to it. It is also how long a stalled endpoint is given after a loss. */
#define PATIENCE_MS 3000

/* After this much silence a lease may be hung. */
#define SUSPICION_MS 1000

/* A source that operations of an abandoned lease may still read. */
struct retained_source {
    struct mapping mapping;
    uint64_t serial;
    struct retained_source *next;
};

void lease_begin(struct peers *peers, struct lease *lease, enum workload_id workload, uint32_t peer)
{
    const uint64_t serial = ++peers->serials;
    const uint64_t now_ms = context_now_ms(peers->context);

    *lease = (struct lease){
        .workload = workload,
        .id = (uint32_t)serial,
        .peer = peer,
        .crosses_nodes = !context_shares_node(peers->context, peer),
        .serial = serial,
        .heard_ms = now_ms,
        .spoke_ms = now_ms,
    };
}

void lease_accept(struct peers *peers, struct lease *lease, const struct message *request)
{
    lease_begin(peers, lease, request->workload, request->from);
    lease->id = request->lease;
}

void lease_end(struct lease *lease)
{
    lease->serial = 0;
    lease->in_flight = 0;
}

bool lease_hears(const struct peers *peers, struct lease *lease, const struct message *message)
{
    if (!lease_is_active(lease) || lease->peer != message->from || lease->id != message->lease)
        return false;
    lease->heard_ms = context_now_ms(peers->context);
    return true;
}

void lease_waits_its_turn(const struct peers *peers, struct lease *lease)
{
    if (lease->in_flight == 0)
        lease->heard_ms = context_now_ms(peers->context);
}

bool lease_may_be_hung(const struct peers *peers, const struct lease *lease)
{
    return context_now_ms(peers->context) - lease->heard_ms >= SUSPICION_MS;
}

void lease_weigh(const struct peers *peers, const struct lease *lease, struct load *load)
{
    if (lease->in_flight > 0 && lease_may_be_hung(peers, lease))
        load->hung += lease->in_flight;
    else
        load->moving += lease->in_flight;
}

uint32_t lease_room(const struct peers *peers, struct lease *lease, struct load load)
{
    const uint64_t left = excess(peers->context->window, load.hung);
    /* When hung leases fill the window, a lease with nothing in flight may still post one
     * operation. */
    const uint32_t room = (uint32_t)excess(max_u64(left, lease->in_flight == 0), load.moving);

    if (room == 0)
        lease_waits_its_turn(peers, lease);
    return room;
}

static bool may_be_stalled(const struct peers *peers)
{
    return peers->saw_loss && peers->fabric->stalls_together;
}

static uint64_t patience_ms(const struct peers *peers)
{
    return PATIENCE_MS + (may_be_stalled(peers) ? 0 : peers->context->pool->config.timeout_ms);
}

enum status lease_reassure(struct peers *peers, struct lease *lease, enum verb verb,
                           struct error *err)
{
    const uint64_t now_ms = context_now_ms(peers->context);

    if (now_ms - lease->spoke_ms < SUSPICION_MS ||
        now_ms - lease->spoke_ms < patience_ms(peers) / 2)
        return STATUS_OK;
    lease->spoke_ms = now_ms;
    return lease_send(peers, lease, verb, NULL, 0, err);
}

static void time_out(struct peers *peers, const struct lease *lease, uint64_t silent_ms)
{
    char detail[128] = "";

    text_append(detail, sizeof detail, "%s for %s, though both ends are alive",
                lease->in_flight > 0 ? "operations did not complete" : "no answer came",
                show_duration(round_down(silent_ms, MS_PER_S)).text);
    peers_report(peers, lease->peer, lease->workload, CLASS_NONE, detail);
    /* The whole node is dropped: each of its other ranks would most likely cost another timeout. */
    if (lease->crosses_nodes)
        partners_drop_node(&peers->partners, peers->context->locations[lease->peer].node);
}

bool lease_has_failed(struct peers *peers, const struct lease *lease)
{
    const uint64_t now_ms = context_now_ms(peers->context);

    if (!peers_reaches(peers, lease->peer))
        return true;
    if (!lease_may_be_hung(peers, lease) ||
        now_ms - max_u64(lease->heard_ms, peers->loss_ms) <= patience_ms(peers))
        return false;
    if (may_be_stalled(peers))
        peers->stalled = true;
    else
        time_out(peers, lease, now_ms - lease->heard_ms);
    return true;
}

void lease_time_trip(struct lease *lease)
{
    if (lease->crosses_nodes)
        lease->trip_start_ns = clock_ns();
}

void lease_count(const struct peers *peers, const struct lease *lease)
{
    if (!lease->crosses_nodes)
        return;

    const uint32_t node = peers->context->locations[lease->peer].node;
    link_counters_add(&peers->context->link_counters[node], &lease->counters);
    context_publish_link(peers->context, node);
}

/* Operations of abandoned leases may never come back, so more are made when they run out. */
enum status peers_add_transfers(struct peers *peers, struct error *err)
{
    const uint32_t count = peers_depth(peers->context->window);
    struct region *region = NULL;
    const enum status status = peers_buffer(peers, count * sizeof(struct transfer), &region, err);

    for (uint32_t i = 0; i < count && status == STATUS_OK; i++) {
        struct transfer *const transfer =
            (struct transfer *)host_pointer(region->range.address) + i;

        transfer->region = region;
        transfer->next = peers->free_transfers;
        transfer->older = peers->transfers;
        peers->free_transfers = peers->transfers = transfer;
    }
    return status;
}

bool lease_may_post(const struct peers *peers, struct lease *lease)
{
    const uint32_t rank = lease->peer;
    const struct peer_state *const peer = &peers->states[rank];

    if (peer->in_flight > 0)
        lease_waits_its_turn(peers, lease);
    return (peer->depth_left == 0 || peer->in_flight < peer->depth) &&
           !peers_is_full(peers, rank) && peers_reaches(peers, rank);
}

enum status lease_post(struct peers *peers, struct lease *lease, const struct op *op,
                       const struct atomic_args *args, struct error *err)
{
    struct peer_state *const peer = &peers->states[lease->peer];

    if (!lease_may_post(peers, lease))
        return STATUS_BUSY;

    enum status status = peers->free_transfers ? STATUS_OK : peers_add_transfers(peers, err);
    if (status != STATUS_OK)
        return status;

    struct transfer *const transfer = peers->free_transfers;
    transfer->op = *op;
    transfer->op.peer = lease->peer;
    if (args) {
        transfer->args = *args;
        transfer->op.local = host_address(&transfer->args);
        transfer->op.local_region = transfer->region;
    }
    status = peers_note_if_full(peers, lease->peer, fabric_post(peers->fabric, &transfer->op, err));
    if (status == STATUS_BUSY && peer->in_flight > 0) {
        peer->depth = peer->in_flight;
        peer->depth_left = COMPLETIONS_AT_DEPTH;
    }
    if (status == STATUS_FABRIC)
        peers_report(peers, lease->peer, lease->workload, CLASS_NONE, err->text);
    if (status != STATUS_OK)
        return status == STATUS_FABRIC ? STATUS_BUSY : status;
    peers->free_transfers = transfer->next;
    peers->activity++;
    transfer->lease = lease;
    transfer->serial = lease->serial;
    transfer->posted = true;
    lease->in_flight++;
    peer->in_flight++;
    return STATUS_OK;
}

static void complete(struct peers *peers, struct lease *lease, const struct transfer *transfer)
{
    const struct listener *const listener = &peers->listeners[lease->workload];

    if (lease->trip_start_ns) {
        const uint64_t trip_ns = clock_ns() - lease->trip_start_ns;

        link_counters_add(
            &lease->counters,
            &(struct link_counters){.trips = 1, .trip_ns = trip_ns, .least_trip_ns = trip_ns});
        lease->trip_start_ns = 0;
    }
    lease->in_flight--;
    lease->heard_ms = context_now_ms(peers->context);
    if (listener->on_done)
        listener->on_done(listener->state, lease, transfer);
}

void peers_take_completion(struct peers *peers, const struct event *event)
{
    struct transfer *const transfer = CONTAINER_OF(event->op, struct transfer, op);
    struct lease *const lease = transfer->lease;
    struct peer_state *const peer = &peers->states[transfer->op.peer];

    if (!transfer->posted) {
        peers_report(peers, transfer->op.peer, lease->workload, CLASS_DUPLICATED,
                     "an operation completed twice");
        return;
    }
    if (event->kind == EVENT_ERROR)
        peers_report(peers, transfer->op.peer, lease->workload, CLASS_NONE, event->reason);
    else if (transfer->serial == lease->serial)
        complete(peers, lease, transfer);
    peers->saw_straggler |= transfer->serial != lease->serial;
    peer->in_flight--;
    peer->depth_left -= peer->depth_left > 0;
    peer->full_until = 0;
    transfer->posted = false;
    transfer->next = peers->free_transfers;
    peers->free_transfers = transfer;
}

static bool has_stragglers(const struct peers *peers, uint64_t serial)
{
    const struct transfer *transfer = peers->transfers;

    while (transfer && !(transfer->posted && transfer->serial == serial))
        transfer = transfer->older;
    return transfer;
}

enum status peers_close_source(struct peers *peers, struct mapping *mapping, uint64_t abandoned,
                               struct error *err)
{
    if (!abandoned || !has_stragglers(peers, abandoned)) {
        mapping_close(peers->context->pool, mapping);
        return STATUS_OK;
    }

    struct retained_source *const retained = malloc(sizeof *retained);
    if (!retained)
        return FAIL_NO_HEAP(err);
    *retained = (struct retained_source){mapping_strand(peers->context->pool, mapping), abandoned,
                                         peers->retained};
    peers->retained = retained;
    return STATUS_OK;
}

void peers_close_retained(struct peers *peers, bool all)
{
    peers->saw_straggler = false;
    for (struct retained_source **link = &peers->retained; *link;) {
        struct retained_source *const retained = *link;

        if (!all && has_stragglers(peers, retained->serial)) {
            link = &retained->next;
            continue;
        }
        *link = retained->next;
        mapping_close(peers->context->pool, &retained->mapping);
        free(retained);
    }
}
