#include "stress/base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void text_append(char *buffer, size_t capacity, const char *format, ...)
{
    const size_t used = strlen(buffer);
    va_list args;

    va_start(args, format);
    vsnprintf(buffer + used, capacity - used, format, args);
    va_end(args);
}

void text_join(char *buffer, size_t capacity, const char *separator, const char *item)
{
    text_append(buffer, capacity, "%s%s", buffer[0] ? separator : "", item);
}

void text_append_quoted(char *buffer, size_t capacity, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/%@";

    if (word[0] && strspn(word, plain) == strlen(word)) {
        text_append(buffer, capacity, "%s", word);
        return;
    }
    text_append(buffer, capacity, "'");
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            text_append(buffer, capacity, "'\\''");
        else
            text_append(buffer, capacity, "%c", *at);
    }
    text_append(buffer, capacity, "'");
}

void text_copy(char *buffer, size_t capacity, const char *text)
{
    buffer[0] = '\0';
    text_append(buffer, capacity, "%s", text);
}

char *text_trim(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

void text_make_printable(char *text)
{
    for (; *text; text++) {
        /* U+0080 to U+009F are controls too. */
        if ((unsigned char)text[0] == 0xc2 && ((unsigned char)text[1] & 0xe0) == 0x80)
            text[0] = text[1] = '?';
        if (iscntrl((unsigned char)*text))
            *text = '?';
    }
}

bool text_read_file(const char *directory, const char *name, char *buffer, size_t capacity)
{
    char path[PATH_MAX] = "";

    text_append(path, sizeof path, "%s/%s", directory, name);
    FILE *const file = fopen(path, "re");
    if (!file)
        return false;
    buffer[fread(buffer, 1, capacity - 1, file)] = '\0';
    const bool read = !ferror(file);
    fclose(file);
    return read;
}

bool text_number_after(const char *text, const char *key, uint64_t *number)
{
    const size_t length = strlen(key);

    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) != 0)
            continue;
        const char *const digits = line + length + strspn(line + length, " \t");
        if (!isdigit((unsigned char)*digits))
            return false;
        *number = strtoull(digits, NULL, 10);
        return true;
    }
    return false;
}
