/* A report as a textfile for node_exporter. docs/outputs.md lists the metrics. */
#ifndef PGSTRESS_EXPORT_PROMETHEUS_H
#define PGSTRESS_EXPORT_PROMETHEUS_H

#include <jansson.h>

/* The caller frees the text. NULL for want of memory. */
char *prometheus_text(const json_t *report);

#endif
