#include "stress/base/counters.h"

#include "stress/base/clock.h"
#include "stress/base/util.h"

const char *phase_name(enum phase phase)
{
    static const char *const names[PHASE_COUNT] = {
        [PHASE_MIXED] = "mixed",        [PHASE_IDLE] = "idle",
        [PHASE_MEMORY] = "memory peak", [PHASE_FABRIC] = "fabric peak",
        [PHASE_COPIES] = "copy peak",   [PHASE_COMPUTE] = "compute peak",
    };

    return names[(uint32_t)phase < PHASE_COUNT ? phase : PHASE_MIXED];
}

uint64_t peak_bytes_per_second(struct peak peak)
{
    return peak.ns > 0 ? (uint64_t)((double)peak.bytes * NS_PER_S / (double)peak.ns) : 0;
}

static bool is_telling(struct peak peak)
{
    return peak.ns >= TELLING_PEAK_NS;
}

struct peak peak_better(struct peak one, struct peak other)
{
    if (is_telling(one) != is_telling(other))
        return is_telling(one) ? one : other;
    return one.ns > 0 && peak_bytes_per_second(one) >= peak_bytes_per_second(other) ? one : other;
}

void path_add_peak(struct path_counters *path, struct peak peak)
{
    path->best = peak_better(path->best, peak);
    if (peak.cycle < FIRST_PEAKS)
        path->first[peak.cycle] = peak;
    path->recent[peak.cycle % RECENT_PEAKS] = peak;
    path->total_ns += peak.ns;
}

void link_add_peak(struct link_counters *link, struct peak peak)
{
    if (!is_telling(peak))
        return;
    link->peaks++;
    link->peak_rates += peak_bytes_per_second(peak);
}

uint64_t link_peak_rate(const struct link_counters *link)
{
    return link->peaks > 0 ? link->peak_rates / link->peaks : 0;
}

void link_counters_add(struct link_counters *sum, const struct link_counters *part)
{
    if (part->trips > 0 && (sum->trips == 0 || part->least_trip_ns < sum->least_trip_ns))
        sum->least_trip_ns = part->least_trip_ns;
    sum->puts += part->puts;
    sum->atomics += part->atomics;
    sum->put_bytes += part->put_bytes;
    sum->put_ns += part->put_ns;
    sum->trips += part->trips;
    sum->trip_ns += part->trip_ns;
}

void pair_add_copies(struct pair_counters *pair, uint64_t bytes, uint64_t ns)
{
    pair->total_ns += ns;
    pair->gathering.bytes += bytes;
    pair->gathering.ns += ns;
    if (is_telling(pair->gathering) || !is_telling(pair->best))
        pair->best =
            is_telling(pair->best) ? peak_better(pair->best, pair->gathering) : pair->gathering;
    if (is_telling(pair->gathering))
        pair->gathering = (struct peak){0};
}

struct peak path_peak_of_cycle(const struct path_counters *const *sharers, uint32_t count,
                               uint64_t cycle)
{
    struct peak sum = {.cycle = cycle};

    for (uint32_t i = 0; i < count; i++) {
        const struct peak own = cycle < FIRST_PEAKS ? sharers[i]->first[cycle]
                                                    : sharers[i]->recent[cycle % RECENT_PEAKS];

        if (own.cycle == cycle) {
            sum.bytes += own.bytes;
            sum.ns = max_u64(sum.ns, own.ns);
        }
    }
    return sum;
}

uint64_t path_latest_cycle(const struct path_counters *const *sharers, uint32_t count)
{
    uint64_t latest = 0;

    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t j = 0; j < RECENT_PEAKS; j++)
            latest = max_u64(latest, sharers[i]->recent[j].cycle);
    }
    return latest;
}

struct peak path_best_peak(const struct path_counters *const *sharers, uint32_t count)
{
    const uint64_t latest = path_latest_cycle(sharers, count);
    struct peak best = {0};

    for (uint32_t i = 0; i < count; i++)
        best = peak_better(best, sharers[i]->best);
    for (uint64_t cycle = excess(latest, RECENT_PEAKS - 1); cycle <= latest; cycle++)
        best = peak_better(best, path_peak_of_cycle(sharers, count, cycle));
    return best;
}
