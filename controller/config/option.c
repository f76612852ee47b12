#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "config/option.h"
#include "config/reader.h"
#include "config/value.h"

/* Most types need no more than the value parser of their name. */
#define DEFINE_PARSE(name)                                                                                    \
    static int parse_##name(_unused_ const Option *option, const char *text, void *field, char **ret_error) { \
        return value_parse_##name(text, field, ret_error);                                                    \
    }

DEFINE_PARSE(boolean)
DEFINE_PARSE(count)
DEFINE_PARSE(decimal)
DEFINE_PARSE(percent)
DEFINE_PARSE(duration)
DEFINE_PARSE(size)

static int parse_enum(const Option *option, const char *text, void *field, char **ret_error) {
    return value_parse_enum(text, option->names, option->n_names, field, ret_error);
}

static int parse_string(_unused_ const Option *option, const char *text, void *field, _unused_ char **ret_error) {
    string_replace(field, xstrdup(text));
    return 0;
}

static int parse_array(const Option *option, const char *text, char *field, char **ret_error) {
    if (strlen(text) >= option->size)
        return error_set(ret_error, -ERANGE, "\"%.32s...\" is longer than %zu bytes.", text, option->size - 1);
    strncpy(field, text, option->size);
    return 0;
}

static int parse_name(const Option *option, const char *text, void *field, char **ret_error) {
    for (const char *p = text; *p; p++)
        if (!isascii(*p) || (!isalnum((unsigned char) *p) && !strchr("-_.:@", *p)))
            return error_set(ret_error, -EINVAL, "\"%.64s\" is not a name. Use ASCII letters, digits and -_.:@ only.",
                             text);
    return parse_array(option, text, field, ret_error);
}

static int parse_path(const Option *option, const char *text, void *field, char **ret_error) {
    if (*text != '/')
        return error_set(ret_error, -EINVAL, "\"%.64s\" is not an absolute path. Start it with \"/\".", text);
    if (endswith(text, "/"))
        return error_set(ret_error, -EINVAL, "\"%.64s\" is a directory. Name a file.", text);
    return parse_array(option, text, field, ret_error);
}

static char *print_boolean(_unused_ const Option *option, const void *field) {
    return xstrdup(*(const bool *) field ? "yes" : "no");
}

static char *print_count(_unused_ const Option *option, const void *field) {
    return xasprintf("%" PRIu64, *(const uint64_t *) field);
}

/* Fourteen digits give back what was typed, without the noise of binary fractions. */
static char *print_decimal(_unused_ const Option *option, const void *field) {
    return xasprintf("%.14g", *(const double *) field);
}

static char *print_percent(_unused_ const Option *option, const void *field) {
    return xasprintf("%.14g%%", *(const double *) field * 100);
}

static char *print_duration(_unused_ const Option *option, const void *field) {
    return xstrdup(format_duration(*(const uint64_t *) field).text);
}

/* Unlike format_bytes(), exact. */
static char *print_size(_unused_ const Option *option, const void *field) {
    uint64_t amount = *(const uint64_t *) field;
    const char *unit = "BKMGTP";

    if (amount == UINT64_MAX)
        return xstrdup("infinity");
    for (; amount > 0 && amount % KIB == 0 && unit[1] != '\0'; amount /= KIB)
        unit++;
    return xasprintf("%" PRIu64 "%c", amount, *unit);
}

static char *print_enum(const Option *option, const void *field) {
    return xstrdup(option->names[*(const unsigned *) field]);
}

static char *print_string(_unused_ const Option *option, const void *field) {
    const char *text = *(char *const *) field;

    return xstrdup(text ? text : "");
}

static char *print_array(_unused_ const Option *option, const void *field) {
    return xstrdup(field);
}

static double of_integer(const void *field) {
    return (double) *(const uint64_t *) field;
}

static double of_double(const void *field) {
    return *(const double *) field;
}

static void clear_string(void *field) {
    string_replace(field, NULL);
}

const OptionType type_boolean = { sizeof(bool), parse_boolean, print_boolean, NULL, NULL };
const OptionType type_count = { sizeof(uint64_t), parse_count, print_count, of_integer, NULL };
const OptionType type_decimal = { sizeof(double), parse_decimal, print_decimal, of_double, NULL };
const OptionType type_percent = { sizeof(double), parse_percent, print_percent, of_double, NULL };
const OptionType type_duration = { sizeof(uint64_t), parse_duration, print_duration, of_integer, NULL };
const OptionType type_size = { sizeof(uint64_t), parse_size, print_size, of_integer, NULL };
const OptionType type_enum = { sizeof(unsigned), parse_enum, print_enum, NULL, NULL };
const OptionType type_string = { sizeof(char *), parse_string, print_string, NULL, clear_string };
const OptionType type_name = { 0, parse_name, print_array, NULL, NULL };
const OptionType type_path = { 0, parse_path, print_array, NULL, NULL };

/* Parses a default or a bound. These come from the table, so a failure is a bug. */
static void parse_trusted(const Option *option, const char *text, void *field) {
    _cleanup_free_ char *error = NULL;
    _unused_ int r = option->type->parse(option, text, field, &error);

    assert(r >= 0);
}

static void reset(const Option *option, void *field) {
    assert(option->type->size == 0 || option->type->size == option->size);

    if (option->type->clear)
        option->type->clear(field);
    memset(field, 0, option->size);
    if (option->fallback)
        parse_trusted(option, option->fallback, field);
}

void option_defaults(const OptionTable *table, void *object) {
    for (const Option *option = table->options; option < table->options + table->n; option++)
        reset(option, (char *) object + option->offset);
}

void option_clear(const OptionTable *table, void *object) {
    for (const Option *option = table->options; option < table->options + table->n; option++)
        if (option->type->clear)
            option->type->clear((char *) object + option->offset);
}

int option_find(const OptionTable *table, const char *section, const char *key, char **ret_error) {
    _cleanup_free_ const char **keys = xcalloc(table->n, sizeof(*keys));
    _cleanup_free_ char *known = NULL;
    const char *home = NULL, *meant;

    for (size_t i = 0; i < table->n; i++) {
        const Option *option = &table->options[i];

        if (!section || strcaseeq(option->section, section))
            keys[i] = option->key;
        if (strcaseeq(option->key, key) && keys[i])
            return (int) i;
        if (strcaseeq(option->key, key))
            home = option->section;
    }
    if (home)
        return error_set(ret_error, -EINVAL, "%s= belongs in [%s], not in [%s].", key, home, section);

    meant = spelling_suggest(key, keys, table->n);
    if (meant)
        return error_set(ret_error, -EINVAL, "Unknown key %.64s=. Did you mean %s=?", key, meant);

    for (size_t i = 0; i < table->n; i++)
        if (keys[i])
            string_replace(&known, xasprintf("%s %s=", known ? known : " Expected one of", keys[i]));
    return error_set(ret_error, -EINVAL, "Unknown key %.64s=.%s%s", key, known ? known : "", known ? "." : "");
}

static double bound(const Option *option, const char *text) {
    _cleanup_free_ void *field = xcalloc(1, option->size);

    parse_trusted(option, text, field);
    return option->type->magnitude(field);
}

static int check_bounds(const Option *option, const char *text, char **ret_error) {
    _cleanup_free_ void *field = xcalloc(1, option->size);
    int r;

    r = option->type->parse(option, text, field, ret_error);
    if (r < 0)
        return r;

    if (option->min && option->type->magnitude(field) < bound(option, option->min))
        return error_set(ret_error, -ERANGE, "\"%.64s\" is too small. The minimum is %s.", text, option->min);
    if (option->max && option->type->magnitude(field) > bound(option, option->max))
        return error_set(ret_error, -ERANGE, "\"%.64s\" is too large. The maximum is %s.", text, option->max);
    return 0;
}

int option_parse(const Option *option, const char *text, void *object, char **ret_error) {
    void *field = (char *) object + option->offset;
    int r = 0;

    if (*text == '\0') {
        reset(option, field);
        return 0;
    }

    if (option->min || option->max)
        r = check_bounds(option, text, ret_error);
    if (r >= 0)
        r = option->type->parse(option, text, field, ret_error);
    return r < 0 ? error_set(ret_error, r, "%s=: %s", option->key, *ret_error) : 0;
}

int option_assign(const OptionTable *table, const char *section, const char *key, const char *text, void *object,
                  char **ret_error) {
    int index, r;

    index = option_find(table, section, key, ret_error);
    if (index < 0)
        return index;

    r = option_parse(&table->options[index], text, object, ret_error);
    return r < 0 ? r : index;
}

char *option_format(const Option *option, const void *object) {
    return option->type->format(option, (const char *) object + option->offset);
}
