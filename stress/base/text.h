/* Bounded text: building it piece by piece, and reading the kernel's small files. */
#ifndef PGSTRESS_BASE_TEXT_H
#define PGSTRESS_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Whether an array from another process is safe to read as a string. */
#define IS_TEXT(array) (memchr((array), '\0', sizeof(array)) != NULL)

/* Appends to the string in `buffer`, cutting what does not fit. */
void text_append(char *buffer, size_t capacity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Appends `item` to a list, after `separator` unless it is the first. */
void text_join(char *buffer, size_t capacity, const char *separator, const char *item);

/* Appends `word` so that a POSIX shell reads it back as one unchanged word. */
void text_append_quoted(char *buffer, size_t capacity, const char *word);

void text_copy(char *buffer, size_t capacity, const char *text);

/* Cuts white space off both ends, in place. */
char *text_trim(char *text);

/* Replaces control characters, so that outside text cannot drive a terminal. */
void text_make_printable(char *text);

/* Reads up to `capacity` - 1 bytes of `directory`/`name`. False if it cannot be read. */
bool text_read_file(const char *directory, const char *name, char *buffer, size_t capacity);

/* The decimal number on the first line that starts with `key`, as in "MemTotal:  16 kB". False,
 * leaving `number` alone, if there is no such line or no number follows the key. */
bool text_number_after(const char *text, const char *key, uint64_t *number);

#endif
