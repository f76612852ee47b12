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

/* Up to four components of up to three pieces each. With `globstars`, some components are "**". */
static char *random_path(uint64_t *seed, const char *const *pieces, size_t n_pieces, bool globstars) {
    char *path = xstrdup("");

    for (uint64_t depth = test_random(seed, 5); depth > 0; depth--) {
        bool globstar = globstars && test_random(seed, 5) == 0;

        string_replace(&path, xasprintf("%s/%s", path, globstar ? "**" : ""));
        for (uint64_t n = globstar ? 0 : 1 + test_random(seed, 3); n > 0; n--)
            string_replace(&path, xasprintf("%s%s", path, pieces[test_random(seed, n_pieces)]));
    }
    if (path[0] == '\0')
        string_replace(&path, xstrdup("/"));
    return path;
}

/* Two globs share each owner. Returns how many owners match. */
static size_t assert_index_agrees(const GlobIndex *index, const Strings *globs, const char *path) {
    _cleanup_(glob_owners_clear) GlobOwners owners = glob_index_match_any(index, &path, 1);
    bool below = false;
    size_t n = 0;

    for (size_t i = 0; i < globs->n; i += 2) {
        below |= glob_reaches_below(globs->items[i], path) || glob_reaches_below(globs->items[i + 1], path);
        if (!glob_matches(globs->items[i], path) && !glob_matches(globs->items[i + 1], path))
            continue;
        if (n == owners.n || owners.items[n++] != i / 2)
            fail_msg("%s or %s against %s", globs->items[i], globs->items[i + 1], path);
    }
    assert_int_equal(owners.n, n);
    assert_int_equal(glob_index_reaches_below(index, path), below);
    return n;
}

static void test_index_agrees_with_each_glob(_unused_ void **state) {
    static const char *const pieces[] = { "a",    "b", "a", "\xff", "[",    "]",    "\001",
                                          "\002", "*", "*", "?",    "[ab]", "[!a]", "[]a]" };
    const size_t n_plain_pieces = 8;
    size_t n_matches = 0;

    for (uint64_t round = 1; round <= 300; round++) {
        _cleanup_(glob_index_clear) GlobIndex index = { 0 };
        _cleanup_(strings_clear) Strings globs = { 0 };
        uint64_t seed = round;

        while (globs.n < 2 * (round % 30)) {
            _cleanup_free_ char *text = random_path(&seed, pieces, ELEMENTSOF(pieces), true), *error = NULL;
            char *glob = NULL;

            if (glob_parse(text, &glob, &error) < 0)
                continue;
            glob_index_add(&index, glob, globs.n / 2);
            VECTOR_PUSH(globs, glob);
        }
        glob_index_sort(&index);

        for (int i = 0; i < 100; i++) {
            _cleanup_free_ char *path = random_path(&seed, pieces, n_plain_pieces, false);

            n_matches += assert_index_agrees(&index, &globs, path);
        }
    }
    assert_true(n_matches > 10000);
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
        { "!--", "", { CHILDREN "ProgressFile=/run/n" }, "Set ProgressFile= on each child" },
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
        cmocka_unit_test(test_index_agrees_with_each_glob),
        cmocka_unit_test(test_roles),
        cmocka_unit_test(test_layers_and_origins),
        cmocka_unit_test(test_root_is_no_group),
        cmocka_unit_test(test_survey),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
