/* Any text is either refused with a message, or gives a value whose printed form is read back to print the same. */
#include "config/glob.h"
#include "config/option.h"
#include "fuzz.h"
#include "policies/settings.h"

typedef struct Values {
    bool boolean;
    uint64_t integer;
    double decimal;
    Policy policy;
    char text[32];
} Values;

static const Option options[] = {
    { "", "Boolean", &type_boolean, OPTION_FIELD(Values, boolean) },
    { "", "Count", &type_count, OPTION_FIELD(Values, integer) },
    { "", "Duration", &type_duration, OPTION_FIELD(Values, integer) },
    { "", "Size", &type_size, OPTION_FIELD(Values, integer) },
    { "", "Decimal", &type_decimal, OPTION_FIELD(Values, decimal), .min = "-1e300", .max = "1e300" },
    { "", "Percent", &type_percent, OPTION_FIELD(Values, decimal), .min = "-1e300%", .max = "1e300%" },
    { "", "Enum", &type_enum, OPTION_FIELD(Values, policy), OPTION_NAMES(policy_names) },
    { "", "Name", &type_name, OPTION_FIELD(Values, text) },
    { "", "Path", &type_path, OPTION_FIELD(Values, text) },
};

static void check_option(const Option *option, const char *text) {
    _cleanup_free_ char *error = NULL, *printed = NULL, *again = NULL;
    Values first = { 0 }, second = { 0 };

    if (option_parse(option, text, &first, &error) < 0) {
        assert(error && startswith(error, option->key));
        return;
    }

    printed = option_format(option, &first);
    assert(option_parse(option, printed, &second, &error) == 0);
    again = option_format(option, &second);
    assert(first.integer == second.integer && streq(printed, again));
}

/* The first line is a glob, and the rest a path. */
static void check_glob(char *text) {
    _cleanup_free_ char *error = NULL, *glob = NULL, *path = NULL;
    char *rest = text;

    if (glob_parse(strsep(&rest, "\n"), &glob, &error) < 0 || !rest || glob_parse(rest, &path, &error) < 0)
        return;
    if (!glob_matches(glob, path) || streq(path, "/"))
        return;

    /* A walk that skips what the glob cannot reach must still come here. */
    assert(glob_reaches_below(glob, "/"));
    for (char *slash; (slash = strrchr(path, '/')) != path;) {
        *slash = '\0';
        assert(glob_reaches_below(glob, path));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_string(data, size);

    ARRAY_FOREACH(option, options)
        check_option(option, text);
    check_glob(text);
    return 0;
}
