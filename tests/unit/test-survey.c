/* The survey's ranking and text, on a host whose services each do the same every second. */
#include <fcntl.h>
#include <math.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/diagnose/survey-together.h"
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

static const char *pinned_unit;

static void submit(_unused_ Host *host, Operation *op) {
    assert_int_equal(op->kind, OPERATION_INSPECT);
    op->done = op->alive = true;
    op->cpusets[RESOURCE_CPUS].effective = test_bitmap(streq(op->target.unit, "blind.service") ? "0-1" : "0-7");
    op->cpusets[RESOURCE_MEMS].effective = test_bitmap("0-1");
    op->obstacle = streq_ptr(op->target.unit, pinned_unit) ? xstrdup("thread 7 is pinned to CPU 1") : NULL;
}

static int load(_unused_ Host *host, _unused_ Store store, _unused_ const char *name, _unused_ char **ret) {
    return -ENOENT;
}

/* Returns the text. */
static char *run_survey(bool counters, const char *problem, json_t **ret_document) {
    static const HostCalls calls = {
        .refresh = refresh, .sample = sample, .describe = describe, .submit = submit, .load = load
    };
    _cleanup_(topology_freep) Topology *topology = NULL;
    _cleanup_(survey_freep) Survey *survey = NULL;
    Host host = { .calls = &calls, .problem = problem, .signal.event_cycles = 200 };
    _cleanup_free_ Member *members = xcalloc(ELEMENTSOF(services), sizeof(*members));
    Leaf leaves[ELEMENTSOF(services)];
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
        leaves[i] = (Leaf){ .target = members[i].target, .state = LEAF_ACTIVE };
        members[i].leaves.items = &leaves[i];
        members[i].leaves.n = 1;
        VECTOR_PUSH(host.members, &members[i]);
    }

    survey = survey_new(&host);
    for (uint64_t round = 0; round <= 3; round++)
        survey_round(survey, round * USEC_PER_SEC);
    survey_inspect(survey);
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

static void test_obstacles(_unused_ void **state) {
    _cleanup_json_ json_t *document = NULL;
    _cleanup_free_ char *text = NULL;

    pinned_unit = "db\\x2d1.service";
    text = run_survey(true, NULL, &document);
    pinned_unit = NULL;

    assert_near(field_figure(ranked(document, 1), "expected_gain"), 0.136, 0.001);
    assert_string_equal(field_text(ranked(document, 1), "cause"), "pinned");
    assert_string_equal(field_text(ranked(document, 2), "cause"), "");
    assert_string_equal(field_text(ranked(document, 3), "cause"), "no-domain");
    assert_contains(text, "would be skipped: thread 7 is pinned");
    assert_null(strstr(text, "huddlectl manage"));
}

static void test_sets(_unused_ void **state) {
    static const Participant participants[] = {
        { "nginx.service", .argument = "nginx.service", .load = 1 },
        { "alone.service", .argument = "alone.service", .load = 1 },
        { "docker:a b", .argument = "docker:a b", .load = 0.5 },
        { "pg@15.service", .argument = "pg@15.service", .load = 2 },
        { "pg@16.service", .argument = "pg@16.service", .load = 4 },
        { "batch.service", .argument = "batch.service", .load = 1 },
    };
    Link found[] = { { 2, 3, LINK_TCP }, { 0, 2, LINK_UNIX }, { 4, 5, LINK_MEMORY } };
    _cleanup_json_ json_t *sets =
        survey_together(participants, ELEMENTSOF(participants), &(Links){ .items = found, .n = ELEMENTSOF(found) }, 4);

    assert_int_equal(json_array_size(sets), 2);
    assert_string_equal(field_text(json_array_get(sets, 0), "command"),
                        "huddlectl manage nginx.service 'docker:a b' pg@15.service Together=pg-stack");
    assert_true(json_is_true(json_object_get(json_array_get(sets, 0), "fits")));
    assert_contains(field_text(json_array_get(sets, 1), "command"), "Together=pg-stack2");
    assert_true(json_is_false(json_object_get(json_array_get(sets, 1), "fits")));
}

/* A child that keeps one of our descriptors, or with `protection` maps it instead, until the pipe `alive` is closed. */
static pid_t start_holder(int alive[2], int fd, int protection) {
    int ready[2];
    pid_t pid;

    assert_int_equal(pipe(ready), 0);
    pid = fork();
    if (pid == 0) {
        if (protection != 0)
            (void) !mmap(NULL, 4096, protection, MAP_SHARED, fd, 0);
        (void) dup2(alive[0], STDIN_FILENO);
        (void) dup2(protection != 0 ? alive[0] : fd, STDOUT_FILENO);
        for (int other = STDERR_FILENO; other < 256; other++)
            if (other != ready[1])
                (void) close(other);
        (void) close(ready[1]);
        _exit(read(STDIN_FILENO, &fd, 1) != 0);
    }
    (void) close(ready[1]);
    assert_int_equal(read(ready[0], &fd, 1), 0);
    (void) close(ready[0]);
    return pid;
}

static void test_links_of_real_processes(_unused_ void **state) {
    struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int alive[2], pair[2], root_fd = open("/", O_PATH), memory = memfd_create("shared", 0),
                           table = memfd_create("read-only", 0);
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0), server;
    unsigned seen = 0;
    Tasks sets[9] = { 0 };
    Links links;

    assert_int_equal(pipe(alive), 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    assert_int_equal(bind(listener, (struct sockaddr *) &address, sizeof(address)) | listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *) &address, &(socklen_t){ sizeof(address) }), 0);
    assert_int_equal(connect(client, (struct sockaddr *) &address, sizeof(address)), 0);
    server = accept(listener, NULL, NULL);

    /* Set 2k is linked to the next by LinkKind k. The last three only read one file, or hold nothing in common. */
    const int held[][2] = {
        { memory, PROT_WRITE }, { memory, PROT_READ }, { pair[0] }, { pair[1] }, { client }, { server },
        { table, PROT_READ },   { table, PROT_READ },  { listener }
    };
    for (size_t i = 0; i < ELEMENTSOF(sets); i++)
        VECTOR_PUSH(sets[i], start_holder(alive, held[i][0], held[i][1]));

    links = links_find(root_fd, sets, ELEMENTSOF(sets));
    VECTOR_FOREACH(link, links) {
        assert_true(link->a == 2 * (size_t) link->kind && link->b == link->a + 1);
        seen |= 1U << link->kind;
    }
    free(links.items);
    (void) close(alive[1]);
    ARRAY_FOREACH(set, sets) {
        (void) waitpid(set->items[0], NULL, 0);
        tasks_clear(set);
    }

    /* Not every kernel has CONFIG_UNIX_DIAG. */
    if (access("/sys/module/unix_diag", F_OK) < 0 && !(seen & 1U << LINK_UNIX)) {
        print_message("This kernel may not tell the peers of Unix sockets.\n");
        seen |= 1U << LINK_UNIX;
    }
    assert_int_equal(seen, (1U << N_LINK_KINDS) - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ranking),
        cmocka_unit_test(test_without_counters),
        cmocka_unit_test(test_nothing_to_advise),
        cmocka_unit_test(test_obstacles),
        cmocka_unit_test(test_sets),
        cmocka_unit_test(test_links_of_real_processes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
