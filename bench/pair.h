/* Two processes, each bound to its half of the machine, that time the same loop side by side. */
#ifndef PGSTRESS_BENCH_PAIR_H
#define PGSTRESS_BENCH_PAIR_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SEGMENT_BYTES (UINT64_C(1) << 30)
#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)

/* Large puts are tried in powers of two, from half the least that `stream` sends to the most. */
#define MIN_PUT_KIB 256U
#define MAX_PUT_KIB 2048U

struct request {
    const char *provider;
    double seconds;
    uint32_t window;  /* 0: find the best */
    uint32_t put_kib; /* of large puts; 0: find the best */
};

/* What one side tells the other. */
struct side {
    _Alignas(128) atomic_uint meetings;
    double rate;
    uint64_t address;
    uint64_t key;
    char name[256];
};

struct pair {
    struct side *mine;
    const struct side *theirs;
    bool is_first;
};

struct result {
    double rate; /* of both sides together */
    uint32_t window;
    uint32_t put_kib;
};

/* One side's work. False after it has said what went wrong. */
typedef bool baseline_loop(const struct pair *pair, const struct request *request,
                           struct result *result);

baseline_loop rewrite_memory;
baseline_loop put_pages;
baseline_loop put_megabytes;
baseline_loop fetch_and_add;

bool pair_run(baseline_loop *loop, const struct request *request, struct result *result);

/* Waits until the other side has come as far, calling `meanwhile` if there is one. */
void pair_meet(const struct pair *pair, void (*meanwhile)(void *), void *argument);

/* Meets, and gives both sides the sum of their rates. */
double pair_sum(const struct pair *pair, double rate, void (*meanwhile)(void *), void *argument);

/* SEGMENT_BYTES of touched memory, in huge pages where the kernel has them. NULL on failure. */
void *map_segment(void);

double now_seconds(void);

#endif
