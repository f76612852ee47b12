#include <math.h>
#include <regex.h>
#include <stdio.h>

#include "host/scrape/exposition.h"

#define BUCKET_SUFFIX "_bucket"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct Selector {
    char *name;
    MetricLabels labels;
    regex_t *patterns; /* one for each label; valid for the first `n_compiled` that are patterns */
    size_t n_compiled;
} Selector;

static void selector_clear(Selector *s) {
    for (size_t i = 0; i < s->n_compiled; i++)
        if (s->labels.items[i].is_pattern)
            regfree(&s->patterns[i]);
    free(s->patterns);
    free(s->name);
    metric_labels_clear(&s->labels);
}

/* The functions that can fail return the problem as a static clause, or NULL. */
static const char *selector_parse(const char *text, const char *suffix, Selector *s) {
    size_t length = metric_name_length(text);

    s->name = allocated(strndup(text, length));
    if (!endswith(s->name, suffix))
        string_replace(&s->name, xasprintf("%s%s", s->name, suffix));
    if (length == 0 || !metric_labels_parse(text + length, &s->labels))
        return "it does not name a metric";

    s->patterns = xcalloc(s->labels.n + 1, sizeof(*s->patterns));
    VECTOR_FOREACH(label, s->labels) {
        _cleanup_free_ char *anchored = xasprintf("^(%s)$", label->value);

        if (label->is_pattern && regcomp(&s->patterns[s->n_compiled], anchored, REG_EXTENDED | REG_NOSUB) != 0)
            return "one of its patterns is not an extended regular expression";
        s->n_compiled++;
    }
    return NULL;
}

static bool selector_matches(const Selector *s, const MetricLabels *labels) {
    for (size_t i = 0; i < s->labels.n; i++) {
        const MetricLabel *wanted = &s->labels.items[i];
        const char *value = metric_labels_get(labels, wanted->name);

        if ((wanted->is_pattern ? regexec(&s->patterns[i], value, 0, NULL, 0) == 0 : streq(value, wanted->value)) ==
            wanted->negated)
            return false;
    }
    return true;
}

static const char *add_bucket(Histogram *h, const char *bound_text, double count) {
    char *end;
    double bound = strtod(bound_text, &end);
    size_t i = 0;

    if (end == bound_text || *end != '\0' || isnan(bound))
        return "one of its buckets has no number for the label le";

    while (i < h->n && h->buckets[i].bound < bound)
        i++;
    if (i == h->n || h->buckets[i].bound != bound) {
        if (h->n == HISTOGRAM_BUCKETS)
            return "it has more than 512 buckets";
        memmove(&h->buckets[i + 1], &h->buckets[i], (h->n++ - i) * sizeof(Bucket));
        h->buckets[i] = (Bucket){ bound, 0 };
    }
    h->buckets[i].count += count;
    return NULL;
}

/* `rest` is what follows the metric's name in a line. A time stamp or an exemplar after the value is ignored. */
static const char *add_line(const Selector *s, const char *rest, ScrapedMetric *m, Histogram *h) {
    _cleanup_(metric_labels_clear) MetricLabels labels = { 0 };
    char *end;
    double value;

    rest = metric_labels_parse(rest, &labels);
    if (!rest)
        return "the endpoint has a line for it whose labels are malformed";
    if (!selector_matches(s, &labels))
        return NULL;

    value = strtod(rest, &end);
    if (end == rest || !strchr(" \t\r", *end) || !isfinite(value) || value < 0)
        return "one of its series has a value that is not a count";

    m->series++;
    m->count += value;
    return h ? add_bucket(h, metric_labels_get(&labels, "le"), value) : NULL;
}

static const char *scan(const char *text, const char *selector, ScrapedMetric *m, Histogram *h) {
    _cleanup_(selector_clear) Selector s = { 0 };
    const char *problem = selector_parse(selector, h ? BUCKET_SUFFIX : "", &s);
    bool named = false;

    if (startswith(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);

    for (; !problem && *text != '\0'; text += strcspn(text, "\n")) {
        _cleanup_free_ char *rest = NULL;

        text += strspn(text, " \t\n");
        if (!startswith(text, s.name) || metric_name_length(text) != strlen(s.name))
            continue;
        named = true;
        rest = allocated(strndup(text + strlen(s.name), strcspn(text, "\n") - strlen(s.name)));
        problem = add_line(&s, rest, m, h);
    }

    if (problem || m->series > 0)
        return problem;
    if (named)
        return "none of the metric's series has such labels";
    return h ? "the endpoint has no histogram of that name; a summary or a native histogram will not do"
             : "the endpoint has no metric of that name";
}

static ScrapedMetric with_problem(ScrapedMetric m, const char *problem) {
    (void) snprintf(m.problem, sizeof(m.problem), "%s", problem ? problem : "");
    return m;
}

ScrapedMetric exposition_counter(const char *text, const char *selector) {
    ScrapedMetric m = { 0 };
    const char *problem = scan(text, selector, &m, NULL);

    return with_problem(m, problem);
}

ScrapedMetric exposition_histogram(const char *text, const char *selector, Histogram *ret) {
    ScrapedMetric m = { 0 };
    const char *problem;

    ret->n = 0;
    problem = scan(text, selector, &m, ret);
    if (!problem && (ret->n < 2 || !isinf(ret->buckets[ret->n - 1].bound)))
        problem = "it needs a bucket for +Inf and at least one other";
    for (size_t i = 1; !problem && i < ret->n; i++)
        if (ret->buckets[i].count < ret->buckets[i - 1].count)
            problem = "its buckets do not add up; select only series that have the same bounds";

    if (problem)
        ret->n = 0;
    m.count = ret->n > 0 ? ret->buckets[ret->n - 1].count : 0;
    return with_problem(m, problem);
}

double histogram_quantile(const Histogram *before, const Histogram *after, double quantile) {
    double rank, low_bound = 0, low_count = 0;

    if (after->n == 0 || after->n != before->n)
        return NAN;
    for (size_t i = 0; i < after->n; i++)
        if (after->buckets[i].bound != before->buckets[i].bound || after->buckets[i].count < before->buckets[i].count)
            return NAN;

    rank = quantile * (after->buckets[after->n - 1].count - before->buckets[after->n - 1].count);
    if (rank <= 0)
        return NAN;

    for (size_t i = 0; i + 1 < after->n; i++) {
        double bound = after->buckets[i].bound, count = after->buckets[i].count - before->buckets[i].count;

        if (count >= rank)
            return low_bound + (bound - low_bound) * (rank - low_count) / (count - low_count);
        low_bound = bound;
        low_count = count;
    }
    return 2 * low_bound;
}
