/* Carries news between this task's workers and the rest of the job: addresses, ballots, lost ranks,
 * and what a drill did to other tasks' memory. */
#ifndef PGSTRESS_APP_LIAISON_H
#define PGSTRESS_APP_LIAISON_H

#include "stress/app/roster.h"

struct liaison {
    struct job_state *job;
    struct roster *roster;
    uint32_t records_read;
    bool loss_told[MAX_WORKERS];
    uint32_t damages_told[MAX_WORKERS];
    uint32_t round;
    uint32_t *rounds_cast; /* by task */
    struct ballot
        *ballots; /* by rank, for this round and the next: another task may be one ahead */
};

/* Call liaison_close even if this fails. */
enum status liaison_open(struct liaison *liaison, struct job_state *job, struct roster *roster,
                         struct error *err);

void liaison_update(struct liaison *liaison);

/* Takes STEP_READY. */
void liaison_post_addresses(struct liaison *liaison);

/* Once the job has passed that step. False if the tasks disagree on who has which ranks. */
bool liaison_introduce_peers(struct liaison *liaison);

/* Moves a round of the workers' assembly on, if one is under way. */
void liaison_hold_round(struct liaison *liaison);

void liaison_close(struct liaison *liaison);

#endif
