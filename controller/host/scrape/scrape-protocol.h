/* The messages between huddled and huddle-scrape, on a SOCK_SEQPACKET socket. systemd starts one huddle-scrape for each
 * connection, and that answers each request with one reply. */
#pragma once

#include "config/metric.h"

/* Below the root directory. */
#define SCRAPE_SOCKET "run/huddle-scrape.socket"

#define SCRAPE_TIMEOUT_USEC (10 * USEC_PER_SEC)

/* The settings of the same names. A metric that is not wanted is empty. */
typedef struct ScrapeRequest {
    char url[METRIC_TEXT_SIZE], progress_metric[METRIC_TEXT_SIZE], latency_metric[METRIC_TEXT_SIZE];
} ScrapeRequest;

typedef struct ScrapedMetric {
    char problem[160]; /* why there is no reading, as a clause; or empty */
    double count;      /* the sum of the counters, or the number of observations in the histograms */
    uint64_t series;   /* how many series that sum has */
} ScrapedMetric;

typedef struct ScrapeReply {
    uint64_t at_usec; /* halfway through the request, on CLOCK_MONOTONIC */
    ScrapedMetric progress, latency;
    double percentile; /* the 99th, of the observations since the histograms last changed; NaN if there are none */
} ScrapeReply;
