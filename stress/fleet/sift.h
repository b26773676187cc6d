/* Parses a saved report within limits. Most of a report is of no use in judging a fleet, and
 * Jansson's own parser builds all of it, at many times the cost. This one builds only what is
 * needed. */
#ifndef PGSTRESS_FLEET_SIFT_H
#define PGSTRESS_FLEET_SIFT_H

#include <jansson.h>
#include <stdbool.h>

#include "stress/base/status.h"

enum {
    MAX_REPORT_DEPTH = 32,
    MAX_REPORT_VALUES = 8000000, /* of those that are kept */
};

enum sifting {
    SIFT_JUDGING,
    SIFT_SERIES,
};

/* `text` has a NUL after its `length` bytes. Every number comes back as a real, and links may be
 * packed (link_entry.h). NULL, with the `cause`, if it is not one JSON value within the limits. */
json_t *sift_report(const char *text, size_t length, enum sifting purpose, struct error *cause);

/* Past a byte order mark and white space. */
const char *sift_start(const char *text);

/* By gzip, xz, zstd or bzip2. */
bool sift_is_compressed(const char *text);

#endif
