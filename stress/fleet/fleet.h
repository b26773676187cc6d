/* Merges reports into one judged fleet: the JSON document of docs/fleet.md, from which the text
 * and the page are made. Only a digest of each report is kept. */
#ifndef PGSTRESS_FLEET_FLEET_H
#define PGSTRESS_FLEET_FLEET_H

#include <jansson.h>
#include <stdbool.h>

#include "stress/base/status.h"

enum {
    FLEET_FORMAT = 1,
    MAX_FLEET_FINDINGS = 4096,
    MAX_FLEET_SERIES = 512,      /* the worst rows have theirs */
    MAX_FLEET_LINKS = 512 * 511, /* past that, each node's worst */
};

struct fleet;
struct hostlist;

/* Only a `detailed` fleet has series and healthy links. NULL if memory runs out. */
struct fleet *fleet_new(bool detailed);

void fleet_free(struct fleet *fleet);

/* `file` is NULL for a report that came from none. What is not a report goes on the list of the
 * unreadable, so only a lack of memory fails. Several threads may add at once. */
enum status fleet_add(struct fleet *fleet, const json_t *report, const char *file,
                      struct error *err);

/* `baseline` and `expected` may be NULL. The caller owns the document. */
enum status fleet_judge(struct fleet *fleet, struct fleet *baseline,
                        const struct hostlist *expected, json_t **document, struct error *err);

/* The detailed document of one run's report. NULL if memory runs out. */
json_t *fleet_of_report(const json_t *report);

#endif
