/* Ranks in lockstep within one thread: each is a coroutine, which gives way wherever it would wait.
 * They share a fabric and an assembly in memory, and a clock that ticks once for each turn of all.
 */
#ifndef PGSTRESS_TESTS_HEAP_TROUPE_H
#define PGSTRESS_TESTS_HEAP_TROUPE_H

#include <ucontext.h>

#include "faults/plan.h"
#include "stress/base/util.h"
#include "stress/workloads/lockstep.h"
#include "tests/devices/opaque.h"
#include "tests/workloads/net.h"

#define TROUPE_TIMEOUT_MS 2000

enum {
    MAX_PLAYERS = 8,
    MAX_TROUPE_FINDINGS = 64,
};

enum reach {
    REACH_HOST,
    REACH_STAGED, /* an opaque device, which the fabric cannot register */
    REACH_DIRECT,
    REACHES
};

struct casting {
    uint32_t ranks;
    uint32_t nodes; /* 0 is 1; ranks are dealt out to them in turn */
    enum reach reach;
    uint64_t cap_bytes;
    uint64_t seed;
    struct fault_rates inject;
};

struct player {
    struct troupe *troupe;
    struct device *bare; /* inside its fault wrapper */
    struct device *device;
    struct fabric *fabric;
    struct fault_plan faults;
    struct fault_log log;
    struct tally tally;
    struct link_tally link_tallies[MAX_PLAYERS];
    struct sink sink;
    struct assembly assembly;
    struct rig rig;
    struct lockstep lockstep;

    /* It dies as it comes to this round, counted from 1. The ranks in `still_heard_by`, one bit
     * each, get its ballot all the same. */
    uint32_t dies_in_round;
    uint32_t still_heard_by;

    enum status status;
    uint32_t rounds;
    bool waits;
    bool gone;
    bool dead;
    struct ballot cast;
    struct ballot seen[MAX_PLAYERS];
    ucontext_t context;
    void *stack;
};

struct sighting {
    struct finding finding;
    uint32_t rank;
};

typedef enum status script_function(struct player *player, struct error *err);

struct troupe {
    struct casting casting;
    struct pulse pulse;
    struct net net;
    struct seat seats[MAX_PLAYERS];
    struct player players[MAX_PLAYERS];
    uint32_t found_count;
    struct sighting found[MAX_TROUPE_FINDINGS];
    script_function *script;
    ucontext_t context;
};

struct troupe *troupe_open(struct casting casting);

/* Runs the script on all that live. Any failure, but for a planned death, fails the test. */
void troupe_play(struct troupe *troupe, script_function *script);

/* The rank that is running. */
uint32_t troupe_rank(void);

void troupe_close(struct troupe *troupe);

#endif
