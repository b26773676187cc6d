#include "stress/result/hardware/expect.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "stress/base/units.h"
#include "stress/result/result.h"

#define REFUSE(...) FAIL(err, STATUS_USAGE, __VA_ARGS__)

#define GBIT UINT64_C(1000000000)

enum form {
    FORM_COUNT,
    FORM_SIZE,
    FORM_RATE,
    FORM_LINK,
    FORM_VERSION,
};

static const struct {
    const char *name;
    enum form form;
    const char *example;
} keys[EXPECT_KEY_COUNT] = {
    [EXPECT_GPUS] = {"gpus", FORM_COUNT, "a number, as in gpus=8"},
    [EXPECT_NICS] = {"nics", FORM_COUNT, "a number, as in nics=8"},
    [EXPECT_MEMORY] = {"memory", FORM_SIZE, "a size with its unit, as in memory=2T"},
    [EXPECT_DIMMS] = {"dimms", FORM_COUNT, "a number, as in dimms=32"},
    [EXPECT_GPU_MEMORY] = {"gpu-memory", FORM_SIZE, "a size with its unit, as in gpu-memory=80G"},
    [EXPECT_NIC_RATE] = {"nic-rate", FORM_RATE, "Gb/s, as in nic-rate=400"},
    [EXPECT_PCIE] = {"pcie", FORM_LINK, "a generation and lanes, as in pcie=5x16"},
    [EXPECT_NIC_PCIE] = {"nic-pcie", FORM_LINK, "a generation and lanes, as in nic-pcie=4x16"},
    [EXPECT_DRIVER] = {"driver", FORM_VERSION, "a version, as in driver=580.65.06"},
    [EXPECT_VBIOS] = {"vbios", FORM_VERSION, "a version, as in vbios=96.00.99.00.01"},
    [EXPECT_NIC_FIRMWARE] = {"nic-firmware", FORM_VERSION,
                             "a version, as in nic-firmware=28.40.1000"},
    [EXPECT_BIOS] = {"bios", FORM_VERSION, "a version, as in bios=2.1.3"},
};

const char *expect_key_name(enum expect_key key)
{
    return keys[key].name;
}

/* Case, _ for - and a plural's s make no difference. */
static enum expect_key key_named(char *name)
{
    enum expect_key key = 0;
    const size_t length = strlen(name);

    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    while (key < EXPECT_KEY_COUNT &&
           (strncasecmp(name, keys[key].name, length) != 0 ||
            strlen(keys[key].name) > length + (keys[key].form == FORM_COUNT)))
        key++;
    return key;
}

/* GB/s is refused: those are bytes. */
static bool parse_port_rate(const char *text, uint64_t *bits_per_second)
{
    static const char *const units[] = {"",       "G",    "g",    "Gb",   "Gb/s",
                                        "Gb/sec", "Gbps", "gbps", "Gbit", "Gbit/s"};
    char *unit = NULL;
    const double rate = strtod(text, &unit);

    unit += strspn(unit, " ");
    for (size_t i = 0; i < COUNT_OF(units) && rate >= 0.001 && rate <= 100000; i++) {
        if (strcmp(unit, units[i]) == 0) {
            *bits_per_second = (uint64_t)round(rate * (double)GBIT);
            return true;
        }
    }
    return false;
}

static bool parse_link(const char *text, uint64_t *amount)
{
    char *end = NULL;
    const uint64_t generation = strtoull(text + (strncasecmp(text, "gen", 3) ? 0 : 3), &end, 10);
    uint64_t lanes = 0;

    end += strncmp(end, ".0", 2) ? 0 : 2;
    end += strspn(end, " ");
    if (generation < 1 || generation > 8 || (*end != 'x' && *end != 'X') ||
        !parse_count(end + 1 + strspn(end + 1, " "), &lanes) || lanes < 1 || lanes > 32 ||
        lanes != floor_power_of_two(lanes))
        return false;
    *amount = generation * PCIE_RADIX + lanes;
    return true;
}

static bool parse_amount(enum form form, const char *text, uint64_t *amount)
{
    /* Any node would meet memory=512, which was not meant as bytes. */
    if (form == FORM_SIZE)
        return parse_size(text, amount) && *amount >= MIB;
    if (form == FORM_RATE)
        return parse_port_rate(text, amount);
    return form == FORM_LINK ? parse_link(text, amount) : parse_count(text, amount);
}

enum status expect_read(struct expectation *expect, const char *item, struct error *err)
{
    struct expect_text copy;
    char names[160] = "";

    text_copy(copy.text, sizeof copy.text, item);

    char *value = copy.text;
    const enum expect_key key = key_named(text_trim(strsep(&value, "=")));
    for (enum expect_key i = 0; i < EXPECT_KEY_COUNT; i++)
        text_join(names, sizeof names, ", ", keys[i].name);
    if (key == EXPECT_KEY_COUNT)
        return REFUSE("'%.64s' is not known; give any of %s, as in gpus=8,nics=8,memory=2T",
                      copy.text, names);
    value = value ? text_trim(value) : NULL;
    if (!value || (key < EXPECT_DRIVER ? !parse_amount(keys[key].form, value, &expect->amounts[key])
                                       : !value[strspn(value, "| ")]))
        return REFUSE("%s takes %s", keys[key].name, keys[key].example);
    if (key < EXPECT_DRIVER)
        return STATUS_OK;
    if (strlen(value) >= sizeof *expect->versions)
        return REFUSE("%s takes at most %zu bytes", keys[key].name, sizeof *expect->versions - 1);
    if (strpbrk(value, "*<>="))
        return REFUSE("%s takes whole versions, separated by |; separate items with commas",
                      keys[key].name);
    text_make_printable(value);
    text_copy(expect->versions[key - EXPECT_DRIVER], sizeof *expect->versions, value);
    return STATUS_OK;
}

struct expect_text expect_show(enum expect_key key, uint64_t amount)
{
    struct expect_text shown = {""};

    if (keys[key].form == FORM_SIZE)
        SAY(&shown, "%s", show_exact_size(amount).text);
    else if (keys[key].form == FORM_RATE)
        SAY(&shown, "%.9g", (double)amount / (double)GBIT);
    else if (keys[key].form == FORM_LINK)
        SAY(&shown, "%" PRIu64 "x%" PRIu64, amount / PCIE_RADIX, amount % PCIE_RADIX);
    else
        SAY(&shown, "%" PRIu64, amount);
    return shown;
}

bool is_expected(const struct expectation *expect, enum expect_key key)
{
    return key < EXPECT_DRIVER ? expect->amounts[key] > 0
                               : expect->versions[key - EXPECT_DRIVER][0] != '\0';
}

struct expect_text expect_write(const struct expectation *expect)
{
    struct expect_text list = {""};

    for (enum expect_key key = 0; key < EXPECT_KEY_COUNT; key++) {
        if (is_expected(expect, key))
            SAY(&list, "%s%s=%s", list.text[0] ? "," : "", keys[key].name,
                key < EXPECT_DRIVER ? expect_show(key, expect->amounts[key]).text
                                    : expect->versions[key - EXPECT_DRIVER]);
    }
    return list;
}

enum status expect_read_min_rate(struct expectation *expect, const char *item, struct error *err)
{
    struct expect_text copy;
    enum path_kind kind = 0;

    text_copy(copy.text, sizeof copy.text, item);

    char *value = copy.text;
    const char *const name = text_trim(strsep(&value, "="));
    while (kind < PATH_KIND_COUNT && strcasecmp(name, path_kind_name(kind)) != 0)
        kind++;
    if (kind == PATH_KIND_COUNT || !value)
        return REFUSE("give any of host, gpu, pcie, peer and nic, as in host=300GB/s,nic=380Gb/s");
    if (!parse_rate(text_trim(value), &expect->min_rates[kind]))
        return REFUSE(
            "'%.64s' is no rate, is out of range or is ambiguous: give a number above 0, with GB/s "
            "for decimal bytes, GiB/s for binary ones or Gb/s for bits",
            text_trim(value));
    return STATUS_OK;
}

struct expect_text expect_write_min_rates(const struct expectation *expect)
{
    struct expect_text list = {""};

    for (enum path_kind kind = 0; kind < PATH_KIND_COUNT; kind++) {
        struct shown rate = show_path_rate(kind, expect->min_rates[kind], 15);
        char *unit = rate.text;

        strsep(&unit, " ");
        if (expect->min_rates[kind] > 0)
            SAY(&list, "%s%s=%s%s", list.text[0] ? "," : "", path_kind_name(kind), rate.text, unit);
    }
    return list;
}
