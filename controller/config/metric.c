#include <ctype.h>

#include "base/intern.h"
#include "config/metric.h"

#define BLANKS " \t"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"

void metric_labels_clear(MetricLabels *labels) {
    VECTOR_FOREACH(label, *labels) {
        free(label->name);
        free(label->value);
    }
    free(labels->items);
    *labels = (MetricLabels){ 0 };
}

size_t metric_name_length(const char *text) {
    return isdigit((unsigned char) *text) ? 0 : strspn(text, NAME_CHARACTERS);
}

static const char *skip_blanks(const char *text) {
    return text + strspn(text, BLANKS);
}

/* Single quotes are allowed as in PromQL, and spare an administrator some quoting in the shell. */
static const char *parse_quoted(const char *text, char **ret) {
    const char *end = text + 1;
    char *out;

    if (*text != '"' && *text != '\'')
        return NULL;
    for (; *end != *text; end++) {
        end += *end == '\\';
        if (*end == '\0')
            return NULL;
    }

    out = *ret = xcalloc((size_t) (end - text), 1);
    for (const char *p = text + 1; p < end; p++)
        if (p[0] == '\\' && p[1] == 'n') {
            *out++ = '\n';
            p++;
        } else {
            p += p[0] == '\\' && strchr("\\\"'", p[1]);
            *out++ = *p;
        }
    return end + 1;
}

static const char *parse_label(const char *text, MetricLabels *labels) {
    size_t length = metric_name_length(text);
    const char *p = skip_blanks(text + length);
    MetricLabel *label;

    if (length == 0 || (*p != '=' && !startswith(p, "!=") && !startswith(p, "!~")))
        return NULL;

    label = VECTOR_PUSH(*labels, (MetricLabel){ allocated(strndup(text, length)), NULL, p[0] == '!', p[1] == '~' });
    return parse_quoted(skip_blanks(p + (label->negated || label->is_pattern ? 2 : 1)), &label->value);
}

const char *metric_labels_parse(const char *text, MetricLabels *labels) {
    const char *p = skip_blanks(text);

    if (*p != '{')
        return text;

    for (p = skip_blanks(p + 1); *p != '}'; p = skip_blanks(p + (*p == ','))) {
        p = parse_label(p, labels);
        if (!p)
            return NULL;
        p = skip_blanks(p);
        if (*p != ',' && *p != '}')
            return NULL;
    }
    return p + 1;
}

const char *metric_labels_get(const MetricLabels *labels, const char *name) {
    VECTOR_FOREACH(label, *labels)
        if (streq(label->name, name))
            return label->value;
    return "";
}

static int store(const char *text, const char **field, char **ret_error) {
    if (strlen(text) >= METRIC_TEXT_SIZE)
        return error_set(ret_error, -ERANGE, "\"%.32s...\" is longer than %d bytes.", text, METRIC_TEXT_SIZE - 1);
    *field = intern(text);
    return 0;
}

static int parse_url(_unused_ const Option *option, const char *text, void *field, char **ret_error) {
    const char *host = startswith(text, "http://") ? startswith(text, "http://") : startswith(text, "https://");

    /* This comes first, since the other messages quote the text. */
    if (strchr(text, '@') && (!host || strcspn(host, "@") < strcspn(host, "/?#")))
        return error_set(ret_error, -EINVAL,
                         "The URL holds a user name or password, which every user could read in 'huddlectl explain'. "
                         "Name an endpoint that needs none.");
    if (!host || strcspn(host, ":/?#") == 0)
        return error_set(ret_error, -EINVAL, "\"%.64s\" is not a URL such as http://localhost:9187/metrics.", text);
    for (const char *p = text; *p; p++)
        if (!isascii(*p) || !isgraph((unsigned char) *p))
            return error_set(ret_error, -EINVAL, "\"%.64s\" holds a character that a URL must spell as %%NN.", text);
    return store(text, field, ret_error);
}

static int parse_selector(_unused_ const Option *option, const char *text, void *field, char **ret_error) {
    _cleanup_(metric_labels_clear) MetricLabels labels = { 0 };
    const char *end =
        metric_name_length(text) > 0 ? metric_labels_parse(text + metric_name_length(text), &labels) : NULL;

    if (!end || *end != '\0')
        return error_set(ret_error, -EINVAL,
                         "\"%.64s\" is not a metric such as requests_total or requests_total{code=\"200\"}. Label "
                         "values need quotes, and there are no functions.",
                         text);
    return store(text, field, ret_error);
}

static char *print_interned(_unused_ const Option *option, const void *field) {
    const char *text = *(const char *const *) field;

    return xstrdup(text ? text : "");
}

const OptionType type_url = { sizeof(char *), parse_url, print_interned, NULL, NULL };
const OptionType type_selector = { sizeof(char *), parse_selector, print_interned, NULL, NULL };
