/* Reads a counter or a histogram out of Prometheus's text format, or OpenMetrics. Only huddle-scrape calls this, since
 * the text comes from the network. */
#pragma once

#include "host/scrape/scrape-protocol.h"

#define HISTOGRAM_BUCKETS 512U

typedef struct Bucket {
    double bound, count; /* the observations up to the bound, which is infinite for the last */
} Bucket;

/* The sum of all the series that a selector matches, by rising bound. */
typedef struct Histogram {
    Bucket buckets[HISTOGRAM_BUCKETS];
    size_t n;
} Histogram;

/* Both add up the series that `selector` matches. That of a histogram may leave out the suffix _bucket. */
ScrapedMetric exposition_counter(const char *text, const char *selector);
ScrapedMetric exposition_histogram(const char *text, const char *selector, Histogram *ret);

/* The quantile of the observations between two readings, interpolated within its bucket as Prometheus does. Beyond the
 * last finite bound it is twice that bound. NaN if there are none, or if the readings do not go together. */
double histogram_quantile(const Histogram *before, const Histogram *after, double quantile);
