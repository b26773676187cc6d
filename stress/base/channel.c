#include "stress/base/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define HEADER_BYTES offsetof(struct frame, body)

void channel_open(struct channel *channel, int socket)
{
    *channel = (struct channel){.socket = socket, .most_bytes = MAX_FRAME_BYTES};
}

void channel_close(struct channel *channel)
{
    if (channel->socket >= 0)
        close(channel->socket);
    free(channel->unsent);
    free(channel->frame);
    *channel = (struct channel){.socket = -1, .closed = true};
}

static bool is_passing(void)
{
    return errno == EAGAIN || errno == EINTR;
}

bool channel_flush(struct channel *channel)
{
    if (channel->unsent_bytes == 0)
        return true;

    const ssize_t sent =
        send(channel->socket, channel->unsent, channel->unsent_bytes, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) {
        channel->unsent_bytes -= (size_t)sent;
        memmove(channel->unsent, channel->unsent + sent, channel->unsent_bytes);
    } else if (!is_passing()) {
        /* Not closed yet: what the other end said before it went is still to be read. */
        channel->unsent_bytes = 0;
    }
    return channel->unsent_bytes == 0;
}

void channel_queue(struct channel *channel, uint32_t type, const void *body, size_t bytes)
{
    const uint32_t header[] = {type, (uint32_t)bytes};
    uint8_t *const unsent = realloc(channel->unsent, channel->unsent_bytes + sizeof header + bytes);

    if (!unsent) {
        shutdown(channel->socket, SHUT_RDWR);
        return;
    }
    memcpy(unsent + channel->unsent_bytes, header, sizeof header);
    if (bytes > 0)
        memcpy(unsent + channel->unsent_bytes + sizeof header, body, bytes);
    channel->unsent = unsent;
    channel->unsent_bytes += sizeof header + bytes;
}

void channel_send(struct channel *channel, uint32_t type, const void *body, size_t bytes)
{
    channel_queue(channel, type, body, bytes);
    channel_flush(channel);
}

static bool make_room(struct channel *channel, size_t bytes)
{
    struct frame *const frame = bytes > channel->room ? realloc(channel->frame, bytes) : NULL;

    if (frame) {
        channel->frame = frame;
        channel->room = bytes;
    }
    return bytes <= channel->room;
}

const struct frame *channel_receive(struct channel *channel)
{
    while (!channel->closed) {
        const bool has_header = channel->received >= HEADER_BYTES;
        const size_t wanted = HEADER_BYTES + (has_header ? channel->frame->bytes : 0);

        if (wanted > HEADER_BYTES + channel->most_bytes || !make_room(channel, wanted))
            break;
        if (has_header && channel->received == wanted) {
            channel->received = 0;
            return channel->frame;
        }
        const ssize_t got = recv(channel->socket, (char *)channel->frame + channel->received,
                                 wanted - channel->received, MSG_DONTWAIT);
        if (got < 0 && is_passing())
            return NULL;
        if (got <= 0)
            break;
        channel->received += (size_t)got;
    }
    channel->closed = true;
    return NULL;
}

bool frame_read(const struct frame *frame, void *body, size_t bytes)
{
    if (frame->bytes == bytes)
        memcpy(body, frame->body, bytes);
    return frame->bytes == bytes;
}
