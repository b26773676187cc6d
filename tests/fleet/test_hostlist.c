#include <stdlib.h>
#include <string.h>

#include "stress/base/text.h"
#include "stress/base/util.h"
#include "stress/fleet/hostlist.h"
#include "tests/support/suite.h"

static void assert_refused(const char *text, const char *cause)
{
    struct hostlist list;
    struct error err = {""};

    ck_assert_int_eq(hostlist_parse(text, &list, &err), STATUS_USAGE);
    ck_assert_msg(strstr(err.text, cause), "%.80s: %s", text, err.text);
    ck_assert_uint_eq(list.count, 0);
}

START_TEST(lists_expand_and_fold_as_in_slurm)
{
    /* As typed, expanded, and folded again. */
    static const char *const forms[][3] = {
        {"n1", "n1", "n1"},
        {"gpu[008-011]", "gpu008 gpu009 gpu010 gpu011", "gpu[008-011]"},
        {"n[9-11,1]", "n9 n10 n11 n1", "n[1,9-11]"},
        {"r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2", "r1n[1-2],r2n[1-2]"},
        {"n[1-2]-ib.x", "n1-ib.x n2-ib.x", "n1-ib.x,n2-ib.x"},
        {" b2,\r\nb1 a, n[ 1 - 2 ],\n", "b2 b1 a n1 n2", "a,b[1-2],n[1-2]"},
        {"n1,n01,n1,n02", "n1 n01 n1 n02", "n[1,01-02]"},
        {"7,8", "7 8", "7,8"},
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct hostlist list;
        struct error err;
        const char *names[8];
        char expanded[128] = "";

        ck_assert_int_eq(hostlist_parse(forms[i][0], &list, &err), STATUS_OK);
        ck_assert_uint_le(list.count, COUNT_OF(names));
        for (size_t j = 0; j < list.count; j++) {
            names[j] = list.names[j];
            text_join(expanded, sizeof expanded, " ", names[j]);
        }
        ck_assert_str_eq(expanded, forms[i][1]);

        char *const folded = hostlist_format(names, list.count);
        ck_assert_str_eq(folded, forms[i][2]);
        free(folded);
        hostlist_release(&list);
    }
}
END_TEST

START_TEST(a_malformed_list_is_refused_with_the_place)
{
    assert_refused(" ,", "it names no node");
    assert_refused("n[1-2", "expected a comma or ] at the end");
    assert_refused("n[]", "expected a number at \"]\"");
    assert_refused("n[[1]]", "expected a number at \"[1]]\"");
    assert_refused("n[5-1]", "runs backwards");
    assert_refused("n1;reboot", "at \";reboot\"");
    assert_refused("n[1234567890123456789]", "at most 18 digits");
}
END_TEST

START_TEST(the_limits_are_exact)
{
    char *const text = calloc(MAX_HOSTLIST_BYTES + 2, 1);
    struct hostlist list;
    struct error err;

    ck_assert_int_eq(hostlist_parse("r[1-256]n[1-256]", &list, &err), STATUS_OK);
    ck_assert_uint_eq(list.count, MAX_HOSTS);
    hostlist_release(&list);
    assert_refused("r[1-256]n[1-256],x", "more than 65536 names");
    assert_refused("a[0-999]b[0-999]c[0-999]d[0-999]", "more than 65536 names");
    memset(text, 'n', NODE_NAME_BYTES);
    assert_refused(text, "longer than 127 bytes");
    memset(text + NODE_NAME_BYTES - 1, ' ', MAX_HOSTLIST_BYTES - NODE_NAME_BYTES + 1);
    ck_assert_int_eq(hostlist_parse(text, &list, &err), STATUS_OK);
    hostlist_release(&list);
    text[MAX_HOSTLIST_BYTES] = ' ';
    assert_refused(text, "longer than 100000 bytes");
    free(text);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, lists_expand_and_fold_as_in_slurm);
    tcase_add_test(tests, a_malformed_list_is_refused_with_the_place);
    tcase_add_test(tests, the_limits_are_exact);
}
