/* The part of a digest that is about speed, and about which runs may be compared. */
#include <math.h>
#include <stdlib.h>

#include "stress/base/clock.h"
#include "stress/base/text.h"
#include "stress/base/util.h"
#include "stress/fleet/digest.h"
#include "stress/workloads/workload.h"

#define KEY_BYTES 1024
#define MAX_OPTIONS 64

/* By pace: for a long run, and for a short one, whose rates also vary with its seed and with other
 * work on the node. The unit is the workload's. */
static const struct scale scales[][2] = {
    [PACE_USUAL] = {{0, 20, 30}, {0, 45, 75}},
    [PACE_STEADY] = {{0, 10, 15}, {0, 20, 30}},
    [PACE_UNEVEN] = {{0, 30, 40}, {0, 45, 75}},
};

/* A path's rate is that of its best peak, which leaves out most of what disturbs a run. */
static const struct scale path_scales[2] = {{0, 7, 10}, {0, 20, 30}};

/* The figures of `measure`. Each is timed briefly and a node has hundreds, so the floors are wide.
 */
static const struct {
    const char *key;
    struct scale scale;
} figures[] = {
    {"bytes_per_second", {FIGURE_BYTES, 45, 60}},
    {"per_second", {FIGURE_OPS, 45, 60}},
    {"median_us", {FIGURE_MICROSECONDS, 45, 60}},
};

/* For reports up to version 0.2.0, which do not say which of their options affect speed. */
static const char *const options_without_effect[] = {
    "command",       "devices", "dry_run", "expect", "fail_fast", "hang_timeout",
    "max_corrected", "memory",  "require", "seed",   "workers",
};

/* A device, with the rates of all its workers. */
struct tested_device {
    const struct worker_result *worker;
    double rates[WORKLOAD_COUNT];
};

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool affects_speed(const json_t *options, const char *option)
{
    const json_t *const listed = json_object_get(options, "affect_speed");

    for (size_t i = 0; i < min_u64(json_array_size(listed), MAX_OPTIONS); i++) {
        if (strcmp(text_of(json_array_get(listed, i)), option) == 0)
            return true;
    }
    return !listed && !bsearch(&option, options_without_effect, COUNT_OF(options_without_effect),
                               sizeof option, compare_texts);
}

/* Sorted, and without what is unset, so that neither jq nor a new option changes it. */
const char *options_key(struct texts *texts, const struct report *report)
{
    json_t *const options = report->options;
    const char *names[MAX_OPTIONS];
    const char *name = NULL;
    const json_t *value = NULL;
    char key[KEY_BYTES] = "";
    size_t count = 0;

    json_object_foreach(options, name, value)
    {
        if (count < MAX_OPTIONS && affects_speed(options, name))
            names[count++] = name;
    }
    qsort(names, count, sizeof *names, compare_texts);
    text_append(key, sizeof key, "version=%s", report->version);
    for (size_t i = 0; i < count; i++) {
        value = json_object_get(options, names[i]);
        if (json_is_string(value))
            text_append(key, sizeof key, " %s=%s", names[i], text_of(value));
        else if (json_is_number(value))
            text_append(key, sizeof key, " %s=%.15g", names[i], json_number_value(value));
        else if (json_is_true(value))
            text_append(key, sizeof key, " %s", names[i]);
    }
    if (report->job.nodes > 1)
        text_append(key, sizeof key, " in a job");
    return texts_keep(texts, key);
}

static const char *hardware_key(struct texts *texts, const struct result *result)
{
    const char *models[MAX_NODE_PARTS];
    const char *cpu = result->cpu;
    char key[KEY_BYTES] = "";
    size_t gpus = 0;
    size_t hosts = 0;
    double threads = 0;

    for (uint32_t i = 0; i < result->worker_count; i++) {
        const struct worker_result *const worker = &result->workers[i];

        if (worker->is_gpu && gpus < MAX_NODE_PARTS) {
            models[gpus++] = *worker->part.model ? worker->part.model : "GPU";
        } else {
            hosts++;
            threads += worker->threads;
            /* The first reports do not name the CPU, but its vector path tells some apart. */
            cpu = *cpu ? cpu : worker->methods.sweep;
        }
    }
    qsort(models, gpus, sizeof *models, compare_texts);
    for (size_t first = 0, end = 1; first < gpus; first = end++) {
        while (end < gpus && strcmp(models[first], models[end]) == 0)
            end++;
        text_append(key, sizeof key, "%zu x %s, ", end - first, models[first]);
    }
    text_append(key, sizeof key, "%s, %zu host workers with %g threads", *cpu ? cpu : "unknown CPU",
                hosts, threads);
    return texts_keep(texts, key);
}

static double rate_of(const struct workload_counters work[WORKLOAD_COUNT],
                      const uint64_t ms[WORKLOAD_COUNT], enum workload_id id)
{
    const double amount = workloads[id]->unit == UNIT_OPS
                              ? workload_operations(workloads[id], work[id].ops)
                              : (double)work[id].bytes;

    return ms[id] > 0 ? amount * (double)MS_PER_S / (double)ms[id] : 0;
}

/* Tasks that each see one GPU all call it cuda:0. */
static bool is_same_device(const struct part *a, const struct part *b)
{
    return strcmp(a->device, b->device) == 0 && strcmp(a->uuid, b->uuid) == 0;
}

static size_t gather_devices(const struct result *result,
                             struct tested_device devices[MAX_NODE_PARTS])
{
    size_t count = 0;

    for (uint32_t i = 0; i < result->worker_count && count < MAX_NODE_PARTS; i++) {
        const struct worker_result *const worker = &result->workers[i];
        size_t at = 0;

        while (at < count && !is_same_device(&devices[at].worker->part, &worker->part))
            at++;
        if (at == count)
            devices[count++] = (struct tested_device){.worker = worker};
        for (enum workload_id id = 0; id < WORKLOAD_COUNT; id++)
            devices[at].rates[id] += rate_of(worker->counters.workloads, worker->work_ms, id);
    }
    return count;
}

static bool gpus_are_twins(const struct tested_device *devices, size_t count)
{
    const struct worker_result *first = NULL;

    for (size_t i = 0; i < count; i++) {
        const struct worker_result *const worker = devices[i].worker;
        const double cap = (double)worker->cap_bytes;

        if (!worker->is_gpu)
            continue;
        first = first ? first : worker;
        if (strcmp(first->part.model, worker->part.model) != 0 ||
            fabs(cap - (double)first->cap_bytes) > cap / 8)
            return false;
    }
    return true;
}

/* `worker` is NULL for the node as a whole. */
static void add_rate(struct digest *digest, struct texts *texts, const struct worker_result *worker,
                     const struct workload *workload, double rate, bool twins)
{
    struct scale scale = scales[workload->pace][digest->seconds < SHORT_RUN_SECONDS];
    char metric[64] = "";

    if (rate <= 0)
        return;
    scale.unit = workload->unit == UNIT_OPS ? FIGURE_OPS : FIGURE_BYTES;
    if (worker)
        text_copy(metric, sizeof metric, worker->is_gpu ? "gpu " : "host ");
    text_append(metric, sizeof metric, "%s", workload->name);
    digest->samples[digest->sample_count++] =
        (struct sample){texts_keep(texts, metric),
                        texts_keep(texts, worker ? worker->part.device : ""),
                        texts_keep(texts, worker ? worker->part.pci : ""),
                        rate,
                        scale,
                        twins && workload->pace == PACE_STEADY ? LIKE_TWINS : LIKE_SAME_PLACE};
}

const char *path_metric(struct texts *texts, enum path_kind kind)
{
    char metric[32] = "gpu arithmetic";

    if (kind != PATH_KIND_COUNT)
        snprintf(metric, sizeof metric, "%s path", path_kind_name(kind));
    return texts_keep(texts, metric);
}

enum unit path_unit(enum path_kind kind)
{
    if (kind == PATH_KIND_COUNT)
        return FIGURE_OPS;
    return kind == PATH_NIC ? FIGURE_BITS : FIGURE_DECIMAL_BYTES;
}

static void add_path(struct digest *digest, struct texts *texts, const struct path_result *path)
{
    const bool unsteady = digest->seconds < SHORT_RUN_SECONDS;
    struct scale scale = path->cpu_bound ? scales[PACE_USUAL][unsteady] : path_scales[unsteady];

    scale.unit = (uint8_t)path_unit(path->kind);
    if (path->bytes_per_second > 0 && !path->uncertain)
        digest->samples[digest->sample_count++] =
            (struct sample){path_metric(texts, path->kind),
                            texts_keep(texts, path_name(path).text),
                            texts_keep(texts, path->pci),
                            (double)path->bytes_per_second,
                            scale,
                            LIKE_SAME_PLACE};
}

static void read_workloads(struct digest *digest, struct texts *texts,
                           const struct node_report *node)
{
    struct tested_device devices[MAX_NODE_PARTS];
    const size_t count = gather_devices(node->result, devices);
    const bool twins = gpus_are_twins(devices, count);
    const size_t paths = min_u64(node->result->path_count, MAX_TRAITS);

    digest->samples = texts_allocate(
        texts, (count + 1) * WORKLOAD_COUNT + paths + LINK_FIGURE_COUNT, sizeof *digest->samples);
    for (size_t i = 0; i < paths && digest->samples; i++)
        add_path(digest, texts, &node->result->paths[i]);
    for (enum workload_id id = 0; id < WORKLOAD_COUNT && digest->samples; id++) {
        double sum = 0;

        for (size_t i = 0; i < count; i++) {
            sum += devices[i].rates[id];
            if (count > 1)
                add_rate(digest, texts, devices[i].worker, workloads[id], devices[i].rates[id],
                         twins && devices[i].worker->is_gpu);
        }
        add_rate(digest, texts, NULL, workloads[id],
                 digest->merged ? sum : rate_of(node->report->work, node->report->work_ms, id),
                 false);
    }
}

static void read_measurement(struct digest *digest, struct texts *texts, const json_t *row)
{
    const double bytes = fmin(amount_at(row, "bytes"), 1e18);
    char metric[256] = "";
    char place[64];
    size_t kind = 0;

    while (kind < COUNT_OF(figures) && amount_at(row, figures[kind].key) == 0)
        kind++;
    if (kind == COUNT_OF(figures) || *text_at(row, "skipped") || true_at(row, "skipped"))
        return;
    text_append(metric, sizeof metric, "%s %s",
                is_host_device(text_at(row, "device")) ? "host" : "gpu", text_at(row, "name"));
    if (*text_at(row, "what"))
        text_append(metric, sizeof metric, ", %s", text_at(row, "what"));
    /* Its first word tells apart the workers of one device, as in host:0#2. */
    text_copy(place, sizeof place, text_at(row, *text_at(row, "label") ? "label" : "device"));
    place[strcspn(place, " ")] = '\0';
    if (bytes > 0)
        text_append(metric, sizeof metric, ", %s", show_exact_size((uint64_t)bytes).text);
    digest->samples[digest->sample_count++] = (struct sample){
        texts_keep(texts, metric),         texts_keep(texts, place), texts_keep(texts, ""),
        amount_at(row, figures[kind].key), figures[kind].scale,      LIKE_SAME_PLACE};
}

static void read_measurements(struct digest *digest, struct texts *texts, const json_t *rows)
{
    digest->samples = texts_allocate(texts, json_array_size(rows), sizeof *digest->samples);
    for (size_t i = 0; i < json_array_size(rows) && digest->samples; i++) {
        json_t *const row = measurement_row(rows, i);

        texts->starved |= !row;
        read_measurement(digest, texts, row);
        json_decref(row);
    }
}

static int compare_links(const void *left, const void *right)
{
    const struct link *const a = left;
    const struct link *const b = right;

    if (a->errors != b->errors)
        return a->errors > b->errors ? -1 : 1;
    if ((a->figures[LINK_RATE] > 0) != (b->figures[LINK_RATE] > 0))
        return a->figures[LINK_RATE] > 0 ? -1 : 1;
    if (a->figures[LINK_RATE] != b->figures[LINK_RATE])
        return a->figures[LINK_RATE] < b->figures[LINK_RATE] ? -1 : 1;
    return strcmp(a->to, b->to);
}

static void read_links(struct digest *digest, struct texts *texts, const struct result *result)
{
    const size_t count = result->link_count;
    const size_t kept = min_u64(count, MAX_NODE_LINKS);
    const bool by_peak = result_has_link_peaks(result);
    struct link *const all = texts_allocate(texts, count, sizeof *all);
    double *const values = texts_allocate(texts, count, sizeof *values);

    digest->links = texts_allocate(texts, kept, sizeof *all);
    if (!all || !values || !digest->links)
        goto out;
    for (size_t i = 0; i < count; i++) {
        const struct link_result *const link = &result->links[i];

        all[i] =
            (struct link){link->to,
                          by_peak ? link->slowest_nic : "",
                          {(float)(by_peak ? link->peak_bytes_per_second : link->bytes_per_second),
                           (float)link->latency_us},
                          (float)link->errors};
    }
    for (enum link_figure figure = 0; figure < LINK_FIGURE_COUNT; figure++) {
        size_t known = 0;

        for (size_t i = 0; i < count; i++) {
            if (all[i].figures[figure] > 0)
                values[known++] = all[i].figures[figure];
        }
        digest->link_spreads[figure] = spread_of(values, known);
    }
    qsort(all, count, sizeof *all, compare_links);
    for (size_t i = 0; i < kept; i++) {
        digest->links[i] = all[i];
        digest->links[i].to = texts_keep(texts, all[i].to);
        digest->links[i].nic = texts_keep(texts, all[i].nic);
    }
    digest->link_count = kept;
    digest->links_total = count;
out:
    free(all);
    free(values);
}

void digest_add_rates(struct digest *digest, struct texts *texts, const struct node_report *node)
{
    const struct result *const result = node->result;

    digest->hardware = hardware_key(texts, result);
    for (uint32_t i = 0; i < result->worker_count; i++)
        digest->sizes[result->workers[i].is_gpu ? SIZE_GPU_CAP : SIZE_HOST_CAP] +=
            (double)result->workers[i].cap_bytes;
    if (digest->kind == REPORT_BURN_IN)
        read_workloads(digest, texts, node);
    else
        read_measurements(digest, texts, node->measurements);
    read_links(digest, texts, result);
    if (digest->kind == REPORT_BURN_IN && digest->samples)
        digest_add_link_medians(digest, texts);
}
