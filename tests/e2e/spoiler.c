/* A libfabric.so.1 that passes everything on to the real one, but for one misdeed.
 *
 *   SPOIL       which misdeed: see `is_chosen`'s callers
 *   SPOIL_MARK  a file that the first process to do it creates, so that it is done only once
 *   SPOIL_REAL  the real library, if it is not the one that the build found
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Operations that go through untouched before one is spoiled. */
#define SPARED 5

/* Each process opens one endpoint. These are its provider's tables, and the copies put in their
 * place. */
static struct {
    struct fi_ops_fabric fabric;
    struct fi_ops_domain domain;
    struct fi_ops_cq cq;
    struct fi_ops_msg msg;
    struct fi_ops_rma rma;
    struct fi_ops_atomic atomic;
} real, own;

static unsigned operations;
static enum {
    UNCLAIMED,
    CLAIMED,
    DONE
} misdeed;

static void find_real(const char *name, const char *version, void *function)
{
    const char *const path = getenv("SPOIL_REAL");
    void *const library = dlopen(path ? path : REAL_LIBFABRIC, RTLD_NOW);
    void *const symbol = library ? dlvsym(library, name, version) : NULL;

    if (!symbol)
        abort();
    memcpy(function, &symbol, sizeof symbol);
}

static bool is_chosen(const char *name)
{
    const char *const chosen = getenv("SPOIL");

    return chosen && strcmp(chosen, name) == 0;
}

/* Stays true until `posted` sees the operation go out, since it may have to be tried again. */
static bool is_due(const char *name)
{
    const char *const mark = getenv("SPOIL_MARK");

    if (!mark || !is_chosen(name))
        return false;
    if (operations++ == SPARED && close(open(mark, O_CREAT | O_EXCL | O_CLOEXEC, 0600)) == 0)
        misdeed = CLAIMED;
    return misdeed == CLAIMED;
}

static ssize_t posted(ssize_t code)
{
    if (misdeed == CLAIMED && code != -FI_EAGAIN)
        misdeed = DONE;
    return code;
}

static ssize_t put(struct fid_ep *endpoint, const struct fi_msg_rma *given, uint64_t flags)
{
    static unsigned char copy[4096];
    struct iovec local = *given->msg_iov;
    struct fi_rma_iov remote = *given->rma_iov;
    struct fi_msg_rma message = *given;

    if (is_chosen("stall"))
        return -FI_EAGAIN;
    if (is_due("put-error"))
        return posted(-FI_EIO);
    if (local.iov_len <= 4 || local.iov_len > sizeof copy)
        return real.rma.writemsg(endpoint, given, flags);
    if (is_due("put-bit")) {
        local.iov_base = memcpy(copy, local.iov_base, local.iov_len);
        copy[local.iov_len / 2] ^= 0x10;
    }
    if (is_due("put-short"))
        remote.len = local.iov_len -= 4;
    if (is_due("put-late"))
        remote.addr += 8;
    message.msg_iov = &local;
    message.rma_iov = &remote;
    return posted(real.rma.writemsg(endpoint, &message, flags));
}

static ssize_t fetch(struct fid_ep *endpoint, const struct fi_msg_atomic *given,
                     struct fi_ioc *result, void **descriptors, size_t count, uint64_t flags)
{
    static uint64_t addend;
    struct fi_ioc operand = *given->msg_iov;
    struct fi_rma_ioc remote = *given->rma_iov;
    struct fi_msg_atomic message = *given;

    if (is_chosen("atomic-refused"))
        return -FI_ENOSYS;
    if (given->op != FI_SUM || given->datatype != FI_UINT64)
        return real.atomic.readwritemsg(endpoint, given, result, descriptors, count, flags);
    if (is_due("atomic-lost") || is_due("atomic-twice")) {
        addend = is_chosen("atomic-lost") ? 0 : 2 * *(const uint64_t *)operand.addr;
        operand.addr = &addend;
    }
    if (is_due("atomic-beside"))
        remote.addr += sizeof addend;
    message.msg_iov = &operand;
    message.rma_iov = &remote;
    return posted(real.atomic.readwritemsg(endpoint, &message, result, descriptors, count, flags));
}

static ssize_t read_queue(struct fid_cq *queue, void *entries, size_t count)
{
    const char *const mark = getenv("SPOIL_MARK");

    /* As on a lock that a stopped peer holds. Here the test makes the mark. */
    while (mark && is_chosen("freeze") && access(mark, F_OK) == 0)
        continue;
    return is_due("queue-error") ? -FI_EIO : real.cq.read(queue, entries, count);
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attributes,
                      struct fid_cq **queue, void *context)
{
    const int code = real.domain.cq_open(domain, attributes, queue, context);

    if (code == 0) {
        own.cq = real.cq = *(*queue)->ops;
        own.cq.read = read_queue;
        (*queue)->ops = &own.cq;
    }
    return code;
}

static ssize_t send_message(struct fid_ep *endpoint, const struct fi_msg *message, uint64_t flags)
{
    static unsigned calls;

    if (is_chosen("never-resolved") || (is_chosen("late-resolved") && calls++ < 2))
        return -FI_EHOSTUNREACH;
    return real.msg.sendmsg(endpoint, message, flags);
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint,
                         void *context)
{
    const int code = real.domain.endpoint(domain, info, endpoint, context);

    if (code == 0) {
        own.msg = real.msg = *(*endpoint)->msg;
        own.msg.sendmsg = send_message;
        (*endpoint)->msg = &own.msg;
        own.rma = real.rma = *(*endpoint)->rma;
        own.rma.writemsg = put;
        (*endpoint)->rma = &own.rma;
    }
    if (code == 0 && (*endpoint)->atomic) {
        own.atomic = real.atomic = *(*endpoint)->atomic;
        own.atomic.readwritemsg = fetch;
        (*endpoint)->atomic = &own.atomic;
    }
    return code;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
                       void *context)
{
    const int code = real.fabric.domain(fabric, info, domain, context);

    if (code == 0) {
        own.domain = real.domain = *(*domain)->ops;
        own.domain.endpoint = open_endpoint;
        own.domain.cq_open = open_queue;
        (*domain)->ops = &own.domain;
    }
    return code;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    __typeof__(fi_fabric) *function;

    if (is_chosen("slow-start"))
        usleep(2200 * 1000);
    find_real("fi_fabric", "FABRIC_1.1", &function);

    const int code = function(attr, fabric, context);
    if (code == 0) {
        own.fabric = real.fabric = *(*fabric)->ops;
        own.fabric.domain = open_domain;
        (*fabric)->ops = &own.fabric;
    }
    return code;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **info)
{
    __typeof__(fi_getinfo) *function;

    if (is_chosen("probe-crash"))
        raise(SIGABRT);
    while (is_chosen("probe-hang")) {
        fputs("hanging\n", stderr);
        pause();
    }
    find_real("fi_getinfo", "FABRIC_1.3", &function);
    return function(version, node, service, flags, hints, info);
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    __typeof__(fi_dupinfo) *function;

    find_real("fi_dupinfo", "FABRIC_1.3", &function);
    return function(info);
}

void fi_freeinfo(struct fi_info *info)
{
    __typeof__(fi_freeinfo) *function;

    find_real("fi_freeinfo", "FABRIC_1.3", &function);
    function(info);
}

const char *fi_strerror(int errnum)
{
    __typeof__(fi_strerror) *function;

    find_real("fi_strerror", "FABRIC_1.0", &function);
    return function(errnum);
}
