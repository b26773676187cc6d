#include "stress/fleet/speed/spread.h"

#include <math.h>
#include <string.h>

#include "stress/base/median.h"
#include "stress/base/text.h"
#include "stress/result/hardware/paths.h"

#define MAD_TO_SIGMA 1.4826

/* A fleet of 5,000 makes some 200,000 comparisons, of which 4 sigma would fail six by chance. */
#define SIGMAS 5.0

struct spread spread_of(double *values, size_t count)
{
    struct spread spread = {.count = count};

    if (count == 0)
        return spread;
    spread.median = median_of(values, count);
    spread.min = values[0];
    spread.max = values[count - 1];
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - spread.median);
    spread.deviation = MAD_TO_SIGMA * median_of(values, count);
    return spread;
}

double slow_limit(const struct spread *spread, struct scale scale)
{
    if (spread->count == 0)
        return 0;

    const double floor_percent =
        spread->count < MANY_PEERS ? scale.few_floor_percent : scale.floor_percent;
    /* Noise multiplies, so it is taken as a ratio: then a noisy fleet still has a limit. */
    const double speed =
        fmin(1 - floor_percent / 100, exp(-SIGMAS * fmin(1, spread->deviation / spread->median)));
    return scale.unit == FIGURE_MICROSECONDS ? spread->median / speed : spread->median * speed;
}

double relative_speed(double value, double other, enum unit unit)
{
    return unit == FIGURE_MICROSECONDS ? other / value : value / other;
}

bool is_past(double value, double limit, enum unit unit)
{
    return limit > 0 && (unit == FIGURE_MICROSECONDS ? value > limit : value < limit);
}

const char *unit_name(enum unit unit)
{
    static const char *const names[] = {"B/s", "ops/s", "us"};

    return names[unit];
}

struct shown metric_of_path(enum path_kind kind)
{
    struct shown metric = {""};

    text_append(metric.text, sizeof metric.text, "%s path", path_kind_name(kind));
    return metric;
}

struct shown show_rate(double value, const char *unit, const char *metric)
{
    struct shown shown = {""};

    for (enum path_kind kind = 0; kind < PATH_KIND_COUNT; kind++) {
        if (strcmp(metric, metric_of_path(kind).text) == 0)
            return show_path_rate(kind, (uint64_t)fmin(value, 1e18), 3);
    }
    if (strcmp(unit, unit_name(FIGURE_BYTES)) == 0)
        text_append(shown.text, sizeof shown.text, "%s/s",
                    show_size((uint64_t)fmin(value, 1e18)).text);
    else if (strcmp(unit, unit_name(FIGURE_OPS)) == 0)
        text_append(shown.text, sizeof shown.text, "%s/s", show_count(value).text);
    else
        text_append(shown.text, sizeof shown.text, "%.*f µs", value < 100 ? 2 : 0, value);
    return shown;
}
