/* The host's own health: memory controllers, PCIe error reports and fabric ports. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "devices/health/source.h"
#include "stress/base/text.h"
#include "stress/base/util.h"

struct node {
    glob_t ports; /* as at the start, so that one that vanishes is missed */
};

/* The component of `path` that is `levels` above its last, then `separator`, then the last. */
static struct sysfs_path part_name(const char *path, uint32_t levels, const char *separator)
{
    struct sysfs_path above;
    struct sysfs_path name;

    text_copy(above.text, sizeof above.text, path);
    for (char *slash = NULL; levels > 0 && (slash = strrchr(above.text, '/')); levels--)
        *slash = '\0';
    text_copy(name.text, sizeof name.text, sysfs_name(above.text));
    text_append(name.text, sizeof name.text, "%s%s", separator, sysfs_name(path));
    return name;
}

static void count_memory_errors(struct health_monitor *monitor, const char *directory,
                                const char *part, const char *corrected, const char *uncorrected)
{
    const char *const files[] = {corrected, uncorrected};

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct log_entry *const entry =
            logbook_entry(&monitor->book, i ? READING_UNCORRECTED : READING_CORRECTED, part);
        uint64_t count = 0;

        if (sysfs_number(directory, files[i], &count))
            log_counter(entry, count, COUNTER_RESETS);
        else
            log_file_error(entry, files[i]);
        if (!entry->record.label[0])
            sysfs_text(directory, "dimm_label", entry->record.label, sizeof entry->record.label);
    }
}

static void read_controller(struct health_monitor *monitor, const char *controller)
{
    /* dimm0 or rank0, by the driver. */
    glob_t files = sysfs_list(controller, "*/dimm_ce_count");

    for (size_t i = 0; i < files.gl_pathc; i++) {
        char *const dimm = files.gl_pathv[i];

        dimm[strlen(dimm) - strlen("/dimm_ce_count")] = '\0';
        count_memory_errors(monitor, dimm, part_name(dimm, 1, " ").text, "dimm_ce_count",
                            "dimm_ue_count");
    }
    if (files.gl_pathc > 0)
        count_memory_errors(monitor, controller, sysfs_name(controller), "ce_noinfo_count",
                            "ue_noinfo_count");
    else
        count_memory_errors(monitor, controller, sysfs_name(controller), "ce_count", "ue_count");
    globfree(&files);
}

static void read_memory(struct health_monitor *monitor)
{
    glob_t controllers = sysfs_list(monitor->root.text, "sys/devices/system/edac/mc/mc[0-9]*");
    struct log_entry *const poisoned = monitor_entry(monitor, READING_POISONED_KIB);
    char meminfo[8192];
    uint64_t kib = 0;

    for (size_t i = 0; i < controllers.gl_pathc; i++)
        read_controller(monitor, controllers.gl_pathv[i]);
    if (controllers.gl_pathc == 0 && monitor->book.samples == 1) {
        log_unknown(monitor_entry(monitor, READING_CORRECTED), false, "no EDAC controller");
        log_unknown(monitor_entry(monitor, READING_UNCORRECTED), false, "no EDAC controller");
    }
    globfree(&controllers);

    if (text_read_file(monitor->root.text, "proc/meminfo", meminfo, sizeof meminfo) &&
        text_number_after(meminfo, "HardwareCorrupted:", &kib))
        log_counter(poisoned, kib, COUNTER_STOCK);
    else
        log_unknown(poisoned, false, "no HardwareCorrupted in /proc/meminfo");
}

static void read_aer(struct health_monitor *monitor, const char *function)
{
    static const struct {
        enum reading reading;
        const char *file;
        const char *total;
    } kinds[] = {
        {READING_AER_CORRECTABLE, "aer_dev_correctable", "TOTAL_ERR_COR"},
        {READING_AER_NONFATAL, "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL"},
        {READING_AER_FATAL, "aer_dev_fatal", "TOTAL_ERR_FATAL"},
    };

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        char text[2048];
        uint64_t count = 0;

        if (!text_read_file(function, kinds[i].file, text, sizeof text))
            continue;
        struct log_entry *const entry =
            logbook_entry(&monitor->book, kinds[i].reading, sysfs_name(function));
        text_copy(entry->record.pci, sizeof entry->record.pci, sysfs_name(function));
        if (text_number_after(text, kinds[i].total, &count))
            log_counter(entry, count, COUNTER_RESETS);
        else
            log_unknown(entry, true, "%s has no total", kinds[i].file);
    }
}

static struct log_entry *port_entry(struct health_monitor *monitor, enum reading reading,
                                    const char *port, const char *counter)
{
    struct sysfs_path part = part_name(port, 2, " port ");
    char device[PATH_MAX];

    if (counter)
        text_join(part.text, sizeof part.text, " ", counter);
    struct log_entry *const entry = logbook_entry(&monitor->book, reading, part.text);
    if (!entry->record.pci[0] && realpath(sysfs_path(port, "../../device").text, device))
        pci_address_normalize(sysfs_name(device), entry->record.pci);
    return entry;
}

static void read_port_counters(struct health_monitor *monitor, const char *port)
{
    static const struct {
        enum reading reading;
        const char *file;
        uint64_t sticks_at;
    } counters[] = {
        {READING_PORT_ERRORS, "symbol_error", 0xffff},
        {READING_PORT_ERRORS, "port_rcv_errors", 0xffff},
        {READING_PORT_ERRORS, "link_error_recovery", 0xff},
        {READING_PORT_ERRORS, "local_link_integrity_errors", 0xf},
        {READING_PORT_ERRORS, "excessive_buffer_overrun_errors", 0xf},
        {READING_PORT_FLAPS, "link_downed", 0xff},
    };

    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        struct log_entry *const entry =
            port_entry(monitor, counters[i].reading, port, counters[i].file);
        uint64_t count = 0;

        if (!sysfs_number(sysfs_path(port, "counters").text, counters[i].file, &count)) {
            /* RoCE ports and virtual functions have the files, and nothing behind them. */
            log_unknown(entry, false, "%s", strerror(errno));
            continue;
        }
        log_counter(entry, count, COUNTER_RESETS);
        if (count == counters[i].sticks_at)
            log_unknown(entry, true, "the counter is full; clear it with `perfquery -R`");
    }
}

static void read_port(struct health_monitor *monitor, const char *port)
{
    struct log_entry *const lost = port_entry(monitor, READING_PORT_LOST, port, NULL);
    char call[HEALTH_TEXT_BYTES] = "";
    char state[32] = "";

    text_append(call, sizeof call, "reading %s", lost->record.part);
    monitor_enter(monitor, call);
    const bool stated = sysfs_text(port, "state", state, sizeof state);
    if (monitor->book.samples == 1 && !strstr(state, "ACTIVE"))
        log_unknown(lost, false, "not active before the run");
    else if (monitor->book.samples == 1 || lost->ever_read) {
        /* INIT and ARMED only wait for the subnet manager; the link itself is up. */
        if (stated || errno == ENOENT)
            log_peak(lost, !stated || strstr(state, "DOWN"));
        else
            log_file_error(lost, "state");
        read_port_counters(monitor, port);
    }
}

static void node_open(struct health_monitor *monitor)
{
    struct node *const node = monitor->state;
    const struct sysfs_path dmi = sysfs_path(monitor->root.text, "sys/class/dmi/id");

    node->ports = sysfs_list(monitor->root.text, "sys/class/infiniband/*/ports/*");
    log_text_file(monitor_entry(monitor, READING_MODEL), dmi.text, "product_name");
    log_text_file(monitor_entry(monitor, READING_SERIAL), dmi.text, "product_serial");
    log_text_file(monitor_entry(monitor, READING_FIRMWARE), dmi.text, "bios_version");
    log_text_file(monitor_entry(monitor, READING_KERNEL), monitor->root.text,
                  "proc/sys/kernel/osrelease");
}

static void node_sample(struct health_monitor *monitor, bool under_load)
{
    const struct node *const node = monitor->state;

    (void)under_load;
    log_value(monitor_entry(monitor, READING_MONITOR), 1);
    monitor_enter(monitor, "reading EDAC counters");
    read_memory(monitor);

    monitor_enter(monitor, "reading PCIe AER counters");
    glob_t functions = sysfs_list(monitor->root.text, SYSFS_PCI_DEVICES "/*");
    for (size_t i = 0; i < functions.gl_pathc; i++)
        read_aer(monitor, functions.gl_pathv[i]);
    globfree(&functions);

    for (size_t i = 0; i < node->ports.gl_pathc; i++)
        read_port(monitor, node->ports.gl_pathv[i]);
}

static void node_close(struct health_monitor *monitor)
{
    struct node *const node = monitor->state;

    globfree(&node->ports);
}

const struct source node_source = {
    .kind = HEALTH_HOST,
    .state_bytes = sizeof(struct node),
    .open = node_open,
    .sample = node_sample,
    .close = node_close,
};
