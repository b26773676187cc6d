/* Reads and rewrites memory in place, and checks nothing. Rates are in bytes rewritten. */
#ifndef PGSTRESS_BENCH_MEMORY_H
#define PGSTRESS_BENCH_MEMORY_H

#include "bench/pair.h"

/* Prefetches and non-temporal stores help some CPUs and hinder others, so there are several ways to
 * rewrite. */
#ifdef __x86_64__
#define REWRITE_WAYS 4U
#else
#define REWRITE_WAYS 3U
#endif

struct rewriter {
    uint64_t *words; /* from map_segment */
    uint64_t done_words;
};

/* Goes on where it left off until `end_seconds`, a time of now_seconds. Returns its rate. */
double rewriter_run(struct rewriter *rewriter, uint32_t way, double end_seconds);

/* The way with the highest score. */
uint32_t best_way(const double scores[REWRITE_WAYS]);

#endif
