#include "config/glob.h"
#include "config/resolve.h"
#include "test.h"

static void test_globs(_unused_ void **state) {
    static const struct {
        const char *glob, *path;
        bool matches, below;
    } cases[] = {
        { "/", "/", true, false },
        { "/", "/a", false, false },
        { "/*", "/", false, true },
        { "/a/*.scope", "/a/x.scope", true, false },
        { "/a/*.scope", "/a/b/x.scope", false, false },
        { "/a/*.scope", "/a", false, true },
        { "/a/*.scope", "/ab", false, false },
        { "/m\\x2d[0-9]?", "/m\\x2d1a", true, false },
        { "/*", "/.a\n\xff", true, false },
        { "/**/x", "/x", true, true },
        { "/**/x/y", "/a/x/x/y", true, true },
        { "/**/x", "/x/y", false, true },
        { "/a/**", "/a", false, true },
        { "/a/**", "/a/b/c", true, true },
        { "/a/**", "/b/c", false, false },
        { "/**/x/**", "/a/x/b", true, true },
    };

    ARRAY_FOREACH(c, cases)
        if (glob_matches(c->glob, c->path) != c->matches || glob_reaches_below(c->glob, c->path) != c->below)
            fail_msg("%s against %s", c->glob, c->path);
}

static Config *parse(const char *text) {
    _cleanup_free_ char *error = NULL;
    Config *config = NULL;

    if (config_parse("conf", text, strlen(text), &config, &error) < 0)
        fail_msg("%s", error);
    return config;
}

static Resolution resolve(const Config *config, const char *path, const char *lines, const Resolution *parent) {
    _cleanup_(annotation_freep) Annotation *annotation = NULL;
    _cleanup_free_ char *text = lines ? xasprintf("[X-Huddle]\n%s", lines) : xstrdup("");

    annotation_parse(&annotation, "unit", text, strlen(text));
    return resolve_cgroup(config, path, annotation, parent);
}

#define CHILDREN "Policy=auto\nGroupBy=children\n"

static void test_roles(_unused_ void **state) {
    static const char *const paths[] = { "/a", "/a/b", "/a/b/c" };
    static const char letters[] = { [ROLE_NONE] = '-', [ROLE_GROUP] = 'G', [ROLE_PARENT] = 'P', [ROLE_REFUSED] = '!' };
    static const struct {
        const char *roles, *config, *annotations[3], *problem;
    } cases[] = {
        { "---", "", { "DwellSec=1" }, NULL },
        { "G--", "", { "Policy=auto" }, NULL },
        { "-G-", "[Group]\nMatch=/a/*\nPolicy=auto", { NULL }, NULL },
        { "---", "[Group]\nMatch=/a/*\nExclude=/a/b\nPolicy=auto", { NULL }, NULL },
        { "---", "[Group]\nMatch=/a\nPolicy=auto\n[Group]\nMatch=/*\nPolicy=off", { NULL }, NULL },
        { "---", "[Group]\nMatch=/a\nPolicy=auto", { "Policy=off" }, NULL },
        { "G--", "[Group]\nMatch=/a\nPolicy=off", { "Policy=auto" }, NULL },
        { "PG-", "", { CHILDREN }, NULL },
        { "P--", "", { CHILDREN, "Policy=off" }, NULL },
        { "P--", "[Group]\nMatch=/a/b\nPolicy=off", { CHILDREN }, NULL },
        { "PPG", "", { CHILDREN, "GroupBy=children" }, NULL },
        { "P--", "[Group]\nMatch=/a\nExclude=/a/b\n" CHILDREN, { NULL }, NULL },
        { "P--", "[Group]\nMatch=/a\nExclude=/a/b\nGroupBy=children", { "Policy=auto" }, NULL },
        { "PG-", "[Group]\nMatch=/a\nExclude=/a/b\nDwellSec=1", { CHILDREN }, NULL },
        { "PG-", "[Group]\nMatch=/a\nExclude=/a/b\n" CHILDREN, { NULL, "Policy=auto" }, NULL },
        { "G-!",
          "",
          { "Policy=auto", NULL, "Policy=always" },
          "part of the group /a, so its own Policy=always (unit:2)" },
        { "G!-", "", { "Policy=auto", "Policy=off" }, "Policy=off (unit:2) has no effect" },
        { "PG!", "", { CHILDREN, NULL, "Policy=auto" }, "part of the group /a/b" },
        { "!G-", "[Group]\nMatch=/a\nPolicy=auto", { "DwellSec=soon", "Policy=auto" }, "unit:2: DwellSec=" },
        { "P!-", "", { CHILDREN, "Policy=atuo" }, "Did you mean auto?" },
        { "!--",
          "",
          { "Policy=auto\nConsolidateAbove=0.01" },
          "0.05 (default) must be below ConsolidateAbove=0.01 (unit:3)" },
        { "!--", "", { CHILDREN "ProgressFile=/run/n" }, "Set it on each child" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(config_freep) Config *config = parse(c->config);
        _cleanup_(resolution_clear) Resolution r = resolve(config, "/", NULL, NULL);
        char roles[4] = "";

        for (size_t i = 0; i < ELEMENTSOF(paths); i++) {
            _cleanup_(resolution_clear) Resolution parent = r;

            r = resolve(config, paths[i], c->annotations[i], &parent);
            roles[i] = letters[r.role];
            if (r.role == ROLE_REFUSED)
                assert_contains(r.problem, c->problem ?: "(no problem)");
        }
        if (!streq(roles, c->roles))
            fail_msg("case %td gives %s, not %s", c - cases, roles, c->roles);
    }
}

static void test_layers_and_origins(_unused_ void **state) {
    static const struct {
        const char *key, *value, *origin;
    } expected[] = {
        { "MaxCPUFill", "85%", "default" }, { "ReleaseBelow", "0.2", "default for X" },
        { "MinGain", "1%", "conf:2" },      { "SustainSec", "2s", "conf:6" },
        { "DwellSec", "3s", "conf:10" },    { "MinBusyCPUs", "4", "unit:2" },
        { "Policy", "auto", "unit:2" },     { "GroupBy", "self", "default" },
    };
    _cleanup_(config_freep) Config *config = parse("[Thresholds]\nMinGain=1%\nSustainSec=1\n"
                                                   "[Group]\nMatch=/a\nSustainSec=2\nDwellSec=2\n"
                                                   "[Group]\nMatch=/a/b\nDwellSec=3\nMinBusyCPUs=3\n");
    _cleanup_(resolution_clear) Resolution parent = { 0 }, child = { 0 };
    _cleanup_json_ json_t *settings = NULL;
    _cleanup_free_ char *error = NULL;

    assert_int_equal(config_set_cpu(config, 1, 0.2, "X", &error), 0);
    parent = resolve(config, "/a", CHILDREN, NULL);
    child = resolve(config, "/a/b", "MinBusyCPUs=4", &parent);
    assert_true(resolve_looks_below(config, "/a", &parent));
    assert_false(resolve_looks_below(config, "/a/b", &child));

    config_free(TAKE_PTR(config));
    settings = layer_to_json(&child.layer);
    ARRAY_FOREACH(e, expected) {
        const json_t *setting = json_object_get(settings, e->key);

        assert_string_equal(json_string_value(json_object_get(setting, "value")), e->value);
        assert_string_equal(json_string_value(json_object_get(setting, "origin")), e->origin);
    }
}

static void test_root_is_no_group(_unused_ void **state) {
    _cleanup_(config_freep) Config *config = parse("[Group]\nMatch=/\nPolicy=auto");
    _cleanup_(resolution_clear) Resolution r = resolve(config, "/", NULL, NULL);

    assert_int_equal(r.role, ROLE_REFUSED);
    assert_null(r.outer);
}

static void test_survey(_unused_ void **state) {
    static const struct {
        const char *path;
        Role role;
    } cases[] = {
        { "/a.slice", ROLE_NONE },          { "/a.slice/b.slice/c.service", ROLE_GROUP },
        { "/a.slice/c.scope", ROLE_GROUP }, { "/a.slice/user@1.service/app.slice/d.service", ROLE_NONE },
        { "/init.scope", ROLE_NONE },
    };
    _cleanup_(config_freep) Config *config = parse("[Group]\nMatch=/a.slice\nPolicy=always");

    config_survey(config);
    ARRAY_FOREACH(c, cases) {
        _cleanup_(resolution_clear) Resolution r = resolve(config, c->path, "Policy=always", NULL);

        assert_int_equal(r.role, c->role);
        assert_int_equal(r.layer.settings.policy, c->role == ROLE_GROUP ? POLICY_ADVISE : POLICY_OFF);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_globs),
        cmocka_unit_test(test_roles),
        cmocka_unit_test(test_layers_and_origins),
        cmocka_unit_test(test_root_is_no_group),
        cmocka_unit_test(test_survey),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
