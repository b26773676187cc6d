#include "stress/worker/worker.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "devices/host/page.h"
#include "stress/base/channel.h"
#include "stress/base/thread.h"
#include "stress/comm/peers.h"
#include "stress/worker/measure.h"
#include "stress/worker/setup.h"

#define WAIT_MS 20

/* More than all that a drill can plant. Past it, findings are only counted. */
#define MAX_SENT_FINDINGS 16384

struct worker {
    struct channel channel;
    struct worker_config config;
    struct worker_setup setup;
    struct sink sink;
    struct row_sink rows;
    uint32_t *findings_sent; /* by the node of the peer, so that a bad one crowds out no other */
    enum frame_type told;    /* the supervisor's latest command */
    bool *lost;              /* by rank, as are the next two */
    struct rank_location *locations;
    struct contribution *contributions;
    struct round_channel round_channel;
    bool round_ended;
};

/* Ends the process when the supervisor is gone, wherever the main thread is stuck. */
static void *follow_supervisor(void *unused)
{
    struct pollfd hangup = {WORKER_SOCKET, POLLRDHUP, 0};

    (void)unused;
    while (poll(&hangup, 1, -1) <= 0)
        continue;
    provider_remove_files(getpid());
    kill(getpid(), SIGKILL);
    return NULL;
}

static enum status prepare_process(struct error *err)
{
    FILE *const oom = fopen("/proc/self/oom_score_adj", "we");
    pthread_t follower;

    /* If memory runs out after all, a worker should go, not the supervisor or a daemon. */
    if (oom) {
        fputs("1000", oom);
        fclose(oom);
    }
    prctl(PR_SET_NAME, "pgstress");
    /* A stopped worker must wake up to see that its supervisor has died. */
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    /* Each further arena would take 64 MiB of `ulimit -v`. */
    mallopt(M_ARENA_MAX, 1);
    fcntl(WORKER_SOCKET, F_SETFD, FD_CLOEXEC);

    const enum status status = thread_start(&follower, follow_supervisor, NULL, err);
    if (status == STATUS_OK)
        pthread_detach(follower);
    return status;
}

static void wait_for_socket(const struct worker *worker, short event)
{
    struct pollfd socket = {WORKER_SOCKET, event, 0};

    heartbeat_advance(&worker->setup.shared->heartbeat);
    poll(&socket, 1, WAIT_MS);
}

static void publish_counters(const struct worker *worker)
{
    publish(worker->setup.shared->counters, &worker->setup.counters, sizeof(struct counters));
}

/* Returns only once it is sent, so that a finding survives whatever happens next. */
static void tell(struct worker *worker, enum frame_type type, const void *body, size_t bytes)
{
    publish_counters(worker);
    channel_send(&worker->channel, type, body, bytes);
    while (!channel_flush(&worker->channel))
        wait_for_socket(worker, POLLOUT);
}

static void take_finding(struct sink *sink, const struct finding *finding)
{
    struct worker *const worker = CONTAINER_OF(sink, struct worker, sink);
    const uint32_t rank =
        finding->peer < worker->config.ranks ? finding->peer : worker->config.rank;
    uint32_t *const sent = &worker->findings_sent[worker->locations[rank].node];

    if (*sent == MAX_SENT_FINDINGS) {
        worker->setup.counters.unlisted_findings++;
        return;
    }
    ++*sent;
    struct finding placed = *finding;
    placed.has_numa = finding->has_place && !worker->config.placement.is_gpu &&
                      page_node(finding->address, &placed.numa);
    placed.has_physical = finding->bytes > 0 &&
                          page_physical_address(finding->address, false, &placed.physical_address);
    tell(worker, FRAME_FINDING, &placed, sizeof placed);
}

static void take_row(struct row_sink *rows, const char *text)
{
    tell(CONTAINER_OF(rows, struct worker, rows), FRAME_MEASUREMENT, text, strlen(text));
}

static bool take_contributions(struct worker *worker, const struct frame *frame)
{
    const struct contributions *const contributions = (const void *)frame->body;
    const uint64_t count =
        excess(frame->bytes, offsetof(struct contributions, list)) / sizeof(struct contribution);

    if (count == 0 || contributions->first_rank + count > worker->config.ranks)
        return false;
    memcpy(worker->contributions + contributions->first_rank,
           frame->body + offsetof(struct contributions, list), count * sizeof(struct contribution));
    worker->round_ended = contributions->first_rank + count == worker->config.ranks;
    return true;
}

static enum status obey(struct worker *worker, const struct frame *frame, struct error *err)
{
    struct worker_setup *const setup = &worker->setup;
    const uint32_t ranks = worker->config.ranks;
    struct forwarded forwarded;
    struct peer peer;

    if (frame->type == FRAME_PEER && frame_read(frame, &peer, sizeof peer) && peer.rank < ranks) {
        worker->locations[peer.rank] = peer.location;
        return setup->fabric && peer.lives && peer.location.island == worker->config.island
                   ? fabric_connect(setup->fabric, peer.rank, &peer.address, err)
                   : STATUS_OK;
    }
    if (frame->type == FRAME_CONTRIBUTIONS && take_contributions(worker, frame))
        return STATUS_OK;
    if (frame->type == FRAME_FORWARD && frame_read(frame, &forwarded, sizeof forwarded))
        return setup->context.peers
                   ? peers_take_forwarded(setup->context.peers, &forwarded.message, err)
                   : STATUS_OK;
    if (frame->type == FRAME_LOST && frame_read(frame, &peer.rank, sizeof peer.rank) &&
        peer.rank < ranks) {
        worker->lost[peer.rank] = true;
        if (setup->context.peers)
            peers_lose(setup->context.peers, peer.rank);
        return STATUS_OK;
    }
    if (frame->type < FRAME_FILL || frame->type > FRAME_CHECK)
        return FAIL(err, STATUS_INTERNAL, "a worker got a message that it does not know");
    worker->told = frame->type;
    return STATUS_OK;
}

static enum status listen_once(struct worker *worker, struct error *err)
{
    enum status status = STATUS_OK;

    heartbeat_advance(&worker->setup.shared->heartbeat);
    publish_counters(worker);
    for (const struct frame *frame;
         status == STATUS_OK && (frame = channel_receive(&worker->channel));)
        status = obey(worker, frame, err);
    return status;
}

static enum status wait_to_be_told(struct worker *worker, enum frame_type word, struct error *err)
{
    enum status status;

    while ((status = listen_once(worker, err)) == STATUS_OK && worker->told < word)
        wait_for_socket(worker, POLLIN);
    return status;
}

static void contribute(struct round_channel *round_channel, const struct contribution *contribution)
{
    struct worker *const worker = CONTAINER_OF(round_channel, struct worker, round_channel);

    worker->round_ended = false;
    tell(worker, FRAME_CONTRIBUTION, contribution, sizeof *contribution);
}

static enum status poll_round(struct round_channel *round_channel, uint32_t wait_ms,
                              const struct contribution **by_rank, struct error *err)
{
    struct worker *const worker = CONTAINER_OF(round_channel, struct worker, round_channel);
    struct pollfd socket = {WORKER_SOCKET, POLLIN, 0};

    if (!worker->round_ended && wait_ms > 0)
        poll(&socket, 1, (int)min_u64(wait_ms, WAIT_MS));

    const enum status status = listen_once(worker, err);
    *by_rank = worker->contributions;
    return status == STATUS_OK && !worker->round_ended ? STATUS_BUSY : status;
}

static void forward(struct round_channel *round_channel, uint32_t rank,
                    const struct message *message)
{
    tell(CONTAINER_OF(round_channel, struct worker, round_channel), FRAME_FORWARD,
         &(struct forwarded){rank, *message}, sizeof(struct forwarded));
}

static enum status take_config(struct worker *worker, struct error *err)
{
    const struct frame *frame = NULL;

    while (!worker->channel.closed && !(frame = channel_receive(&worker->channel)))
        wait_for_socket(worker, POLLIN);
    if (!frame || frame->type != FRAME_CONFIG ||
        !frame_read(frame, &worker->config, sizeof worker->config))
        return FAIL(err, STATUS_INTERNAL, "a worker got no configuration");
    worker->lost = calloc(worker->config.ranks, sizeof *worker->lost);
    worker->locations = calloc(worker->config.ranks, sizeof *worker->locations);
    worker->contributions = calloc(worker->config.ranks, sizeof *worker->contributions);
    worker->findings_sent = calloc(worker->config.nodes, sizeof *worker->findings_sent);
    worker->setup.links = calloc(worker->config.nodes, sizeof *worker->setup.links);
    worker->setup.locations = worker->locations;
    return worker->lost && worker->locations && worker->contributions && worker->findings_sent &&
                   worker->setup.links
               ? STATUS_OK
               : FAIL_NO_HEAP(err);
}

/* Repeats one of the pool's long tasks until it is done. */
static enum status repeat_until_done(struct worker *worker,
                                     enum status (*step)(struct pool *, struct error *),
                                     struct error *err)
{
    struct pool *const pool = worker->setup.context.pool;
    enum status status;

    do {
        const uint64_t sweeps_done = pool->sweeps_done;

        heartbeat_advance(&worker->setup.shared->heartbeat);
        status = step(pool, err);
        if (pool->sweeps_done == sweeps_done)
            sched_yield();
        else
            publish_counters(worker);
    } while (status == STATUS_BUSY);
    return status;
}

static enum status get_ready(struct worker *worker, struct error *err)
{
    struct fabric_address address = {{0}};
    const enum status status = setup_open(&worker->setup, err);

    if (status != STATUS_OK)
        return status;
    if (worker->setup.fabric)
        address = worker->setup.fabric->address;
    tell(worker, FRAME_READY, &address, sizeof address);
    return wait_to_be_told(worker, FRAME_FILL, err);
}

static enum status join(struct worker *worker, struct error *err)
{
    struct worker_setup *const setup = &worker->setup;
    const enum status status = setup_join(setup, err);

    for (uint32_t rank = 0; rank < worker->config.ranks && status == STATUS_OK; rank++) {
        if (worker->lost[rank] && setup->context.peers)
            peers_lose(setup->context.peers, rank);
    }
    return status;
}

static enum status fill(struct worker *worker, struct error *err)
{
    struct worker_setup *const setup = &worker->setup;
    enum status status = setup_prove_heap(setup, err);

    if (status == STATUS_OK)
        status = repeat_until_done(worker, pool_climb, err);
    if (status == STATUS_OK)
        status = setup_start_workloads(setup, err);
    if (status != STATUS_OK)
        return status;

    struct filled filled = {.methods = setup->methods};
    if (setup->context.pool->climb_bytes == 0)
        filled.shortfall = setup->context.pool->refusal;
    tell(worker, FRAME_FILLED, &filled, sizeof filled);
    return wait_to_be_told(worker, FRAME_RUN, err);
}

/* A worker that has drained goes on serving until all its partners have. */
static enum status run(struct worker *worker, struct error *err)
{
    struct worker_setup *const setup = &worker->setup;
    enum status status = STATUS_OK;
    bool drained = false;

    while (status == STATUS_OK && worker->told < FRAME_CHECK) {
        if (worker->told == FRAME_STOP && !setup->context.stopping)
            scheduler_stop(&setup->scheduler);
        status = scheduler_run_slice(&setup->scheduler, err);
        if (status == STATUS_OK && !drained && scheduler_drained(&setup->scheduler)) {
            drained = true;
            tell(worker, FRAME_DRAINED, NULL, 0);
        }
        if (status == STATUS_OK)
            status = listen_once(worker, err);
    }
    return status;
}

/* In place of filling and running. The pool stays empty, and no traffic outlasts a measurement. */
static enum status measure(struct worker *worker, struct error *err)
{
    struct filled filled = {0};
    enum status status = measure_with_setup(&worker->setup, &worker->rows, &filled.shortfall, err);

    if (status != STATUS_OK)
        return status;
    filled.methods = worker->setup.methods;
    tell(worker, FRAME_FILLED, &filled, sizeof filled);
    status = wait_to_be_told(worker, FRAME_STOP, err);
    if (status != STATUS_OK)
        return status;
    tell(worker, FRAME_DRAINED, NULL, 0);
    return wait_to_be_told(worker, FRAME_CHECK, err);
}

static enum status work(struct worker *worker, struct error *err)
{
    if (worker->config.measure.chosen)
        return measure(worker, err);

    const enum status status = fill(worker, err);
    return status == STATUS_OK ? run(worker, err) : status;
}

static enum status check(struct worker *worker, struct error *err)
{
    const struct error *const gap = &worker->setup.context.gap;

    setup_end_workloads(&worker->setup);
    if (gap->text[0])
        tell(worker, FRAME_GAP, gap, sizeof *gap);

    const enum status status = repeat_until_done(worker, pool_empty, err);
    if (status != STATUS_OK)
        return status;
    setup_close(&worker->setup);
    tell(worker, FRAME_FINISHED, NULL, 0);
    return STATUS_OK;
}

enum status worker_main(struct error *err)
{
    static enum status (*const steps[])(struct worker *, struct error *) = {take_config, get_ready,
                                                                            join, work, check};
    struct worker worker = {.sink = {take_finding},
                            .rows = {.take = take_row},
                            .round_channel = {contribute, poll_round, forward}};
    struct stat file = {0};

    fstat(WORKER_SHARED_PAGE, &file);

    struct shared_page *const shared =
        mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_SHARED_PAGE, 0);

    if (shared == MAP_FAILED)
        return FAIL(err, STATUS_USAGE, WORKER_ARGUMENT " is for pgstress's own use");
    close(WORKER_SHARED_PAGE);
    channel_open(&worker.channel, WORKER_SOCKET);
    worker.setup = (struct worker_setup){.config = &worker.config,
                                         .shared = shared,
                                         .sink = &worker.sink,
                                         .round_channel = &worker.round_channel};

    memory_error_catch(&shared->memory_error);

    enum status status = prepare_process(err);
    for (size_t i = 0; i < COUNT_OF(steps) && status == STATUS_OK; i++)
        status = steps[i](&worker, err);
    if (status != STATUS_OK)
        tell(&worker, FRAME_QUIT, &(struct quit){status, *err}, sizeof(struct quit));
    free(worker.channel.unsent);
    free(worker.channel.frame);
    free(worker.setup.links);
    free(worker.lost);
    free(worker.locations);
    free(worker.contributions);
    free(worker.findings_sent);
    return status;
}
