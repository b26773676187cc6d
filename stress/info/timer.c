#include "stress/info/timer.h"

#include <time.h>

#include "devices/health/sysfs.h"
#include "stress/base/clock.h"

#define CLOCK_SOURCE "/sys/devices/system/clocksource/clocksource0"
#define READINGS 1000
#define CALIBRATION_NS (20 * NS_PER_MS)
#define SIGHTINGS 16

#if defined(__x86_64__)
#define COUNTER "tsc"
static uint64_t read_counter(void)
{
    return __builtin_ia32_rdtsc();
}
#elif defined(__aarch64__)
#define COUNTER "cntvct"
static uint64_t read_counter(void)
{
    uint64_t ticks;

    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}
#else
#define COUNTER NULL
#define read_counter NULL
#endif

struct sighting {
    uint64_t ns;
    uint64_t ticks;
};

/* The process may lose the CPU between the clock and the counter, so the closest pair counts. */
static struct sighting sight(const struct timepieces *timepieces)
{
    struct sighting best = {0};
    uint64_t narrowest_ns = UINT64_MAX;

    for (uint32_t i = 0; i < SIGHTINGS; i++) {
        const uint64_t before_ns = timepieces->now_ns();
        const uint64_t ticks = timepieces->ticks();
        const uint64_t width_ns = timepieces->now_ns() - before_ns;

        if (width_ns < narrowest_ns) {
            narrowest_ns = width_ns;
            best = (struct sighting){before_ns + width_ns / 2, ticks};
        }
    }
    return best;
}

void timer_measure(const struct timepieces *timepieces, struct timer_facts *out)
{
    double us[READINGS];
    struct samples samples = {us, .room = READINGS};

    for (uint32_t i = 0; i < READINGS; i++) {
        const uint64_t before_ns = timepieces->now_ns();

        samples_add(&samples, timepieces->now_ns() - before_ns, 1);
    }
    out->read = samples_spread(&samples);
    if (!timepieces->ticks)
        return;

    const struct sighting first = sight(timepieces);
    timepieces->sleep_ns(CALIBRATION_NS);
    const struct sighting last = sight(timepieces);
    if (last.ns > first.ns && last.ticks > first.ticks)
        out->counter_hz =
            (double)(last.ticks - first.ticks) * (double)NS_PER_S / (double)(last.ns - first.ns);
}

struct timer_facts timer_examine(void)
{
    struct timer_facts facts = {.counter = COUNTER};
    struct timespec resolution;

    sysfs_text(CLOCK_SOURCE, "current_clocksource", facts.source, sizeof facts.source);
    if (clock_getres(CLOCK_MONOTONIC, &resolution) == 0)
        facts.resolution_ns = (uint64_t)resolution.tv_sec * NS_PER_S + (uint64_t)resolution.tv_nsec;
    timer_measure(&(struct timepieces){clock_ns, read_counter, clock_sleep_ns}, &facts);
    return facts;
}
