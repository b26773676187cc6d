/* Reads and rewrites memory in place, and checks nothing. Rates are in bytes rewritten. */
#ifndef PGSTRESS_BENCH_MEMORY_H
#define PGSTRESS_BENCH_MEMORY_H

#include "bench/pair.h"

struct rewriter {
    uint64_t *words;
    void (*rewrite)(uint64_t *words);
    uint64_t done_words;
};

/* Maps a segment, and finds the loop that is fastest while the other side runs too. */
bool rewriter_open(struct rewriter *rewriter, const struct pair *pair);

/* Goes on where it left off until `end_seconds`, a time of now_seconds. Returns its rate. */
double rewriter_run(struct rewriter *rewriter, double end_seconds);

#endif
