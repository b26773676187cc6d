#include "tests/workloads/net.h"

#include <stdlib.h>
#include <string.h>

#include "tests/devices/shadow.h"

#define FULL_EVERY 16
#define LONG_WAIT_EVERY 64
#define LONG_WAIT 24
#define SHORT_WAIT 3

struct entry {
    struct region region;
    uint32_t uses;
    struct entry *next;
};

struct endpoint {
    struct fabric base;
    struct net *net;
    uint32_t rank;
    uint64_t locked_bytes;
    bool forgot[MAX_RANKS];
    struct entry *entries;
    struct packet *packets; /* those that this rank's progress moves next */
};

static struct endpoint *endpoint_of(struct fabric *fabric)
{
    return CONTAINER_OF(fabric, struct endpoint, base);
}

static enum status net_register(struct fabric *fabric, const struct range *range,
                                struct region **out, struct error *err)
{
    struct endpoint *const self = endpoint_of(fabric);
    struct net *const net = self->net;

    if (++net->registrations >= net->refuse_from && net->registrations <= net->refuse_to)
        return FAIL(err, STATUS_REFUSED, "the net refuses");
    REQUIRE(range->memory == MEMORY_HOST || net->reaches_devices, "device memory was registered");
    for (const struct entry *entry = self->entries; entry && range->pin; entry = entry->next) {
        const struct range *const other = &entry->region.range;

        REQUIRE(!ranges_overlap(range->address, range->bytes, other->address, other->bytes),
                "a pinned range overlaps another");
    }
    self->locked_bytes += range->pin ? range->bytes : 0;
    REQUIRE(self->locked_bytes <= net->memlock_bytes, "over the memlock limit");

    struct entry *const entry = malloc(sizeof *entry);
    if (!entry)
        return FAIL_NO_HEAP(err);
    /* Providers address a region either by offset or by virtual address. */
    *entry = (struct entry){
        {*range, mix64(net->registrations), self->rank % 2 ? range->address : 0}, 0, self->entries};
    self->entries = entry;
    *out = &entry->region;
    return STATUS_OK;
}

static struct entry *find_entry(const struct endpoint *self, uint64_t key)
{
    struct entry *entry = self->entries;

    while (entry && entry->region.key != key)
        entry = entry->next;
    return entry;
}

static struct entry *entry_of(const struct endpoint *self, uint64_t key)
{
    struct entry *const entry = find_entry(self, key);

    if (!entry)
        ck_abort_msg("rank %u has no region with this key", self->rank);
    return entry;
}

static void net_release(struct fabric *fabric, struct region *region)
{
    struct endpoint *const self = endpoint_of(fabric);
    struct entry *const entry = entry_of(self, region->key);
    struct entry **link = &self->entries;

    REQUIRE(entry->uses == 0, "a region was released while in use");
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    self->locked_bytes -= region->range.pin ? region->range.bytes : 0;
    free(entry);
}

static void forward(struct net *net, struct packet *packet, enum leg leg)
{
    struct endpoint *const next = net->endpoints[leg == LEG_ARRIVING ? packet->to : packet->from];
    const uint64_t longest = rng_below(&net->rng, LONG_WAIT_EVERY) ? SHORT_WAIT : LONG_WAIT;

    if (!next) {
        free(packet);
        return;
    }
    packet->leg = leg;
    packet->wait = (uint32_t)rng_below(&net->rng, longest);
    packet->next = next->packets;
    next->packets = packet;
}

static enum status dispatch(struct endpoint *self, uint32_t peer, struct op *op,
                            const void *message, struct error *err)
{
    REQUIRE(!self->forgot[peer], "rank %u was forgotten", peer);
    if (rng_below(&self->net->rng, FULL_EVERY) == 0)
        return STATUS_BUSY;

    struct packet *const packet = malloc(sizeof *packet);
    if (!packet)
        return FAIL_NO_HEAP(err);
    *packet = (struct packet){.from = self->rank, .to = peer, .op = op, .events = 1};
    if (message)
        memcpy(packet->message, message, sizeof packet->message);
    if (op)
        entry_of(self, op->local_region->key)->uses++;
    forward(self->net, packet, LEG_LEAVING);
    return STATUS_OK;
}

static enum status net_send(struct fabric *fabric, uint32_t peer, const void *message,
                            struct error *err)
{
    return dispatch(endpoint_of(fabric), peer, NULL, message, err);
}

static enum status net_post(struct fabric *fabric, struct op *op, struct error *err)
{
    if (op->kind == OP_PUT && endpoint_of(fabric)->net->refuses_puts)
        return STATUS_BUSY;
    return dispatch(endpoint_of(fabric), op->peer, op, NULL, err);
}

static uint8_t *reach(const struct range *range, uint64_t offset, uint64_t bytes)
{
    REQUIRE(offset < range->bytes && bytes <= range->bytes - offset, "an access is out of range");
    return range->memory == MEMORY_HOST ? host_pointer(range->address + offset)
                                        : shadow_bytes(range->address + offset);
}

static void apply_atomic(const struct packet *packet)
{
    struct atomic_args args;
    uint64_t word = 0;

    memcpy(&args, packet->local, sizeof args);
    memcpy(&word, packet->remote, packet->bytes);
    memcpy(packet->local + offsetof(struct atomic_args, result), &word, packet->bytes);
    if (packet->op->kind == OP_FETCH_ADD)
        word += args.operand;
    else if (packet->op->kind == OP_SWAP || memcmp(&word, &args.compare, packet->bytes) == 0)
        word = args.operand;
    memcpy(packet->remote, &word, packet->bytes);
}

void packet_apply(const struct packet *packet)
{
    if (!packet->op)
        return;
    if (packet->op->kind == OP_PUT)
        memcpy(packet->remote, packet->local, packet->bytes);
    else if (packet->op->kind == OP_GET)
        memcpy(packet->local, packet->remote, packet->bytes);
    else
        apply_atomic(packet);
}

static void arrive(const struct endpoint *self, struct packet *packet)
{
    const struct op *const op = packet->op;

    if (op && self->forgot[packet->from] && !find_entry(self, op->remote.key)) {
        packet->fails = true;
        return;
    }
    if (op) {
        const struct region *const region = &entry_of(self, op->remote.key)->region;
        const struct range *const local = &op->local_region->range;
        const bool atomic = op->kind >= OP_FETCH_ADD;

        packet->bytes = op->bytes;
        packet->local = reach(local, op->local - local->address,
                              atomic ? sizeof(struct atomic_args) : op->bytes);
        packet->remote = reach(
            &region->range, op->remote.wire_address + op->offset - region->wire_address, op->bytes);
        REQUIRE(region->range.remote, "the region is not open to peers");
        REQUIRE(!atomic || host_address(packet->remote) % op->bytes == 0, "a misaligned atomic");
    }
    if (self->net->meddle)
        self->net->meddle(self->net->context, packet);
    else
        packet_apply(packet);
}

static void move(struct endpoint *self, struct packet *packet, struct events *events)
{
    if (packet->leg == LEG_ARRIVING)
        arrive(self, packet);
    if (packet->leg == LEG_LEAVING || (packet->leg == LEG_ARRIVING && packet->op)) {
        forward(self->net, packet, packet->leg + 1);
        return;
    }
    if (packet->op && packet->events > 0)
        entry_of(self, packet->op->local_region->key)->uses--;
    for (uint32_t i = 0; i < packet->events; i++) {
        struct event *const event = &events->list[events->count++];

        *event = (struct event){packet->op ? EVENT_DONE : EVENT_MESSAGE, packet->to, packet->op,
                                .reason = "the net failed"};
        if (packet->fails)
            event->kind = EVENT_ERROR;
        else
            memcpy(event->message, packet->message, sizeof event->message);
    }
    free(packet);
}

static bool is_held_up(const struct net *net, const struct packet *packet)
{
    return (packet->leg == LEG_ARRIVING && net->cut[packet->from][packet->to]) ||
           (packet->leg == LEG_RETURNING && !packet->fails && net->cut[packet->to][packet->from]);
}

static enum status net_progress(struct fabric *fabric, struct events *events, struct error *err)
{
    struct endpoint *const self = endpoint_of(fabric);
    struct packet *rest = self->packets;

    (void)err;
    self->packets = NULL;
    while (rest) {
        struct packet *const packet = rest;

        rest = packet->next;
        /* A meddler may ask for two events. */
        if (packet->wait == 0 && !is_held_up(self->net, packet) &&
            events->count + 2 <= FABRIC_MAX_EVENTS) {
            move(self, packet, events);
            continue;
        }
        packet->wait -= packet->wait > 0;
        packet->next = self->packets;
        self->packets = packet;
    }
    return STATUS_OK;
}

static void net_disconnect(struct fabric *fabric, uint32_t rank)
{
    struct endpoint *const self = endpoint_of(fabric);
    struct endpoint *const peer = self->net->endpoints[rank];

    REQUIRE(!self->forgot[rank], "rank %u was forgotten twice", rank);
    self->forgot[rank] = true;
    if (!self->net->cancels || !peer)
        return;
    for (struct packet **link = &peer->packets; *link;) {
        struct packet *const packet = *link;

        if (packet->op && packet->from == self->rank && packet->leg == LEG_ARRIVING) {
            *link = packet->next;
            packet->fails = true;
            forward(self->net, packet, LEG_RETURNING);
        } else {
            link = &packet->next;
        }
    }
}

static void drop_packets(struct endpoint *holder, const struct endpoint *closing)
{
    for (struct packet **link = &holder->packets; *link;) {
        struct packet *const packet = *link;

        if (holder == closing || (packet->op && packet->from == closing->rank)) {
            *link = packet->next;
            free(packet);
        } else {
            link = &packet->next;
        }
    }
}

static void net_close(struct fabric *fabric)
{
    struct endpoint *const self = endpoint_of(fabric);

    for (uint32_t rank = 0; rank < MAX_RANKS; rank++) {
        if (self->net->endpoints[rank])
            drop_packets(self->net->endpoints[rank], self);
    }
    while (self->entries) {
        struct entry *const entry = self->entries;

        self->entries = entry->next;
        free(entry);
    }
    self->net->endpoints[self->rank] = NULL;
    free(self);
}

struct fabric *net_open(struct net *net, uint32_t rank, struct heartbeat *heartbeat)
{
    static const struct fabric_ops ops = {
        .register_range = net_register,
        .release = net_release,
        .send = net_send,
        .post = net_post,
        .progress = net_progress,
        .disconnect = net_disconnect,
        .close = net_close,
    };
    struct endpoint *const self = malloc(sizeof *self);

    ck_assert_ptr_nonnull(self);
    *self = (struct endpoint){.base = {&ops, heartbeat}, .net = net, .rank = rank};
    self->base.offers_devices = net->reaches_devices;
    self->base.pins_by_itself = net->pins;
    self->base.stalls_together = net->stalls_together;
    self->base.copies_by_cpu = net->copies_by_cpu;
    net->endpoints[rank] = self;
    return &self->base;
}
