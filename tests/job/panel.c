#include "tests/job/panel.h"

#include <stdlib.h>

struct job_state panel;

static struct job_verdict verdict;
static struct place places[NODE_RANKS];

static void *zeros(size_t count, size_t bytes)
{
    void *const memory = calloc(count, bytes);

    if (!memory)
        abort();
    return memory;
}

void panel_open(uint32_t nodes)
{
    const uint32_t ranks = nodes * NODE_RANKS;

    panel = (struct job_state){
        .mesh.contacts = zeros(nodes, sizeof(struct contact)),
        .task_count = nodes,
        .cards = zeros(nodes, sizeof(struct card)),
        .tasks = zeros(nodes, sizeof(struct task)),
        .node_count = nodes,
        .node_names = zeros(nodes, sizeof(char *)),
        .rank_count = ranks,
        .seats = zeros(ranks, sizeof(struct seat)),
        .places = zeros(ranks, sizeof(struct place *)),
    };
    for (uint32_t i = 0; i < NODE_RANKS; i++) {
        places[i] = (struct place){.rail = i % NODE_RAILS};
        text_append(places[i].device, sizeof places[i].device, "cuda:%u", i);
        text_append(places[i].nic, sizeof places[i].nic, "nic%u", i % NODE_RAILS);
    }
    for (uint32_t node = 0; node < nodes; node++) {
        text_append(panel.cards[node].node, NODE_NAME_BYTES, "n%u", node);
        panel.node_names[node] = panel.cards[node].node;
        panel.tasks[node].node = node;
    }
    for (uint32_t rank = 0; rank < ranks; rank++) {
        panel.seats[rank] = (struct seat){rank / NODE_RANKS, 0, rank % NODE_RAILS};
        panel.places[rank] = &places[rank % NODE_RANKS];
    }
    sample_create();
    sample.task_count = sample.node_count = nodes;
    sample.node_names = panel.node_names;
    sample.links = zeros(nodes, sizeof *sample.links);
    for (uint32_t i = 0; i < sample.worker_count; i++)
        sample.workers[i].crossed = true;
}

void panel_close(void)
{
    for (uint32_t i = 0; i < panel.task_count; i++) {
        free(host_pointer(host_address(panel.tasks[i].said[STEP_TESTIMONY])));
        free(panel.mesh.contacts[i].parcel);
    }
    free(panel.mesh.contacts);
    job_close(&panel);
    job_verdict_release(&verdict);
    sample_destroy();
}

void panel_turn_to(uint32_t node)
{
    SET_TEXT(sample.node, panel.node_names[node]);
    sample.own_node = node;
    sample.first_rank = node * NODE_RANKS;
    sample.finding_count = 0;
    sample.real_findings = sample.injected_findings = sample.shared_findings = 0;
    memset(sample.links, 0, panel.node_count * sizeof *sample.links);
}

void panel_work_with(uint32_t node)
{
    sample.links[node].tally = (struct link_tally){10, 10, 40960, 1000, 2, 6000, 2000};
}

void panel_work_with_all(void)
{
    for (uint32_t node = 0; node < panel.node_count; node++) {
        if (node != sample.own_node)
            panel_work_with(node);
    }
}

static struct grievance_end end_of(uint32_t rank)
{
    return (struct grievance_end){panel.seats[rank].node, rank, panel.seats[rank].rail};
}

void panel_find(uint32_t rank, uint32_t peer, uint32_t occasions, bool severed, bool injected)
{
    static uint64_t at_ms;
    struct finding_report entry = {
        .finding =
            finding_of(severed ? FINDING_FABRIC : FINDING_CORRUPTION, WORKLOAD_PUTS, "wrong"),
        .rank = rank,
        .reach = REACH_ACROSS,
        .peer_node = panel.seats[peer].node,
        .injected = injected,
    };

    entry.finding.peer = peer;
    for (uint32_t i = 0; i < occasions; i++) {
        report_add_finding(&sample, &entry);
        report_add_grievance(&sample,
                             &(struct grievance){end_of(rank), end_of(peer), 0, severed, injected},
                             at_ms += 1000);
    }
}

void panel_testify(void)
{
    static struct testimony testimony;
    const size_t bytes = testimony_make(&sample, &testimony);
    struct record *const record = zeros(1, sizeof *record + bytes);

    record->bytes = (uint32_t)bytes;
    memcpy(record->body, &testimony, bytes);
    panel.tasks[sample.own_node].step = STEP_TESTIMONY;
    panel.tasks[sample.own_node].said[STEP_TESTIMONY] = record;
}

void panel_hear_the_rest(void)
{
    for (uint32_t node = 0; node < panel.node_count; node++) {
        if (panel.tasks[node].step == STEP_TESTIMONY || !job_has(&panel, node))
            continue;
        panel_turn_to(node);
        panel_work_with_all();
        panel_testify();
    }
}

void panel_lose(uint32_t node, enum presence presence)
{
    panel.mesh.contacts[node].presence = presence;
}

const struct job_verdict *panel_judge(void)
{
    struct error err;

    job_verdict_release(&verdict);
    SET_TEXT(sample.node, panel.node_names[panel.task]);
    ck_assert_int_eq(job_judge(&panel, &sample, job_casts_out(&panel, false), &verdict, &err),
                     STATUS_OK);
    return &verdict;
}

const char *panel_blame(const struct job_verdict *judged)
{
    static char text[1024];

    text[0] = '\0';
    for (size_t i = 0; i < json_array_size(judged->blame); i++) {
        const json_t *const entry = json_array_get(judged->blame, i);
        const json_t *const nodes = json_object_get(entry, "nodes");

        text_join(text, sizeof text, ", ", json_string_value(json_object_get(entry, "kind")));
        for (size_t j = 0; j < json_array_size(nodes); j++)
            text_join(text, sizeof text, " ", json_string_value(json_array_get(nodes, j)));
    }
    return text;
}
