/* Leases: their deadlines, their operations, and what an abandoned one leaves behind. */
#include <stdlib.h>

#include "stress/base/clock.h"
#include "stress/base/text.h"
#include "stress/base/units.h"
#include "stress/base/util.h"
#include "stress/workloads/links_private.h"

/* A lease outlasts the hang timeout by this much, so that the supervisor names a hung peer before
 * anyone blames the link to it. It is also how long a stalled endpoint is given after a loss. */
#define PATIENCE_MS 3000

/* After this much silence a lease may be hung. */
#define SUSPICION_MS 1000

/* A source that operations of an abandoned lease may still read. */
struct remnant {
    struct loan loan;
    uint64_t serial;
    struct remnant *next;
};

void lease_begin(struct links *links, struct lease *lease, enum workload_id workload, uint32_t peer)
{
    const uint64_t serial = ++links->serials;
    const uint64_t now_ms = rig_now_ms(links->rig);

    *lease = (struct lease){
        .workload = workload,
        .id = (uint32_t)serial,
        .peer = peer,
        .crosses_nodes = !rig_shares_node(links->rig, peer),
        .serial = serial,
        .heard_ms = now_ms,
        .spoke_ms = now_ms,
    };
}

void lease_accept(struct links *links, struct lease *lease, const struct message *request)
{
    lease_begin(links, lease, request->workload, request->from);
    lease->id = request->lease;
}

void lease_end(struct lease *lease)
{
    lease->serial = 0;
    lease->in_flight = 0;
}

bool lease_hears(const struct links *links, struct lease *lease, const struct message *message)
{
    if (!lease_is_active(lease) || lease->peer != message->from || lease->id != message->lease)
        return false;
    lease->heard_ms = rig_now_ms(links->rig);
    return true;
}

void lease_waits_its_turn(const struct links *links, struct lease *lease)
{
    if (lease->in_flight == 0)
        lease->heard_ms = rig_now_ms(links->rig);
}

bool lease_may_be_hung(const struct links *links, const struct lease *lease)
{
    return rig_now_ms(links->rig) - lease->heard_ms >= SUSPICION_MS;
}

void lease_weigh(const struct links *links, const struct lease *lease, struct load *load)
{
    if (lease->in_flight > 0 && lease_may_be_hung(links, lease))
        load->hung += lease->in_flight;
    else
        load->moving += lease->in_flight;
}

uint32_t lease_room(const struct links *links, struct lease *lease, struct load load)
{
    const uint64_t left = excess(links->rig->window, load.hung);
    /* The one place past the window is not for a lease that hangs already. */
    const uint32_t room = (uint32_t)excess(max_u64(left, lease->in_flight == 0), load.moving);

    if (room == 0)
        lease_waits_its_turn(links, lease);
    return room;
}

static bool may_be_stalled(const struct links *links)
{
    return links->saw_loss && links->fabric->stalls_together;
}

static uint64_t patience_ms(const struct links *links)
{
    return PATIENCE_MS + (may_be_stalled(links) ? 0 : links->rig->pool->config.timeout_ms);
}

enum status lease_reassure(struct links *links, struct lease *lease, struct error *err)
{
    const uint64_t now_ms = rig_now_ms(links->rig);

    if (now_ms - lease->spoke_ms < SUSPICION_MS ||
        now_ms - lease->spoke_ms < patience_ms(links) / 2)
        return STATUS_OK;
    lease->spoke_ms = now_ms;
    return lease_send(links, lease, VERB_STAY, NULL, 0, err);
}

static void time_out(struct links *links, const struct lease *lease, uint64_t silent_ms)
{
    char detail[128] = "";

    text_append(detail, sizeof detail, "%s for %s, though both ends are alive",
                lease->in_flight > 0 ? "operations did not complete" : "no answer came",
                show_duration(round_down(silent_ms, MS_PER_S)).text);
    links_report(links, lease->peer, lease->workload, CLASS_NONE, detail);
    /* Each of that node's other ranks would most likely cost another timeout. */
    if (lease->crosses_nodes)
        partners_drop_node(&links->partners, links->rig->seats[lease->peer].node);
}

bool lease_has_failed(struct links *links, const struct lease *lease)
{
    const uint64_t now_ms = rig_now_ms(links->rig);

    if (!links_reaches(links, lease->peer))
        return true;
    if (!lease_may_be_hung(links, lease) ||
        now_ms - max_u64(lease->heard_ms, links->loss_ms) <= patience_ms(links))
        return false;
    if (may_be_stalled(links))
        links->stalled = true;
    else
        time_out(links, lease, now_ms - lease->heard_ms);
    return true;
}

void lease_time_trip(struct lease *lease)
{
    if (lease->crosses_nodes)
        lease->trip_start_ns = clock_ns();
}

static void add_trips(struct link_tally *sum, uint64_t trips, uint64_t ns, uint64_t least_ns)
{
    if (trips > 0)
        sum->least_trip_ns = sum->trips > 0 ? min_u64(sum->least_trip_ns, least_ns) : least_ns;
    sum->trips += trips;
    sum->trip_ns += ns;
}

void lease_count(const struct links *links, const struct lease *lease)
{
    const struct link_tally *const own = &lease->tally;

    if (!lease->crosses_nodes)
        return;

    struct link_tally *const sum = &links->rig->link_tallies[links->rig->seats[lease->peer].node];
    sum->puts += own->puts;
    sum->atomics += own->atomics;
    sum->put_bytes += own->put_bytes;
    sum->put_ns += own->put_ns;
    add_trips(sum, own->trips, own->trip_ns, own->least_trip_ns);
}

/* Operations of abandoned leases may never come back, so more are made when they run out. */
enum status links_add_transfers(struct links *links, struct error *err)
{
    const uint32_t count = links_depth(links->rig->window);
    struct region *region = NULL;
    const enum status status = links_buffer(links, count * sizeof(struct transfer), &region, err);

    for (uint32_t i = 0; i < count && status == STATUS_OK; i++) {
        struct transfer *const transfer =
            (struct transfer *)host_pointer(region->range.address) + i;

        transfer->region = region;
        transfer->next = links->free_transfers;
        transfer->older = links->transfers;
        links->free_transfers = links->transfers = transfer;
    }
    return status;
}

bool lease_may_post(const struct links *links, struct lease *lease)
{
    const uint32_t rank = lease->peer;
    const struct peer_state *const peer = &links->peers[rank];

    if (peer->in_flight > 0)
        lease_waits_its_turn(links, lease);
    return (peer->depth_left == 0 || peer->in_flight < peer->depth) &&
           !links_is_full(links, rank) && links_reaches(links, rank);
}

enum status lease_post(struct links *links, struct lease *lease, const struct op *op,
                       const struct atomic_args *args, struct error *err)
{
    struct peer_state *const peer = &links->peers[lease->peer];

    if (!lease_may_post(links, lease))
        return STATUS_BUSY;

    enum status status = links->free_transfers ? STATUS_OK : links_add_transfers(links, err);
    if (status != STATUS_OK)
        return status;

    struct transfer *const transfer = links->free_transfers;
    transfer->op = *op;
    transfer->op.peer = lease->peer;
    if (args) {
        transfer->args = *args;
        transfer->op.local = host_address(&transfer->args);
        transfer->op.local_region = transfer->region;
    }
    status = links_note_if_full(links, lease->peer, fabric_post(links->fabric, &transfer->op, err));
    if (status == STATUS_BUSY && peer->in_flight > 0) {
        peer->depth = peer->in_flight;
        peer->depth_left = COMPLETIONS_AT_DEPTH;
    }
    if (status == STATUS_FABRIC)
        links_report(links, lease->peer, lease->workload, CLASS_NONE, err->text);
    if (status != STATUS_OK)
        return status == STATUS_FABRIC ? STATUS_BUSY : status;
    links->free_transfers = transfer->next;
    links->activity++;
    transfer->lease = lease;
    transfer->serial = lease->serial;
    transfer->posted = true;
    lease->in_flight++;
    peer->in_flight++;
    return STATUS_OK;
}

static void complete(struct links *links, struct lease *lease, const struct transfer *transfer)
{
    const struct listener *const listener = &links->listeners[lease->workload];

    if (lease->trip_start_ns) {
        const uint64_t trip_ns = clock_ns() - lease->trip_start_ns;

        add_trips(&lease->tally, 1, trip_ns, trip_ns);
        lease->trip_start_ns = 0;
    }
    lease->in_flight--;
    lease->heard_ms = rig_now_ms(links->rig);
    if (listener->on_done)
        listener->on_done(listener->state, lease, transfer);
}

void links_take_completion(struct links *links, const struct event *event)
{
    struct transfer *const transfer = CONTAINER_OF(event->op, struct transfer, op);
    struct lease *const lease = transfer->lease;
    struct peer_state *const peer = &links->peers[transfer->op.peer];

    if (!transfer->posted) {
        links_report(links, transfer->op.peer, lease->workload, CLASS_DUPLICATED,
                     "an operation completed twice");
        return;
    }
    if (event->kind == EVENT_ERROR)
        links_report(links, transfer->op.peer, lease->workload, CLASS_NONE, event->reason);
    else if (transfer->serial == lease->serial)
        complete(links, lease, transfer);
    links->saw_straggler |= transfer->serial != lease->serial;
    peer->in_flight--;
    peer->depth_left -= peer->depth_left > 0;
    peer->full_until = 0;
    transfer->posted = false;
    transfer->next = links->free_transfers;
    links->free_transfers = transfer;
}

static bool has_stragglers(const struct links *links, uint64_t serial)
{
    const struct transfer *transfer = links->transfers;

    while (transfer && !(transfer->posted && transfer->serial == serial))
        transfer = transfer->older;
    return transfer;
}

enum status links_close_source(struct links *links, struct loan *loan, uint64_t abandoned,
                               struct error *err)
{
    if (!abandoned || !has_stragglers(links, abandoned)) {
        loan_close(links->rig->pool, loan);
        return STATUS_OK;
    }

    struct remnant *const remnant = malloc(sizeof *remnant);
    if (!remnant)
        return FAIL_NO_HEAP(err);
    *remnant = (struct remnant){loan_strand(links->rig->pool, loan), abandoned, links->remnants};
    links->remnants = remnant;
    return STATUS_OK;
}

void links_close_remnants(struct links *links, bool all)
{
    links->saw_straggler = false;
    for (struct remnant **link = &links->remnants; *link;) {
        struct remnant *const remnant = *link;

        if (!all && has_stragglers(links, remnant->serial)) {
            link = &remnant->next;
            continue;
        }
        *link = remnant->next;
        loan_close(links->rig->pool, &remnant->loan);
        free(remnant);
    }
}
