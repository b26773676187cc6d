/* Loads libfabric, after setting what it reads from the environment. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/ofi_private.h"
#include "stress/base/text.h"

#define TCP_MAX_QUEUE 1024

/* rxm never gives back the entry of an atomic whose answer does not come. Its entries are only
 * counted, and take no memory until they are used. */
#define RXM_QUEUE 65536

/* rxm sizes its completion queue for this many full connections. Whatever the size of the job,
 * only a few are busy at once, and tcp's queue grows if it must. */
#define TCP_UNIVERSE 16
#define VERBS_UNIVERSE 256

/* An operator's own setting wins. */
static void suggest(const char *variable, uint64_t value)
{
    char text[24] = "";

    text_append(text, sizeof text, "%" PRIu64, value);
    setenv(variable, text, 0);
}

static void size_rxm(const struct fabric_request *request)
{
    const bool sockets = provider_named(request->provider).sockets;
    /* Otherwise each verbs connection has receive buffers of its own. tcp always shares them. */
    const bool share_receives = !sockets && request->ranks > VERBS_UNIVERSE;

    /* The defaults take 92 MiB in each process. */
    suggest("FI_OFI_RXM_BUFFER_SIZE", KIB);
    suggest("FI_OFI_RXM_TX_SIZE", RXM_QUEUE);
    suggest("FI_OFI_RXM_MSG_TX_SIZE", min_u64(request->depth + SEND_SLOTS, TCP_MAX_QUEUE));
    suggest("FI_OFI_RXM_RX_SIZE", 128);
    suggest("FI_OFI_RXM_MSG_RX_SIZE", share_receives ? 1024 : 128);
    suggest("FI_UNIVERSE_SIZE", sockets ? TCP_UNIVERSE : VERBS_UNIVERSE);
    if (share_receives)
        suggest("FI_OFI_RXM_USE_SRX", 1);
    /* Without it, fi_av_remove leaves the connection open. */
    suggest("FI_AV_REMOVE_CLEANUP", 1);
}

static void set_environment(const struct fabric_request *request)
{
    /* Libraries that libfabric links would otherwise turn every fatal signal into exit(1). */
    setenv("IPATH_NO_BACKTRACE", "1", 1);
    setenv("HFI_NO_BACKTRACE", "1", 1);
    /* With the common switch, shm cannot open its cache of GPU handles and fails, and efa may open
     * shm. */
    if (!request->cache_registrations && strcmp(request->provider, "efa") == 0)
        setenv("FI_EFA_MR_CACHE_ENABLE", "0", 1);
    else if (!request->cache_registrations && !provider_named(request->provider).software)
        setenv("FI_MR_CACHE_MAX_COUNT", "0", 1);
    /* Traffic within a node would not touch the NIC that the report names. */
    setenv("FI_EFA_ENABLE_SHM_TRANSFER", "0", 1);
    /* With these, a late operation cannot land in a region that is closed, or in a later one. */
    suggest("FI_CXI_MR_MATCH_EVENTS", 1);
    suggest("FI_CXI_OPTIMIZED_MRS", 0);
    size_rxm(request);
}

enum status ofi_load(const struct fabric_request *request, struct ofi_library *library,
                     struct error *err)
{
    /* By version: the newest symbols of a newer library may expect larger structures. */
    const struct {
        const char *name;
        const char *version;
        void *slot;
    } symbols[] = {
        {"fi_getinfo", "FABRIC_1.3", &library->getinfo},
        {"fi_dupinfo", "FABRIC_1.3", &library->dupinfo},
        {"fi_freeinfo", "FABRIC_1.3", &library->freeinfo},
        {"fi_fabric", "FABRIC_1.1", &library->fabric},
        {"fi_strerror", "FABRIC_1.0", &library->strerror},
    };

    set_environment(request);
    void *const handle = dlopen("libfabric.so.1", RTLD_NOW);
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *const symbol = handle ? dlvsym(handle, symbols[i].name, symbols[i].version) : NULL;

        if (!symbol)
            return FAIL(err, STATUS_UNAVAILABLE,
                        "cannot load libfabric: %s; install version 1.17 or later, or use "
                        "--workloads=alloc,memory",
                        dlerror());
        memcpy(symbols[i].slot, &symbol, sizeof symbol);
    }

    void *const version = dlvsym(handle, "fi_version", "FABRIC_1.0");
    memcpy(&library->version, &version, sizeof version);
    return STATUS_OK;
}

enum status ofi_fail(const struct ofi *ofi, enum status status, const char *what, int64_t code,
                     struct error *err)
{
    return FAIL(err, status, "provider %s cannot %s: %s", ofi->provider, what,
                ofi->library.strerror((int)-code));
}
