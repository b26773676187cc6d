#include "tests/export/samples.h"

#include <stdlib.h>

#include "stress/base/text.h"
#include "stress/report/series.h"

#define CAP (64 * GIB)

struct report *sample_new(const char *node, uint64_t duration_ms)
{
    static const char *const names[WORKLOAD_COUNT] = {"alloc", "memory", "puts", "atomics",
                                                      "copies"};
    static const char *const no_details[] = {NULL};
    struct report *const report = calloc(1, sizeof *report);

    ck_assert_ptr_nonnull(report);
    text_copy(report->node, sizeof report->node, node);
    text_copy(report->run_id, sizeof report->run_id, "5eed");
    text_copy(report->started, sizeof report->started, "2016-01-31T09:00:00Z");
    text_copy(report->replay, sizeof report->replay, "pgstress --seed=7");
    report->options = json_pack("{ss sn}", "seed", "7", "inject");
    report->duration_ms = duration_ms;
    report->installed_bytes = 4 * CAP;
    report->gpus_present = SAMPLE_GPUS;
    for (enum workload_id id = 0; id < WORKLOAD_COUNT; id++)
        report->labels[id] = (struct workload_label){
            .name = names[id], .details_name = "variants", .details = no_details};
    report->workers = calloc(report->worker_count = SAMPLE_WORKERS, sizeof *report->workers);
    report->health = calloc(report->health_count = SAMPLE_GPUS, sizeof *report->health);
    ck_assert(report->workers && report->health);
    for (uint32_t rank = 0; rank < SAMPLE_WORKERS; rank++) {
        struct worker_report *const worker = &report->workers[rank];

        *worker = (struct worker_report){
            .part = {.device = "host:0"},
            .is_gpu = rank < SAMPLE_GPUS,
            .threads = 1,
            .workloads = BIT(WORKLOAD_MEMORY) | BIT(WORKLOAD_PUTS) | BIT(WORKLOAD_ATOMICS),
            .total_bytes = CAP,
            .cap_bytes = CAP,
        };
        if (!worker->is_gpu)
            continue;
        snprintf(worker->part.device, sizeof worker->part.device, "cuda:%u", rank);
        snprintf(worker->part.pci, sizeof worker->part.pci, "0000:1%u:00.0", rank);
        text_copy(worker->part.model, sizeof worker->part.model, "made-up GPU");
        report->health[rank].part = worker->part;
        report->health[rank].sheet.count = 1;
        report->health[rank].sheet.records[0].reading = READING_TEMPERATURE;
    }
    return report;
}

void sample_tick(struct report *report, uint64_t ms, double pace, uint64_t degrees)
{
    const uint64_t before_ms = report->ran_ms;

    report->elapsed_ms += ms;
    report->ran_ms = min_u64(excess(report->elapsed_ms, SAMPLE_FILL_MS), report->duration_ms);
    for (uint32_t rank = 0; rank < SAMPLE_WORKERS; rank++) {
        struct tally *const tally = &report->workers[rank].tally;
        const double bytes =
            (double)SAMPLE_RATE * pace * (double)(report->ran_ms - before_ms) / 1000;

        report->workers[rank].state = report->ran_ms ? WORKER_RUNNING : WORKER_FILLING;
        tally->pool.held_bytes = CAP * min_u64(report->elapsed_ms, SAMPLE_FILL_MS) / SAMPLE_FILL_MS;
        tally->pool.covered_bytes = tally->pool.held_bytes;
        for (enum workload_id id = WORKLOAD_MEMORY; id <= WORKLOAD_ATOMICS; id++) {
            const uint64_t own = (uint64_t)bytes >> (4 * (id - WORKLOAD_MEMORY));

            tally->workloads[id].bytes += own;
            tally->workloads[id].ops += own / KIB;
        }
    }
    for (uint32_t i = 0; i < report->health_count; i++) {
        struct health_record *const record = &report->health[i].sheet.records[0];

        record->known = true;
        record->latest = degrees + i;
        record->value = max_u64(record->value, record->latest);
    }
    series_sample(report);
}

void sample_finish(struct report *report, double pace)
{
    while (report->ran_ms < report->duration_ms)
        sample_tick(report, MS_PER_S, pace, 60);
    for (uint32_t rank = 0; rank < SAMPLE_WORKERS; rank++)
        report->workers[rank].state = WORKER_FINISHED;
    report->finished = true;
}

void sample_flip(struct report *report, uint32_t rank, uint64_t offset, uint32_t bit, bool injected)
{
    struct finding_report entry = {
        .finding = finding_of(FINDING_CORRUPTION, WORKLOAD_MEMORY, "1 bit is wrong"),
        .rank = rank,
        .part = report->workers[rank].part,
        .at_ms = report->elapsed_ms,
        .injected = injected,
    };

    entry.finding.class = CLASS_BIT_FLIP;
    entry.finding.has_place = entry.finding.has_words = true;
    entry.finding.block = 3;
    entry.finding.offset = offset;
    entry.finding.expected = UINT64_C(0xaaaaaaaaaaaaaaaa);
    entry.finding.actual = entry.finding.expected ^ UINT64_C(1) << bit;
    report_add_finding(report, &entry);
}

void sample_free(struct report *report)
{
    report_release(report);
    free(report);
}

json_t *sample_passed(const char *node, double pace)
{
    struct report *const report = sample_new(node, 60 * MS_PER_S);

    sample_finish(report, pace);

    json_t *const json = report_to_json(report);
    sample_free(report);
    return json;
}

json_t *sample_join(json_t *job, json_t *report, uint32_t nodes)
{
    static const char *const lists[] = {"nodes", "workers", "findings", "health"};

    if (!job) {
        PUT(report, "scope", json_string("job"));
        PUT(report, "job",
            json_pack("{si sO sO}", "nodes", (int)nodes, "verdict",
                      json_object_get(report, "verdict"), "reason",
                      json_object_get(report, "reason")));
        PUT(report, "blame", json_array());
        PUT(report, "links", json_array());
        return report;
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const json_t *const own = json_object_get(report, lists[i]);

        for (size_t j = 0; j < json_array_size(own); j++)
            json_array_insert(json_object_get(job, lists[i]), j, json_array_get(own, j));
    }
    json_decref(report);
    return job;
}

void sample_judge(json_t *holder, const char *verdict, const char *reason)
{
    PUT(holder, "verdict", json_string(verdict));
    PUT(holder, "reason", json_string(reason));
    if (json_object_get(holder, "drain"))
        PUT(holder, "drain", json_boolean(strcmp(verdict, "fail") == 0));
}
