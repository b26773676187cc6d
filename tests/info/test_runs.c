/* The real `pgstress info` on healthy and broken nodes. */
#include "tests/e2e/common.h"
#include "tests/gpu/node.h"

#define INFO "nodes.0.info."
#define STRICT "LD_LIBRARY_PATH=" STRICT_FOLDER, "STRICT_PROVIDER=verbs"

NODE_TEST(a_healthy_node_is_described,
          {"CUDA_GPUS=2 HIP_GPUS=1", "info", EXITS_PASS,
           INFO "timer.resolution_ns>0;" INFO "cpu.threads>0;" INFO "numa>0;" INFO
                "limits.page_bytes>4095;" INFO "gpus=3;" INFO "gpus.*.state=works;" INFO
                "gpus.1.pci=0000:11:00.0;" INFO "providers.4.name=tcp;" INFO
                "providers.4.state=works;" INFO "providers.4.atomics=1;workers=0;"
                "out~vector path;out~memlock limit;out~Near each GPU;out~not a burn-in"})

NODE_TEST(a_driver_that_fails_is_named,
          {"CUDA_GPUS=2 CUDA_BROKEN=214@1", "info", EXITS_FAIL,
           INFO "gpus.0.state=works;" INFO "gpus.1.state=broken;reason~cuda:1;reason~ECC"},
          {"CUDA_FAIL=cuInit:803", "info", EXITS_INCOMPLETE,
           INFO "gpus.0.state=missing;reason~0000:10:00.0;reason~cuInit", "10"})

START_TEST(a_libfabric_that_cannot_be_loaded_is_named)
{
    struct run run = {.environment = {"LD_LIBRARY_PATH=" EMPTY_LIBFABRIC_FOLDER}};

    run_through(&run, EXITS_INCOMPLETE, "info --devices=host");
    assert_contains(run_last_line(&run), "cannot load libfabric");
    ck_assert_uint_gt(run_count(&run, INFO "cpu.threads"), 0);
    run_release(&run);
}
END_TEST

START_TEST(a_nic_that_does_not_open_is_named)
{
    struct run run = {.environment = {STRICT, "STRICT_NICS=mlx5_0,mlx5_1:broken"}};

    run_through(&run, EXITS_INCOMPLETE, "info --devices=host --require=rdma");
    assert_contains(run_last_line(&run), "mlx5_1: provider verbs cannot open an endpoint");
    ck_assert_str_eq(run_text(&run, INFO "providers.2.nics.0"), "mlx5_0");
    ck_assert_uint_eq(run_count(&run, INFO "providers.2.nics"), 1);
    run_release(&run);
}
END_TEST

/* Each costs a timeout, so they run together. */
START_TEST(a_call_that_never_returns_is_named_and_the_rest_is_described)
{
    static const struct node_case drivers[] = {
        {"CUDA_HANG=cuInit HIP_GPUS=1", "info --hang-timeout=1", EXITS_FAIL,
         "reason~cuInit never returned;" INFO "gpus.0.device=hip:0;" INFO "gpus.0.state=works"},
        {"NVML_HANG=nvmlInit_v2", "info --hang-timeout=1", EXITS_FAIL,
         "reason~nvmlInit_v2 never returned;" INFO "gpus.0.state=works"},
    };
    struct run stuck = {.environment = {STRICT, "STRICT_NICS=mlx5_0:stuck"}};
    struct run stopped = stuck;

    run_start(&stuck, "info --devices=host --hang-timeout=1");
    run_start(&stopped, "info --devices=host --hang-timeout=1h");
    node_play_all(drivers, COUNT_OF(drivers));
    run_finish(&stuck, EXITS_FAIL);
    assert_contains(run_last_line(&stuck), "trying provider verbs: fabric open never returned");
    ck_assert_str_eq(run_text(&stuck, INFO "providers.2.state"), "broken");
    ck_assert_str_eq(run_text(&stuck, INFO "providers.4.state"), "works");
    kill(stopped.pid, SIGINT);
    run_finish(&stopped, EXITS_INCOMPLETE);
    assert_contains(stopped.out, "trying provider verbs: interrupted by SIGINT in fabric open");
    run_release(&stuck);
    run_release(&stopped);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_NODE_TEST(tests, a_healthy_node_is_described);
    ADD_NODE_TEST(tests, a_driver_that_fails_is_named);
    tcase_add_test(tests, a_libfabric_that_cannot_be_loaded_is_named);
    tcase_add_test(tests, a_nic_that_does_not_open_is_named);
    tcase_add_test(tests, a_call_that_never_returns_is_named_and_the_rest_is_described);
}
