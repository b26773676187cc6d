#include "stress/base/random.h"

#include <sys/random.h>

#include "stress/base/clock.h"

uint64_t hash_bytes(const void *bytes, size_t count)
{
    uint64_t hash = count;

    for (size_t i = 0; i < count; i++)
        hash = hash_pair(hash, ((const uint8_t *)bytes)[i]);
    return hash;
}

struct rng rng_stream(uint64_t seed, enum stream stream, uint64_t index)
{
    return (struct rng){hash_pair(hash_pair(seed, stream), index)};
}

void rng_shuffle(struct rng *rng, uint32_t *order, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t other = (uint32_t)(((rng_next(rng) >> 32) * (i + 1)) >> 32);

        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

uint64_t random_secret(void)
{
    uint64_t secret = 0;

    /* A node's first boot may have no entropy yet, and must not wait for it. */
    if (getrandom(&secret, sizeof secret, GRND_NONBLOCK) != (ssize_t)sizeof secret)
        secret = mix64(clock_ns());
    return secret;
}
