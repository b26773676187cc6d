/* What a task tells all the others at the end: enough for each to reach the job's verdict. */
#ifndef PGSTRESS_JOB_TESTIMONY_H
#define PGSTRESS_JOB_TESTIMONY_H

#include "stress/report/scope.h"
#include "stress/report/verdict.h"

enum {
    MAX_GRIEVANCES = 256 /* more would add nothing to the case against a node */
};

/* Holds no pointer. It is sent as far as its grievances go. */
struct testimony {
    uint32_t verdict; /* by its own evidence alone */
    char reason[512];
    char part[NODE_NAME_BYTES + 48];
    struct scope scope;
    uint32_t real;      /* that verdict is a fail, and not only by injected faults */
    uint32_t faulty[2]; /* as in `struct standing`: by real evidence, and by any */
    uint32_t vague;     /* it has findings that any partner may have caused */
    uint32_t armed;     /* failing kinds were injected here */
    uint32_t ran_its_course;
    uint32_t partners;
    uint32_t clean_partners;
    uint32_t unseen_faults; /* one bit for each failing kind that no finding here matched */
    uint32_t grievance_count;
    struct grievance grievances[MAX_GRIEVANCES];
};

/* Returns how many of its bytes count. */
size_t testimony_make(const struct report *report, struct testimony *out);

/* NULL if the bytes are not those of a testimony about so many nodes. */
const struct testimony *testimony_read(const void *body, size_t bytes, uint32_t nodes);

#endif
