/* A fabric in memory that takes every liberty fabric.h allows: queues are full now and then, all is
 * late and out of order, a put reads its source only as it lands, and nothing moves unless both
 * ends call `progress`. A bad key, an access out of range or a release of a region in use fails the
 * test, and so does traffic to a peer that was forgotten. Only such a peer's keys may be dead.
 */
#ifndef PGSTRESS_TESTS_WORKLOADS_NET_H
#define PGSTRESS_TESTS_WORKLOADS_NET_H

#include <check.h>

#include "fabric/fabric.h"
#include "stress/base/random.h"

/* For loops that run often: each of Check's own assertions costs a system call. */
#define REQUIRE(condition, ...) ((condition) ? (void)0 : ck_abort_msg(__VA_ARGS__))

enum {
    MAX_RANKS = 16
};

enum leg {
    LEG_LEAVING,
    LEG_ARRIVING,
    LEG_RETURNING,
};

struct packet {
    uint32_t from;
    uint32_t to;
    struct op *op; /* NULL for a message */
    uint8_t message[FABRIC_MESSAGE_BYTES];

    /* Set on arrival. */
    uint8_t *local;
    uint8_t *remote;
    uint64_t bytes;
    uint32_t events; /* how many it causes: 1 */
    bool fails;

    enum leg leg;
    uint32_t wait;
    struct packet *next;
};

struct net {
    struct rng rng;
    bool reaches_devices; /* registers the opaque device's memory */
    bool stalls_together;
    bool copies_by_cpu;
    bool pins;         /* as a NIC does, whatever is asked for */
    bool cancels;      /* to forget a peer fails the operations that have yet to reach it */
    bool refuses_puts; /* says that the queue is full, though messages and gets pass */
    bool cut[MAX_RANKS][MAX_RANKS]; /* from, to: all waits until it is mended */
    uint64_t memlock_bytes;         /* to lock more on one rank fails the test */
    uint64_t registrations;         /* asked for, by all ranks */
    uint64_t refuse_from;           /* refuse those with these numbers, counted from 1 */
    uint64_t refuse_to;
    /* Optional: runs in place of packet_apply. */
    void (*meddle)(void *context, struct packet *packet);
    void *context;
    struct endpoint *endpoints[MAX_RANKS];
};

/* The endpoints of one net are connected from the start. Traffic for a closed one never ends. */
struct fabric *net_open(struct net *net, uint32_t rank, struct heartbeat *heartbeat);

/* Does to memory what the packet's operation asks for. */
void packet_apply(const struct packet *packet);

#endif
