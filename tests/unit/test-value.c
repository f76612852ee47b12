#include "config/option.h"
#include "config/value.h"
#include "config/window-spec.h"
#include "policies/settings.h"
#include "test.h"

typedef struct Values {
    bool boolean;
    uint64_t integer;
    double decimal;
    Policy policy;
    char text[16];
    char *string;
} Values;

static const Option options[] = {
    { "A", "Boolean", &type_boolean, OPTION_FIELD(Values, boolean), .fallback = "yes" },
    { "A", "Count", &type_count, OPTION_FIELD(Values, integer) },
    { "A", "Duration", &type_duration, OPTION_FIELD(Values, integer) },
    { "A", "Size", &type_size, OPTION_FIELD(Values, integer) },
    { "A", "Decimal", &type_decimal, OPTION_FIELD(Values, decimal) },
    { "A", "Percent", &type_percent, OPTION_FIELD(Values, decimal) },
    { "A", "Enum", &type_enum, OPTION_FIELD(Values, policy), OPTION_NAMES(policy_names) },
    { "A", "Name", &type_name, OPTION_FIELD(Values, text) },
    { "A", "Path", &type_path, OPTION_FIELD(Values, text) },
    { "A", "String", &type_string, OPTION_FIELD(Values, string) },
    { "B", "BoundedSec", &type_duration, OPTION_FIELD(Values, integer), .min = "1s", .max = "1h" },
};
static const OptionTable table = { options, ELEMENTSOF(options) };

static void test_accepted(_unused_ void **state) {
    static const struct {
        const char *key, *text, *printed;
    } cases[] = {
        { "Boolean", "TRUE", "yes" },
        { "Boolean", "Off", "no" },
        { "Boolean", "0", "no" },
        { "Boolean", "", "yes" },
        { "Count", "010", "10" },
        { "Count", "0x1F", "31" },
        { "Count", "18446744073709551615", "18446744073709551615" },
        { "Duration", "5", "5s" },
        { "Duration", "5 S", "5s" },
        { "Duration", "0", "0s" },
        { "Duration", ".5", "500ms" },
        { "Duration", "1min 30s", "1min 30s" },
        { "Duration", "1m30s", "1min 30s" },
        { "Duration", "1.5 minutes", "1min 30s" },
        { "Duration", "100MS", "100ms" },
        { "Duration", "2\u00a0h", "2h" },
        { "Duration", "1w 7\u00b5s", "7d 7us" },
        { "Size", "512", "512B" },
        { "Size", "1.5G", "1536M" },
        { "Size", "32 gib", "32G" },
        { "Size", "2TB", "2T" },
        { "Size", "Infinity", "infinity" },
        { "Decimal", ".250", "0.25" },
        { "Decimal", "+1E-3", "0.001" },
        { "Decimal", "-0", "0" },
        { "Percent", "85%", "85%" },
        { "Percent", "2.5\u202f%", "2.5%" },
        { "Percent", "0", "0%" },
        { "enum", "ADVISE", "advise" },
        { "Name", "web-1.a", "web-1.a" },
        { "Path", "/run/a b", "/run/a b" },
        { "String", "a, b", "a, b" },
        { "BoundedSec", "60min", "1h" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *error = NULL, *printed = NULL;
        Values values = { 0 };
        int index = option_assign(&table, NULL, c->key, c->text, &values, &error);

        if (index < 0)
            fail_msg("%s", error);
        printed = option_format(&options[index], &values);
        assert_string_equal(printed, c->printed);
        option_clear(&table, &values);
    }
}

static void test_units(_unused_ void **state) {
    _cleanup_free_ char *error = NULL;
    uint64_t integer = 0;
    double share = 0;

    assert_int_equal(value_parse_duration("1d 1h 1min 1.000001s", &integer, &error), 0);
    assert_int_equal(integer, 90061000001);
    assert_int_equal(value_parse_size("32G", &integer, &error), 0);
    assert_int_equal(integer, 34359738368);
    assert_int_equal(value_parse_percent("85%", &share, &error), 0);
    assert_near(share, 0.85, 1e-12);
}

static void test_refused(_unused_ void **state) {
    static const struct {
        const char *key, *text, *cause;
    } cases[] = {
        { "Boolean", "maybe", "Boolean=: \"maybe\" is not yes or no" },
        { "Count", "-1", "whole number" },
        { "Count", "4.5", "whole number" },
        { "Count", "18446744073709551616", "too large" },
        { "Decimal", "0,25", "decimals with a point" },
        { "Decimal", "1,000", "without a separator" },
        { "Decimal", "1 000", "plain number" },
        { "Decimal", "nan", "plain number" },
        { "Decimal", "0x10", "plain number" },
        { "Decimal", "25%", "plain number" },
        { "Decimal", "1e999", "too large" },
        { "Decimal", "0.5# per 1,000", "comment needs a blank" },
        { "Decimal", "\u22121", "not ASCII" },
        { "Percent", "85", "Did you mean 85%?" },
        { "Percent", "0.85", "Did you mean 85%?" },
        { "Percent", "2,5%", "comma" },
        { "Percent", "5%%", "percentage" },
        { "Duration", "1,5s", "comma" },
        { "Duration", "-5s", "a time such as" },
        { "Duration", "1h 30", "a time such as" },
        { "Duration", "1 000 ms", "a time such as" },
        { "Duration", "1:30", "a time such as" },
        { "Duration", "1.2.3s", "a time such as" },
        { "Duration", "5M", "ambiguous" },
        { "Duration", "99999999999999w", "too large" },
        { "Size", "32X", "a size such as" },
        { "Size", "1G 1M", "a size such as" },
        { "Size", "16384P", "too large" },
        { "Enum", "atuo", "Did you mean auto?" },
        { "Enum", "yes", "one of off, auto, advise, always." },
        { "Name", "a b", "not a name" },
        { "Name", "0123456789abcdef", "longer than 15 bytes" },
        { "Path", "run/a", "absolute" },
        { "Path", "/run/", "directory" },
        { "BoundedSec", "999ms", "The minimum is 1s" },
        { "BoundedSec", "1h 1us", "The maximum is 1h" },
        { "Bounded", "1", "Did you mean BoundedSec=?" },
        { "Precent", "1%", "Did you mean Percent=?" },
        { "Weather", "1", "Expected one of Boolean= Count=" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *error = NULL;
        Values values = { .integer = 7, .decimal = 7, .text = "7" };

        assert_true(option_assign(&table, NULL, c->key, c->text, &values, &error) < 0);
        assert_contains(error, c->cause);
        assert_true(values.integer == 7 && values.decimal == 7 && streq(values.text, "7"));
    }
}

static void test_printed_values_read_back(_unused_ void **state) {
    static const char *const keys[] = { "Count", "Duration", "Size" };
    uint64_t seed = 1;

    for (int i = 0; i < 3000; i++) {
        _cleanup_free_ char *error = NULL, *text = NULL;
        const Option *option = &options[option_find(&table, "A", keys[i % 3], &error)];
        Values in = { .integer = test_random(&seed, UINT32_MAX) }, out = { 0 };

        in.integer <<= test_random(&seed, 33);
        text = option_format(option, &in);
        assert_int_equal(option_parse(option, text, &out, &error), 0);
        assert_int_equal(in.integer, out.integer);
    }
}

static void test_windows(_unused_ void **state) {
    static const Option option = { "A", "Window", &type_window, .size = sizeof(Window) };
    static const struct {
        const char *text, *printed; /* NULL if it is refused */
        const char *open;           /* at 23:00 on Friday, 05:59 and 06:00 on Saturday, and 01:00 on Monday */
    } cases[] = {
        { "", "", "yyyy" },
        { "2:00 - 6:00", "02:00-06:00", "nynn" },
        { "22:00..06:00", "22:00-06:00", "yyny" },
        { "mon-FRIDAY 22:00-06:00", "Mon..Fri 22:00-06:00", "yynn" },
        { "Sat, Sun", "Sat..Sun 00:00-24:00", "nyyn" },
        { "Sat..Mon 23:00-02:00, Wed,Fri 23:00-24:00", "Mon,Sat..Sun 23:00-02:00, Wed,Fri 23:00-24:00", "ynny" },
        { "2-6", NULL, NULL },
        { "02:00", NULL, NULL },
        { "02:00-02:00", NULL, NULL },
        { "25:00-26:00", NULL, NULL },
        { "02:60-03:00", NULL, NULL },
        { "Mo 02:00-03:00", NULL, NULL },
        { "night", NULL, NULL },
        { "02:00-03:00 UTC", NULL, NULL },
    };
    static const unsigned moments[][2] = { { 4, 1380 }, { 5, 359 }, { 5, 360 }, { 0, 60 } };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *error = NULL, *printed = NULL;
        Window window = { 0 };

        assert_int_equal(option_parse(&option, c->text, &window, &error), c->printed ? 0 : -EINVAL);
        if (!c->printed)
            continue;
        printed = option_format(&option, &window);
        assert_string_equal(printed, c->printed);
        assert_int_equal(option_parse(&option, printed, &window, &error), 0);
        for (size_t i = 0; i < ELEMENTSOF(moments); i++)
            assert_int_equal(window_is_open(&window, moments[i][0], moments[i][1]), c->open[i] == 'y');
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_accepted),
        cmocka_unit_test(test_units),
        cmocka_unit_test(test_refused),
        cmocka_unit_test(test_windows),
        cmocka_unit_test(test_printed_values_read_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
