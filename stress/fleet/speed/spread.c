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

static const struct {
    const char *name;
    const char *shown_in;
} units[] = {
    [FIGURE_BYTES] = {"B/s", "GiB/s"},    [FIGURE_OPS] = {"ops/s", "ops/s"},
    [FIGURE_MICROSECONDS] = {"us", "us"}, [FIGURE_DECIMAL_BYTES] = {"B/s", "GB/s"},
    [FIGURE_BITS] = {"B/s", "Gb/s"},
};

const char *unit_name(enum unit unit)
{
    return units[unit].name;
}

const char *unit_shown_in(enum unit unit)
{
    return units[unit].shown_in;
}

struct shown show_rate(double value, const char *shown_in)
{
    const uint64_t whole = (uint64_t)fmin(fmax(value, 0), 1e18);
    struct shown shown = {""};

    if (strcmp(shown_in, unit_shown_in(FIGURE_BITS)) == 0)
        return show_path_rate(PATH_NIC, whole, 3);
    if (strcmp(shown_in, unit_shown_in(FIGURE_DECIMAL_BYTES)) == 0)
        return show_path_rate(PATH_HOST, whole, 3);
    if (strcmp(shown_in, unit_shown_in(FIGURE_BYTES)) == 0)
        text_append(shown.text, sizeof shown.text, "%s/s", show_size(whole).text);
    else if (strcmp(shown_in, unit_shown_in(FIGURE_OPS)) == 0)
        text_append(shown.text, sizeof shown.text, "%s/s", show_count(value).text);
    else
        text_append(shown.text, sizeof shown.text, "%.*f µs", value < 100 ? 2 : 0, value);
    return shown;
}
