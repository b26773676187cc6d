/* A rank's traffic with its partners: messages that are retried until they leave, operations that
 * are matched with their completions, and deadlines on both.
 *
 * No rank waits at a barrier. An initiator ASKs a partner for a lease on some memory; the target
 * prepares it and GRANTs it, or DECLINEs; the initiator operates and says DONE; the target checks
 * and says CHECKED. So once every rank's own leases have ended, no message is under way. */
#ifndef PGSTRESS_COMM_PEERS_H
#define PGSTRESS_COMM_PEERS_H

#include "stress/comm/context.h"
#include "stress/comm/partners.h"
#include "stress/pool/mapping.h"

enum verb {
    VERB_ASK,
    VERB_GRANT,
    VERB_DECLINE,
    VERB_DONE,
    VERB_CHECKED,
    VERB_INVITE, /* a grant that nobody asked for: many ranks contend for one word */
    VERB_LEAVE,  /* a guest's answer to it */
    VERB_STAY,   /* an initiator or a guest is still at work */
    VERB_WAIT,   /* the target of a stream's get is still at work */
    VERB_COUNT
};

enum {
    /* How many a rank may have begun at once, so that one moves data while others are prepared or
     * checked. */
    PUT_LEASES = 4
};

struct message {
    uint32_t checksum;
    uint16_t workload;
    uint16_t verb;
    uint32_t from;
    uint32_t lease;      /* the id that the side which began it chose */
    uint32_t first_echo; /* of `from`, so that a damaged message still has a sender to blame */
    uint8_t body[FABRIC_MESSAGE_BYTES - 24];
    uint32_t last_echo;
};

struct lease {
    enum workload_id workload;
    uint32_t id;
    uint32_t peer;
    uint32_t in_flight;
    bool crosses_nodes;
    uint64_t serial; /* unique on this rank, so that an abandoned lease's completions are known */
    uint64_t heard_ms;
    uint64_t spoke_ms;
    uint64_t trip_start_ns;
    struct link_counters counters;
};

/* The operations that a workload has in flight. */
struct load {
    uint32_t moving;
    uint32_t hung;
};

struct transfer {
    struct op op;
    struct atomic_args args;
    struct lease *lease;
    uint64_t serial;
    bool posted;
    struct region *region;  /* in which it lies */
    struct transfer *next;  /* free one */
    struct transfer *older; /* of them all */
};

/* How a workload hears from the fabric. */
struct listener {
    void *state;
    enum status (*on_message)(void *state, const struct message *, struct error *);
    void (*on_done)(void *state, struct lease *, const struct transfer *); /* or NULL */
};

struct outgoing_message {
    uint32_t peer;
    struct message message;
};

struct peer_state {
    bool unreachable;
    uint32_t in_flight;
    uint32_t depth;      /* what was in flight when its queue was last full */
    uint32_t depth_left; /* for how many more completions that is the limit */
    uint64_t full_until; /* the turn before which nothing is tried */
};

struct peers {
    struct context *context;
    struct fabric *fabric;
    struct listener listeners[WORKLOAD_COUNT];
    struct peer_state *states; /* by rank */
    struct partners partners;
    bool stalled; /* a lost peer has stopped the whole endpoint: see `stalls_together` */
    bool saw_loss;
    uint64_t loss_ms;
    uint64_t turns; /* calls to progress */
    uint64_t serials;
    uint64_t activity; /* rises with each post and each event */

    struct outgoing_message *outbox;
    uint32_t outbox_count;
    uint32_t outbox_room;
    struct transfer *transfers;
    struct transfer *free_transfers;
    struct buffer *buffers;
    struct retained_source *retained;
    bool saw_straggler; /* an operation of an abandoned lease has come back */
    struct events events;
};

/* The most operations that a context with this window has in flight. */
uint32_t peers_depth(uint32_t window);

/* Sets `context->peers`. Call peers_close even if this fails, once the fabric is closed. */
enum status peers_open(struct context *context, struct fabric *fabric, struct error *err);
void peers_close(struct context *context);

/* Registered zeros on the host, at the region's address, which last until peers_close. */
enum status peers_buffer(struct peers *peers, uint64_t bytes, struct region **out,
                         struct error *err);

/* Drives the fabric and calls the listeners. */
enum status peers_progress(struct peers *peers, struct error *err);

/* A message that the supervisor has passed on. The fabric does not join rails, so that is the way
 * between two ranks of a task that are on different ones. */
enum status peers_take_forwarded(struct peers *peers, const struct message *message,
                                 struct error *err);

/* The supervisor says that a rank has died or hung. */
void peers_lose(struct peers *peers, uint32_t rank);

static inline bool peers_reaches(const struct peers *peers, uint32_t rank)
{
    return !peers->stalled && !peers->states[rank].unreachable;
}

/* Whether there is anyone to ask. A lone rank is its own partner. */
bool peers_has_partner(const struct peers *peers);

/* There must be one. */
uint32_t peers_next_partner(struct peers *peers, struct tour *tour);

/* Sets the echoes and the checksum. */
void message_seal(struct message *message);

/* Reports a message with numbers that no healthy rank sends, and cuts its sender off. */
void peers_reject(struct peers *peers, const struct message *message);

/* Closes a source that holds its own pattern again. While operations of the lease with the serial
 * `abandoned` may still read it, it stays registered and allocated. */
enum status peers_close_source(struct peers *peers, struct mapping *mapping, uint64_t abandoned,
                               struct error *err);

/* A lease that this rank begins, and one that it serves. */
void lease_begin(struct peers *peers, struct lease *lease, enum workload_id workload,
                 uint32_t peer);
void lease_accept(struct peers *peers, struct lease *lease, const struct message *request);

/* Later completions of its operations are dropped. */
void lease_end(struct lease *lease);

static inline bool lease_is_active(const struct lease *lease)
{
    return lease->serial != 0;
}

/* True if `message` is about this lease, which has then been heard from. */
bool lease_hears(const struct peers *peers, struct lease *lease, const struct message *message);

/* Call it when other leases fill the window or the peer's queue. A lease with nothing in flight
 * then does not time out, since only the others can be hung. */
void lease_waits_its_turn(const struct peers *peers, struct lease *lease);

/* It has been silent for far longer than a healthy lease is, though not yet for a timeout. */
bool lease_may_be_hung(const struct peers *peers, const struct lease *lease);

/* Adds the lease's operations to its workload's load. */
void lease_weigh(const struct peers *peers, const struct lease *lease, struct load *load);

/* How many operations the window has room for. Hung leases never take all of it, so the others go
 * on, and those that hang too time out together. */
uint32_t lease_room(const struct peers *peers, struct lease *lease, struct load load);

/* True if the lease must be abandoned: its peer is gone, or has been silent for so long that this
 * is reported. Each side keeps time while it waits for the other. */
bool lease_has_failed(struct peers *peers, const struct lease *lease);

/* The other side sees no operations, so the side that does them sends `verb` when they take long.
 * Two ranks may give their leases the same id, so a verb must travel in one direction only. */
enum status lease_reassure(struct peers *peers, struct lease *lease, enum verb verb,
                           struct error *err);

/* The operation that is posted next is the lease's only one in flight, and is to be timed. */
void lease_time_trip(struct lease *lease);

/* The lease has been checked: adds its counters to its link's. */
void lease_count(const struct peers *peers, const struct lease *lease);

enum status lease_send(struct peers *peers, const struct lease *lease, enum verb verb,
                       const void *body, size_t body_bytes, struct error *err);

/* Answers a request for which there is no lease. */
enum status peers_answer(struct peers *peers, const struct message *request, enum verb verb,
                         const void *body, size_t body_bytes, struct error *err);

/* False if a post for this lease would be STATUS_BUSY for sure. */
bool lease_may_post(const struct peers *peers, struct lease *lease);

/* Starts `op` for the lease. With `args`, its local memory is a copy of them. STATUS_BUSY if
 * it did not go out. */
enum status lease_post(struct peers *peers, struct lease *lease, const struct op *op,
                       const struct atomic_args *args, struct error *err);

#endif
