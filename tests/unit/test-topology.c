#include <glob.h>

#include "host/topology/machine.h"
#include "test.h"

/* "cpus/mems" of each domain of one kind. */
static char *describe(const Topology *t, DomainKind kind) {
    char *text = xstrdup("");

    VECTOR_FOREACH(d, t->domains) {
        _cleanup_free_ char *cpus = bitmap_format(d->cpus), *mems = bitmap_format(d->mems);

        if (d->kind == kind)
            string_replace(&text, xasprintf("%s%s%s/%s", text, *text ? " " : "", cpus, mems));
    }
    return text;
}

static void test_domains(_unused_ void **state) {
    static const struct {
        const char *input;
        DomainKind kind;
        const char *domains;
    } cases[] = {
        { "pack:2 [numa] l3:1 core:4 pu:1", DOMAIN_SOCKET, "0-3/0 4-7/1" },
        { "pack:2 [numa] l3:1 core:4 pu:1", DOMAIN_SOCKET_PAIR, "" },
        { "pack:2 [numa] core:2 pu:1(indexes=0,2,1,3)", DOMAIN_SOCKET, "0,2/0 1,3/1" },
        { "pack:2 [numa(indexes=0,8)] core:2 pu:1", DOMAIN_SOCKET, "0-1/0 2-3/8" },
        { "pack:2 group:2 [numa(indexes=4,5,6,7)] core:2 pu:1", DOMAIN_SOCKET, "0-3/4-5 4-7/6-7" },
        { "pack:2 group:2 [numa] core:2 pu:1", DOMAIN_NODE, "0-1/0 2-3/1 4-5/2 6-7/3" },
        { "pack:1 [numa] l3:2 core:2 pu:2", DOMAIN_L3, "0-3/0 4-7/0" },
        { "group:2 [numa] pack:2 core:1 pu:1", DOMAIN_SOCKET, "0/0 1/0 2/1 3/1" },
        /* A second node on the same CPUs is memory without CPUs of its own. */
        { "pack:2 [numa] [numa] core:2 pu:1", DOMAIN_SOCKET, "0-1/0 2-3/2" },
        { "pack:3 [numa] core:1 pu:1", DOMAIN_SOCKET_PAIR, "0-1/0-1 0,2/0,2 1-2/1-2" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(topology_freep) Topology *t = NULL;
        _cleanup_free_ char *error = NULL, *text = NULL;

        assert_int_equal(machine_load_input(c->input, &t, &error), 0);
        text = describe(t, c->kind);
        assert_string_equal(text, c->domains);
        assert_true(topology_has_choice(t));
    }
}

static void test_capacity_counts_siblings_less(_unused_ void **state) {
    _cleanup_(topology_freep) Topology *t = NULL;
    _cleanup_bitmap_ hwloc_bitmap_t one_core = test_bitmap("0-1"), two_cores = test_bitmap("1-2");
    _cleanup_free_ char *error = NULL;

    assert_int_equal(machine_load_input("pack:1 core:4 pu:2", &t, &error), 0);
    assert_near(topology_capacity(t, one_core), 1.25, 0);
    assert_near(topology_capacity(t, two_cores), 2, 0);
    assert_false(topology_has_choice(t));
}

static void test_bad_input(_unused_ void **state) {
    _cleanup_free_ char *error = NULL;
    Topology *t = NULL;

    assert_int_equal(machine_load_input("two sockets", &t, &error), -EINVAL);
    assert_contains(error, "neither a file nor a synthetic topology");
    assert_int_equal(machine_load_input("missing.xml", &t, &error), -ENOENT);
    assert_contains(error, "missing.xml");
    assert_int_equal(machine_load_input("/dev/null", &t, &error), -EINVAL);
    assert_contains(error, "lstopo");
}

/* HUDDLE_TOPOLOGIES names a folder of real machines' XML files. */
static void test_real_machines(_unused_ void **state) {
    _cleanup_free_ char *pattern = xasprintf("%s/*.xml", getenv("HUDDLE_TOPOLOGIES"));
    _cleanup_(globfree) glob_t files = { 0 };
    size_t n_loaded = 0;

    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        _cleanup_(topology_freep) Topology *t = NULL;
        _cleanup_bitmap_ hwloc_bitmap_t covered = bitmap_new();
        _cleanup_free_ char *error = NULL;

        if (machine_load_input(files.gl_pathv[i], &t, &error) < 0) {
            assert_contains(error, "is not a topology that hwloc");
            continue;
        }
        VECTOR_FOREACH(d, t->domains) {
            assert_false(hwloc_bitmap_intersects(d->mems, t->cpuless_mems));
            assert_true(d->capacity >= 1);
            hwloc_bitmap_or(covered, covered, d->cpus);
        }
        assert_true(bitmap_equal(covered, t->cpus));
        n_loaded++;
    }
    assert_int_not_equal(n_loaded, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_domains),
        cmocka_unit_test(test_capacity_counts_siblings_less),
        cmocka_unit_test(test_bad_input),
    };
    const struct CMUnitTest real[] = { cmocka_unit_test(test_real_machines) };

    return cmocka_run_group_tests(tests, NULL, NULL) +
           (getenv("HUDDLE_TOPOLOGIES") ? cmocka_run_group_tests(real, NULL, NULL) : 0);
}
