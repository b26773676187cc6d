#include "stress/app/errand.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fabric/providers.h"
#include "stress/app/signals.h"
#include "stress/base/clock.h"

#define LOOK_EVERY_NS (2 * NS_PER_MS)
#define LOOKS_FOR_DEATH 250

enum status errand_make(struct errand *errand, size_t bytes, struct error *err)
{
    const size_t page_bytes = sizeof *errand->page + bytes;
    struct errand_page *const page =
        mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (page == MAP_FAILED)
        return FAIL_NO_HEAP(err);
    *errand = (struct errand){.page = page, .page_bytes = page_bytes, .data = page + 1};
    return STATUS_OK;
}

enum status errand_launch(struct errand *errand, errand_function *function, struct error *err)
{
    struct errand_page *const page = errand->page;
    const enum status status = child_fork(&errand->child, err);

    if (status == STATUS_OK && errand->child.pid == 0) {
        page->status = function(errand->data, &page->pulse, &page->error);
        page->answered = true;
        _exit(0);
    }
    return status;
}

enum status errand_start(struct errand *errand, errand_function *function, const void *data,
                         size_t bytes, struct error *err)
{
    const enum status status = errand_make(errand, bytes, err);

    if (status == STATUS_OK && data)
        memcpy(errand->data, data, bytes);
    return status == STATUS_OK ? errand_launch(errand, function, err) : status;
}

static bool is_awaited(struct errand *errand)
{
    child_reap(&errand->child);
    return child_exists(&errand->child) && !errand->page->answered;
}

void errands_wait(struct errand *errands, uint32_t count, struct watch *watch, uint64_t timeout_ms)
{
    const uint64_t deadline_ms = watch_tick(watch, clock_ns()) + timeout_ms;

    for (uint32_t i = 0; i < count; i++) {
        while (is_awaited(&errands[i]) && !signals_stop_request() &&
               watch_tick(watch, clock_ns()) < deadline_ms)
            watch_pause(watch, LOOK_EVERY_NS);
    }
}

enum status errand_result(struct errand *errand, struct report *report, const struct part *part,
                          const char *doing, struct error *err)
{
    const struct call_text call = pulse_call_text(&errand->page->pulse);
    const bool hung = is_awaited(errand);

    if (errand->page->answered) {
        *err = errand->page->error;
        return errand->page->status;
    }
    if (signals_stop_request())
        return FAIL(err, STATUS_UNAVAILABLE, "%s: interrupted by %s in %s", doing,
                    signals_stop_request(), call.text);
    if (hung)
        error_format(err, "%s: %s never returned", doing, call.text);
    else
        error_format(err, "%s: the process %s in %s", doing, child_fate(&errand->child).text,
                     call.text);
    if (hung || child_crashed(&errand->child))
        report_add_own_finding(report, hung ? FINDING_HANG : FINDING_CRASH, part, err->text);
    return STATUS_UNAVAILABLE;
}

void errands_end(struct errand *errands, uint32_t count)
{
    uint32_t looks = 0;

    for (uint32_t i = 0; i < count; i++)
        child_kill(&errands[i].child);
    for (uint32_t i = 0; i < count; i++) {
        while (child_exists(&errands[i].child) && !child_reap(&errands[i].child) &&
               looks++ < LOOKS_FOR_DEATH)
            clock_sleep_ns(LOOK_EVERY_NS);
        if (child_exists(&errands[i].child))
            provider_remove_files(errands[i].child.pid);
        if (errands[i].page)
            munmap(errands[i].page, errands[i].page_bytes);
        errands[i] = (struct errand){0};
    }
}
