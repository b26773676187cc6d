#include "stress/job/testimony.h"

#include <string.h>

#include "stress/base/text.h"

#define HEAD_BYTES offsetof(struct testimony, grievances)

static void note_findings(const struct report *report, struct testimony *out)
{
    for (uint32_t i = 0; i < report->finding_count; i++) {
        const struct finding_report *const entry = &report->findings[i];
        const bool hurts =
            entry->finding.kind != FINDING_HEALTH && entry->finding.kind != FINDING_MISSING;

        out->vague |= entry->reach == REACH_UNKNOWN;
        out->faulty[0] |= entry->reach == REACH_OWN && hurts && !entry->injected;
        out->faulty[1] |= entry->reach == REACH_OWN && hurts;
    }
}

static void note_links(const struct report *report, struct testimony *out)
{
    for (uint32_t injected = 0; injected <= 1; injected++) {
        for (uint32_t i = 0; report->links && i < report->node_count; i++) {
            const struct link_report *const link = &report->links[i];

            if (link->grievances[injected].occasions > 0 && out->grievance_count < MAX_GRIEVANCES)
                out->grievances[out->grievance_count++] = link->grievances[injected];
            if (!injected && link_was_used(&link->tally)) {
                out->partners++;
                out->clean_partners += link->errors == 0;
            }
        }
    }
}

size_t testimony_make(const struct report *report, struct testimony *out)
{
    const struct judgment judgment = verdict_of(report);

    memset(out, 0, sizeof *out);
    out->verdict = judgment.verdict;
    text_copy(out->reason, sizeof out->reason, judgment.reason.text);
    text_copy(out->part, sizeof out->part, judgment.part.text);
    out->scope = scope_measure(report);
    out->real = judgment.drain;
    out->armed = report->drill && !report->spared;
    out->ran_its_course = report_ran_its_course(report);
    for (uint32_t i = 0; i < report->fault_count; i++)
        out->unseen_faults |=
            !report->faults[i].recoverable && report->faults[i].detected == 0 ? BIT(i) : 0;
    note_findings(report, out);
    note_links(report, out);
    return HEAD_BYTES + out->grievance_count * sizeof *out->grievances;
}

const struct testimony *testimony_read(const void *body, size_t bytes, uint32_t nodes)
{
    const struct testimony *const testimony = body;

    if (bytes < HEAD_BYTES || testimony->grievance_count > MAX_GRIEVANCES ||
        bytes != HEAD_BYTES + testimony->grievance_count * sizeof *testimony->grievances ||
        !IS_TEXT(testimony->reason) || !IS_TEXT(testimony->part) ||
        !IS_TEXT(testimony->scope.memory_limit) ||
        (testimony->verdict != VERDICT_PASS && testimony->verdict != VERDICT_INCOMPLETE &&
         testimony->verdict != VERDICT_FAIL))
        return NULL;
    for (uint32_t i = 0; i < testimony->grievance_count; i++) {
        const struct grievance *const grievance = &testimony->grievances[i];

        if (grievance->finder.node >= nodes || grievance->peer.node >= nodes ||
            grievance->finder.node == grievance->peer.node)
            return NULL;
    }
    return testimony;
}
