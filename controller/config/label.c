#include "config/label.h"
#include "config/blank.h"

#define LABELS_LIMIT 64U

void labels_clear(Labels *labels) {
    VECTOR_FOREACH(label, *labels) {
        free(label->key);
        free(label->value);
    }
    free(labels->items);
    *labels = (Labels){ 0 };
}

static bool is_quoted(const char *value) {
    size_t n = strlen(value);

    return n >= 2 && strchr("\"'", value[0]) && value[n - 1] == value[0];
}

/* Catches what kubectl's selectors allow, such as "app==db", "app=db,tier=back" and "app=db-*". */
static bool looks_like_selector(const char *value) {
    const char *separator = strpbrk(value, ", \t");

    return value[0] == '=' || strchr(value, '*') || (separator && strchr(separator, '='));
}

int labels_add(Labels *labels, const char *text, char **ret_error) {
    _cleanup_free_ char *copy = xstrdup(text);
    char *value = copy, *key = blank_trim(strsep(&value, "="));

    if (*text == '\0') {
        labels_clear(labels);
        return 0;
    }
    if (!value || *key == '\0')
        return error_set(ret_error, -EINVAL, "\"%.64s\" is not KEY=VALUE. Write it as in MatchLabel=app=db.", text);
    if (endswith(key, "!"))
        return error_set(ret_error, -EINVAL,
                         "\"%.64s\" cannot be negated. Match the label in a later [Group] that has Policy=off.", text);

    value = blank_trim(value);
    if (is_quoted(value)) {
        value[strlen(value) - 1] = '\0';
        value++;
    } else if (looks_like_selector(value))
        return error_set(ret_error, -EINVAL,
                         "\"%.64s\" looks like a selector, but only one exact value can be given. Repeat the key for "
                         "each label, or put the value in quotes if it is meant as it stands.",
                         text);

    VECTOR_FOREACH(other, *labels)
        if (streq(other->key, key) && !streq(other->value, value))
            return error_set(ret_error, -EINVAL,
                             "%.64s cannot be both \"%.64s\" and \"%.64s\", and every MatchLabel= of a [Group] must "
                             "hold. Write a [Group] for each value.",
                             key, other->value, value);
    if (labels->n == LABELS_LIMIT)
        return error_set(ret_error, -E2BIG, "A [Group] may have at most %u labels.", LABELS_LIMIT);

    VECTOR_PUSH(*labels, (Label){ xstrdup(key), xstrdup(value) });
    return 0;
}

bool labels_match(const Labels *labels, const Instance *instance) {
    VECTOR_FOREACH(label, *labels)
        if (!instance || !instance_has_label(instance, label_hash(label->key, label->value)))
            return false;
    return true;
}

char *label_format(const Label *label) {
    _cleanup_free_ char *copy = xstrdup(label->value);
    bool plain =
        !is_quoted(label->value) && !looks_like_selector(label->value) && streq(blank_trim(copy), label->value);

    return xasprintf(plain ? "%s=%s" : "%s='%s'", label->key, label->value);
}
