#include "stress/fleet/sift.h"

#include <ctype.h>
#include <string.h>

#include "stress/base/util.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Members of these names are cut out at any depth. A name that is missing here only costs time. */
static const char unused[][20] = {
    "abandoned", "atomics_memory", "blocks",     "copy_peer",       "covered_bytes",
    "drivers",   "firmware",       "health",     "held_bytes",      "min_us",
    "p99_us",    "patterns",       "peak_bytes", "peak_open_bytes", "peak_pinned_bytes",
    "pid",       "pinning",        "refusals",   "remarks",         "replay",
    "rma_path",  "routes",         "runtime",    "schedule",        "set_aside_bytes",
    "variants",
};

struct sieve {
    const char *at;
    char *out; /* never ahead of `at` */
    size_t line;
    size_t values;
    bool with_series;
    bool too_deep;
};

static void skip_space(struct sieve *sieve)
{
    const char *at = sieve->at;

    for (; *at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'; at++)
        sieve->line += *at == '\n';
    sieve->at = at;
}

static void pass_to(struct sieve *sieve, const char *end, bool keep)
{
    if (keep) {
        memmove(sieve->out, sieve->at, (size_t)(end - sieve->at));
        sieve->out += end - sieve->at;
    }
    sieve->at = end;
}

static bool pass_mark(struct sieve *sieve, char mark, bool keep)
{
    skip_space(sieve);
    if (*sieve->at != mark)
        return false;
    pass_to(sieve, sieve->at + 1, keep);
    return true;
}

static bool pass_string(struct sieve *sieve, bool keep)
{
    const char *end = sieve->at + 1;

    if (*sieve->at != '"')
        return false;
    while (*end != '"' && (unsigned char)*end >= ' ')
        end += end[0] == '\\' && end[1] ? 2 : 1;

    const bool closed = *end == '"';
    pass_to(sieve, end + closed, keep);
    return closed;
}

static bool pass_word(struct sieve *sieve, const char *word, bool keep)
{
    const char *end = sieve->at;

    for (; *word && *end == *word; word++)
        end++;
    pass_to(sieve, end, keep);
    return !*word;
}

static bool pass_number(struct sieve *sieve, bool keep)
{
    const char *end = sieve->at;

    while ((*end >= '0' && *end <= '9') || *end == '.' || *end == '-' || *end == '+' ||
           *end == 'e' || *end == 'E')
        end++;

    const bool ends_well = end > sieve->at && isdigit((unsigned char)end[-1]);
    pass_to(sieve, end, keep);
    return ends_well;
}

static bool is_unused(const struct sieve *sieve, const char *key, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(unused) && length < sizeof unused[0]; i++) {
        if (unused[i][0] == key[0] && !unused[i][length] && memcmp(unused[i], key, length) == 0)
            return true;
    }
    return !sieve->with_series && length == strlen("series") && memcmp(key, "series", length) == 0;
}

/* Passes a key and its colon, and takes the key back if the member is not to be kept after all. */
static bool pass_key(struct sieve *sieve, bool *keep)
{
    char *const key = sieve->out;

    skip_space(sieve);
    if (!pass_string(sieve, *keep))
        return false;
    if (*keep && is_unused(sieve, key + 1, (size_t)(sieve->out - key) - 2)) {
        *keep = false;
        sieve->out = key - (key[-1] == ',');
    }
    return pass_mark(sieve, ':', *keep);
}

static bool pass_value(struct sieve *sieve, int depth, bool keep);

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_REPORT_DEPTH */
static bool pass_members(struct sieve *sieve, char closer, int depth, bool keep)
{
    sieve->too_deep = depth > MAX_REPORT_DEPTH;
    if (sieve->too_deep)
        return false;
    pass_to(sieve, sieve->at + 1, keep);
    if (pass_mark(sieve, closer, keep))
        return true;

    const char *const first = sieve->out;
    do {
        bool keep_member = keep;

        if ((closer == '}' && !pass_key(sieve, &keep_member)) ||
            !pass_value(sieve, depth, keep_member))
            return false;
    } while (pass_mark(sieve, ',', keep && sieve->out > first));
    return pass_mark(sieve, closer, keep);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_REPORT_DEPTH */
static bool pass_value(struct sieve *sieve, int depth, bool keep)
{
    sieve->values += keep;
    if (sieve->values > MAX_REPORT_VALUES)
        return false;
    skip_space(sieve);
    switch (*sieve->at) {
    case '{':
        return pass_members(sieve, '}', depth + 1, keep);
    case '[':
        return pass_members(sieve, ']', depth + 1, keep);
    case '"':
        return pass_string(sieve, keep);
    case 't':
        return pass_word(sieve, "true", keep);
    case 'f':
        return pass_word(sieve, "false", keep);
    case 'n':
        return pass_word(sieve, "null", keep);
    default:
        return pass_number(sieve, keep);
    }
}

const char *sift_start(const char *text)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    return text + strspn(text, " \t\r\n");
}

static bool sift(char *text, size_t *length, bool with_series, struct error *cause)
{
    const char *const end = text + *length;
    struct sieve sieve = {sift_start(text), text, 1, .with_series = with_series};

    if (sieve.at == end) {
        error_format(cause, "it is empty");
        return false;
    }
    if (*sieve.at != '{' && *sieve.at != '[') {
        error_format(cause, "it is not a pgstress report: %s",
                     (unsigned char)*text >= 0xfe ? "it is UTF-16, and JSON is UTF-8" : "not JSON");
        return false;
    }

    const bool whole = pass_value(&sieve, 0, true);
    if (whole)
        skip_space(&sieve);
    if (sieve.too_deep)
        error_format(cause, "it is nested deeper than the limit of %d", MAX_REPORT_DEPTH);
    else if (sieve.values > MAX_REPORT_VALUES)
        error_format(cause, "it has more values than the limit of %d", MAX_REPORT_VALUES);
    else if (sieve.at != end && whole)
        error_format(cause, "more follows the report at line %zu; a file holds one", sieve.line);
    else if (sieve.at != end)
        error_format(cause, "it is not valid JSON at line %zu", sieve.line);
    else if (!whole)
        error_format(cause, "it is truncated after %zu bytes", *length);
    *length = (size_t)(sieve.out - text);
    return whole && sieve.at == end;
}

json_t *sift_report(char *text, size_t length, bool with_series, struct error *cause)
{
    json_error_t error;

    if (!sift(text, &length, with_series, cause))
        return NULL;

    json_t *const report =
        json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    if (!report)
        error_format(cause, "it is not valid JSON: %s", error.text);
    return report;
}
