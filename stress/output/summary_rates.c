#include "stress/output/summary_rates.h"

#include <inttypes.h>
#include <stdlib.h>

#include "stress/base/median.h"
#include "stress/output/draft.h"

#define MOST_LISTED_PATHS 16

/* One figure of many paths or links. */
struct figures {
    size_t count;
    double *values;
    double worst_value;
    const void *worst;
};

static struct figures figures_for(const struct report *report)
{
    size_t most = 1;

    for (uint32_t i = 0; i < report->result_count; i++)
        most += max_u64(report->results[i].link_count, report->results[i].path_count);
    return (struct figures){.values = calloc(most, sizeof(double))};
}

static void figures_add(struct figures *figures, double value, bool lower_is_worse, const void *of)
{
    if (value <= 0 || !figures->values)
        return;
    figures->values[figures->count++] = value;
    if (!figures->worst ||
        (lower_is_worse ? value < figures->worst_value : value > figures->worst_value)) {
        figures->worst = of;
        figures->worst_value = value;
    }
}

/* Also releases them. */
static double figures_median(struct figures *figures)
{
    const double median = figures->count > 0 ? median_of(figures->values, figures->count) : 0;

    free(figures->values);
    return median;
}

static void say_path(struct sentence *line, const struct path_result *path)
{
    SAY(line, "%s %s", path_name(path).text,
        show_path_rate(path->kind, path->bytes_per_second, 3).text);
    if (path->rated_bytes_per_second > 0)
        SAY(line, " of %s", show_path_rate(path->kind, path->rated_bytes_per_second, 3).text);
}

static void print_paths_of_kind(FILE *out, const struct report *report, enum path_kind kind)
{
    struct figures rates = figures_for(report);
    struct sentence line = {""};

    for (uint32_t i = 0; i < report->result_count; i++) {
        for (uint32_t j = 0; j < report->results[i].path_count; j++) {
            const struct path_result *const path = &report->results[i].paths[j];

            if (path->kind != kind || path->bytes_per_second == 0)
                continue;
            figures_add(&rates, (double)path->bytes_per_second, true, path);
            SAY(&line, "%s", *line.text ? ", " : "");
            say_path(&line, path);
        }
    }

    const uint64_t median = (uint64_t)figures_median(&rates);
    const struct path_result *const slowest = rates.worst;
    if (!slowest)
        return;
    if (report->result_count > 1 || rates.count > MOST_LISTED_PATHS) {
        line.text[0] = '\0';
        SAY(&line, "median %s; lowest %s ", show_path_rate(kind, median, 3).text, slowest->node);
        say_path(&line, slowest);
    }
    print_line(out, "  peak %-4s %s", path_kind_name(kind), line.text);
}

/* 0 if it is unknown. */
static uint64_t reading_of(const struct result *result, const struct worker_result *gpu,
                           enum reading reading)
{
    for (uint32_t i = 0; i < result->health_count; i++) {
        const struct health_result *const health = &result->health[i];

        if (!health->part.device[0] || strcmp(health->part.pci, gpu->part.pci) != 0)
            continue;
        for (uint32_t j = 0; j < health->reading_count; j++) {
            if (health->readings[j].reading == reading && health->readings[j].known)
                return health->readings[j].value;
        }
    }
    return 0;
}

static struct sentence load_of(const struct result *result, const struct worker_result *gpu)
{
    const uint64_t watts = reading_of(result, gpu, READING_POWER);
    const uint64_t limit = reading_of(result, gpu, READING_POWER_LIMIT);
    const uint64_t clock = reading_of(result, gpu, READING_CLOCK);
    const uint64_t memory_clock = reading_of(result, gpu, READING_MEMORY_CLOCK);
    struct sentence line = {""};

    if (gpu->peak_ops_per_second > 0)
        SAY(&line, "%s operations/s", show_count((double)gpu->peak_ops_per_second).text);
    if (watts > 0)
        SAY(&line, "%s%" PRIu64 " W", *line.text ? "; " : "", watts);
    if (watts > 0 && limit > 0)
        SAY(&line, ", %" PRIu64 "%% of %" PRIu64 " W", watts * 100 / limit, limit);
    if (clock > 0)
        SAY(&line, "; %" PRIu64 " MHz", clock);
    if (memory_clock > 0)
        SAY(&line, "; memory %" PRIu64 " MHz", memory_clock);
    return line;
}

/* Of several nodes, only the GPU with the slowest arithmetic is shown. */
static void print_gpu_loads(FILE *out, const struct report *report)
{
    const struct result *slowest_node = NULL;
    const struct worker_result *slowest = NULL;

    for (uint32_t i = 0; i < report->result_count; i++) {
        const struct result *const result = &report->results[i];

        for (uint32_t j = 0; j < result->worker_count; j++) {
            const struct worker_result *const gpu = &result->workers[j];

            if (gpu->peak_ops_per_second == 0 && reading_of(result, gpu, READING_POWER) == 0)
                continue;
            if (report->result_count == 1) {
                print_line(out, "  peak load %s %s", gpu->part.device, load_of(result, gpu).text);
            } else if (gpu->peak_ops_per_second > 0 &&
                       (!slowest || gpu->peak_ops_per_second < slowest->peak_ops_per_second)) {
                slowest_node = result;
                slowest = gpu;
            }
        }
    }
    if (slowest)
        print_line(out, "  peak load lowest %s %s %s", slowest_node->node, slowest->part.device,
                   load_of(slowest_node, slowest).text);
}

void print_paths(FILE *out, const struct report *report)
{
    for (enum path_kind kind = 0; kind < PATH_KIND_COUNT; kind++)
        print_paths_of_kind(out, report, kind);
    print_gpu_loads(out, report);
}

void print_links(FILE *out, const struct report *report, const char *provider)
{
    struct figures rates = figures_for(report);
    struct figures latencies = figures_for(report);
    bool by_peak = false;

    for (uint32_t i = 0; i < report->result_count; i++)
        by_peak |= result_has_link_peaks(&report->results[i]);
    for (uint32_t i = 0; i < report->result_count; i++) {
        for (uint32_t j = 0; j < report->results[i].link_count; j++) {
            const struct link_result *const link = &report->results[i].links[j];

            figures_add(&rates, by_peak ? link->peak_bytes_per_second : link->bytes_per_second,
                        true, link);
            figures_add(&latencies, link->latency_us, false, link);
        }
    }

    const double rate = figures_median(&rates);
    const double latency = figures_median(&latencies);
    const struct link_result *const slowest = rates.worst;
    const struct link_result *const farthest = latencies.worst;
    if (report->job.pairs_covered > 0)
        print_line(out,
                   "  links     %" PRIu64 " of %" PRIu64 " ordered pairs of nodes covered, over %s",
                   report->job.pairs_covered, report->job.pairs_possible, provider);
    if (slowest)
        print_line(out, "  rate      median %s; lowest %s, %s -> %s",
                   show_path_rate(PATH_NIC, (uint64_t)rate, 3).text,
                   show_path_rate(PATH_NIC, (uint64_t)rates.worst_value, 3).text, slowest->from,
                   slowest->to);
    if (farthest)
        print_line(out, "  latency   median %.1f µs; highest %.1f µs, %s -> %s", latency,
                   farthest->latency_us, farthest->from, farthest->to);
}
