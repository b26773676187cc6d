#include "bench/pair.h"

#include <hwloc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Past its own seconds and these, a side is taken to hang. */
#define GRACE_SECONDS 60U

struct shared {
    struct side sides[2];
    struct result results[2];
};

double now_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void *map_pages(uint64_t bytes)
{
    char *const mapped = mmap(NULL, bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (mapped == MAP_FAILED) {
        perror("baseline: cannot map a segment");
        return NULL;
    }
    char *const segment = mapped + -(uintptr_t)mapped % HUGE_PAGE_BYTES;
    madvise(segment, bytes, MADV_HUGEPAGE);
    return segment;
}

void *map_segment(void)
{
    void *const segment = map_pages(SEGMENT_BYTES);

    return segment ? memset(segment, 0x5a, SEGMENT_BYTES) : NULL;
}

void pair_meet(const struct pair *pair, void (*meanwhile)(void *), void *argument)
{
    const uint32_t meeting = ++pair->mine->meetings;

    while (pair->theirs->meetings < meeting) {
        if (meanwhile)
            meanwhile(argument);
        sched_yield();
    }
}

double pair_sum(const struct pair *pair, double rate, void (*meanwhile)(void *), void *argument)
{
    pair->mine->rate = rate;
    pair_meet(pair, meanwhile, argument);
    const double sum = rate + pair->theirs->rate;
    /* Neither may overwrite its rate before the other has read it. */
    pair_meet(pair, meanwhile, argument);
    return sum;
}

/* Whole cores in the topology's order, so that the sides share none unless there is only one. */
static bool bind_within(hwloc_topology_t topology, hwloc_cpuset_t cpus, uint32_t half)
{
    if (hwloc_topology_load(topology) != 0 || hwloc_get_cpubind(topology, cpus, 0) != 0 ||
        hwloc_topology_restrict(topology, cpus, 0) != 0)
        return false;
    const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    const uint32_t cores = hwloc_get_nbobjs_by_depth(topology, depth);

    hwloc_bitmap_zero(cpus);
    for (uint32_t core = 0; core < cores; core++) {
        if (cores == 1 || 2 * core / cores == half)
            hwloc_bitmap_or(cpus, cpus, hwloc_get_obj_by_depth(topology, depth, core)->cpuset);
    }
    return hwloc_set_cpubind(topology, cpus, 0) == 0;
}

static bool bind_to_half(uint32_t half)
{
    hwloc_topology_t topology = NULL;
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    const bool bound =
        cpus && hwloc_topology_init(&topology) == 0 && bind_within(topology, cpus, half);

    if (!bound)
        perror("baseline: cannot bind to CPUs");
    if (topology)
        hwloc_topology_destroy(topology);
    hwloc_bitmap_free(cpus);
    return bound;
}

static bool run_side(struct shared *shared, uint32_t side, baseline_loop *loop,
                     const struct request *request)
{
    const struct pair pair = {&shared->sides[side], &shared->sides[1 - side], side == 0};

    prctl(PR_SET_PDEATHSIG, SIGTERM);
    alarm((uint32_t)request->seconds + GRACE_SECONDS);
    return bind_to_half(side) && loop(&pair, request, &shared->results[side]);
}

/* A side that fails would leave the other waiting. SIGTERM lets libfabric remove its files.
 * Children in other process groups are left to the caller. */
static bool await_sides(pid_t sides[2])
{
    bool succeeded = sides[0] > 0 && sides[1] > 0;

    while (sides[0] > 0 || sides[1] > 0) {
        int status = 0;

        for (uint32_t i = 0; i < 2 && !succeeded; i++) {
            if (sides[i] > 0)
                kill(sides[i], SIGTERM);
        }
        const pid_t ended = waitpid(0, &status, 0);
        if (ended < 0)
            return false;
        sides[ended == sides[1]] = 0;
        succeeded = succeeded && status == 0;
    }
    return succeeded;
}

bool pair_run(baseline_loop *loop, const struct request *request, struct result *result)
{
    struct shared *const shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t sides[2];

    if (shared == MAP_FAILED)
        return false;
    for (uint32_t side = 0; side < 2; side++) {
        sides[side] = fork();
        if (sides[side] == 0)
            _exit(run_side(shared, side, loop, request) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    const bool succeeded = await_sides(sides);
    *result = shared->results[0];
    munmap(shared, sizeof *shared);
    return succeeded;
}
