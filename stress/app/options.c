#include "stress/app/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "devices/health/judge.h"
#include "stress/app/values.h"
#include "stress/base/clock.h"
#include "stress/base/text.h"
#include "stress/workloads/workload.h"

#define DEFAULT_WINDOW 32
#define MAX_VALUE_BYTES 4096
#define FIRST_ROW 256 /* getopt's number for it: past all short options */

struct option_row {
    const char *name;
    const char *value; /* NULL for a switch */
    const char *help;
    value_reader *read;
    size_t field; /* where there is no reader: a switch's bool, or where text is kept as given */
};

#define FIELD(member) .field = offsetof(struct options, member)

static const struct option_row rows[] = {
    {"duration", "T", "time under load, once the memory is filled: 90s, 1h30m, 01:30:00, 2d [1m]",
     .read = read_duration},
    {"memory", "CAP",
     "cap on each GPU and on all host memory: 2G, 80%, host=4G,gpu=90% "
     "[host=90%,gpu=95%]",
     .read = read_memory},
    {"devices", "LIST", "host, cuda, hip, cuda:0, a UUID or a PCI address [auto]",
     .read = read_devices},
    {"expect", "LIST", "fail a node that has less: gpus=8,nics=8,memory=2T", .read = read_expect},
    {"require", "LIST",
     "rdma (a hardware provider), direct (RMA straight into GPU memory); "
     "without them the run is incomplete",
     .read = read_require},
    {"workers", "N", "workers on host memory [one for each NUMA node, two at least]",
     .read = read_workers},
    {"threads", "N", "threads in each of those [one for each of its CPUs]", .read = read_threads},
    {"workloads", "LIST", "see below [all that apply]", .read = read_workloads},
    {"provider", "NAME", "libfabric provider: shm, tcp, verbs, efa, cxi [the best found]",
     .read = read_provider},
    {"interface", "LIST", "NICs to use, as in mlx5_0,mlx5_1, or eth0 for tcp [all that are active]",
     .read = read_interface},
    {"put-size", "SIZE", "bytes in a put [mixed]", .read = read_put_size},
    {"window", "N", "puts, and atomics, that a worker has in flight [32]", .read = read_window},
    {"pin", "MODE", "dynamic: register pages as the puts go; static: once [dynamic]",
     .read = read_pin},
    {"inject", "LIST", "faults, as KIND[:RATE]; see below. RATE is a probability [0.01]",
     .read = read_inject},
    {"inject-on", "WHERE", "confine faults to a rank or a node [all]", .read = read_inject_on},
    {"seed", "N", "replays a run's choices and faults [random]", .read = read_seed},
    {"hang-timeout", "T", "no progress for this long is a hang [60s]", .read = read_hang_timeout},
    {"max-corrected", "N", "corrected memory errors an hour that a device may have [10]",
     .read = read_max_corrected},
    {"json", "FILE",
     "keep a report there; - is standard output, %h the node's name and %r the run's id",
     FIELD(json)},
    {"html", "FILE", "write a self-contained page there; %h and %r as for --json", FIELD(html)},
    {"ocp", "FILE", "stream Open Compute test and validation output 2.0 there", FIELD(ocp)},
    {"prometheus", "FILE", "keep a textfile for node_exporter up to date there", FIELD(prometheus)},
    {"count", "N", "measure: fetch-and-increments by each rank [25000]", .read = read_count},
    {"baseline", "PATH", "report: compare rates with these earlier reports", FIELD(baseline)},
    {"expect-nodes", "HOSTS",
     "report: name those of these nodes that left no report, as in gpu[001-500]",
     FIELD(expect_nodes)},
    {"failed", NULL, "report: print only the nodes to drain, as a Slurm host list",
     FIELD(list_failed)},
    {"not-passed", NULL, "report: the same for all nodes that did not pass",
     FIELD(list_not_passed)},
    {"node-name", "NAME", "what the report calls this node [its host name]",
     .read = read_node_name},
    {"fail-fast", NULL, "stop at the first finding", FIELD(fail_fast)},
    {"dry-run", NULL, "print the plan and stop", FIELD(dry_run)},
    {"quiet", NULL, "print only the summary", FIELD(quiet)},
    {"help", NULL, "print this", .read = NULL},
    {"version", NULL, "print the version", .read = NULL},
};

static size_t edit_distance(const char *typed, size_t length, const char *name)
{
    size_t row[32];
    const size_t width = strlen(name);

    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 1; i <= length; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= width; j++) {
            const size_t best =
                min_u64(diagonal + (typed[i - 1] != name[j - 1]), 1 + min_u64(row[j], row[j - 1]));

            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[width];
}

static enum status refuse_unknown(const char *argument, struct error *err)
{
    const char *const typed = argument + strspn(argument, "-");
    const size_t length = min_u64(strcspn(typed, "="), 64);
    const char *nearest = NULL;
    size_t least = 3;

    for (size_t i = 0; i < COUNT_OF(rows) && length > 0; i++) {
        const bool starts = strncmp(rows[i].name, typed, length) == 0;
        const size_t distance = starts ? 0 : edit_distance(typed, length, rows[i].name);

        if (distance < least) {
            least = distance;
            nearest = rows[i].name;
        }
    }
    return FAIL(err, STATUS_USAGE, "unknown option %.*s; %s%s%s",
                (int)(typed - argument + (ptrdiff_t)length), argument,
                nearest ? "did you mean --" : "pgstress --help lists them", nearest ? nearest : "",
                nearest ? "?" : "");
}

static enum status apply(const struct option_row *row, const char *given, struct options *options,
                         struct error *err)
{
    char *const field = (char *)options + row->field;
    char copy[MAX_VALUE_BYTES + 1];

    if (!row->value) {
        if (row->field)
            *(bool *)field = true;
        else
            options->command = strcmp(row->name, "help") == 0 ? COMMAND_HELP : COMMAND_VERSION;
        return STATUS_OK;
    }
    if (!given || strncmp(given, "--", 2) == 0 || !given[strspn(given, " \t\r\n")])
        return FAIL(err, STATUS_USAGE, "--%s needs a value: %s", row->name, row->help);
    if (strlen(given) > MAX_VALUE_BYTES)
        return FAIL(err, STATUS_USAGE, "--%s: a value has at most %d bytes", row->name,
                    MAX_VALUE_BYTES);
    if (!row->read) {
        memcpy(field, &given, sizeof given);
        return STATUS_OK;
    }
    text_copy(copy, sizeof copy, given);
    if (row->read(options, text_trim(copy), err) != STATUS_OK)
        return FAIL(err, STATUS_USAGE, "--%s=%.80s: %s", row->name, given, err->text);
    return STATUS_OK;
}

static enum status take_word(const char *word, struct options *options, struct error *err)
{
    static const char *const commands[] = {[COMMAND_SELFTEST] = "selftest",
                                           [COMMAND_INFO] = "info",
                                           [COMMAND_MEASURE] = "measure",
                                           [COMMAND_REPORT] = "report"};

    if (options->command == COMMAND_MEASURE || options->command == COMMAND_REPORT) {
        options->words[options->word_count++] = word;
        return STATUS_OK;
    }
    for (enum command i = COMMAND_SELFTEST; i <= COMMAND_REPORT; i++) {
        if (options->command == COMMAND_BURN_IN && strcmp(word, commands[i]) == 0) {
            options->command = i;
            return STATUS_OK;
        }
    }
    if (strcmp(word, "help") != 0)
        return FAIL(
            err, STATUS_USAGE,
            "unexpected '%.80s'; the subcommands are selftest, info, measure and report, options "
            "start with --, and lists have commas",
            word);
    options->command = COMMAND_HELP;
    return STATUS_OK;
}

/* getopt also takes the start of a name, which a later option could make ambiguous. */
static bool is_spelled_out(const char *argument, const struct option_row *row)
{
    return strcspn(argument, "=") == 2 + strlen(row->name);
}

static enum status take_option(int code, const char *argument, struct options *options,
                               struct error *err)
{
    const int number = code == ':' || code == '?' ? optopt : code;
    const struct option_row *const row = number >= FIRST_ROW ? &rows[number - FIRST_ROW] : NULL;

    if (code == 1)
        return take_word(argument, options, err);
    /* Help exits 0, which a mistyped -hang-timeout must not. */
    if (strcmp(argument, "-h") == 0 || strcmp(argument, "-help") == 0) {
        options->command = COMMAND_HELP;
        return STATUS_OK;
    }
    if (!row || !is_spelled_out(argument, row))
        return refuse_unknown(argument, err);
    if (code == '?')
        return FAIL(err, STATUS_USAGE, "--%s takes no value", row->name);
    return apply(row, code == ':' ? NULL : optarg, options, err);
}

enum status options_parse(int argc, char **argv, struct options *out, struct error *err)
{
    struct option known[COUNT_OF(rows) + 1] = {{0}};
    enum status status = STATUS_OK;

    *out = (struct options){
        .duration_ms = 60 * MS_PER_S,
        .window = DEFAULT_WINDOW,
        .seed = random_secret() >> 32,
        .hang_timeout_ms = 60 * MS_PER_S,
        .max_corrected = HEALTH_DEFAULT_MAX_CORRECTED,
        .words = calloc((size_t)argc + 1, sizeof *out->words),
    };
    if (!out->words)
        return FAIL_NO_HEAP(err);
    gethostname(out->node_name, sizeof out->node_name - 1);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        known[i] = (struct option){rows[i].name, rows[i].value ? required_argument : no_argument,
                                   NULL, FIRST_ROW + (int)i};
    optind = 0;
    for (int at = 1, code;
         status == STATUS_OK && (code = getopt_long(argc, argv, "-:", known, NULL)) != -1;
         at = optind) {
        status = take_option(code, argv[at], out, err);
        if (out->command == COMMAND_HELP || out->command == COMMAND_VERSION)
            return status;
    }
    while (status == STATUS_OK && optind < argc)
        status = take_word(argv[optind++], out, err);
    return status == STATUS_OK ? options_check(out, err) : status;
}

void options_release(struct options *options)
{
    free(options->words);
}

uint32_t options_workloads(const struct options *options)
{
    return options->workloads ? options->workloads : BIT(WORKLOAD_COUNT) - 1;
}

enum status options_allow_fault(const struct options *options, enum fault_kind kind,
                                struct error *err)
{
    const struct fault_row *const row = &fault_rows[kind];
    char needed[64] = "";

    for (enum workload_id id = 0; id < WORKLOAD_COUNT; id++) {
        if (row->needs & BIT(id))
            text_join(needed, sizeof needed, " or ", workloads[id]->name);
    }
    if (row->needs && !(row->needs & options_workloads(options)))
        return FAIL(err, STATUS_USAGE, "--inject=%s cannot apply: it needs %s among --workloads",
                    row->name, needed);
    if (row->needs_whole_words && options->put_bytes > 0 && options->put_bytes < WORD_BYTES)
        return FAIL(err, STATUS_USAGE, "--inject=%s cannot apply: it needs --put-size=8 or more",
                    row->name);
    if (row->needs_dynamic_pinning && options->static_pinning)
        return FAIL(err, STATUS_USAGE, "--inject=%s cannot apply: it needs --pin=dynamic",
                    row->name);
    return STATUS_OK;
}

enum status options_check(const struct options *options, struct error *err)
{
    const bool fabric = workloads_need_fabric(options_workloads(options));
    const bool gpus = device_names_may_mean(&options->devices, GPU_CUDA) ||
                      device_names_may_mean(&options->devices, GPU_HIP);
    bool injects = false;

    for (enum fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        injects |= options->inject.of[kind] > 0;
        if (options->inject.of[kind] > 0 && options_allow_fault(options, kind, err) != STATUS_OK)
            return STATUS_USAGE;
    }
    if (options->command == COMMAND_SELFTEST &&
        (injects || options->inject_on[0] || options->json || options->dry_run))
        return FAIL(err, STATUS_USAGE,
                    "selftest chooses its own faults and writes no report; leave "
                    "out --inject, --inject-on, --json and --dry-run");
    if (options->inject_on[0] && !injects)
        return FAIL(err, STATUS_USAGE, "--inject-on confines faults, so it needs --inject");
    if ((options->require_rdma || options->require_direct) && !fabric)
        return FAIL(err, STATUS_USAGE, "--require needs puts or atomics among --workloads");
    if (!gpus && (options->require_direct || (options->workloads & BIT(WORKLOAD_COPIES))))
        return FAIL(err, STATUS_USAGE, "%s needs a GPU, and --devices leaves them out",
                    options->require_direct ? "--require=direct" : "--workloads=copies");
    return STATUS_OK;
}

/* Wraps at 80 columns, under the start of the text. */
static void print_entry(FILE *out, const char *label, const char *text)
{
    const int indent = 22;
    const size_t width = 80 - (size_t)indent - 1;

    while (*text) {
        size_t length = min_u64(strlen(text), width);

        while (text[length] && text[length] != ' ')
            length--;
        fprintf(out, "  %-*s%.*s\n", indent - 2, label, (int)length, text);
        text += length + (text[length] == ' ');
        label = "";
    }
}

void options_print_help(FILE *out)
{
    fputs("Usage: pgstress [OPTION]...           burn in memory, GPUs and fabric\n"
          "       pgstress selftest [OPTION]...  show that each kind of error is caught\n\n"
          "Example: pgstress --duration=1h --inject=alloc --json=%h.json\n\n"
          "Options, with defaults in brackets:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char label[32] = "--";

        text_append(label, sizeof label, rows[i].value ? "%s=%s" : "%s", rows[i].name,
                    rows[i].value);
        print_entry(out, label, rows[i].help);
    }
    fputs("\nWorkloads:\n", out);
    for (enum workload_id id = 0; id < WORKLOAD_COUNT; id++)
        print_entry(out, workloads[id]->name, workloads[id]->summary);
    for (enum fault_kind kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        if (kind == 0 || fault_rows[kind].recoverable != fault_rows[kind - 1].recoverable)
            fputs(
                fault_rows[kind].recoverable
                    ? "\nFaults that a healthy node must pass (--inject=recoverable is all four):\n"
                    : "\nFaults that must make it fail:\n",
                out);
        print_entry(out, fault_rows[kind].name, fault_rows[kind].summary);
    }
    fputs("\nExit status: 0 pass, 1 pgstress's own error, 2 bad usage, 3 incomplete, 4 fail.\n",
          out);
}
