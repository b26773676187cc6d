/* Puts and atomics straight on libfabric, with nothing checked. Both sides initiate and serve.
 * Puts go from one cached page to random pages. Large puts all go to one place, which may stay in
 * the cache. Atomics all go to one word. */
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/pair.h"

#define PUT_BYTES 4096U
#define KIB UINT64_C(1024)
#define MAX_WINDOW 512U
#define MAX_LARGE_WINDOW 16U
#define PROBE_SECONDS 0.25
#define PROBE_TURNS 5
#define MAX_SETTINGS 20 /* ten windows, or five windows for each of four sizes */
#define COMPLETIONS_PER_READ 64
#define TURNS_PER_CLOCK_READ 64
#define IDLE_TURNS_PER_YIELD 64

struct operation {
    struct fi_context2 context; /* first, so that a completion's context is its operation */
    uint64_t fetched;
};

struct link {
    _Alignas(PUT_BYTES) uint64_t source[PUT_BYTES / sizeof(uint64_t)];
    const struct pair *pair;
    ssize_t (*post)(struct link *link, struct operation *operation);
    uint32_t most_window;
    uint32_t put_kib; /* of large puts; 0 for other operations */
    const char *segment;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    struct fid_mr *mr;
    fi_addr_t peer;
    uint64_t peer_address;
    uint64_t peer_key;
    uint64_t random;
    uint64_t completed;
    uint32_t in_flight;
    uint32_t idle_turns;
    bool failed;
    struct operation *unused[MAX_WINDOW]; /* from `in_flight` on */
    struct operation operations[MAX_WINDOW];
};

static bool succeeded(ssize_t code, const char *what)
{
    if (code < 0)
        fprintf(stderr, "baseline: %s: %s\n", what, fi_strerror((int)-code));
    return code >= 0;
}

#define CALL(function, ...) succeeded(function(__VA_ARGS__), #function)

/* Queues that stay in the cache make `tcp;ofi_rxm` about 15% faster than its defaults. */
static void shrink_rxm_queues(void)
{
    setenv("FI_OFI_RXM_BUFFER_SIZE", "1024", 0);
    setenv("FI_OFI_RXM_TX_SIZE", "128", 0);
    setenv("FI_OFI_RXM_RX_SIZE", "128", 0);
    setenv("FI_OFI_RXM_MSG_TX_SIZE", "128", 0);
    setenv("FI_OFI_RXM_MSG_RX_SIZE", "128", 0);
}

static bool find_provider(struct link *link, const char *provider)
{
    const bool tcp = strcmp(provider, "tcp") == 0;
    struct fi_info *const hints = fi_allocinfo();

    if (!hints)
        return succeeded(-FI_ENOMEM, "fi_allocinfo");
    shrink_rxm_queues();
    hints->caps = FI_RMA | FI_ATOMIC;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->fabric_attr->prov_name = strdup(tcp ? "tcp;ofi_rxm" : "shm");
    const bool found = CALL(fi_getinfo, FI_VERSION(1, 17), tcp ? "127.0.0.1" : NULL, NULL,
                            tcp ? FI_SOURCE : 0, hints, &link->info);
    fi_freeinfo(hints);
    return found;
}

static bool open_endpoint(struct link *link)
{
    struct fi_av_attr av = {.type = FI_AV_TABLE};
    struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_CONTEXT, .size = (size_t)2 * MAX_WINDOW};

    return CALL(fi_fabric, link->info->fabric_attr, &link->fabric, NULL) &&
           CALL(fi_domain, link->fabric, link->info, &link->domain, NULL) &&
           CALL(fi_av_open, link->domain, &av, &link->av, NULL) &&
           CALL(fi_cq_open, link->domain, &cq, &link->cq, NULL) &&
           CALL(fi_endpoint, link->domain, link->info, &link->ep, NULL) &&
           CALL(fi_ep_bind, link->ep, &link->av->fid, 0) &&
           CALL(fi_ep_bind, link->ep, &link->cq->fid, FI_TRANSMIT | FI_RECV) &&
           CALL(fi_enable, link->ep);
}

static bool exchange_segments(struct link *link)
{
    struct side *const mine = link->pair->mine;
    const struct side *const theirs = link->pair->theirs;
    void *const segment = map_segment();
    size_t name_bytes = sizeof mine->name;

    if (!segment || !CALL(fi_getname, &link->ep->fid, mine->name, &name_bytes) ||
        !CALL(fi_mr_reg, link->domain, segment, SEGMENT_BYTES, FI_REMOTE_READ | FI_REMOTE_WRITE, 0,
              1, 0, &link->mr, NULL))
        return false;
    link->segment = segment;
    mine->key = fi_mr_key(link->mr);
    mine->address = link->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)segment : 0;
    pair_meet(link->pair, NULL, NULL);
    link->peer_key = theirs->key;
    link->peer_address = theirs->address;
    const int inserted = fi_av_insert(link->av, theirs->name, 1, &link->peer, 0, NULL);
    pair_meet(link->pair, NULL, NULL);
    return succeeded(inserted == 0 ? -FI_EADDRNOTAVAIL : inserted, "fi_av_insert");
}

static void close_link(struct link *link)
{
    /* Each object begins with its `fid`. */
    void *const opened[] = {link->ep, link->mr, link->cq, link->av, link->domain, link->fabric};

    for (size_t i = 0; i < sizeof opened / sizeof opened[0]; i++) {
        if (opened[i])
            fi_close(opened[i]);
    }
    fi_freeinfo(link->info);
}

static ssize_t post_put(struct link *link, struct operation *operation)
{
    link->random = link->random * UINT64_C(6364136223846793005) + 1;
    const uint64_t page = (link->random >> 32) % (SEGMENT_BYTES / PUT_BYTES);

    return fi_write(link->ep, link->source, PUT_BYTES, NULL, link->peer,
                    link->peer_address + page * PUT_BYTES, link->peer_key, operation);
}

static ssize_t post_large_put(struct link *link, struct operation *operation)
{
    const uint64_t bytes = link->put_kib * KIB;

    return fi_write(link->ep, link->segment + bytes, bytes, NULL, link->peer, link->peer_address,
                    link->peer_key, operation);
}

static ssize_t post_fetch_add(struct link *link, struct operation *operation)
{
    return fi_fetch_atomic(link->ep, link->source, 1, NULL, &operation->fetched, NULL, link->peer,
                           link->peer_address, link->peer_key, FI_UINT64, FI_SUM, operation);
}

static void progress(void *argument)
{
    struct link *const link = argument;
    struct fi_cq_entry entries[COMPLETIONS_PER_READ];
    const ssize_t count = fi_cq_read(link->cq, entries, COMPLETIONS_PER_READ);

    if (count == -FI_EAGAIN) {
        /* The other side may need this very CPU. */
        if (++link->idle_turns % IDLE_TURNS_PER_YIELD == 0)
            sched_yield();
    } else if (!link->failed && !succeeded(count, "fi_cq_read")) {
        link->failed = true;
    }
    for (ssize_t i = 0; i < count; i++) {
        link->unused[--link->in_flight] = entries[i].op_context;
        link->completed++;
    }
}

static void fill_window(struct link *link, uint32_t window)
{
    while (link->in_flight < window) {
        const ssize_t code = link->post(link, link->unused[link->in_flight]);

        if (code != 0) {
            link->failed = code != -FI_EAGAIN && !succeeded(code, "posting");
            return;
        }
        link->in_flight++;
    }
}

/* Operations a second, or bytes of large puts, of both sides. */
static double time_window(struct link *link, uint32_t window, double seconds)
{
    const double unit = link->put_kib ? (double)(link->put_kib * KIB) : 1;
    const uint32_t turns = link->put_kib ? 1 : TURNS_PER_CLOCK_READ;
    const double start = now_seconds();

    link->completed = 0;
    while (!link->failed && now_seconds() - start < seconds) {
        for (uint32_t turn = 0; turn < turns && !link->failed; turn++) {
            fill_window(link, window);
            progress(link);
        }
    }
    while (!link->failed && link->in_flight > 0)
        progress(link);
    if (link->failed)
        return 0;
    return pair_sum(link->pair, unit * (double)link->completed / (now_seconds() - start), progress,
                    link);
}

/* Tries what the request leaves open. The settings take turns, so that other load on the machine
 * slows them all alike. Both sides see the same sums, and so choose alike. */
static struct result choose_settings(struct link *link, const struct request *request)
{
    const uint32_t least_window = request->window ? request->window : 1;
    const uint32_t most_window = request->window ? request->window : link->most_window;
    const uint32_t most_kib = link->put_kib && !request->put_kib ? MAX_PUT_KIB : link->put_kib;
    struct result settings[MAX_SETTINGS] = {{0}};
    uint32_t count = 0;
    uint32_t best = 0;

    for (uint32_t window = least_window; window <= most_window; window *= 2) {
        settings[count++] = (struct result){0, window, link->put_kib};
        for (uint32_t kib = 2 * link->put_kib; kib > 0 && kib <= most_kib; kib *= 2)
            settings[count++] = (struct result){0, window, kib};
    }
    for (uint32_t i = 0; count > 1 && i < count * PROBE_TURNS; i++) {
        struct result *const setting = &settings[i % count];

        link->put_kib = setting->put_kib;
        setting->rate += time_window(link, setting->window, PROBE_SECONDS / PROBE_TURNS);
    }
    for (uint32_t i = 1; i < count; i++)
        best = settings[i].rate > settings[best].rate ? i : best;
    return settings[best];
}

static bool measure(struct link *link, const struct request *request, struct result *result)
{
    for (uint32_t i = 0; i < MAX_WINDOW; i++)
        link->unused[i] = &link->operations[i];
    link->source[0] = 1;
    link->failed = !succeeded(request->window > MAX_WINDOW ? -FI_E2BIG : 0, "the window") ||
                   !find_provider(link, request->provider) || !open_endpoint(link) ||
                   !exchange_segments(link);
    if (!link->failed) {
        /* Connects, and touches the provider's buffers. */
        time_window(link, link->most_window, PROBE_SECONDS);
        *result = choose_settings(link, request);
        link->put_kib = result->put_kib;
        result->rate = time_window(link, result->window, request->seconds);
    }
    close_link(link);
    return !link->failed;
}

bool put_pages(const struct pair *pair, const struct request *request, struct result *result)
{
    struct link link = {.pair = pair, .post = post_put, .most_window = MAX_WINDOW};

    return measure(&link, request, result);
}

/* The rate is in bytes. */
bool put_megabytes(const struct pair *pair, const struct request *request, struct result *result)
{
    struct link link = {.pair = pair,
                        .post = post_large_put,
                        .most_window = MAX_LARGE_WINDOW,
                        .put_kib = request->put_kib ? request->put_kib : MIN_PUT_KIB};

    return measure(&link, request, result);
}

bool fetch_and_add(const struct pair *pair, const struct request *request, struct result *result)
{
    struct link link = {.pair = pair, .post = post_fetch_add, .most_window = MAX_WINDOW};

    return measure(&link, request, result);
}
