/* The values of MetricsURL=, ProgressMetric= and LatencyMetric=. A metric is named as Prometheus selects series:
 * name{label="value",other!~"pattern"}. */
#pragma once

#include "base/vector.h"
#include "config/option.h"

/* The most bytes in a URL or a selector, with the final NUL. */
#define METRIC_TEXT_SIZE 512

/* The fields are `const char *`, from intern(). */
extern const OptionType type_url, type_selector;

typedef struct MetricLabel {
    char *name, *value;
    bool negated, is_pattern; /* in a selector: the operator is != or !~; it is =~ or !~ */
} MetricLabel;

typedef VECTOR(MetricLabel) MetricLabels;

void metric_labels_clear(MetricLabels *labels);

/* The length of the metric's name at the start of `text`; 0 if there is none. */
size_t metric_name_length(const char *text);

/* Parses the braces at the start of `text`, if it has any, and adds their labels. A selector and a line of an
 * exposition spell them alike. Returns what follows, or NULL if they are malformed. */
const char *metric_labels_parse(const char *text, MetricLabels *labels);

/* The value of a label; "" if it is missing, as in Prometheus. */
const char *metric_labels_get(const MetricLabels *labels, const char *name);
