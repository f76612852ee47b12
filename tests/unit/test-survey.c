/* The survey's ranking and text, on a host whose services each do the same every second. */
#include <math.h>

#include "client/survey.h"
#include "config/layer.h"
#include "host/topology/machine.h"
#include "tests/unit/test.h"

static const struct {
    const char *unit;
    double cpus, rfo_pki;
} services[] = {
    { "blind.service", 3, NAN }, { "db\\x2d1.service", 2, 1 },   { "huge.service", 7, 2 },
    { "idle.service", 0, 9 },    { "quiet.service", 3.2, 0.01 },
};

static void refresh(_unused_ Host *host, _unused_ uint64_t now_usec) {
}

static Sample sample(Host *host, Member *member, _unused_ SampleRequest request, uint64_t now_usec) {
    Sample s = sample_unknown();

    if (now_usec == 0)
        return s;

    s.span_usec = USEC_PER_SEC;
    s.cpus = services[member->target.id].cpus;
    /* The first second has no counters yet, and must not dilute the rest. */
    if (now_usec > USEC_PER_SEC && signal_sees_remote(&host->signal)) {
        s.events[EVENT_INSTRUCTIONS] = s.events[EVENT_CYCLES] = s.cpus * 1e9;
        s.events[EVENT_REMOTE_RFO] = s.cpus * 1e6 * services[member->target.id].rfo_pki;
    }
    return s;
}

static json_t *describe(_unused_ Host *host, const Member *member, _unused_ bool detailed) {
    return member ? json_pack("{ss}", "counters_problem", "a rival has them")
                  : json_pack("{s{ss}}", "counters", "reason", "Counters need root.");
}

/* Returns the text. */
static char *run_survey(bool counters, const char *problem, json_t **ret_document) {
    static const HostCalls calls = { .refresh = refresh, .sample = sample, .describe = describe };
    _cleanup_(topology_freep) Topology *topology = NULL;
    _cleanup_(survey_freep) Survey *survey = NULL;
    Host host = { .calls = &calls, .problem = problem, .signal.event_cycles = 200 };
    _cleanup_free_ Member *members = xcalloc(ELEMENTSOF(services), sizeof(*members));
    Output out = { .columns = OUTPUT_COLUMNS };
    char *text = NULL;
    size_t size = 0;

    assert_int_equal(machine_load_input("pack:2 [numa] core:4 pu:1", &topology, &text), 0);
    host.topology = topology;
    host.signal.counted[EVENT_INSTRUCTIONS] = host.signal.counted[EVENT_CYCLES] = counters;
    host.signal.counted[EVENT_REMOTE_RFO] = counters;
    for (size_t i = 0; i < ELEMENTSOF(services); i++) {
        char *unit = (char *) services[i].unit;

        members[i] = (Member){ .target = { unit, unit, i }, .name = unit, .settings = settings_default() };
        VECTOR_PUSH(host.members, &members[i]);
    }

    survey = survey_new(&host);
    for (uint64_t round = 0; round <= 3; round++)
        survey_round(survey, round * USEC_PER_SEC);
    *ret_document = survey_document(survey);
    free(host.members.items);

    out.file = open_memstream(&text, &size);
    survey_render(&out, *ret_document);
    assert_int_equal(fclose(out.file), 0);
    return text;
}

static const json_t *ranked(const json_t *document, size_t rank) {
    return json_array_get(json_object_get(document, "groups"), rank);
}

static void test_ranking(_unused_ void **state) {
    static const char *const order[] = { "huge.service", "db\\x2d1.service", "quiet.service", "blind.service", "" };
    _cleanup_json_ json_t *document = NULL;
    _cleanup_free_ char *text = run_survey(true, NULL, &document);

    for (size_t i = 0; i < ELEMENTSOF(order); i++)
        assert_string_equal(field_text(ranked(document, i), "name"), order[i]);
    assert_near(field_figure(ranked(document, 1), "rfo_pki"), 1, 1e-9);
    assert_near(field_figure(ranked(document, 1), "cycles_lost"), 0.2, 1e-9);
    assert_true(json_is_false(json_object_get(ranked(document, 0), "fits")));
    assert_true(json_is_null(json_object_get(ranked(document, 3), "rfo_pki")));

    assert_contains(text, "No reading for blind.service: a rival has them.");
    assert_string_equal(strstr(text, "  huddlectl"), "  huddlectl manage 'db\\x2d1.service'\n");
}

static void test_without_counters(_unused_ void **state) {
    _cleanup_json_ json_t *document = NULL;
    _cleanup_free_ char *text = run_survey(false, NULL, &document);

    assert_string_equal(field_text(ranked(document, 1), "name"), "quiet.service");
    assert_contains(text, "Counters need root.");
    assert_contains(text, "huddlectl manage quiet.service");
    assert_null(strstr(text, "manage huge"));
}

static void test_nothing_to_advise(_unused_ void **state) {
    _cleanup_json_ json_t *document = NULL;
    _cleanup_free_ char *text = run_survey(true, "There is no cpuset controller.", &document);

    assert_contains(text, "There is no cpuset controller.");
    assert_null(strstr(text, "huddlectl manage"));
    assert_true(json_is_false(json_object_get(ranked(document, 1), "candidate")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ranking),
        cmocka_unit_test(test_without_counters),
        cmocka_unit_test(test_nothing_to_advise),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
