/* Framed messages over a stream socket, so that the other end may be on any host. Sending queues
 * and never waits, which a supervisor cannot afford. */
#ifndef PGSTRESS_BASE_CHANNEL_H
#define PGSTRESS_BASE_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_FRAME_BYTES = 8192 /* unless the owner sets another limit */
};

struct frame {
    uint32_t type;
    uint32_t bytes;
    _Alignas(uint64_t) uint8_t body[];
};

struct channel {
    int socket;
    bool closed;         /* by the other end, by an error or by an oversized frame */
    uint32_t most_bytes; /* in a frame that it takes */
    size_t received;
    size_t room;
    struct frame *frame;
    uint8_t *unsent;
    size_t unsent_bytes;
};

void channel_open(struct channel *channel, int socket);
void channel_close(struct channel *channel);

/* Only queues, for a flush to send many at once. */
void channel_queue(struct channel *channel, uint32_t type, const void *body, size_t bytes);
void channel_send(struct channel *channel, uint32_t type, const void *body, size_t bytes);

/* Sends what it can. True once nothing is left to send. */
bool channel_flush(struct channel *channel);

/* The next whole frame, valid until the next call; NULL if there is none yet. */
const struct frame *channel_receive(struct channel *channel);

/* Copies the frame's body, if it has just that size. */
bool frame_read(const struct frame *frame, void *body, size_t bytes);

#endif
