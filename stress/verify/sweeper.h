/* The inner loop of every check on the CPU, once for each instruction set. */
#ifndef PGSTRESS_VERIFY_SWEEPER_H
#define PGSTRESS_VERIFY_SWEEPER_H

#include <stdbool.h>
#include <stddef.h>

#include "stress/verify/pattern.h"

#define GROUP_WORDS 16U
#define CACHE_LINE_BYTES 64

/* Whole groups of words. Each group is compared before any of it is written. */
struct stretch {
    uint64_t *words;
    size_t groups;
    bool descending;
    const struct pattern *expect; /* NULL: compare nothing. Word 0 is words[0]. */
    const struct pattern *write;  /* NULL: write nothing */
};

struct sweeper {
    const char *name;
    /* Returns how many groups it finished. If that is not all, the next one is wrong and still
     * unwritten, and `seen` holds it as it was read: a second read might hide a transient error. */
    size_t (*run)(const struct stretch *stretch, uint64_t seen[GROUP_WORDS]);
    /* Compares the stretch with `expect` and `other` with `write`, and stores in each what it read
     * from the other. It needs both patterns, goes upward, and returns as `run` does. */
    size_t (*swap)(const struct stretch *stretch, uint64_t *other, uint64_t seen[2][GROUP_WORDS]);
};

enum {
    MAX_SWEEPERS = 3
};

/* Those that this CPU can run: the fastest first, the portable one last. Returns their number. */
size_t sweepers_available(const struct sweeper *out[MAX_SWEEPERS]);

const struct sweeper *sweeper_fastest(void);

/* How many groups ahead of itself a vector sweep prefetches on this CPU; 0 for no prefetching. */
size_t groups_to_prefetch(void);

extern const struct sweeper sweeper_portable;
extern const struct sweeper sweeper_avx2;
extern const struct sweeper sweeper_avx512;
extern const struct sweeper sweeper_neon;

#endif
