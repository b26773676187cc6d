#include "stress/output/reasons.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "stress/base/units.h"
#include "stress/result/snapshot.h"
#include "stress/workloads/workload.h"

/* The reasons that have no values. */
static const char *const fixed_words[REASON_COUNT] = {
    [REASON_NOTHING_SEEN] = "nothing wrong was seen",
    [REASON_NO_WRONG_DATA] = "no wrong data in what was measured",
    [REASON_UNFINISHED] = "the run has not finished",
    [REASON_DRY_RUN] = "a dry run tests nothing",
    [REASON_NOTHING_TESTED] = "nothing was tested",
    [REASON_NO_PEER_COPIES] =
        ("made no copies to a peer GPU, which it could not open (is the "
         "compute mode exclusive, or --memory too high?); --workloads can leave copies out"),
    [REASON_NO_CROSSING] = "did no checked work with another node",
    [REASON_DRILL_WITHOUT_FINDING] = "the drill left no finding",
    [REASON_UNHEARD] = "nothing is known of it here",
    [REASON_NODE_DIED] = "its pgstress died",
    [REASON_NODE_SILENT] = "it fell silent (frozen, down or cut off)",
    [REASON_GIVEN_UP] = "the job's other nodes gave it up",
    [REASON_ISOLATED] = "it lost contact with most of the job",
    [REASON_EVEN_SPLIT] =
        "half of the job fell silent, and the evidence cannot tell which half is cut off",
    [REASON_PARTNERS_PENDING] = "not all of its partners have reported",
    [REASON_LINK_ERRORS_PENDING] =
        "puts or atomics between nodes failed, and not all nodes have reported",
    [REASON_DRILL_WITHOUT_BLAME] = "the drill left no finding against it",
};

static const char *node_name(const struct result *live, uint32_t node)
{
    return live->node_names ? live->node_names[node] : live->node;
}

/* Whether the part is the device at which the finding was seen, or one of that device's links. */
static bool goes_by_device(const struct part *part)
{
    return part->device[0] && part->kind != PART_NIC;
}

static const char *part_name(const struct part *part)
{
    return goes_by_device(part) ? part->device : part->place;
}

static void say_part(struct sentence *line, const char *node, const struct part *part)
{
    const char *const name = part_name(part);

    SAY(line, "%s%s%s%s", node, part->kind == PART_NIC && !part->nic[0] ? " libfabric" : "",
        *name ? " " : "", name);
}

/* The part to send back, or the two ends of the link: "n1 cuda:0", "n1 cuda:0 <-> host:1". */
static struct sentence finding_part(const struct finding_result *entry)
{
    const bool by_nic = entry->part.kind == PART_NIC;
    const char *const own = by_nic ? entry->part.nic : entry->part.device;
    const char *const peer = by_nic ? entry->peer_nic : entry->peer_device;
    struct sentence part = {""};

    say_part(&part, entry->node, &entry->part);
    if (entry->reach == REACH_ACROSS)
        SAY(&part, " <-> %s%s%s", entry->peer_node, *peer ? " " : "", peer);
    else if (*peer && strcmp(peer, own) != 0)
        SAY(&part, " <-> %s", peer);
    return part;
}

struct sentence finding_sentence(const struct finding_result *entry)
{
    const struct finding *const finding = &entry->finding;
    const char *const class = finding_class_name(finding->class);
    struct sentence line = {""};

    SAY(&line, "%s%s", entry->injected ? "injected " : "", finding_kind_name(finding->kind));
    if (class)
        SAY(&line, " (%s)", class);
    SAY(&line, " on %s", finding_part(entry).text);
    if (entry->part.pci[0] && goes_by_device(&entry->part))
        SAY(&line, " [%s%s%s]", entry->part.pci, entry->part.uuid[0] ? " " : "", entry->part.uuid);
    if (entry->rank != NO_RANK)
        SAY(&line, ", rank %" PRIu32, entry->rank);
    if (finding->peer != NO_RANK)
        SAY(&line, " with rank %" PRIu32, finding->peer);
    if (finding->workload < WORKLOAD_COUNT)
        SAY(&line, ", in %s", workloads[finding->workload]->name);
    SAY(&line, ": %s", finding->detail);
    if (finding->has_place)
        SAY(&line, ", block %" PRIu32 " offset 0x%" PRIx64, finding->block, finding->offset);
    if (finding->has_physical)
        SAY(&line, ", physical address 0x%" PRIx64, finding->physical_address);
    if (finding->has_words)
        SAY(&line, ", expected 0x%016" PRIx64 ", got 0x%016" PRIx64, finding->expected,
            finding->actual);
    if (finding->has_reread && finding->reread != finding->actual)
        SAY(&line, ", then 0x%016" PRIx64 " (transient)", finding->reread);
    return line;
}

static struct finding_result finding_of_reason(const struct reason *reason,
                                               const struct result *live)
{
    struct finding_result entry = {.finding = reason->finding,
                                   .rank = reason->rank,
                                   .part = reason->part,
                                   .injected = reason->injected,
                                   .node = node_name(live, reason->nodes[0])};

    text_copy(entry.peer_device, sizeof entry.peer_device, reason->peer_device);
    text_copy(entry.peer_nic, sizeof entry.peer_nic, reason->peer_nic);
    return entry;
}

/* The part that a failure is blamed on; empty if it names none. */
static struct sentence reason_part(const struct reason *reason, const struct result *live)
{
    const struct finding_result entry = finding_of_reason(reason, live);
    struct sentence part = {""};

    if (reason->code == REASON_FINDING)
        return finding_part(&entry);
    if (reason->code != REASON_ERRORS_COUNTED)
        say_part(&part, entry.node, &reason->part);
    if (reason->part.kind == PART_NETWORK_LINK)
        SAY(&part, " <-> %s", node_name(live, reason->nodes[1]));
    if (goes_by_device(&reason->part) && reason->rank != NO_RANK)
        SAY(&part, " (rank %" PRIu32 "%s%s)", reason->rank, reason->part.nic[0] ? ", " : "",
            reason->part.nic);
    return part;
}

static const char *first_fault(const struct reason *reason, const struct result *live)
{
    for (uint32_t i = 0; i < live->run->fault_count; i++) {
        if (reason->faults & BIT(i))
            return live->run->faults[i].name;
    }
    return "";
}

static void say_finding(struct sentence *line, const struct reason *reason,
                        const struct result *live)
{
    const struct finding_result entry = finding_of_reason(reason, live);

    SAY(line, "%s", finding_sentence(&entry).text);
    if (reason->values[0] > 1)
        SAY(line, " (%" PRIu64 " findings in all)", reason->values[0]);
    if (reason->values[1] > 0)
        SAY(line, "; %s failed with %" PRIu64 " other GPUs", reason->part.device,
            reason->values[1]);
    if (reason->values[2])
        SAY(line, "; both GPUs worked with others, so their link is at fault");
    for (uint32_t i = 0; i < live->run->fault_count; i++) {
        if (reason->faults & BIT(i))
            SAY(line, "; --inject=%s was not seen", live->run->faults[i].name);
    }
}

static void say_lack(struct sentence *line, const struct reason *reason)
{
    const uint64_t *const values = reason->values;

    SAY(line, "rank %" PRIu32 " (%s) ", reason->rank, reason->part.device);
    if (reason->code == REASON_WORKER_UNFINISHED)
        SAY(line, "did not finish: %s", reason->text);
    else if (reason->code == REASON_LOW_COVERAGE)
        SAY(line, "covered only %s of its cap of %s%s%s", show_percent(values[0], values[1]).text,
            show_size(values[1]).text, reason->text[0] ? ": " : "", reason->text);
    else if (reason->code == REASON_GPU_IN_USE)
        SAY(line, "had only %s of the %s tested (%s of %s), since %s was in use by others",
            show_percent(values[0], values[1]).text, values[3] ? "MIG instance" : "card",
            show_size(values[0]).text, show_size(values[1]).text, show_size(values[2]).text);
    else if (reason->code == REASON_UNCHECKED_LEASES)
        SAY(line, "left %s unchecked in abandoned leases", show_size(values[0]).text);
    else if (reason->code == REASON_NOT_DIRECT)
        SAY(line,
            "was not reached directly (--require=direct): provider %s cannot register its memory",
            reason->text);
    else if (reason->code == REASON_THROUGH_HOST)
        SAY(line,
            "reaches %s only through the host, though its links are up: it has direct paths to "
            "%" PRIu64 " GPU%s, and its twins to %" PRIu64,
            reason->peer_device, values[0], values[0] == 1 ? "" : "s", values[1]);
    else if (reason->code == REASON_PATTERNS_LEFT)
        SAY(line, "ended before every pattern had covered its memory (%" PRIu64 " left)",
            values[0]);
    else if (reason->code == REASON_IDLE_WORKLOAD)
        SAY(line, "did no checked work in %s", reason->text);
    else
        SAY(line, "%s", fixed_words[reason->code] ? fixed_words[reason->code] : reason->text);
}

static void say_loss(struct sentence *line, const struct reason *reason, const char *node)
{
    SAY(line, "lost-node %s: %s", node, fixed_words[reason->code]);
    if (reason->code == REASON_NODE_DIED || reason->code == REASON_NODE_SILENT)
        SAY(line, " after %s", show_duration(round_down(reason->values[0], 100)).text);
    if (reason->values[1])
        SAY(line, "; half of the job is silent, so this half may be the one that is cut off: run "
                  "pgstress report on all nodes' reports");
}

static void say_blame(struct sentence *line, const struct reason *reason, const struct result *live)
{
    static const char *const deeds[REASON_COUNT] = {
        [REASON_BAD_NODE] = ": its puts or atomics failed with",
        [REASON_BAD_SENDER] = " as the sender: its data arrived wrong at",
        [REASON_BAD_RECEIVER] = " as the receiver: data arrived wrong there from",
    };
    const char *const trouble =
        reason->values[1] ? "operations failed or never ended" : "data arrived wrong";

    if (deeds[reason->code])
        SAY(line, "%s is at fault%s %" PRIu64 " other nodes, which did better with the rest",
            reason_part(reason, live).text, deeds[reason->code], reason->values[0]);
    else if (reason->code == REASON_BAD_LINK)
        SAY(line, "the link %s is at fault: %s there, and both ends work with other nodes",
            reason_part(reason, live).text, trouble);
    else
        SAY(line,
            "%s between %s and %s, and the evidence cannot tell which of them, or the link, is at "
            "fault; run longer, with more nodes",
            trouble, node_name(live, reason->nodes[0]), node_name(live, reason->nodes[1]));
    if (reason->values[2])
        SAY(line,
            "; %" PRIu64
            " pairs of nodes failed in all, so look for a switch or rail that they share",
            reason->values[2]);
}

static void say_expected(struct sentence *line, const struct reason *reason,
                         const struct expectation *expect)
{
    static const char *const nouns[EXPECT_KEY_COUNT] = {
        [EXPECT_GPUS] = "GPUs",
        [EXPECT_NICS] = "RDMA NICs",
        [EXPECT_MEMORY] = "of memory",
        [EXPECT_DIMMS] = "DIMMs",
        [EXPECT_GPU_MEMORY] = "of GPU memory",
        [EXPECT_NIC_RATE] = "Gb/s",
        [EXPECT_PCIE] = "PCIe",
        [EXPECT_NIC_PCIE] = "PCIe",
        [EXPECT_DRIVER] = "driver",
        [EXPECT_VBIOS] = "VBIOS",
        [EXPECT_NIC_FIRMWARE] = "NIC firmware",
        [EXPECT_BIOS] = "BIOS",
    };
    static const char *const why_untold[EXPECT_KEY_COUNT] = {
        [EXPECT_DIMMS] = "; run as root, or load the memory controller's EDAC driver",
    };
    const enum expect_key key = (enum expect_key)reason->values[0];
    const uint64_t found = reason->values[1];

    if (reason->code == REASON_UNTOLD)
        SAY(line, "--expect=%s cannot be checked: the value was not read%s", expect_key_name(key),
            why_untold[key] ? why_untold[key] : "");
    else if (key >= EXPECT_DRIVER)
        SAY(line, "%s %s expected, %s found", nouns[key], expect->versions[key - EXPECT_DRIVER],
            reason->text);
    else if (key == EXPECT_MEMORY || key == EXPECT_GPU_MEMORY)
        SAY(line, "%s %s expected, %s found", show_size(expect->amounts[key]).text, nouns[key],
            show_size(found).text);
    else
        SAY(line, "%s %s expected, %s found", expect_show(key, expect->amounts[key]).text,
            nouns[key], expect_show(key, found).text);
    if (key == EXPECT_NICS && reason->text[0])
        SAY(line, "; down%s: %s", expect->amounts[EXPECT_NIC_RATE] ? " or too slow" : "",
            reason->text);
}

/* Three, or as many as tell the two rates apart. */
static int digits_for(enum path_kind kind, uint64_t one, uint64_t other)
{
    int digits = 3;

    while (digits < DBL_DIG && strcmp(show_path_rate(kind, one, digits).text,
                                      show_path_rate(kind, other, digits).text) == 0)
        digits++;
    return digits;
}

static void say_rate(struct sentence *line, const struct reason *reason)
{
    const enum path_kind kind = (enum path_kind)reason->values[2];
    const char *const name = path_kind_name(kind);
    const int digits = digits_for(kind, reason->values[0], reason->values[1]);
    const struct shown due = show_path_rate(kind, reason->values[1], digits);

    if (reason->values[0] == 0 && reason->code == REASON_RATE_UNMEASURED) {
        SAY(line, "--min-rate=%s cannot be checked: no such path was measured", name);
        return;
    }
    SAY(line, "%sits %s path%s%s reached %s", reason->code == REASON_SLOW_PATH ? "slow: " : "",
        name, reason->peer_device[0] ? " to " : "", reason->peer_device,
        show_path_rate(kind, reason->values[0], digits).text);
    if (reason->code == REASON_SLOW_PATH)
        SAY(line, ", and its twins' median is %s; give --min-rate=%s= if that is right", due.text,
            name);
    else
        SAY(line, ", below --min-rate of %s%s", due.text,
            reason->code == REASON_RATE_UNMEASURED
                ? ", but a short run, a small cap or a low `ulimit -l` may be the cause"
                : "");
    if (reason->values[3])
        SAY(line, "; it met only one other node, so the cause may be either node's NIC or the link "
                  "between them: run with a third node");
}

static struct sentence hardware_detail(const struct reason *reason,
                                       const struct expectation *expect)
{
    const uint64_t own = reason->values[0];
    const uint64_t due = reason->values[1];
    struct sentence line = {""};

    if (reason->code == REASON_UNMET || reason->code == REASON_UNTOLD)
        say_expected(&line, reason, expect);
    else if (reason->code == REASON_SLOW_PATH && reason->values[2] == PATH_KIND_COUNT)
        SAY(&line, "slow: it reached %s operations a second, and its twins' median is %s",
            show_count((double)own).text, show_count((double)due).text);
    else if (reason->code == REASON_LESSER_PCIE)
        SAY(&line,
            "its PCIe link carries %s, and a twin's %s; give --expect=pcie= if that is right",
            show_path_rate(PATH_PCIE, own, 3).text, show_path_rate(PATH_PCIE, due, 3).text);
    else if (reason->code >= REASON_SLOW_PATH)
        say_rate(&line, reason);
    else if (reason->code == REASON_FEWER_LINKS)
        SAY(&line,
            "%" PRIu64 " links to other GPUs are up, where a twin has %" PRIu64
            "; check the bridge or the baseboard",
            own, due);
    else if (reason->code == REASON_SLOWER_PORT)
        SAY(&line,
            "its port runs at %s Gb/s, and a twin's at %s; check the cable and the switch, or "
            "give --expect=nic-rate= if that is right",
            expect_show(EXPECT_NIC_RATE, own).text, expect_show(EXPECT_NIC_RATE, due).text);
    else if (reason->code == REASON_LESS_MEMORY)
        SAY(&line,
            "it has %s of memory, where most like nodes have %s; give --expect=memory= if "
            "that is right",
            show_size(own).text, show_size(due).text);
    else
        SAY(&line,
            "it has %" PRIu64 " %s, where most like nodes have %" PRIu64
            "; give --expect=%s= if that is right",
            own,
            reason->code == REASON_FEWER_GPUS ? (own == 1 ? "GPU" : "GPUs")
                                              : (own == 1 ? "RDMA NIC up" : "RDMA NICs up"),
            due, reason->code == REASON_FEWER_GPUS ? "gpus" : "nics");
    return line;
}

struct sentence hardware_sentence(const struct reason *reason, const struct expectation *expect)
{
    const char *const name = part_name(&reason->part);
    struct sentence line = {""};

    SAY(&line, "%s%s%s", name, *name ? ": " : "", hardware_detail(reason, expect).text);
    return line;
}

void result_hold_hardware(struct result *result, const struct judgment *judgment)
{
    if (judgment->verdict == VERDICT_FAIL)
        result_add_own_finding(result, FINDING_MISSING, &judgment->reason.part,
                               hardware_detail(&judgment->reason, &result->expect).text);
    else
        notes_add(&result->gaps, "%s", hardware_sentence(&judgment->reason, &result->expect).text);
}

static struct sentence reason_sentence(const struct reason *reason, const struct result *live)
{
    const enum reason_code code = reason->code;
    const char *const node = node_name(live, reason->nodes[0]);
    const uint64_t *const values = reason->values;
    struct sentence line = {""};

    SAY(&line, "%s", reason->injected ? "drill: " : "");
    if (code == REASON_FINDING)
        say_finding(&line, reason, live);
    else if (code >= REASON_WORKER_UNFINISHED && code <= REASON_MEASUREMENT_SHORT)
        say_lack(&line, reason);
    else if (code >= REASON_NODE_DIED && code <= REASON_ISOLATED)
        say_loss(&line, reason, node);
    else if (code >= REASON_BAD_NODE && code <= REASON_UNDECIDED)
        say_blame(&line, reason, live);
    else if (code == REASON_NO_ERRORS && values[1] > values[0])
        SAY(&line,
            "no errors in %s (past --duration=%s, until every pattern had covered the memory)",
            show_duration(values[1]).text, show_duration(values[0]).text);
    else if (code == REASON_NO_ERRORS)
        SAY(&line, "no errors in %s", show_duration(values[0]).text);
    else if (code == REASON_ERRORS_COUNTED)
        SAY(&line, "%" PRIu64 " errors were counted", values[0]);
    else if (code == REASON_HEALTH_IN_DOUBT || code == REASON_WARNING)
        SAY(&line, "%s%s: %s", code == REASON_WARNING ? "--require=clean: " : "",
            reason->part.device[0] ? reason->part.device : node, reason->text);
    else if (code == REASON_FEWER_LINKS || code == REASON_BELOW_MIN_RATE)
        SAY(&line, "health on %s%s%s%s: %s", reason_part(reason, live).text,
            reason->part.pci[0] ? " [" : "", reason->part.pci, reason->part.pci[0] ? "]" : "",
            hardware_detail(reason, &live->expect).text);
    else if (code == REASON_SLOW_PAIR && reason->part.kind == PART_NETWORK_LINK)
        SAY(&line, "slow between %s and %s, seen at %s %s: %s", node_name(live, 0),
            node_name(live, 1), node, reason->text, hardware_detail(reason, &live->expect).text);
    else if (code >= REASON_FEWER_GPUS && code <= REASON_RATE_UNMEASURED)
        SAY(&line, "%s", hardware_sentence(reason, &live->expect).text);
    else if (code == REASON_FAULT_NEVER_FIRED)
        SAY(&line, "--inject=%s never fired; run for longer", first_fault(reason, live));
    else if (code == REASON_FAULT_UNSEEN)
        SAY(&line, "--inject=%s fired %" PRIu64 " times and was never seen",
            first_fault(reason, live), values[0]);
    else if (code == REASON_FAULT_UNRECOVERED)
        SAY(&line, "--inject=%s fired %" PRIu64 " times, and only %" PRIu64 " were recovered",
            first_fault(reason, live), values[0], values[1]);
    else if (code == REASON_FAULT_UNSEEN_IN_JOB)
        SAY(&line, "--inject=%s was never seen; run for longer", first_fault(reason, live));
    else if (code == REASON_UNEXPLAINED_FABRIC_ERROR)
        SAY(&line, "fabric on %s: a damaged message or an error that no partner accounts for",
            node);
    else
        SAY(&line, "%s", fixed_words[code] ? fixed_words[code] : reason->text);
    return line;
}

static struct sentence job_sentence(const struct verdicts *verdicts, const struct result *live)
{
    struct sentence line = {""};
    char failed[256] = "";
    uint32_t counts[VERDICT_FAIL + 1] = {0};

    for (uint32_t i = 0; i < verdicts->node_count; i++) {
        counts[verdicts->nodes[i].judgment.verdict]++;
        if (verdicts->nodes[i].judgment.verdict == VERDICT_FAIL)
            text_join(failed, sizeof failed, ", ", node_name(live, i));
    }
    if (verdicts->node_count > 1 && verdicts->judgment.verdict == VERDICT_INCOMPLETE &&
        verdicts->about != NO_NODE)
        SAY(&line, "%s: ", node_name(live, verdicts->about));
    SAY(&line, "%s", reason_sentence(&verdicts->judgment.reason, live).text);
    if (verdicts->node_count > 1)
        SAY(&line, "; %" PRIu32 " of %" PRIu32 " nodes passed", counts[VERDICT_PASS],
            verdicts->node_count);
    if (counts[VERDICT_FAIL] > 1)
        SAY(&line, ", and these failed: %s%s", failed,
            strlen(failed) == sizeof failed - 1 ? "..." : "");
    return line;
}

static struct sentence scope_sentence(const struct scope *scope)
{
    struct sentence line = {""};
    const bool has_gpus = scope->gpus_present + scope->cards + scope->instances > 0;

    SAY(&line, "tested ");
    if (has_gpus)
        SAY(&line, "%" PRIu32 " of %" PRIu32 " GPUs", scope->cards, scope->gpus_present);
    if (scope->instances > 0)
        SAY(&line, " and only %" PRIu32 " MIG instance%s, not whole cards", scope->instances,
            scope->instances == 1 ? "" : "s");
    if (scope->cards + scope->instances > 0)
        SAY(&line, " (%s of their %s)", show_percent(scope->gpu_bytes, scope->gpu_total_bytes).text,
            show_size(scope->gpu_total_bytes).text);
    SAY(&line, "%s%s of %s host memory (%s%s%s); ", has_gpus ? " and " : "",
        show_size(scope->host_bytes).text, show_size(scope->installed_bytes).text,
        show_percent(scope->host_bytes, scope->installed_bytes).text,
        scope->memory_limit[0] ? ", held down by " : "", scope->memory_limit);
    if (!has_gpus)
        SAY(&line, "no GPU found; ");
    if (scope->nics > 0)
        SAY(&line, "network tested through %" PRIu32 " NIC%s", scope->nics,
            scope->nics == 1 ? "" : "s");
    else
        SAY(&line, "network untested");
    return line;
}

static struct stated_verdict state(struct report *report, const struct judgment *judgment,
                                   const struct scope *scope, const struct result *live)
{
    const bool fails = judgment->verdict == VERDICT_FAIL;

    return (struct stated_verdict){
        .verdict = judgment->verdict,
        .code = judgment->reason.code,
        .reason = report_text(report, reason_sentence(&judgment->reason, live).text),
        .reason_node = "",
        .tested = report_text(report, scope_sentence(scope).text),
        .blamed_part = fails ? report_text(report, reason_part(&judgment->reason, live).text) : "",
        .drain = judgment->drain,
        .has_drain = true,
    };
}

/* A finding that only the judge can make. */
static void add_finding(struct report *report, struct result *result, struct finding finding,
                        const struct part *part, uint64_t at_ms)
{
    const struct finding_result entry = {
        .finding = finding,
        .rank = NO_RANK,
        .part = *part,
        .at_ms = at_ms,
        .node = report_text(report, result->node),
        .peer_node = "",
        .replay = finding.kind == FINDING_LOST_NODE ? "" : report_text(report, report->replay),
    };

    REPORT_APPEND(report, result->findings, result->finding_count, &entry);
    report->findings_total++;
}

static void add_unlike(struct report *report, struct result *result,
                       const struct judgment *judgment, const struct result *live)
{
    const struct component *const component = result_component_of(result, &judgment->reason.part);
    struct part part = judgment->reason.part;

    text_copy(part.serial, sizeof part.serial, component ? component->serial : "");
    if (judgment->verdict == VERDICT_FAIL)
        add_finding(report, result,
                    finding_of(FINDING_HEALTH, WORKLOAD_NONE,
                               hardware_detail(&judgment->reason, &live->expect).text),
                    &part, report->elapsed_ms);
    else
        notes_add(&result->gaps, "%s", hardware_sentence(&judgment->reason, &live->expect).text);
}

/* A finding between two nodes is blamed on the end that the judge has named, if it named one. */
static struct sentence blamed_part_of(const struct finding_result *entry,
                                      const struct node_verdict *own,
                                      const struct verdicts *verdicts, const struct result *live)
{
    for (uint32_t i = 0; i < verdicts->node_count && entry->reach == REACH_ACROSS; i++) {
        const struct node_verdict *const peer = &verdicts->nodes[i];
        const struct judgment *const named = own->culprit ? &own->judgment : &peer->judgment;

        if (own->culprit != peer->culprit && named->verdict == VERDICT_FAIL &&
            strcmp(node_name(live, i), entry->peer_node) == 0)
            return reason_part(&named->reason, live);
    }
    return finding_part(entry);
}

static void add_blame(struct report *report, const struct reason *reason, const struct result *live)
{
    const bool is_pair = reason->part.kind == PART_NETWORK_LINK;
    struct blame_result blame = {
        .kind = reason_blame_kind(reason->code),
        .nodes = {report_text(report, node_name(live, reason->nodes[0])),
                  is_pair ? report_text(report, node_name(live, reason->nodes[1])) : ""},
        .part = report_text(report, reason_part(reason, live).text),
        .code = reason->code,
        .reason = report_text(report, reason_sentence(reason, live).text),
        .injected = reason->injected,
        .part_kind = reason->part.kind,
    };

    text_copy(blame.part_place, sizeof blame.part_place, reason->part.place);
    REPORT_APPEND(report, report->blame, report->blame_count, &blame);
}

/* True if the GPU's own readings have already failed its links. */
static bool repeats_finding(const struct result *result, const struct reason *reason)
{
    for (uint32_t i = 0; i < result->finding_count && reason->code == REASON_FEWER_LINKS; i++) {
        const struct finding_result *const entry = &result->findings[i];

        if (entry->finding.kind == FINDING_HEALTH && entry->part.kind == PART_GPU_LINK &&
            strcmp(entry->part.pci, reason->part.pci) == 0)
            return true;
    }
    return false;
}

void report_state_verdicts(struct report *report, uint32_t first_node,
                           const struct verdicts *verdicts, const struct result *live)
{
    struct stated_verdict *const job = &report->job.stated;

    for (uint32_t i = 0; i < report->result_count; i++) {
        const struct node_verdict *const node = &verdicts->nodes[first_node + i];
        struct result *const result = &report->results[i];

        result->stated = report->stated = state(report, &node->judgment, &node->scope, live);
        result->stated.unfit = node->unfit || node->judgment.drain;
        if (node->loss)
            add_finding(report, result,
                        finding_of(FINDING_LOST_NODE, WORKLOAD_NONE, fixed_words[node->loss]),
                        &(struct part){.numa = -1}, node->heard_ms);
        for (uint32_t j = 0; j < verdicts->unlike_count; j++) {
            if (verdicts->unlike[j].reason.nodes[0] == first_node + i &&
                !repeats_finding(result, &verdicts->unlike[j].reason))
                add_unlike(report, result, &verdicts->unlike[j], live);
        }
        for (uint32_t j = 0; j < result->finding_count; j++)
            result->findings[j].blamed_part = report_text(
                report, blamed_part_of(&result->findings[j], node, verdicts, live).text);
    }
    for (size_t i = 0; i < verdicts->trait_count; i++) {
        const struct trait *const trait = &verdicts->traits[i];

        if (trait->node >= first_node && trait->node - first_node < report->result_count)
            trait_state_rate(trait, &report->results[trait->node - first_node]);
    }
    if (!report->in_job)
        return;
    *job = state(report, &verdicts->judgment, &verdicts->scope, live);
    job->reason = report_text(report, job_sentence(verdicts, live).text);
    if (verdicts->about != NO_NODE)
        job->reason_node = report_text(report, node_name(live, verdicts->about));
    report->job.pairs_covered = verdicts->pairs_covered;
    for (uint32_t i = 0; i < verdicts->blame_count; i++)
        add_blame(report, &verdicts->blame[i], live);
    if (report->merged)
        report->stated = *job;
}

void report_of_lone_task(const struct result *live, struct report *out)
{
    struct verdicts verdicts;
    struct error ignored;

    report_of_task(live, out);
    if (judge_alone(live, &verdicts, &ignored) == STATUS_OK)
        report_state_verdicts(out, 0, &verdicts, live);
    else
        out->starved = true;
    verdicts_release(&verdicts);
}
