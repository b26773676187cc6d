/* A node's parts against --expect, and against their twins. */
#include <stdlib.h>

#include "stress/result/hardware/contract.h"
#include "tests/result/sample.h"

#define GBIT UINT64_C(1000000000)
#define MOST_NODES 8

/* Where the parts of a node are in its list. */
enum {
    GPUS = 1,
    NICS = GPUS + 8,
    STORAGE_NIC = NICS + 8,
    SPARE_NIC,
    DIMMS,
    PARTS = DIMMS + 32
};

static struct component parts[MOST_NODES][PARTS];
static struct result nodes[MOST_NODES];
static struct expectation expect;
static struct sentence said;

static void build_node(struct result *node, struct component *list)
{
    *node = (struct result){.gpus_present = 8,
                            .gpus_known = true,
                            .installed_bytes = 2015 * GIB,
                            .component_count = PARTS,
                            .components = list};
    list[0] = (struct component){PART_NODE, .model = "Server", .firmware = "2.1, rev A"};
    for (uint32_t i = 0; i < 8; i++) {
        list[GPUS + i] = (struct component){PART_GPU,
                                            .model = "H100",
                                            .firmware = "96.00.99",
                                            .driver = "580.65.06",
                                            .bytes = 81008 * MIB,
                                            .pcie = {5, 16},
                                            .links_up = 18,
                                            .has_links = true,
                                            .tested = true};
        list[NICS + i] = (struct component){PART_NIC,
                                            .model = "15b3:1021",
                                            .firmware = "28.40.1000",
                                            .link_layer = "InfiniBand",
                                            .bits_per_second = 400 * GBIT,
                                            .pcie = {5, 16},
                                            .tested = true};
    }
    list[STORAGE_NIC] = (struct component){PART_NIC, .model = "15b3:1021", .firmware = "28.39.1002",
                                           .link_layer = "Ethernet", .bits_per_second = 100 * GBIT};
    list[SPARE_NIC] = (struct component){PART_NIC, .model = "15b3:1021", .down = true};
    for (uint32_t i = GPUS; i < PARTS; i++) {
        if (i >= DIMMS)
            list[i] = (struct component){PART_DIMM, .bytes = 64 * GIB};
        text_append(list[i].name, sizeof list[i].name, i < NICS ? "cuda:%u" : "mlx5_%u",
                    i - (i < NICS ? GPUS : NICS));
        text_append(list[i].place, sizeof list[i].place, "0000:%02x:00.0", i);
    }
}

static void build_nodes(void)
{
    for (size_t i = 0; i < MOST_NODES; i++)
        build_node(&nodes[i], parts[i]);
}

static struct expectation parsed(const char *list)
{
    struct expectation read = {0};
    struct sentence copy;
    struct error err;
    char *rest = copy.text;

    SET_TEXT(copy.text, list);
    for (char *item; (item = strsep(&rest, ","));)
        ck_assert_msg(expect_read(&read, item, &err) == STATUS_OK, "%s: %s", item, err.text);
    return read;
}

static void hear(void *context, const struct judgment *judgment)
{
    (void)context;
    SAY(&said, "[n%u %s] %s\n", judgment->reason.nodes[0], verdict_name(judgment->verdict),
        hardware_sentence(&judgment->reason, &expect).text);
}

static const char *held_to(const char *list)
{
    said.text[0] = '\0';
    expect = parsed(list);
    contract_judge(&expect, nodes, hear, NULL);
    return said.text;
}

static const char *compared(uint32_t count)
{
    static struct trait traits[MOST_NODES * MAX_TRAITS];
    size_t total = 0;

    for (uint32_t node = 0; node < count; node++) {
        for (uint32_t left = traits_of(&nodes[node], true, traits + total); left > 0; left--)
            traits[total++].node = node;
    }
    said.text[0] = '\0';
    twins_judge(traits, total, hear, NULL);
    return said.text;
}

#define CONTRACT                                                                                   \
    "gpus=8,nics=8,memory=2T,dimms=32,gpu-memory=80G,nic-rate=400,pcie=5x16,driver=580.65.06,"     \
    "vbios=96.00.99,nic-firmware=28.40.1000,bios=2.1  rev A"

START_TEST(a_good_node_meets_its_contract_and_describes_it)
{
    const struct expectation described = contract_describe(nodes);

    ck_assert_str_eq(held_to(CONTRACT), "");
    ck_assert_str_eq(expect_write(&described).text, CONTRACT);
}
END_TEST

START_TEST(a_node_meets_what_it_describes_whatever_it_has)
{
    nodes->installed_bytes = 1900 * GIB + 12345;
    parts[0][GPUS + 1].pcie = (struct pcie_link){4, 16};
    parts[0][NICS + 1].pcie = (struct pcie_link){5, 8};
    SET_TEXT(parts[0][GPUS + 2].firmware, "96.00.BC");

    const struct expectation described = contract_describe(nodes);
    ASSERT_HAS(expect_write(&described).text, "memory=1900G");
    ASSERT_HAS(expect_write(&described).text, "pcie=4x16,nic-pcie=5x8");
    ASSERT_HAS(expect_write(&described).text, "vbios=96.00.99|96.00.BC");
    ck_assert_str_eq(held_to(expect_write(&described).text), "");
}
END_TEST

START_TEST(each_shortfall_fails_and_names_its_part)
{
    parts[0][GPUS].bytes = 64 * GIB;
    parts[0][GPUS + 1].pcie.generation = 4;
    SET_TEXT(parts[0][GPUS + 2].driver, "580.65");
    SET_TEXT(parts[0][GPUS + 3].firmware, "96.00.990");
    parts[0][GPUS + 4] = (struct component){PART_GPU, .down = true};
    parts[0][NICS].bits_per_second = 200 * GBIT;
    parts[0][NICS + 1].pcie.lanes = 8;
    SET_TEXT(parts[0][NICS + 2].firmware, "28.39.1002");
    SET_TEXT(parts[0][0].firmware, "2.0");
    ck_assert_str_eq(
        held_to(CONTRACT),
        "[n0 fail] 8 GPUs expected, 7 found\n"
        "[n0 fail] 8 RDMA NICs expected, 7 found; down or too slow: mlx5_0, mlx5_8, mlx5_9\n"
        "[n0 fail] cuda:0: 80.0 GiB of GPU memory expected, 64.0 GiB found\n"
        "[n0 fail] cuda:1: 5x16 PCIe expected, 4x16 found\n"
        "[n0 fail] mlx5_1: 5x16 PCIe expected, 5x8 found\n"
        "[n0 fail] cuda:2: driver 580.65.06 expected, 580.65 found\n"
        "[n0 fail] cuda:3: VBIOS 96.00.99 expected, 96.00.990 found\n"
        "[n0 fail] mlx5_2: NIC firmware 28.40.1000 expected, 28.39.1002 found\n"
        "[n0 fail] BIOS 2.1  rev A expected, 2.0 found\n");
}
END_TEST

START_TEST(a_rate_alone_binds_every_port_that_is_up)
{
    ck_assert_str_eq(held_to("nic-rate=400"), "[n0 fail] mlx5_8: 400 Gb/s expected, 100 found\n");
    ck_assert_str_eq(held_to("nic-rate=100,nics=9"), "");
    ASSERT_HAS(held_to("nics=10"), "9 found; down: mlx5_9");
}
END_TEST

static const struct {
    const char *expect;
    uint64_t installed_mib;
    uint32_t dimms;
    bool passes;
} memories[] = {
    {"memory=2T", 2015 << 10, 32, true},  {"memory=2T", 2015 << 10, 0, true},
    {"memory=2T", 1952 << 10, 31, false}, {"memory=2T", 1952 << 10, 0, false},
    {"memory=2T", 1952 << 10, 32, false}, /* firmware has switched one off */
    {"memory=2T", 2015 << 10, 16, true},  /* EDAC knows one socket only */
    {"memory=3T", 3023 << 10, 0, true},   {"memory=3T", 2960 << 10, 0, false},
    {"memory=64G", 62 << 10, 1, true},    {"memory=16G", 15700, 0, true},
    {"memory=16G", 14 << 10, 0, false},   {"dimms=32", 1952 << 10, 31, false},
};

START_TEST(one_dimm_too_few_fails_and_what_the_kernel_keeps_does_not)
{
    nodes->installed_bytes = memories[_i].installed_mib * MIB;
    nodes->component_count = DIMMS + memories[_i].dimms;
    if (memories[_i].passes)
        ck_assert_str_eq(held_to(memories[_i].expect), "");
    else
        ASSERT_HAS(held_to(memories[_i].expect), "[n0 fail]");
}
END_TEST

START_TEST(what_was_not_read_is_incomplete)
{
    nodes->component_count = DIMMS;
    parts[0][GPUS].driver[0] = '\0';
    ASSERT_HAS(held_to("dimms=32"), "[n0 incomplete] --expect=dimms cannot be checked");
    ASSERT_HAS(held_to("driver=580.65.06"), "[n0 incomplete] cuda:0: --expect=driver cannot");
    nodes->component_count = 0;
    ck_assert_str_eq(held_to("gpus=8,memory=2T"), "");
    ASSERT_HAS(held_to("nics=8"), "[n0 incomplete]");
    ASSERT_HAS(held_to("vbios=1"), "[n0 incomplete]");
}
END_TEST

START_TEST(an_expectation_is_read_as_people_type_it)
{
    static const char *const refused[] = {"",
                                          "=8",
                                          "gp=8",
                                          "gpus",
                                          "gpus=x",
                                          "memory=512",
                                          "nic-rate=50GB/s",
                                          "nic-rate=0",
                                          "nic-rate=nan",
                                          "pcie=16",
                                          "pcie=16x5",
                                          "pcie=5x3",
                                          "pcie=x16",
                                          "driver=",
                                          "bios= | ",
                                          "biosx=1",
                                          "driver=580.*",
                                          "driver=580 gpus=8"};
    const struct expectation typed =
        parsed("GPU = 8,NIC_Rate=400 Gb/s,pcie=Gen5 x16,gpu-memory=80 GB,dimm=2,VBIOS= 96.00.bc ");
    struct error err;

    ck_assert_str_eq(expect_write(&typed).text,
                     "gpus=8,dimms=2,gpu-memory=80G,nic-rate=400,pcie=5x16,vbios=96.00.bc");
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        ck_assert_msg(expect_read(&expect, refused[i], &err) == STATUS_USAGE, "%s", refused[i]);
}
END_TEST

START_TEST(a_port_slower_than_its_twin_is_incomplete_unless_that_is_expected)
{
    ck_assert_str_eq(compared(MOST_NODES), "");
    parts[0][NICS + 3].bits_per_second = 40 * GBIT;
    ASSERT_HAS(compared(1),
               "[n0 incomplete] mlx5_3: its port runs at 40 Gb/s, and a twin's at 400");
    nodes->expect = parsed("nic-rate=40");
    ck_assert_str_eq(compared(1), "");
    nodes->expect = parsed("nics=9");
    SET_TEXT(parts[0][NICS + 3].board, "another");
    ck_assert_str_eq(compared(1), "");
    parts[1][STORAGE_NIC].bits_per_second = 25 * GBIT;
    ASSERT_HAS(compared(2), "[n1 incomplete] mlx5_8");
}
END_TEST

START_TEST(fewer_links_than_a_twin_fail_and_the_fewest_come_first)
{
    for (uint32_t i = 0; i < 8; i++)
        parts[1][GPUS + i].links_up = i == 5 ? 0 : 12;
    ck_assert_ptr_eq(strstr(compared(2), "[n1 fail] cuda:5: 0 links to other GPUs are up"),
                     said.text);
    ASSERT_LACKS(said.text, "n0");
}
END_TEST

START_TEST(a_card_without_a_bridge_and_a_smaller_guest_pass)
{
    for (uint32_t i = 0; i < 8; i++) {
        parts[0][GPUS + i].links_up = i < 6 ? 12 : 0;
        parts[0][GPUS + i].bridged = i < 6;
    }
    ck_assert_str_eq(compared(1), "");
    parts[0][GPUS].links_up = 8;
    ASSERT_HAS(compared(1), "[n0 fail] cuda:0: 8 links");

    build_nodes();
    parts[0][GPUS].links_up = 0;
    nodes->gpus_present = 1;
    nodes->component_count = GPUS + 1;
    ck_assert_str_eq(compared(2), "");
}
END_TEST

static const struct {
    uint32_t nodes;
    uint32_t lacking;
    bool named;
} shares[] = {{2, 1, false}, {3, 1, true}, {4, 1, true},
              {4, 2, false}, {8, 2, true}, {8, 3, false}};

START_TEST(a_node_with_less_than_three_quarters_of_the_others_is_incomplete)
{
    for (uint32_t i = 0; i < shares[_i].lacking; i++) {
        nodes[i].gpus_present = 7;
        nodes[i].installed_bytes -= 63 * GIB;
        parts[i][NICS].down = true;
    }
    compared(shares[_i].nodes);
    ck_assert_int_eq(!!strstr(said.text, "[n0 incomplete] it has 7 GPUs"), shares[_i].named);
    ck_assert_int_eq(!!strstr(said.text, "it has 8 RDMA NICs up"), shares[_i].named);
    ck_assert_int_eq(!!strstr(said.text, "it has 1.91 TiB of memory"), shares[_i].named);
    ASSERT_LACKS(said.text, "[n2");
    for (uint32_t i = 0; i < shares[_i].lacking; i++)
        nodes[i].expect = parsed("gpus=7,nics=8,memory=1984G");
    ck_assert_str_eq(compared(shares[_i].nodes), "");
}
END_TEST

START_TEST(another_model_of_node_and_a_larger_crash_kernel_pass)
{
    nodes[0].gpus_present = 4;
    SET_TEXT(parts[0][0].model, "Smaller server");
    nodes[1].installed_bytes -= 4 * GIB;
    ck_assert_str_eq(compared(MOST_NODES), "");
}
END_TEST

#define GB UINT64_C(1000000000)

static struct path_result paths[MOST_NODES][8];
static struct worker_result workers[8];

/* One for each GPU or NIC, all at the same rate. */
static void give_paths(uint32_t node, enum path_kind kind, uint32_t count)
{
    nodes[node].paths = paths[node];
    nodes[node].workers = workers;
    nodes[node].path_count = nodes[node].worker_count = count;
    for (uint32_t i = 0; i < count; i++) {
        struct path_result *const path = &paths[node][i];

        workers[i].part = component_part(&parts[node][GPUS + i]);
        *path = (struct path_result){.kind = kind, .bytes_per_second = 50 * GB};
        SET_TEXT(path->from, parts[node][(kind == PATH_NIC ? NICS : GPUS) + i].name);
        SET_TEXT(path->to, kind == PATH_PEER ? "cuda:7" : kind == PATH_PCIE ? path->from : "");
        SET_TEXT(path->pci, kind == PATH_NIC ? "" : workers[i].part.pci);
    }
}

START_TEST(a_path_under_four_fifths_of_three_twins_is_slow)
{
    give_paths(0, (enum path_kind)_i, 4);
    paths[0][1].bytes_per_second = 40 * GB;
    ck_assert_str_eq(compared(1), "");
    paths[0][1].bytes_per_second = 39 * GB;
    ASSERT_HAS(compared(1), _i == PATH_NIC
                                ? "[n0 incomplete] mlx5_1: slow: its nic path reached 312 Gb/s"
                                : "[n0 incomplete] cuda:1: slow");
    nodes->expect.min_rates[_i] = 30 * GB;
    ck_assert_str_eq(compared(1), "");
    nodes->expect.min_rates[_i] = 0;
    nodes->path_count = 3;
    ck_assert_str_eq(compared(1), "");
    give_paths(1, (enum path_kind)_i, 1);
    ASSERT_HAS(compared(2), "[n0 incomplete]");
}
END_TEST

START_TEST(a_path_that_may_rightly_differ_is_not_slow)
{
    static const enum path_kind kinds[] = {PATH_HOST, PATH_GPU,  PATH_GPU,
                                           PATH_PCIE, PATH_PEER, PATH_NIC};

    give_paths(0, kinds[_i], 8);
    paths[0][1].bytes_per_second = 10 * GB;
    paths[0][1].cpu_bound = _i == 1;
    paths[0][1].uncertain = _i == 2;
    paths[0][1].rated_bytes_per_second = _i == 3 ? 16 * GB : 0;
    parts[0][GPUS + 1].bridged = _i == 4;
    if (_i == 5)
        SET_TEXT(paths[0][1].from, "rxe0");
    ck_assert_str_eq(compared(1), "");
}
END_TEST

/* Four V100s have pairs with one link and pairs with two. Four MI300As have two for each pair. */
START_TEST(pairs_of_gpus_with_six_links_are_twins_only_where_the_board_joins_them_alike)
{
    for (uint32_t i = 0; i < 8; i++) {
        parts[0][GPUS + i].links_up = 6;
        if (_i)
            snprintf(parts[0][GPUS + i].name, sizeof parts[0]->name, "hip:%u", i);
    }
    give_paths(0, PATH_PEER, 4);
    paths[0][1].bytes_per_second = paths[0][2].bytes_per_second = 25 * GB;
    if (_i)
        ASSERT_HAS(compared(1), "[n0 incomplete] hip:1: slow");
    else
        ck_assert_str_eq(compared(1), "");
}
END_TEST

START_TEST(a_path_below_its_floor_fails_unless_its_peak_was_too_brief_to_tell)
{
    struct error err;

    give_paths(0, PATH_PEER, 2);
    ck_assert_int_eq(expect_read_min_rate(&nodes->expect, "Peer = 400 Gb/s", &err), STATUS_OK);
    ck_assert_str_eq(compared(1), "");
    paths[0][1].bytes_per_second = 49 * GB;
    ck_assert_str_eq(compared(1),
                     "[n0 fail] cuda:1: its peer path to cuda:7 reached 49 GB/s, below "
                     "--min-rate of 50 GB/s\n");
    paths[0][1].uncertain = true;
    ASSERT_HAS(compared(1), "[n0 incomplete]");
    paths[0][1].bytes_per_second = 4 * GB;
    ASSERT_HAS(compared(1), "[n0 fail]");

    said.text[0] = '\0';
    nodes->expect.min_rates[PATH_NIC] = GB;
    contract_judge(&nodes->expect, nodes, hear, NULL);
    ck_assert_str_eq(
        said.text, "[n0 incomplete] --min-rate=nic cannot be checked: no such path was measured\n");
}
END_TEST

START_TEST(a_nic_that_met_one_other_node_is_not_failed_by_a_floor)
{
    give_paths(0, PATH_NIC, 1);
    nodes->expect.min_rates[PATH_NIC] = 51 * GB;
    nodes->link_count = 2;
    ASSERT_HAS(compared(1), "[n0 fail] mlx5_0: its nic path reached 400 Gb/s");
    nodes->link_count = 1;
    ASSERT_HAS(compared(1), "[n0 incomplete] mlx5_0: its nic path reached 400 Gb/s, below");
    ASSERT_HAS(said.text, "either node's NIC or the link");
}
END_TEST

START_TEST(a_rate_just_under_its_floor_is_not_shown_as_equal)
{
    give_paths(0, PATH_NIC, 1);
    nodes->expect.min_rates[PATH_NIC] = 50 * GB + GB / 100;
    ASSERT_HAS(compared(1), "reached 400 Gb/s, below --min-rate of 400.1 Gb/s");
}
END_TEST

START_TEST(a_rate_is_read_in_its_unit_and_written_back)
{
    static const char *const items[] = {"host=1.5GiB/s", "gpu=2.4 TB/s", "pcie=48GBps",
                                        "peer=8gbit/s", "nic=380Gb/s"};
    static const char *const refused[] = {"nic=380gb/s", "nic=380",    "nic=380G", "nic=0GB/s",
                                          "nic",         "disk=1GB/s", "nic=1GB/h"};
    struct expectation floors = {0};
    struct error err;

    for (size_t i = 0; i < COUNT_OF(items); i++)
        ck_assert_int_eq(expect_read_min_rate(&floors, items[i], &err), STATUS_OK);
    ck_assert_str_eq(expect_write_min_rates(&floors).text,
                     "host=1.610612736GB/s,gpu=2.4TB/s,pcie=48GB/s,peer=1GB/s,nic=380Gb/s");
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        ck_assert_msg(expect_read_min_rate(&floors, refused[i], &err) == STATUS_USAGE, "%s",
                      refused[i]);
}
END_TEST

START_TEST(a_gpu_whose_arithmetic_is_slower_than_its_twins_is_slow)
{
    give_paths(0, PATH_GPU, 4);
    /* As with --workloads=compute, which measures no path. */
    nodes->path_count = 0;
    for (uint32_t i = 0; i < 4; i++)
        workers[i].peak_ops_per_second = (i == 2 ? 540 : 600) * GB * 1000;
    ck_assert_str_eq(compared(1), "");
    workers[2].peak_ops_per_second = 450 * GB * 1000;
    ASSERT_HAS(compared(1), "[n0 incomplete] cuda:2: slow: it reached 450 T operations a second");
    for (uint32_t i = 0; i < 4; i++)
        SET_TEXT(workers[i].part.uuid, "MIG-1");
    ck_assert_str_eq(compared(1), "");
}
END_TEST

START_TEST(a_floor_for_nics_does_not_fail_the_loopback_beside_them)
{
    give_paths(0, PATH_NIC, 1);
    SET_TEXT(paths[0]->from, "shm");
    nodes->expect.min_rates[PATH_NIC] = 100 * GB;
    ASSERT_HAS(compared(1), "[n0 incomplete] shm: --min-rate=nic cannot be checked");
    nodes->component_count = NICS;
    ASSERT_HAS(compared(1), "[n0 fail] shm");
}
END_TEST

START_TEST(a_lesser_pcie_link_than_a_twins_passes_only_in_a_slot_that_explains_it)
{
    parts[0][GPUS + 3].pcie.generation = 3;
    ck_assert_str_eq(compared(1), "");
    parts[0][GPUS + 3].pcie_in_doubt = true;
    ASSERT_HAS(compared(1),
               "[n0 incomplete] cuda:3: its PCIe link carries 15.8 GB/s, and a twin's 63 GB/s");
    nodes->expect = parsed("pcie=3x16");
    ck_assert_str_eq(compared(1), "");
}
END_TEST

START_TEST(nics_may_have_a_lesser_link_than_gpus_without_excusing_a_gpu)
{
    for (uint32_t i = 0; i < 8; i++)
        parts[0][NICS + i].pcie = (struct pcie_link){4, 8};
    ck_assert_str_eq(held_to("nics=8,nic-rate=400,pcie=5x16,nic-pcie=4x8"), "");
    parts[0][GPUS].pcie = (struct pcie_link){4, 8};
    parts[0][NICS] =
        (struct component){PART_NIC, "mlx5_0", .bits_per_second = 400 * GBIT, .pcie = {1, 8}};
    ck_assert_str_eq(held_to("nics=8,nic-rate=400,pcie=5x16,nic-pcie=4x8"),
                     "[n0 fail] cuda:0: 5x16 PCIe expected, 4x8 found\n"
                     "[n0 fail] mlx5_0: 4x8 PCIe expected, 1x8 found\n");
}
END_TEST

START_TEST(a_nic_is_as_fast_as_its_slower_direction_with_its_best_partner)
{
    struct worker_result worker = {.methods.nic = "mlx5_0"};
    struct report run = {0};
    struct result result = {.run = &run, .worker_count = 1, .workers = &worker};
    /* In gigabytes, sent and received. It meets a slow partner in each direction in turn. */
    static const uint64_t cycles[][2] = {{5, 48}, {50, 5}};

    for (uint64_t i = 0; i < COUNT_OF(cycles); i++) {
        path_add_peak(&worker.counters.paths[PATH_NIC], (struct peak){i, cycles[i][0] * GB, GB});
        path_add_peak(&worker.counters.nic_received, (struct peak){i, cycles[i][1] * GB, GB});
        result_update_paths(&result);
        ck_assert_uint_eq(result.paths->bytes_per_second, (i ? 48 : 5) * GB);
    }
    ck_assert(!result.paths->uncertain);
    worker.counters.nic_starved = true;
    result_update_paths(&result);
    ck_assert(result.paths->uncertain);
    free(result.paths);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_nic_is_as_fast_as_its_slower_direction_with_its_best_partner);
    tcase_add_test(tests, a_gpu_whose_arithmetic_is_slower_than_its_twins_is_slow);
    tcase_add_test(tests, a_floor_for_nics_does_not_fail_the_loopback_beside_them);
    tcase_add_test(tests, a_lesser_pcie_link_than_a_twins_passes_only_in_a_slot_that_explains_it);
    tcase_add_test(tests, nics_may_have_a_lesser_link_than_gpus_without_excusing_a_gpu);
    tcase_add_checked_fixture(tests, build_nodes, NULL);
    tcase_add_test(tests, a_good_node_meets_its_contract_and_describes_it);
    tcase_add_test(tests, a_node_meets_what_it_describes_whatever_it_has);
    tcase_add_test(tests, each_shortfall_fails_and_names_its_part);
    tcase_add_test(tests, a_rate_alone_binds_every_port_that_is_up);
    tcase_add_loop_test(tests, one_dimm_too_few_fails_and_what_the_kernel_keeps_does_not, 0,
                        COUNT_OF(memories));
    tcase_add_test(tests, what_was_not_read_is_incomplete);
    tcase_add_test(tests, an_expectation_is_read_as_people_type_it);
    tcase_add_test(tests, a_port_slower_than_its_twin_is_incomplete_unless_that_is_expected);
    tcase_add_test(tests, fewer_links_than_a_twin_fail_and_the_fewest_come_first);
    tcase_add_test(tests, a_card_without_a_bridge_and_a_smaller_guest_pass);
    tcase_add_loop_test(tests, a_node_with_less_than_three_quarters_of_the_others_is_incomplete, 0,
                        COUNT_OF(shares));
    tcase_add_test(tests, another_model_of_node_and_a_larger_crash_kernel_pass);
    tcase_add_loop_test(tests, a_path_under_four_fifths_of_three_twins_is_slow, PATH_GPU,
                        PATH_KIND_COUNT);
    tcase_add_loop_test(tests, a_path_that_may_rightly_differ_is_not_slow, 0, 6);
    tcase_add_loop_test(
        tests, pairs_of_gpus_with_six_links_are_twins_only_where_the_board_joins_them_alike, 0, 2);
    tcase_add_test(tests, a_path_below_its_floor_fails_unless_its_peak_was_too_brief_to_tell);
    tcase_add_test(tests, a_rate_just_under_its_floor_is_not_shown_as_equal);
    tcase_add_test(tests, a_nic_that_met_one_other_node_is_not_failed_by_a_floor);
    tcase_add_test(tests, a_rate_is_read_in_its_unit_and_written_back);
}
