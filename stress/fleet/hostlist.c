#include "stress/fleet/hostlist.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stress/base/util.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-"
#define SPACES " \t\r\n"
#define MAX_DIGITS 18

/* The names from `first` on belong to the entry that is being read, and are still growing. */
struct parser {
    const char *at;
    struct hostlist *list;
    size_t first;
    size_t capacity;
    struct error *err;
};

struct range {
    uint64_t low;
    uint64_t high;
    int width;
};

static enum status refuse(const struct parser *parser, const char *wanted)
{
    if (!*parser->at)
        return FAIL(parser->err, STATUS_USAGE, "expected %s at the end", wanted);
    return FAIL(parser->err, STATUS_USAGE, "expected %s at \"%.24s\"", wanted, parser->at);
}

static enum status reserve(struct parser *parser, uint64_t count)
{
    if (count > MAX_HOSTS)
        return FAIL(parser->err, STATUS_USAGE, "it has more than %d names", MAX_HOSTS);
    if (count <= parser->capacity)
        return STATUS_OK;

    void *const names = reallocarray(parser->list->names, 2 * count, NODE_NAME_BYTES);
    if (!names)
        return FAIL_NO_HEAP(parser->err);
    parser->list->names = names;
    parser->capacity = 2 * count;
    return STATUS_OK;
}

static enum status extend(struct parser *parser, size_t index, const char *text, size_t length)
{
    char *const name = parser->list->names[index];

    if (strlen(name) + length >= NODE_NAME_BYTES)
        return FAIL(parser->err, STATUS_USAGE, "a name is longer than %d bytes",
                    NODE_NAME_BYTES - 1);
    strncat(name, text, length);
    return STATUS_OK;
}

static enum status read_number(struct parser *parser, uint64_t *number, int *width)
{
    parser->at += strspn(parser->at, SPACES);

    const size_t length = strspn(parser->at, DIGITS);
    if (length == 0 || length > MAX_DIGITS)
        return refuse(parser, length ? "a number of at most 18 digits" : "a number");
    *number = strtoull(parser->at, NULL, 10);
    *width = (int)length;
    parser->at += length;
    parser->at += strspn(parser->at, SPACES);
    return STATUS_OK;
}

/* The first number's digits give the padding, as in Slurm. */
static enum status read_range(struct parser *parser, struct range *range)
{
    enum status status = read_number(parser, &range->low, &range->width);
    int width = 0;

    range->high = range->low;
    if (status == STATUS_OK && *parser->at == '-') {
        parser->at++;
        status = read_number(parser, &range->high, &width);
    }
    if (status == STATUS_OK && range->high < range->low)
        return FAIL(parser->err, STATUS_USAGE, "the range %" PRIu64 "-%" PRIu64 " runs backwards",
                    range->low, range->high);
    return status;
}

/* Adds each of the `stems` with each number of the range. */
static enum status multiply(struct parser *parser, const struct hostlist *stems,
                            const struct range *range)
{
    struct hostlist *const list = parser->list;
    const uint64_t numbers = min_u64(range->high - range->low, MAX_HOSTS) + 1;
    enum status status = reserve(parser, list->count + numbers * stems->count);

    for (size_t i = 0; i < numbers * stems->count && status == STATUS_OK; i++) {
        char digits[24];

        snprintf(digits, sizeof digits, "%0*" PRIu64, range->width, range->low + i % numbers);
        memcpy(list->names[list->count], stems->names[i / numbers], NODE_NAME_BYTES);
        status = extend(parser, list->count++, digits, strlen(digits));
    }
    return status;
}

static enum status read_bracket(struct parser *parser)
{
    struct hostlist *const list = parser->list;
    const size_t count = list->count - parser->first;
    struct hostlist stems = {count, calloc(count + 1, NODE_NAME_BYTES)};
    enum status status = STATUS_OK;

    if (!stems.names)
        return FAIL_NO_HEAP(parser->err);
    memcpy(stems.names, list->names[parser->first], count * NODE_NAME_BYTES);
    list->count = parser->first;
    do {
        struct range range = {0};

        parser->at++;
        status = read_range(parser, &range);
        if (status == STATUS_OK)
            status = multiply(parser, &stems, &range);
    } while (status == STATUS_OK && *parser->at == ',');
    hostlist_release(&stems);
    if (status == STATUS_OK && *parser->at != ']')
        return refuse(parser, "a comma or ]");
    parser->at += status == STATUS_OK;
    return status;
}

static enum status read_entry(struct parser *parser)
{
    struct hostlist *const list = parser->list;
    enum status status = reserve(parser, list->count + 1);

    if (status != STATUS_OK)
        return status;
    parser->first = list->count;
    list->names[list->count++][0] = '\0';
    while (status == STATUS_OK && !strchr("," SPACES, *parser->at)) {
        const size_t length = strspn(parser->at, NAME_CHARACTERS);

        for (size_t i = parser->first; i < list->count && status == STATUS_OK; i++)
            status = extend(parser, i, parser->at, length);
        parser->at += length;
        if (length == 0)
            status = *parser->at == '[' ? read_bracket(parser)
                                        : refuse(parser, "a letter, a digit, one of . _ - or a [");
    }
    return status;
}

enum status hostlist_parse(const char *text, struct hostlist *out, struct error *err)
{
    struct parser parser = {.at = text, .list = out, .err = err};
    enum status status = STATUS_OK;

    *out = (struct hostlist){0};
    if (strlen(text) > MAX_HOSTLIST_BYTES)
        return FAIL(err, STATUS_USAGE, "it is longer than %d bytes", MAX_HOSTLIST_BYTES);
    while (status == STATUS_OK && *(parser.at += strspn(parser.at, "," SPACES)))
        status = read_entry(&parser);
    if (status == STATUS_OK && out->count == 0)
        status = FAIL(err, STATUS_USAGE, "it names no node");
    if (status != STATUS_OK)
        hostlist_release(out);
    return status;
}

void hostlist_release(struct hostlist *list)
{
    free(list->names);
    *list = (struct hostlist){0};
}

bool hostlist_can_hold(const char *name)
{
    /* To scontrol, ALL is every node of the cluster. */
    return name[0] && name[0] != '-' && !name[strspn(name, NAME_CHARACTERS)] &&
           strlen(name) < NODE_NAME_BYTES && strcasecmp(name, "ALL") != 0;
}

/* The length before the number that ends the name, or all of it. */
static size_t stem_of(const char *name)
{
    const size_t length = strlen(name);
    size_t stem = length;

    while (stem > 0 && isdigit((unsigned char)name[stem - 1]))
        stem--;
    return stem == 0 || length - stem > MAX_DIGITS ? length : stem;
}

static int compare_names(const void *left, const void *right)
{
    const char *const a = *(const char *const *)left;
    const char *const b = *(const char *const *)right;
    const int stems = strncmp(a, b, min_u64(stem_of(a), stem_of(b)));

    if (stems != 0)
        return stems;
    if (stem_of(a) != stem_of(b))
        return stem_of(a) < stem_of(b) ? -1 : 1;
    if (strlen(a) != strlen(b))
        return strlen(a) < strlen(b) ? -1 : 1;
    return strcmp(a, b);
}

static bool share_a_bracket(const char *a, const char *b)
{
    const size_t stem = stem_of(a);

    return a[stem] && stem_of(b) == stem && b[stem] && strncmp(a, b, stem) == 0;
}

/* Whether `number` is what a range that begins with `first` has after so many `steps`. */
static bool continues(const char *first, size_t steps, const char *number)
{
    char next[24];

    snprintf(next, sizeof next, "%0*llu", (int)strlen(first), strtoull(first, NULL, 10) + steps);
    return strcmp(next, number) == 0;
}

static void print_bracket(FILE *out, const char *const *names, size_t count)
{
    const size_t stem = stem_of(names[0]);

    fprintf(out, "%.*s", (int)stem, names[0]);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && continues(names[first] + stem, end - first, names[end] + stem))
            end++;
        fprintf(out, "%c%s", first ? ',' : '[', names[first] + stem);
        if (end - first > 1)
            fprintf(out, "-%s", names[end - 1] + stem);
    }
    fputc(']', out);
}

char *hostlist_format(const char **names, size_t count)
{
    const char **const held = calloc(count + 1, sizeof *held);
    char *text = NULL;
    size_t bytes = 0;
    size_t kept = 0;
    FILE *const out = held ? open_memstream(&text, &bytes) : NULL;

    if (!out) {
        free(held);
        return NULL;
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (hostlist_can_hold(names[i]) && (i == 0 || strcmp(names[i - 1], names[i]) != 0))
            held[kept++] = names[i];
    }
    for (size_t first = 0, end = 1; first < kept; first = end++) {
        while (end < kept && share_a_bracket(held[first], held[end]))
            end++;
        fputs(first ? "," : "", out);
        if (end - first > 1)
            print_bracket(out, held + first, end - first);
        else
            fputs(held[first], out);
    }
    free(held);
    if (fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}
