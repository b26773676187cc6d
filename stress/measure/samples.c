#include "stress/measure/samples.h"

#include "stress/base/clock.h"
#include "stress/base/median.h"
#include "stress/base/random.h"
#include "stress/base/util.h"

void samples_add(struct samples *samples, uint64_t ns, uint64_t operations)
{
    const double us = (double)ns / (double)(NS_PER_US * operations);
    const uint64_t nth = samples->count++;
    const uint64_t slot = nth < samples->room ? nth : mix64(nth) % samples->count;

    if (nth == 0 || us < samples->min_us)
        samples->min_us = us;
    if (slot < samples->room)
        samples->us[slot] = us;
}

struct timings samples_spread(struct samples *samples)
{
    const uint64_t kept = min_u64(samples->count, samples->room);
    const double median_us = median_of(samples->us, kept);

    return (struct timings){samples->min_us, median_us, samples->us[(99 * kept + 99) / 100 - 1]};
}
