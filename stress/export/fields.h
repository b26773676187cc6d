/* Reads the fields of a report's JSON, any of which may be absent or null. */
#ifndef PGSTRESS_EXPORT_FIELDS_H
#define PGSTRESS_EXPORT_FIELDS_H

#include <jansson.h>
#include <stdbool.h>

#include "stress/report/verdict.h"

/* "" if there is none. */
const char *field_text(const json_t *object, const char *key);

bool field_is(const json_t *object, const char *key, const char *text);

/* The verdict in `holder`: the report, its `job` or one of its nodes. Nothing has passed until the
 * report is finished. */
enum verdict field_verdict(const json_t *report, const json_t *holder);

#endif
