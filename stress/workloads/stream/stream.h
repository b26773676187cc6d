/* What the two sides of the stream workload share.
 *
 * A source is filled and registered once, and then sent many times. A target is checked after each
 * transfer, which is also its check before the next. So a byte costs one read.
 *
 * The source's rank begins each lease. For a put, the target GRANTs, and the source puts and says
 * DONE. For a get, the ASK names the source, and the target's rank fetches it. Both end in CHECKED.
 */
#ifndef PGSTRESS_WORKLOADS_STREAM_STREAM_H
#define PGSTRESS_WORKLOADS_STREAM_STREAM_H

#include "stress/comm/peers.h"
#include "stress/verify/classify.h"
#include "stress/workloads/workload.h"

/* They are also the workload's details. */
enum stream_way {
    WAY_PUT,
    WAY_GET,
    WAY_COUNT
};

enum {
    MAX_STREAM_SLOTS = 32,    /* sources, and as many targets */
    STREAM_GUARD_BYTES = 256, /* on each side of a target's payload */
};

/* The body of an ASK. A target may take fewer bytes, and says how many in its GRANT and CHECKED. */
struct stream_terms {
    struct remote remote;    /* of the payload, for a get */
    struct pattern previous; /* what the source held before it was filled */
    uint32_t filling;        /* numbers the fillings of the rank's sources */
    uint32_t offset;         /* of the payload in the source */
    uint32_t bytes;
    uint32_t way;
};

/* The body of a GRANT and of a CHECKED. */
struct stream_answer {
    struct remote remote;
    uint32_t bytes;
    uint32_t clean;
    uint32_t needs_flush; /* whether a get is to follow the put */
};

enum slot_state {
    SLOT_EMPTY,
    SLOT_FILLING,
    SLOT_IDLE,
    SLOT_WAITING, /* for the other side's GRANT or DONE */
    SLOT_POSTING,
    SLOT_MOVING,
    SLOT_FLUSHING,
    SLOT_CHECKING, /* a source waits for the target's check */
    SLOT_RESTORING,
};

/* A span that is one end of one lease after another. */
struct stream_slot {
    enum slot_state state;
    struct lease lease;
    struct mapping mapping;
    struct work work;
    struct stream_terms terms;
    uint32_t uses;
    enum phase phase;    /* in which it was taken, and with which it ends */
    bool spent;          /* it serves no further lease */
    uint32_t held_steps; /* for which pacing has held this lease's put back */

    bool flushes;        /* a source's: whether a get follows its put */
    uint64_t read_back;  /* a source's: the last word of its put */
    uint64_t abandoned;  /* a source's: the serial of a lease whose put may still read it */
    struct pattern held; /* a target's: what lies between its guards */
};

struct stream_side {
    struct stream_slot slots[MAX_STREAM_SLOTS];
    uint32_t first; /* to post next, so that no slot starves */
    struct rng rng;
};

struct streamer {
    struct context *context;
    uint64_t key;
    uint64_t span_bytes;
    uint32_t peak_slots;
    uint32_t mixed_slots;
    uint32_t most_in_flight; /* of each side */
    uint32_t fillings;
    bool paced;             /* see pacing.c */
    bool cpu_fills_targets; /* they are host memory, and the provider has no NIC to do it */
    struct tour tour;
    struct stream_side sources;
    struct stream_side targets;
};

static inline bool stream_is_in_peak(const struct streamer *stream)
{
    return stream->context->counters->phase == PHASE_FABRIC;
}

/* Takes and registers a span for an empty slot, if the phase has room for one more. STATUS_BUSY if
 * there is none to be had now. */
enum status stream_slot_open(struct streamer *stream, struct stream_side *side,
                             struct stream_slot *slot, enum mapping_use use, struct error *err);

/* Whether the slot's span is to go back to the pool after this lease. */
bool stream_slot_is_spent(const struct streamer *stream, const struct stream_slot *slot);

/* For a span that the fabric may still reach. */
void stream_slot_set_aside(const struct streamer *stream, struct stream_slot *slot);

/* Posts the slot's put or get, whose payload starts at `offset` of its own span. STATUS_BUSY while
 * its side has enough in flight, or pacing holds it back. */
enum status stream_slot_post(struct streamer *stream, struct stream_side *side,
                             struct stream_slot *slot, uint64_t offset, struct error *err);

bool pacing_applies(const struct context *context);

/* Whether the source may begin its next lease now. */
bool pacing_lets_ask(const struct streamer *stream);

/* Whether the slot may post now, which must then be the next call to the fabric. */
bool pacing_lets_post(const struct streamer *stream, struct stream_slot *slot);

struct payload stream_payload(const struct streamer *stream, const struct stream_terms *terms,
                              uint32_t sender);

enum status stream_source_advance(struct streamer *stream, struct stream_slot *source,
                                  struct error *err);
void stream_sources_hear(struct streamer *stream, const struct message *message);
void stream_source_complete(void *state, struct lease *lease, const struct transfer *transfer);

enum status stream_target_advance(struct streamer *stream, struct stream_slot *target,
                                  struct error *err);
enum status stream_targets_hear(struct streamer *stream, const struct message *message,
                                struct error *err);
/* For a target that has been restored. */
void stream_target_close(const struct streamer *stream, struct stream_slot *target);
enum status stream_targets_prove(struct streamer *stream, struct self_test *self_test,
                                 struct error *err);

#endif
