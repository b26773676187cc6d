#include "stress/result/hardware/paths.h"

#include "fabric/providers.h"
#include "stress/base/clock.h"
#include "stress/result/result.h"

#define MOST_SHARERS 256

const char *path_kind_name(enum path_kind kind)
{
    static const char *const names[PATH_KIND_COUNT] = {"host", "gpu", "pcie", "peer", "nic"};

    return names[kind];
}

const char *path_device(const struct path_result *path)
{
    return path->kind == PATH_PCIE ? path->to : path->from;
}

struct path_name path_name(const struct path_result *path)
{
    struct path_name name = {""};

    SAY(&name, "%s", path_device(path));
    if (path->kind == PATH_PEER)
        SAY(&name, " -> %s", path->to);
    return name;
}

bool paths_are_same(const struct path_result *a, const struct path_result *b)
{
    return a->kind == b->kind && strcmp(a->from, b->from) == 0 && strcmp(a->to, b->to) == 0 &&
           strcmp(a->pci, b->pci) == 0;
}

struct shown show_path_rate(enum path_kind kind, uint64_t bytes_per_second, int digits)
{
    static const char prefixes[] = "kMGTP";
    double amount = (double)bytes_per_second * (kind == PATH_NIC ? 8 : 1) / 1e6;
    const char *prefix = prefixes + 1;
    struct shown shown = {""};

    for (; amount >= 999.5 && prefix[1]; prefix++)
        amount /= 1000;
    if (amount < 0.001)
        text_append(shown.text, sizeof shown.text, "%.0f B/s", (double)bytes_per_second);
    else
        text_append(shown.text, sizeof shown.text, "%.*g %c%c/s", digits, amount, *prefix,
                    kind == PATH_NIC ? 'b' : 'B');
    return shown;
}

static struct path_result path_of(const struct result *result, const struct worker_result *worker,
                                  enum path_kind kind)
{
    const char *const nic = worker->methods.nic[0] ? worker->methods.nic : result->provider;
    struct path_result path = {.node = "", .kind = kind};

    text_copy(path.from, sizeof path.from,
              kind == PATH_NIC    ? nic
              : kind == PATH_PCIE ? "host"
                                  : worker->part.device);
    if (kind == PATH_PCIE)
        text_copy(path.to, sizeof path.to, worker->part.device);
    if (kind != PATH_NIC)
        text_copy(path.pci, sizeof path.pci, worker->part.pci);
    return path;
}

/* After the line code of each generation. */
uint64_t rating_of_pcie(struct pcie_link link)
{
    static const uint64_t lane_megabytes[] = {0, 250, 500, 985, 1969, 3938, 7563, 15125};

    return link.generation < COUNT_OF(lane_megabytes)
               ? lane_megabytes[link.generation] * link.lanes * 1000000
               : 0;
}

static uint64_t rating_of(const struct result *result, const struct path_result *path)
{
    const struct component *const part =
        result_component_at(result, path->pci[0] ? path->pci : path->from);

    if (part && path->kind == PATH_NIC)
        return part->bits_per_second / 8;
    return part && path->kind == PATH_PCIE ? rating_of_pcie(part->pcie) : 0;
}

/* The counters of the workers that have had a peak on a path. */
struct sharers {
    const struct path_counters *list[MOST_SHARERS];
    uint32_t count;
    bool starved; /* one had too little in flight to fill a NIC */
};

static struct sharers sharers_of(const struct result *result, const struct path_result *path,
                                 bool received)
{
    struct sharers sharers = {0};

    for (uint32_t i = 0; i < min_u64(result->worker_count, MOST_SHARERS); i++) {
        const struct counters *const counters = &result->workers[i].counters;
        const struct path_counters *const own =
            received ? &counters->nic_received : &counters->paths[path->kind];
        const struct path_result its = path_of(result, &result->workers[i], path->kind);

        if (own->total_ns > 0 && paths_are_same(&its, path) &&
            (!received || path->kind == PATH_NIC)) {
            sharers.list[sharers.count++] = own;
            sharers.starved |= path->kind == PATH_NIC && counters->nic_starved;
        }
    }
    return sharers;
}

static struct peak best_peak_of(const struct result *result, struct path_result *path,
                                bool received)
{
    const struct sharers sharers = sharers_of(result, path, received);

    for (uint32_t i = 0; i < sharers.count; i++)
        path->peak_ms =
            max_u64(path->peak_ms, (sharers.list[i]->total_ns + NS_PER_MS - 1) / NS_PER_MS);
    path->uncertain |= sharers.starved;
    return path_best_peak(sharers.list, sharers.count);
}

uint32_t path_peaks_to_share(const struct result *result, const struct path_result *path,
                             bool received, struct peak out[SHARED_PEAKS])
{
    const struct sharers sharers = sharers_of(result, path, received);
    const uint64_t least_ns = path->best.ns >= TELLING_PEAK_NS ? TELLING_PEAK_NS : 1;
    const uint64_t latest = path_latest_cycle(sharers.list, sharers.count);
    const uint64_t last_from = excess(latest, LAST_PEAKS - 1);
    uint32_t count = 0;

    /* Cycle 0 counts only as one of the last. Its peaks are the shortest, so their sum reads
     * highest where tasks start a little apart. */
    for (uint64_t cycle = 1; cycle < min_u64(FIRST_PEAKS, last_from); cycle++) {
        out[count] = path_peak_of_cycle(sharers.list, sharers.count, cycle);
        count += out[count].ns >= least_ns;
    }
    for (uint64_t cycle = last_from; cycle <= latest; cycle++) {
        out[count] = path_peak_of_cycle(sharers.list, sharers.count, cycle);
        count += out[count].ns >= least_ns;
    }
    return count;
}

/* A NIC is as fast as its slower direction. Each direction has its own best peak, so that one slow
 * partner, which a NIC meets in one direction at a time, does not make it look slow too. */
static void update_path(const struct result *result, struct path_result *path)
{
    path->uncertain = false;
    path->best = peak_better(path->best, best_peak_of(result, path, false));
    path->best_received = peak_better(path->best_received, best_peak_of(result, path, true));
    path->uncertain |= path->best.ns < TELLING_PEAK_NS;
    /* Until its second peak, it has had no other partner to tell which NIC is the slow one. */
    path->uncertain |= path->kind == PATH_NIC && result->node_count > 2 &&
                       path->peak_ms * NS_PER_MS < path->best.ns + TELLING_PEAK_NS;
    path->bytes_per_second = peak_bytes_per_second(path->best);
    if (path->best_received.ns > 0)
        path->bytes_per_second =
            min_u64(path->bytes_per_second, peak_bytes_per_second(path->best_received));
    path->rated_bytes_per_second = rating_of(result, path);
    path->cpu_bound = result->shares_cpus ||
                      (path->kind == PATH_NIC && provider_named(result->provider).software);
}

/* NULL for want of memory. */
static struct path_result *find_or_add(struct result *result, struct path_result path)
{
    for (uint32_t i = 0; i < result->path_count; i++) {
        if (paths_are_same(&result->paths[i], &path))
            return &result->paths[i];
    }
    path.uncertain = true;
    return REPORT_APPEND(result->run, result->paths, result->path_count, &path);
}

/* A pair that has had no peak is listed too, so that a floor cannot pass it by. */
static void update_pairs(struct result *result, const struct worker_result *worker)
{
    for (uint32_t i = 0; i < worker->pair_count; i++) {
        const struct pair_counters *const pair = &worker->counters.pairs[i];
        struct path_result wanted = path_of(result, worker, PATH_PEER);

        text_copy(wanted.to, sizeof wanted.to,
                  result->workers[worker->pair_ranks[i] - result->first_rank].part.device);

        struct path_result *const path =
            pair->checks + pair->failures > 0 ? find_or_add(result, wanted) : NULL;
        if (!path)
            continue;
        path->bytes_per_second = peak_bytes_per_second(pair->best);
        path->peak_ms = (pair->total_ns + NS_PER_MS - 1) / NS_PER_MS;
        path->uncertain = pair->best.ns < TELLING_PEAK_NS;
        path->cpu_bound = result->shares_cpus;
        path->through_host = pair->route == PAIR_THROUGH_HOST;
        path->without_atomics = pair->reach == REACHED_WITHOUT_ATOMICS;
    }
}

static bool has_had_peak(const struct result *result, enum path_kind kind)
{
    for (uint32_t i = 0; i < result->worker_count; i++) {
        if (result->workers[i].counters.paths[kind].total_ns > 0)
            return true;
    }
    return false;
}

/* As with pairs, a GPU that has missed the peaks that others had is listed too. */
static bool is_listed(const struct result *result, const struct worker_result *worker,
                      enum path_kind kind)
{
    return kind == PATH_GPU || kind == PATH_PCIE ? worker->is_gpu && has_had_peak(result, kind)
                                                 : worker->counters.paths[kind].total_ns > 0;
}

void result_update_paths(struct result *result)
{
    for (enum path_kind kind = 0; kind < PATH_KIND_COUNT; kind++) {
        for (uint32_t i = 0; i < result->worker_count; i++) {
            if (kind == PATH_PEER)
                update_pairs(result, &result->workers[i]);
            else if (is_listed(result, &result->workers[i], kind))
                find_or_add(result, path_of(result, &result->workers[i], kind));
        }
    }
    for (uint32_t i = 0; i < result->path_count; i++)
        if (result->paths[i].kind != PATH_PEER)
            update_path(result, &result->paths[i]);
    for (struct worker_result *worker = result->workers;
         worker < result->workers + result->worker_count; worker++) {
        if (worker->counters.arithmetic.best.ns >= TELLING_PEAK_NS)
            worker->peak_ops_per_second = peak_bytes_per_second(worker->counters.arithmetic.best);
    }
}
