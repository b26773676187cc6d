/* An entry of a report's `links`. A large fleet has millions, and building an object for each would
 * be most of the cost of reading it, so the parser packs them. */
#ifndef PGSTRESS_FLEET_LINK_ENTRY_H
#define PGSTRESS_FLEET_LINK_ENTRY_H

#include <jansson.h>
#include <stdbool.h>

struct link_entry {
    const char *from, *to;
    double bytes_per_second, latency_us, errors;
};

/* Each name is shorter than NODE_NAME_BYTES. NULL if memory runs out. */
json_t *link_pack(const struct link_entry *entry);

bool link_is_packed(const json_t *value);

/* Of an object or a packed link, which keeps the names. */
struct link_entry link_entry_of(const json_t *value);

#endif
