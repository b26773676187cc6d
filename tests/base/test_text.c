#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stress/base/text.h"
#include "stress/base/util.h"
#include "tests/support/suite.h"

START_TEST(appending_cuts_at_the_capacity)
{
    char text[] = "\0.......beyond";

    text_append(text, 8, "%d-", 123);
    ck_assert_str_eq(text, "123-");
    text_append(text, 8, "%s", "abcdef");
    text_append(text, 8, "more");
    ck_assert_str_eq(text, "123-abc");
    ck_assert_str_eq(text + 8, "beyond");
}
END_TEST

START_TEST(copying_replaces_and_cuts)
{
    char text[4] = "old";

    text_copy(text, sizeof text, "%s%n");
    ck_assert_str_eq(text, "%s%");
}
END_TEST

START_TEST(joining_separates_only_between_items)
{
    char text[32] = "";

    text_join(text, sizeof text, ", ", "alloc");
    ck_assert_str_eq(text, "alloc");
    text_join(text, sizeof text, ", ", "puts");
    ck_assert_str_eq(text, "alloc, puts");
}
END_TEST

START_TEST(a_word_is_quoted_if_a_shell_would_change_it)
{
    static const char *const pairs[][2] = {
        {"--memory=host=90%,gpu=4G", "--memory=host=90%,gpu=4G"},
        {"", "''"},
        {"a b", "'a b'"},
        {"it's", "'it'\\''s'"},
        {"$HOME", "'$HOME'"},
        {"*", "'*'"},
        {"~", "'~'"},
        {"a;b", "'a;b'"},
        {"a\nb", "'a\nb'"},
    };

    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        char text[64] = "";

        text_append_quoted(text, sizeof text, pairs[i][0]);
        ck_assert_str_eq(text, pairs[i][1]);
    }
}
END_TEST

START_TEST(trimming_keeps_inner_blanks)
{
    char padded[] = " \t a b\r\n";
    char blank[] = " \n";
    char empty[] = "";

    ck_assert_str_eq(text_trim(padded), "a b");
    ck_assert_str_eq(text_trim(blank), "");
    ck_assert_str_eq(text_trim(empty), "");
}
END_TEST

START_TEST(control_characters_are_replaced_and_utf8_is_kept)
{
    char text[] = "\033[2Ja\n\177 5 µs";

    text_make_printable(text);
    ck_assert_str_eq(text, "?[2Ja?? 5 µs");
}
END_TEST

START_TEST(a_file_is_read_as_far_as_it_fits)
{
    char name[] = "text-XXXXXX";
    char whole[16] = "";
    char part[4] = "";
    const int file = mkstemp(name);

    ck_assert_int_ge(file, 0);
    ck_assert_int_eq(dprintf(file, "12345\n"), 6);
    close(file);
    const bool read = text_read_file(".", name, whole, sizeof whole) &&
                      text_read_file(".", name, part, sizeof part);
    unlink(name);
    ck_assert(read);
    ck_assert_str_eq(whole, "12345\n");
    ck_assert_str_eq(part, "123");
    ck_assert(!text_read_file(".", name, whole, sizeof whole));
    ck_assert(!text_read_file(".", ".", whole, sizeof whole));
}
END_TEST

START_TEST(a_key_counts_at_the_start_of_a_line_and_its_number_on_that_line)
{
    static const char file[] =
        "inactive_file 7\nactive_file 9\n\nVmSwap:\t  12 kB\nue:\n3\nce: -1\n";
    uint64_t number = 0;

    ck_assert(text_number_after(file, "active_file ", &number) && number == 9);
    ck_assert(text_number_after("40\n", "", &number) && number == 40);
    ck_assert(text_number_after(file, "VmSwap:", &number) && number == 12);
    ck_assert(!text_number_after(file, "ue:", &number));
    ck_assert(!text_number_after(file, "ce:", &number));
    ck_assert(!text_number_after(file, "de:", &number));
    ck_assert(!text_number_after("max\n", "", &number));
    ck_assert_uint_eq(number, 12);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_key_counts_at_the_start_of_a_line_and_its_number_on_that_line);
    tcase_add_test(tests, appending_cuts_at_the_capacity);
    tcase_add_test(tests, copying_replaces_and_cuts);
    tcase_add_test(tests, joining_separates_only_between_items);
    tcase_add_test(tests, a_word_is_quoted_if_a_shell_would_change_it);
    tcase_add_test(tests, trimming_keeps_inner_blanks);
    tcase_add_test(tests, control_characters_are_replaced_and_utf8_is_kept);
    tcase_add_test(tests, a_file_is_read_as_far_as_it_fits);
}
