/* The daemon's side of a MetricsURL=: asks huddle-scrape for readings, and turns them into a rate and a latency.
 * Nothing here waits, and the replies are not trusted. */
#pragma once

#include "policies/sample.h"

typedef struct Scraper Scraper;

/* Connects to nothing yet. `root_fd` must outlive the scraper. */
Scraper *scraper_new(int root_fd, const Settings *settings);
void scraper_free(Scraper *s);
DEFINE_CLEANUP(Scraper *, scraper_free)

/* Whether the scraper was made for the URL and the metrics of these settings. */
bool scraper_serves(const Scraper *s, const Settings *settings);

/* Fills in the figures that the settings name, from the latest replies, and asks for the next. Unless `urgent` is set,
 * the endpoint is asked only every ten seconds. `now_usec` is on CLOCK_MONOTONIC. */
void scraper_read(Scraper *s, bool urgent, uint64_t now_usec, Sample *sample);

/* Why the last sample lacks that figure, as a clause; or NULL. */
const char *scraper_progress_problem(const Scraper *s);
const char *scraper_latency_problem(const Scraper *s);
