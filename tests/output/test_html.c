#include <stdlib.h>

#include "stress/fleet/fleet.h"
#include "stress/output/html.h"
#include "stress/result/read.h"
#include "tests/output/samples.h"
#include "tests/output/tools.h"

enum {
    NODES = 500,
    FAILED = 17,
    SLOW = 203,
};

/* What a reader without scripts gets. */
static char *markup_of(const char *page)
{
    return strndup(page, (size_t)(strstr(page, "<script") - page));
}

static json_t *corrupted(const char *node)
{
    struct result *const result = sample_new(node, 60 * MS_PER_S);

    sample_flip(result, 1, 0x1f40, 62, false);
    sample_flip(result, 1, 0x2f40, 62, false);
    sample_flip(result, 1, 0x3f40, 5, false);
    sample_finish(result, 1);

    json_t *const json = result_to_json(result);
    sample_free(result);
    return json;
}

static void read_back(const json_t *json, struct report *report)
{
    char *const text = json_dumps(json, JSON_COMPACT);
    struct error cause;

    ck_assert_int_eq(report_read_text(text, strlen(text), READ_SERIES, report, &cause), READ_OK);
    free(text);
}

static char *page_of(const json_t *json)
{
    struct report report;

    read_back(json, &report);

    char *const page = html_page_of_report(&report);
    report_release(&report);
    return page;
}

START_TEST(a_lone_node_shows_its_bits_and_its_hostile_text_stays_text)
{
    json_t *const report = corrupted(HOSTILE);

    sample_judge(json_array_get(json_object_get(report, "nodes"), 0), "fail", "why " HOSTILE);

    char *const page = page_of(report);
    char *const markup = markup_of(page);
    assert_contains(markup, "<h1 class=\"sign\">Fail</h1>");
    assert_contains(markup, "why &#60;/script&#62;&#60;img src=x onerror=&#34;");
    ck_assert_ptr_null(strstr(page, "<img"));
    ck_assert_ptr_null(strstr(page, "<!--"));

    json_t *const seen = browse(page);
    if (seen) {
        ck_assert_str_eq(text_at(seen, "sections"), "verdicts,time,bits");
        assert_contains(text_at(seen, "title"), "Fail: </script><img src=x");
        assert_contains(text_at(seen, "firstRow"), "{{data}}&lt;\xc3\xa9");

        ck_assert_str_eq(text_at(seen, "charts"),
                         "Rate of memory,Rate of puts,Rate of atomics,Memory held,GPU temperature");
        assert_contains(text_at(seen, "timeTip"), "mean: 400 GiB/s");
        assert_contains(text_at(seen, "offsets"),
                        "block 3 + 0x1f40|block 3 + 0x2f40|block 3 + 0x3f40");
        ck_assert_double_eq(amount_at(seen, "roseBit"), 62);
        ck_assert_double_eq(amount_at(seen, "fellBit"), 5);
    }
    json_decref(seen);
    free(markup);
    free(page);
    json_decref(report);
}
END_TEST

static json_t *name_of(int node)
{
    return json_sprintf("gpu%03d", node);
}

/* Those from a node to the next 40. One is slow, one is late and one has errors. */
static json_t *links_from(int from)
{
    json_t *const links = json_array();

    for (int i = 0; i < 40; i++) {
        const int to = (from + i) % NODES + 1;

        json_array_append_new(links, json_pack("{so so si sf sf si}", "from", name_of(from), "to",
                                               name_of(to), "puts", 1000000, "bytes_per_second",
                                               from == 300 && to == 310 ? 2e9 : 2e10 + i * 1e7,
                                               "latency_us", from == 40 && to == 41 ? 50.0 : 2.0,
                                               "errors", from == 88 && to == 99));
    }
    return links;
}

static json_t *path_at(json_t *node, const char *kind, const char *from, double bytes_per_second)
{
    return json_pack("{sO ss ss sI si}", "node", node, "kind", kind, "from", from,
                     "bytes_per_second", (json_int_t)bytes_per_second, "seconds", 20);
}

static json_t *large_fleet(void)
{
    struct fleet *const fleet = fleet_new(true);
    struct report *const reports = calloc(NODES, sizeof *reports);
    size_t room_bytes = MAX_FLEET_SERIES_BYTES;
    json_t *document = NULL;
    struct error err;

    for (int node = 1; node <= NODES; node++) {
        json_t *const name = name_of(node);
        json_t *const report =
            node == FAILED
                ? corrupted(text_of(name))
                : sample_passed(text_of(name), node == SLOW ? 0.5 : 1 + node % 7 * 0.002);

        PUT(report, "links", links_from(node));
        PUT(report, "paths",
            json_pack("[o o]", path_at(name, "host", "host:0", node == SLOW ? 150e9 : 300e9),
                      path_at(name, "nic", "mlx5_0", node == SLOW ? 25e9 : 47.5e9)));
        read_back(report, &reports[node - 1]);
        ck_assert_int_eq(fleet_add(fleet, &reports[node - 1], text_of(name), &err), STATUS_OK);
        json_decref(report);
        json_decref(name);
    }
    fleet_add_unreadable(fleet, HOSTILE, "it is empty");
    ck_assert_int_eq(fleet_judge(fleet, NULL, NULL, &document, &err), STATUS_OK);
    for (size_t i = 0; i < NODES; i++) {
        fleet_attach_series(document, &reports[i], &room_bytes);
        report_release(&reports[i]);
    }
    free(reports);
    fleet_free(fleet);
    return document;
}

START_TEST(five_hundred_nodes_show_the_few_that_matter)
{
    json_t *const fleet = large_fleet();
    char *const page = html_page(fleet);
    char *const markup = markup_of(page);

    assert_contains(markup, "Failed <code>gpu017</code>");
    assert_contains(markup, "Files that could not be read: 1");
    assert_contains(markup, "<th>gpu500</th>");
    assert_contains(markup, "<td>16 Gb/s</td><td>162 Gb/s</td>");

    json_t *const seen = browse(page);
    if (seen) {
        ck_assert_str_eq(text_at(seen, "sections"), "verdicts,spread,time,links,bits");
        ck_assert_double_lt(amount_at(seen, "height"), 4500);
        ck_assert_double_eq(amount_at(seen, "cells"), NODES);
        assert_contains(text_at(seen, "firstRow"), "Fail|gpu017|gpu017 cuda:1|corruption");
        assert_contains(text_at(seen, "outliers"), "gpu203");
        assert_contains(text_at(seen, "outlierTip"), "gpu203\n");
        assert_contains(text_at(seen, "timeTip"), "median of the others");
        assert_contains(text_at(seen, "strips"),
                        "host path|median 300 GB/s, 1 slow|150 GB/s|200 GB/s|");
        assert_contains(text_at(seen, "strips"),
                        "nic path|median 380 Gb/s, 1 slow|200 Gb/s|250 Gb/s|");
        assert_contains(text_at(seen, "strips"), "gpu memory|median 101 GiB/s");
        assert_contains(text_at(seen, "linkScale"), "darker is slower|16 Gb/s");
        ck_assert_str_eq(text_at(seen, "darkest"), "gpu300 gpu310");
        ck_assert_str_eq(text_at(seen, "darkestByLatency"), "gpu040 gpu041");
        assert_contains(text_at(seen, "worstLink"), "gpu088 → gpu099");
        ck_assert(true_at(seen, "crosses"));
        ck_assert_str_eq(text_at(seen, "chosenByClick"), "gpu500");
    }
    json_decref(seen);
    free(markup);
    free(page);
    json_decref(fleet);
}
END_TEST

START_TEST(a_job_of_hostile_and_empty_reports_is_drawn)
{
    json_t *const job = sample_join(NULL, corrupted(HOSTILE), 4);
    json_t *const nodes = json_object_get(job, "nodes");

    sample_join(job, sample_passed("<img src=y>", 1), 4);
    sample_join(job, sample_passed("__proto__", 1), 4);
    PUT(json_array_get(nodes, 0), "series",
        json_pack("{si s[sn] s{sn s{si}} s{si}}", "step_seconds", 1, "held_bytes", HOSTILE, "rates",
                  "memory", HOSTILE, "mean", 1, "temperature_c", "a", 2));
    json_array_append_new(
        nodes, json_pack("{ss ss ss}", "name", "lost", "verdict", "fail", "reason", HOSTILE));
    PUT(job, "links",
        json_pack("[{ss ss sn sn si}]", "from", HOSTILE, "to", "__proto__", "bytes_per_second",
                  "latency_us", "errors", 1));
    PUT(job, "blame",
        json_pack("[{ss s[ss] ss ss}]", "kind", "link", "nodes", HOSTILE, "__proto__", "part",
                  HOSTILE, "reason", HOSTILE));

    char *const page = page_of(job);
    ck_assert_ptr_null(strstr(page, "<img"));

    json_t *const seen = browse(page);
    if (seen) {
        ck_assert_str_eq(text_at(seen, "sections"), "verdicts,spread,time,links,bits");
        ck_assert_double_eq(amount_at(seen, "cells"), 4);
        assert_contains(text_at(seen, "figures"), "100 GiB/sgpu memory");
        ck_assert(true_at(seen, "crosses"));
    }
    json_decref(seen);
    free(page);
    json_decref(job);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_lone_node_shows_its_bits_and_its_hostile_text_stays_text);
    tcase_add_test(tests, five_hundred_nodes_show_the_few_that_matter);
    tcase_add_test(tests, a_job_of_hostile_and_empty_reports_is_drawn);
}
