/* Peers, and the messages to and from them. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "stress/base/util.h"
#include "stress/workloads/links_private.h"

_Static_assert(sizeof(struct message) == FABRIC_MESSAGE_BYTES, "a message fills its slot");

/* Unlike each other, so that a message of zeros or of ones is from nobody. */
#define FIRST_ECHO_MASK UINT32_C(0x5a3c96e1)
#define LAST_ECHO_MASK UINT32_C(0xc3a5691e)

struct buffer {
    struct buffer *next;
    max_align_t bytes[];
};

/* A window each for puts and atomics, a get for each lease, and one more for each lease while
 * others hang. */
uint32_t links_depth(uint32_t window)
{
    return 2 * window + 3 * PUT_LEASES;
}

enum status links_open(struct rig *rig, struct fabric *fabric, struct error *err)
{
    struct links *const links = calloc(1, sizeof *links);

    if (!links)
        return FAIL_NO_HEAP(err);
    rig->links = links;
    links->rig = rig;
    links->fabric = fabric;
    links->peers = calloc(rig->ranks, sizeof *links->peers);
    if (!links->peers)
        return FAIL_NO_HEAP(err);

    const enum status status =
        partners_open(&links->partners, rig->seats, rig->ranks, rig->rank, rig->seed, err);
    return status == STATUS_OK ? links_add_transfers(links, err) : status;
}

void links_close(struct rig *rig)
{
    struct links *const links = rig->links;

    if (!links)
        return;
    links_close_remnants(links, true);
    while (links->buffers) {
        struct buffer *const buffer = links->buffers;

        links->buffers = buffer->next;
        free(buffer);
    }
    partners_close(&links->partners);
    free(links->outbox);
    free(links->peers);
    free(links);
    rig->links = NULL;
}

enum status links_buffer(struct links *links, uint64_t bytes, struct region **out,
                         struct error *err)
{
    struct buffer *const buffer = calloc(1, sizeof *buffer + bytes);

    if (!buffer)
        return FAIL_NO_HEAP(err);
    buffer->next = links->buffers;
    links->buffers = buffer;
    return loans_enroll_buffer(links->rig->pool, buffer->bytes, bytes, out, err);
}

bool links_has_partner(const struct links *links)
{
    return !links->stalled && partners_remain(&links->partners);
}

uint32_t links_next_partner(struct links *links, struct tour *tour)
{
    uint32_t rank = NO_RANK;

    partners_pick(&links->partners, tour, &rank, 1);
    return rank;
}

static bool is_on_island(const struct links *links, uint32_t rank)
{
    const struct rig *const rig = links->rig;

    return rank < rig->ranks && rig->seats[rank].island == rig->seats[rig->rank].island;
}

static void cut_off(struct links *links, uint32_t rank)
{
    if (links->peers[rank].unreachable)
        return;
    links->peers[rank].unreachable = true;
    partners_drop_rank(&links->partners, rank);
    fabric_forget(links->fabric, rank);
}

void links_lose(struct links *links, uint32_t rank)
{
    if (!is_on_island(links, rank))
        return;
    cut_off(links, rank);
    links->saw_loss = true;
    links->loss_ms = rig_now_ms(links->rig);
}

void links_report(struct links *links, uint32_t peer, enum workload_id workload,
                  enum finding_class class, const char *detail)
{
    struct finding finding = finding_of(FINDING_FABRIC, workload, detail);

    if (peer != NO_RANK && !links_reaches(links, peer))
        return;
    finding.peer = peer;
    finding.class = class;
    pool_report(links->rig->pool, finding);
    if (peer != NO_RANK)
        cut_off(links, peer);
}

void links_reject(struct links *links, const struct message *message)
{
    links_report(links, message->from, WORKLOAD_NONE, CLASS_WRONG_VALUE,
                 "a message arrived whole, but makes no sense");
}

static uint32_t checksum_of(struct message message)
{
    uint64_t words[sizeof message / sizeof(uint64_t)];
    uint64_t sum = 0;

    message.checksum = 0;
    memcpy(words, &message, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        sum = mix64(sum + GOLDEN_RATIO_64 + words[i]);
    return (uint32_t)sum;
}

void message_seal(struct message *message)
{
    message->first_echo = message->from ^ FIRST_ECHO_MASK;
    message->last_echo = message->from ^ LAST_ECHO_MASK;
    message->checksum = checksum_of(*message);
}

static enum status send_letter(struct links *links, const struct letter *letter, struct error *err)
{
    if (!links_reaches(links, letter->peer))
        return STATUS_OK;
    if (links_is_full(links, letter->peer))
        return STATUS_BUSY;
    return links_note_if_full(links, letter->peer,
                              fabric_send(links->fabric, letter->peer, &letter->message, err));
}

/* A peer that cannot be reached just now holds up no letter to another. */
static enum status flush_outbox(struct links *links, struct error *err)
{
    for (uint32_t i = links->outbox_count; i-- > 0;) {
        const struct letter *const letter = &links->outbox[i];
        const enum status status = send_letter(links, letter, err);

        if (status == STATUS_BUSY)
            continue;
        if (status == STATUS_FABRIC)
            links_report(links, letter->peer, letter->message.workload, CLASS_NONE, err->text);
        else if (status != STATUS_OK)
            return status;
        links->outbox[i] = links->outbox[--links->outbox_count];
        links->activity++;
    }
    return STATUS_OK;
}

enum status lease_send(struct links *links, const struct lease *lease, enum verb verb,
                       const void *body, size_t body_bytes, struct error *err)
{
    struct message message = {
        .workload = (uint16_t)lease->workload,
        .verb = (uint16_t)verb,
        .from = links->rig->rank,
        .lease = lease->id,
    };

    assert(body_bytes <= sizeof message.body);
    if (body_bytes > 0)
        memcpy(message.body, body, body_bytes);
    message_seal(&message);
    if (links->outbox_count == links->outbox_room) {
        const uint32_t room = 2 * links->outbox_room + 16;
        struct letter *const outbox = reallocarray(links->outbox, room, sizeof *outbox);

        if (!outbox)
            return FAIL_NO_HEAP(err);
        links->outbox = outbox;
        links->outbox_room = room;
    }
    links->outbox[links->outbox_count++] = (struct letter){lease->peer, message};
    return flush_outbox(links, err);
}

enum status links_answer(struct links *links, const struct message *request, enum verb verb,
                         const void *body, size_t body_bytes, struct error *err)
{
    struct lease passing;

    lease_accept(links, &passing, request);
    return lease_send(links, &passing, verb, body, body_bytes, err);
}

/* The rank on which two of the three copies agree. */
static uint32_t sender_of(const struct links *links, const struct message *message)
{
    const uint32_t first = message->first_echo ^ FIRST_ECHO_MASK;
    const uint32_t second = message->last_echo ^ LAST_ECHO_MASK;
    uint32_t sender = first == second ? first : NO_RANK;

    if (message->from == first || message->from == second)
        sender = message->from;
    return is_on_island(links, sender) ? sender : NO_RANK;
}

static enum status take_message(struct links *links, const struct event *event, struct error *err)
{
    struct message message;

    memcpy(&message, event->message, sizeof message);
    if (message.checksum != checksum_of(message) || !is_on_island(links, message.from)) {
        links_report(links, sender_of(links, &message), WORKLOAD_NONE, CLASS_WRONG_VALUE,
                     "a message arrived damaged");
        return STATUS_OK;
    }
    if (message.workload >= WORKLOAD_COUNT || !links->listeners[message.workload].state ||
        message.verb >= VERB_COUNT)
        links_reject(links, &message);
    if (!links_reaches(links, message.from))
        return STATUS_OK;

    const struct listener *const listener = &links->listeners[message.workload];
    return listener->on_message(listener->state, &message, err);
}

enum status links_progress(struct links *links, struct error *err)
{
    struct events *const events = &links->events;

    if (links->stalled)
        return STATUS_OK;
    events->count = 0;
    links->turns++;

    enum status status = fabric_progress(links->fabric, events, err);
    links->activity += events->count;
    for (uint32_t i = 0; i < events->count && status == STATUS_OK; i++) {
        const struct event *const event = &events->list[i];

        if (event->op)
            links_take_completion(links, event);
        else if (event->kind == EVENT_MESSAGE)
            status = take_message(links, event, err);
        else
            links_report(links, event->peer, WORKLOAD_NONE, CLASS_NONE, event->reason);
    }
    if (links->saw_straggler)
        links_close_remnants(links, false);
    return status == STATUS_OK ? flush_outbox(links, err) : status;
}
