/* Preloaded on a node, this flips a bit in the middle of what a socket receives, whenever that is
 * one put of 4 KiB with its header. pgstress knows nothing of it. */
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#define PUT_BYTES 4096
#define MOST_HEADER_BYTES 128

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t recv(int socket, void *buffer, size_t bytes, int flags)
{
    const ssize_t received = recvfrom(socket, buffer, bytes, flags, NULL, NULL);

    if (received >= PUT_BYTES && received <= PUT_BYTES + MOST_HEADER_BYTES)
        ((uint8_t *)buffer)[received / 2] ^= 1;
    return received;
}
