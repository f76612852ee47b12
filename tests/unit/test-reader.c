#include <fcntl.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "config/annotation.h"
#include "config/confidential.h"
#include "test.h"

/* Text that may hold NUL bytes, and its size. */
#define BYTES(text) text, sizeof(text) - 1

static int transcribe(const Entry *e, void *userdata, _unused_ char **ret_error) {
    char **text = userdata;

    string_replace(text,
                   e->key ? xasprintf("%s%s=%s|", *text, e->key, e->value) : xasprintf("%s[%s]", *text, e->section));
    return 0;
}

static void assert_reads(const char *text, const char *expected) {
    _cleanup_free_ char *seen = xstrdup(""), *error = NULL;

    if (reader_parse("f", text, strlen(text), transcribe, &seen, &error) < 0)
        fail_msg("%s", error);
    assert_string_equal(seen, expected);
}

static void test_values(_unused_ void **state) {
    static const struct {
        const char *text, *expected;
    } cases[] = {
        { "", "" },
        { "[A]\n[B c]\n", "[A][B c]" },
        { "[A]\nK=\nL= # nothing\nM=\"\"", "[A]K=|L=|M=|" },
        { "[A]\nK=0x1b7:0x2\nL=a=b", "[A]K=0x1b7:0x2|L=a=b|" },
        { "[A]\nK=\"a ; b # c\" ; d\nL=a#b;c", "[A]K=a ; b # c|L=a#b;c|" },
        { "[A]\nK=a\\x2db\\\nL=it's", "[A]K=a\\x2db\\|L=it's|" },
        { "[A]\nK=1\n\ufeff[B]\n", "[A]K=1|[B]" },
    };

    ARRAY_FOREACH(c, cases)
        assert_reads(c->text, c->expected);
}

/* inih alone would cut both of these. */
static void test_long_lines(_unused_ void **state) {
    for (int n = 40; n < 100000; n += n < 260 ? 1 : n) {
        _cleanup_free_ char *text = xasprintf("# %0*d=1\n[%0*d]\nK=%0*d\nL=4\n", n, 1, n, 2, n, 3);
        _cleanup_free_ char *expected = xasprintf("[%0*d]K=%0*d|L=4|", n, 2, n, 3);

        assert_reads(text, expected);
    }
}

#define PICK(seed, array) (array)[test_random(seed, ELEMENTSOF(array))]

static void add_line(char **text, uint64_t *seed, const char *const *parts, size_t n) {
    static const char *const blanks[] = { "", "", " ", "\t", "    ", "\u00a0" };
    static const char *const comments[] = { "", "", " # x=1", "\t; [Y]", " #\"" };
    static const char *const endings[] = { "\n", "\r\n", "\r", "\n\n", "\n  # K=9\n" };

    for (size_t i = 0; i < n; i++)
        string_replace(text, xasprintf("%s%s%s", *text, PICK(seed, blanks), parts[i]));
    string_replace(text, xasprintf("%s%s", *text, PICK(seed, comments)));
    string_replace(text, xasprintf("%s%s", *text, PICK(seed, endings)));
}

static void test_typed_files_read_like_clean_ones(_unused_ void **state) {
    static const char *const values[] = { "1min 30s", "\"1min 30s\"", "'1min 30s'", "\u201c1min 30s\u201d" };

    for (uint64_t run = 0, seed = 1; run < 2000; run++) {
        _cleanup_free_ char *text = xstrdup(run % 2 == 0 ? "\ufeff" : "");

        add_line(&text, &seed, (const char *[]){ "[", "Group a", "]" }, 3);
        add_line(&text, &seed, (const char *[]){ "K", "=", PICK(&seed, values) }, 3);
        add_line(&text, &seed, (const char *[]){ "L", "=", "/a\\x2db" }, 3);
        if (run % 3 == 0)
            text[strlen(text) - 1] = '\0';
        assert_reads(text, "[Group a]K=1min 30s|L=/a\\x2db|");
    }
}

static void test_errors(_unused_ void **state) {
    static const struct {
        const char *text;
        size_t size;
        const char *cause;
    } cases[] = {
        { BYTES("K=1"), "f:1: K= comes before any section" },
        { BYTES("[A]\r\n\r\nK: 1\r\nL=2"), "f:3: \"K: 1\" is not Key=value. Write \"=\"" },
        { BYTES("[A]\nK:=1"), "f:2: \"K:=1\" is not" },
        { BYTES("[A]\nK:"), "f:2: \"K:\" is not" },
        { BYTES("[A]\nK=1\n  more\n"), "f:3: \"more\" is neither" },
        { BYTES("[A]\nK ;=1"), "f:2:" },
        { BYTES("[A]\n=1"), "f:2:" },
        { BYTES("[A\nK=1"), "f:1: \"[A\" lacks its closing" },
        { BYTES("A]\nK=1"), "lacks its opening" },
        { BYTES("[A] K=1"), "follows a section header" },
        { BYTES("[ ]"), "no name" },
        { BYTES("[A]\nK=\"1"), "closing quote" },
        { BYTES("[A]\nK=\"1\" \"2\""), "goes on after" },
        { BYTES("[A]\nK=1\0002"), "f:2: The line holds a NUL" },
        { BYTES("[\0A\0]\0"), "UTF-8" },
        { BYTES("\xff\xfe[\0A\0]\0"), "UTF-16" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *seen = xstrdup(""), *error = NULL;

        assert_int_equal(reader_parse("f", c->text, c->size, transcribe, &seen, &error), -EINVAL);
        assert_contains(error, c->cause);
    }
}

static void test_annotations(_unused_ void **state) {
    static const struct {
        const char *text, *origin, *cause; /* neither: there is no annotation */
    } cases[] = {
        { "[Service]\nPolicy=auto\nnonsense\n[X-Other]\nA=\"\n[X-Puddle]\n", NULL, NULL },
        { "[Service]\nExecStart=echo \\\n[X-Huddle]\nPolicy=auto\n", NULL, NULL },
        { "[Service]\nExecStart=echo \\\r\n# note\r\n[X-Huddle]\nPolicy=auto\n", NULL, NULL },
        { "[Service]\nExecStart=echo \\\\\n[X-Huddle]\nPolicy=auto\n", "f:4", NULL },
        { "[Service]\nExecStart=echo \\\n\n[X-Huddle]\nPolicy=auto\n", "f:5", NULL },
        { "# note \\\n[X-Huddle]\nPolicy=auto", "f:3", NULL },
        { "[Service]\nExecStart=sh \\\n [ -e x ] \\\n [y\n[X-Huddle]\nPolicy=\\\nauto\n[Install]\nA", "f:6", NULL },
        { "\ufeff[x-huddle] # ours\r\n\tpolicy = \"AUTO\" ; why\r\n", "f:2", NULL },
        { "[X-Huddle]\nPolicy=auto\nDwell=5", NULL, "f:3: Unknown key Dwell=. Did you mean DwellSec=?" },
        { "[X-Huddle]\nPolicy auto", NULL, "f:2: \"Policy auto\" is neither" },
        { "[X-Huddle\nPolicy=auto", NULL, "lacks its closing" },
        { "[X-Hudle]\nPolicy=auto", NULL, "Did you mean [X-Huddle]?" },
        { "[Huddle]\nPolicy=auto", NULL, "Did you mean [X-Huddle]?" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(annotation_freep) Annotation *a = NULL;

        annotation_parse(&a, "f", c->text, strlen(c->text));
        if (c->cause)
            assert_contains(a ? a->error : NULL, c->cause);
        else if (c->origin)
            assert_true(a && !a->error && a->layer.settings.policy == POLICY_AUTO &&
                        streq_ptr(a->layer.origins[SETTING_POLICY], c->origin));
        else
            assert_null(a);
    }
}

static void test_unit_files(_unused_ void **state) {
    static const char *const names[] = { "a.service", "gone.conf", "b.conf" };
    static const char drop_in[] =
        "[Service]\nAllowedCPUs = 0-3 \\\n8 # x\nallowedcpus=1\nAllowedCPUs=\n[X-Other]\nAllowedCPUs=2\n"
        "[X-Huddle]\nPolicy=advise\nDwellSec=\n";
    _cleanup_(scratch_removep) char *dir = scratch_new();
    _cleanup_(strings_clear) Strings paths = { 0 }, values = { 0 };
    _cleanup_(annotation_freep) Annotation *a = NULL;

    scratch_put(dir, "a.service", "[X-Huddle]\nPolicy=auto\nDwellSec=5\nSustainSec=7\n");
    scratch_put(dir, "b.conf", drop_in);
    VECTOR_PUSH(paths, xstrdup(""));
    VECTOR_PUSH(paths, xstrdup("/dev/null"));
    ARRAY_FOREACH(name, names)
        VECTOR_PUSH(paths, xasprintf("%s/%s", dir, *name));

    a = annotation_load(&paths);
    assert_null(a->error);
    assert_int_equal(a->layer.settings.policy, POLICY_ADVISE);
    assert_int_equal(a->layer.settings.sustain_usec, 7 * USEC_PER_SEC);
    assert_null(a->layer.origins[SETTING_DWELL]);

    unit_text_values(drop_in, strlen(drop_in), NULL, "AllowedCPUs", &values);
    unit_text_values(drop_in, strlen(drop_in), "Slice", "AllowedCPUs", &values);
    assert_int_equal(values.n, 2);
    assert_string_equal(values.items[0], "0-3  8 # x");
    assert_string_equal(values.items[1], "");
}

/* Loads DIR/link, which leads to DIR/sub/unit with this text. Gives what any user is told, and what is logged. */
static char *load_and_check(const char *dir, const char *text, char **ret_log) {
    _cleanup_free_ char *log_path = xasprintf("%s/log", dir), *link = xasprintf("%s/link", dir), *error = NULL;
    _cleanup_close_ int log_fd = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    _cleanup_close_ int stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    _cleanup_(layer_clear) Layer layer = { .settings = settings_default() };
    _cleanup_(annotation_freep) Annotation *a = NULL;
    _cleanup_json_ json_t *settings = NULL;
    _cleanup_free_ char *shown = NULL;

    scratch_put(dir, "sub/unit", text);
    assert_int_equal(dup2(log_fd, STDERR_FILENO), STDERR_FILENO);
    a = annotation_load(&(Strings){ .items = &link, .n = 1 });
    if (a && a->error)
        error = xstrdup(a->error);
    else if (a) {
        layer_apply(&layer, &a->layer);
        (void) layer_check(&layer, &error);
    }
    assert_int_equal(dup2(stderr_fd, STDERR_FILENO), STDERR_FILENO);

    assert_int_equal(read_attribute_at(AT_FDCWD, log_path, ret_log), 0);
    assert_non_null(error);
    settings = layer_to_json(&layer);
    shown = json_dumps(settings, 0);
    return xasprintf("%s %s", error ? error : "", shown);
}

static void test_confidential_files_are_not_quoted(_unused_ void **state) {
    static const struct {
        const char *text, *secret;
    } mistakes[] = {
        { "[X-Huddle]\nhunter.2=1\n", "hunter.2" },
        { "[X-Huddle]\nPolicy=hunter.2\n", "hunter.2" },
        { "[X-Huddle]\nSetCredential db:hunter.2\n", "hunter.2" },
        { "[Service]\n[X-Huddle hunter.2]\n", "hunter.2" },
        { "[X-Huddle]\nReleaseBelow=42.42\n", "42.42" },
    };
    static const struct {
        mode_t directory, file;
        bool confidential;
    } modes[] = { { 0711, 0644, false }, { 0755, 0600, true }, { 0755, 0640, true },
                  { 0755, 0604, true },  { 0750, 0644, true }, { 0744, 0644, true } };

    ARRAY_FOREACH(mode, modes) {
        _cleanup_(scratch_removep) char *dir = scratch_new();
        _cleanup_close_ int dir_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        _cleanup_free_ char *origin = xasprintf("%s/link:2", dir);

        /* $TMPDIR may itself be closed to others. */
        assert_int_equal(chmod(dir, 0755), 0);
        if (!mode->confidential && getenv("TMPDIR") && file_is_confidential(dir)) {
            print_message("Skipping a readable file, since $TMPDIR is closed to others.\n");
            continue;
        }

        scratch_put(dir, "sub/unit", "");
        assert_int_equal(symlinkat("sub/unit", dir_fd, "link"), 0);
        assert_int_equal(fchmodat(dir_fd, "sub", mode->directory, 0), 0);
        assert_int_equal(fchmodat(dir_fd, "sub/unit", mode->file, 0), 0);

        ARRAY_FOREACH(mistake, mistakes) {
            _cleanup_free_ char *log = NULL, *shown = load_and_check(dir, mistake->text, &log);

            assert_contains(shown, origin);
            assert_contains(mode->confidential ? log : shown, mistake->secret);
            assert_null(strstr(mode->confidential ? shown : log, mistake->secret));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_values),
        cmocka_unit_test(test_long_lines),
        cmocka_unit_test(test_typed_files_read_like_clean_ones),
        cmocka_unit_test(test_errors),
        cmocka_unit_test(test_annotations),
        cmocka_unit_test(test_unit_files),
        cmocka_unit_test(test_confidential_files_are_not_quoted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
