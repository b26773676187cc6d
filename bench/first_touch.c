/* What fresh memory costs before anything is checked. The rates are in bytes, until the slower side
 * has finished. */
#include <sys/mman.h>
#include <unistd.h>

#include "bench/pair.h"

#define HUGE_PAGE_WORDS (HUGE_PAGE_BYTES / sizeof(uint64_t))

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

static void populate(uint64_t *words, uint64_t count)
{
    const uint64_t page_words = (uint64_t)sysconf(_SC_PAGESIZE) / sizeof *words;

    if (madvise(words, count * sizeof *words, MADV_POPULATE_WRITE) == 0)
        return;
    /* Linux before 5.14. */
    for (uint64_t i = 0; i < count; i += page_words)
        ((volatile uint64_t *)words)[i] = 0;
}

static void write_and_read(uint64_t *words, uint64_t count)
{
    uint64_t sum = 0;

    for (uint64_t first = 0; first < count; first += HUGE_PAGE_WORDS) {
        populate(words + first, HUGE_PAGE_WORDS);
        for (uint64_t i = first; i < first + HUGE_PAGE_WORDS; i++)
            words[i] = i;
    }
    for (uint64_t i = 0; i < count; i++)
        sum ^= words[i];
    /* Or the compiler would drop the reads. */
    *(volatile uint64_t *)words = sum;
}

static bool time_once(const struct pair *pair, const struct request *request, struct result *result,
                      void (*touch)(uint64_t *words, uint64_t count))
{
    const uint64_t bytes = request->bytes / 2 / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    uint64_t *const words = bytes > 0 ? map_pages(bytes) : NULL;

    if (!words)
        return false;
    pair_meet(pair, NULL, NULL);
    const double start = now_seconds();
    touch(words, bytes / sizeof *words);
    pair_meet(pair, NULL, NULL);
    result->rate = pair_sum(pair, (double)bytes / (now_seconds() - start), NULL, NULL);
    return true;
}

bool fault_in(const struct pair *pair, const struct request *request, struct result *result)
{
    return time_once(pair, request, result, populate);
}

bool fault_write_read(const struct pair *pair, const struct request *request, struct result *result)
{
    return time_once(pair, request, result, write_and_read);
}
