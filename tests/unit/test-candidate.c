#include "client/opt-in/drop-in.h"
#include "test.h"

static void test_cgroup_paths(_unused_ void **state) {
    static const struct {
        const char *unit, *slice, *path;
    } cases[] = {
        { "-.slice", NULL, "/" },
        { "a-b-c.slice", NULL, "/a.slice/a-b.slice/a-b-c.slice" },
        { "a.service", "", "/system.slice/a.service" },
        { "a.scope", "-.slice", "/a.scope" },
        { "pg@1.service", "system-pg.slice", "/system.slice/system-pg.slice/pg@1.service" },
        { "memory.service", "io.slice", "/_io.slice/_memory.service" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *path = unit_cgroup_path(c->unit, c->slice);

        assert_string_equal(path, c->path);
        assert_string_equal(unit_of_cgroup_path(path), c->unit);
    }
    assert_null(unit_of_cgroup_path("/user.slice/user@1.service/a.service"));
    assert_null(unit_of_cgroup_path("/a.slice/*.scope"));
}

static void test_warnings(_unused_ void **state) {
    static const char *const populated[] = {
        "system.slice",
        "system.slice/system-pg.slice",
        "system.slice/system-pg.slice/pgsql@15.service",
        "system.slice/nginx.service",
        "system.slice/docker.service",
        "app.slice",
    };
    static const struct {
        const char *name;
        bool exists;
        const char *doubt;
    } cases[] = {
        { "nginx.service", true, NULL },
        { "pgsql.service", true, "pgsql.service holds no processes at present. Did you mean pgsql@15.service?" },
        { "pgsql@.service", false, "is a template, not a unit. Did you mean pgsql@15.service?" },
        { "ngnix.service", false, "does not exist. Did you mean nginx.service?" },
        { "app.service", false, "Did you mean app.slice?" },
        { "docker.service", true,
          "holds no containers, since they run in cgroups of their own. For those, run: huddlectl manage "
          "'docker:*'" },
    };
    _cleanup_(scratch_removep) char *root = scratch_new();

    ARRAY_FOREACH(path, populated) {
        _cleanup_free_ char *file = xasprintf("%s/cgroup.events", *path);

        scratch_put(root, file, "populated 1\nfrozen 0\n");
    }
    scratch_put(root, "system.slice/pgsql.service/cgroup.events", "populated 0\nfrozen 0\n");

    ARRAY_FOREACH(c, cases) {
        _cleanup_(candidate_clear)
            Candidate candidate = { xstrdup(c->name), c->exists ? unit_cgroup_path(c->name, NULL) : NULL,
                                    .is_glob = false };
        _cleanup_free_ char *doubt = candidate_warning(&candidate, root);

        if (c->doubt)
            assert_contains(doubt, c->doubt);
        else
            assert_null(doubt);
    }
}

static void test_guest_keeps_its_opt_in(_unused_ void **state) {
    static const struct {
        const char *path;
        bool same;
    } cases[] = {
        { "/machine.slice/machine-qemu\\x2d3\\x2ddb.scope", true },
        { "/machine.slice/machine-qemu\\x2d120\\x2ddb.scope", true },
        { "/machine.slice/machine-qemu\\x2d4\\x2dold\\x2ddb.scope", false },
    };
    _cleanup_(scratch_removep) char *root = scratch_new();
    _cleanup_(layer_clear) Layer layer = { .settings.policy = POLICY_AUTO, .origins[SETTING_POLICY] = xstrdup("") };
    _cleanup_(config_freep) Config *config = NULL;
    _cleanup_free_ char *error = NULL;

    ARRAY_FOREACH(c, cases) {
        _cleanup_(candidate_clear) Candidate candidate = { 0 };
        _cleanup_(resolution_clear) Resolution r = { 0 };
        _cleanup_(opt_in_clear) OptIn files = { 0 };

        assert_int_equal(candidate_find(NULL, c->path, &candidate, &error), 0);
        assert_int_equal(opt_in_open(root, &candidate, &files, &error), 0);
        if (c == cases) {
            _cleanup_free_ char *text = opt_in_text(&candidate, &layer);

            assert_int_equal(opt_in_write(&files, false, text, &error), 0);
            assert_int_equal(config_load(root, NULL, &config, &error), 0);
        } else
            assert_int_equal(files.before[0] != NULL, c->same);

        assert_int_equal(candidate_resolve(&candidate, NULL, config, &r, &error), 0);
        assert_int_equal(r.role, c->same ? ROLE_GROUP : ROLE_NONE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cgroup_paths),
        cmocka_unit_test(test_warnings),
        cmocka_unit_test(test_guest_keeps_its_opt_in),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
