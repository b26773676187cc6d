/* Holds pgstress's own declarations of PMIx against the library's header. */
#include "fabric/launcher_pmix_api.h"
#include "tests/e2e/harness.h"

#ifdef HAVE_PMIX_HEADER
#include <pmix.h>

#define assert_same_field(ours, theirs, field)                                                     \
    do {                                                                                           \
        ck_assert_uint_eq(offsetof(ours, field), offsetof(theirs, field));                         \
        ck_assert_uint_eq(sizeof((ours *)NULL)->field, sizeof((theirs *)NULL)->field);             \
    } while (0)

START_TEST(declarations_match_the_header)
{
    ck_assert_uint_eq(sizeof(struct px_proc), sizeof(pmix_proc_t));
    assert_same_field(struct px_proc, pmix_proc_t, nspace);
    assert_same_field(struct px_proc, pmix_proc_t, rank);
    ck_assert_uint_eq(sizeof(struct px_value), sizeof(pmix_value_t));
    assert_same_field(struct px_value, pmix_value_t, type);
    assert_same_field(struct px_value, pmix_value_t, data.flag);
    assert_same_field(struct px_value, pmix_value_t, data.uint32);
    assert_same_field(struct px_value, pmix_value_t, data.bo.bytes);
    assert_same_field(struct px_value, pmix_value_t, data.bo.size);
    ck_assert_uint_eq(sizeof(struct px_info), sizeof(pmix_info_t));
    assert_same_field(struct px_info, pmix_info_t, key);
    assert_same_field(struct px_info, pmix_info_t, flags);
    assert_same_field(struct px_info, pmix_info_t, value);
    ck_assert_uint_eq(sizeof(pmix_scope_t), sizeof(uint8_t));
    ck_assert_uint_eq(sizeof(pmix_status_t), sizeof(int));

    ck_assert_str_eq(PX_JOB_SIZE, PMIX_JOB_SIZE);
    ck_assert_str_eq(PX_COLLECT_DATA, PMIX_COLLECT_DATA);
    ck_assert_uint_eq(PX_RANK_WILDCARD, PMIX_RANK_WILDCARD);
    ck_assert_int_eq(PX_SUCCESS, PMIX_SUCCESS);
    ck_assert_int_eq(PX_BOOL, PMIX_BOOL);
    ck_assert_int_eq(PX_UINT32, PMIX_UINT32);
    ck_assert_int_eq(PX_BYTE_OBJECT, PMIX_BYTE_OBJECT);
    ck_assert_int_eq(PX_GLOBAL, PMIX_GLOBAL);
}
END_TEST
#else
START_TEST(declarations_match_the_header)
{
    skip_because("PMIx's header is not installed");
}
END_TEST
#endif

void add_tests(TCase *tests)
{
    tcase_add_test(tests, declarations_match_the_header);
}
