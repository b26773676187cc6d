/* The real pgstress through the strict libfabric. */
#include "tests/e2e/common.h"

#define LIBRARY "LD_LIBRARY_PATH=" STRICT_FOLDER

static const struct {
    const char *demands;
    const char *options;
} terms[] = {
    {"STRICT=all", "--provider=tcp --inject=recoverable"},
    {"STRICT=context,local,endpoint,allocated,short-keys", "--provider=tcp --pin=static"},
};

static void expect_pass(struct run *run, const char *options)
{
    const struct run fresh = *run;

    for (uint32_t ms = 0; !ms || run->exit_code == EXITS_INCOMPLETE;) {
        ms = longer(ms);
        run_release(run);
        *run = fresh;
        run_through(run, EXITS_SOMEHOW, SMALL "--duration=%g %s", ms / 1e3, options);
    }
    ck_assert_msg(run->exit_code == EXITS_PASS, "%.1000s%.1000s", run->err, run->out);
}

START_TEST(a_healthy_node_passes_on_the_hardest_terms)
{
    struct run run = {.environment = {LIBRARY, terms[_i].demands}};

    expect_pass(&run, terms[_i].options);
    run_release(&run);
}
END_TEST

START_TEST(a_measurement_passes_on_the_hardest_terms)
{
    struct run run = {.environment = {LIBRARY}};

    run_through(&run, EXITS_PASS,
                "measure heap puts atomics --devices=host --provider=tcp --memory=256K --count=50");
    run_release(&run);
}
END_TEST

START_TEST(a_hardware_provider_is_found_and_its_nic_is_named)
{
    struct run run = {.environment = {LIBRARY, "STRICT_PROVIDER=verbs", "STRICT_NICS=mlx5_0"}};

    expect_pass(&run, "--require=rdma");
    ck_assert_str_eq(run_text(&run, "workers.1.provider"), "verbs");
    ck_assert_str_eq(run_text(&run, "workers.1.nic"), "mlx5_0");
    ck_assert_str_eq(run_text(&run, "workers.1.pinning"), "provider");
    run_release(&run);
}
END_TEST

START_TEST(a_broken_hardware_provider_is_not_swapped_for_tcp)
{
    struct run run = {
        .environment = {LIBRARY, "STRICT_PROVIDER=verbs", "STRICT_NICS=mlx5_0:broken"}};

    run_through(&run, EXITS_INCOMPLETE, SMALL "--duration=0.3 --require=rdma");
    assert_contains(run_last_line(&run), "cannot open an endpoint");
    run_release(&run);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, a_healthy_node_passes_on_the_hardest_terms, COUNT_OF(terms));
    tcase_add_test(tests, a_measurement_passes_on_the_hardest_terms);
    tcase_add_test(tests, a_hardware_provider_is_found_and_its_nic_is_named);
    tcase_add_test(tests, a_broken_hardware_provider_is_not_swapped_for_tcp);
}
