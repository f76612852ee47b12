/* Fetches one group's MetricsURL= whenever huddled asks, and hands back a few numbers. huddled runs as root and has no
 * network. This program runs as a user of its own, under huddle-scrape@.service, with the connection as its input. */
#include <curl/curl.h>
#include <math.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/scrape/exposition.h"

#define BODY_LIMIT (16 * MIB)
#define QUANTILE 0.99

typedef struct Fetcher {
    CURL *curl;
    struct curl_slist *headers;
    VECTOR(char) body;
    Histogram last, fresh; /* as when it last changed; as just read */
    double percentile;     /* between those of the last change */
} Fetcher;

static size_t on_body(char *data, _unused_ size_t one, size_t size, void *userdata) {
    Fetcher *f = userdata;
    size_t used = f->body.n;

    if (size > BODY_LIMIT - used)
        return 0;
    memcpy(VECTOR_RESERVE(f->body, used + size + 1) + used, data, size);
    f->body.n = used + size;
    return size;
}

/* libcurl follows no redirect unless it is told to. */
static bool configure(Fetcher *f) {
    f->curl = curl_easy_init();
    f->headers = curl_slist_append(NULL, "Accept: text/plain;version=0.0.4,*/*;q=0.1");

    return f->curl && f->headers && curl_easy_setopt(f->curl, CURLOPT_HTTPHEADER, f->headers) == CURLE_OK &&
           curl_easy_setopt(f->curl, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION) == CURLE_OK &&
           curl_easy_setopt(f->curl, CURLOPT_PROXY, "") == CURLE_OK &&
           curl_easy_setopt(f->curl, CURLOPT_TIMEOUT_MS, (long) (SCRAPE_TIMEOUT_USEC / USEC_PER_MSEC)) == CURLE_OK &&
           curl_easy_setopt(f->curl, CURLOPT_WRITEFUNCTION, on_body) == CURLE_OK &&
           curl_easy_setopt(f->curl, CURLOPT_WRITEDATA, f) == CURLE_OK;
}

/* Returns why there is no text, as a clause that the caller frees; or NULL. The clause never quotes the endpoint. */
static char *fetch(Fetcher *f, const char *url) {
    long status = 0;
    CURLcode r;

    if (!startswith(url, "http://") && !startswith(url, "https://"))
        return xstrdup("MetricsURL= is not an HTTP URL");

    f->body.n = 0;
    r = curl_easy_setopt(f->curl, CURLOPT_URL, url);
    if (r == CURLE_OK)
        r = curl_easy_perform(f->curl);
    if (r == CURLE_WRITE_ERROR)
        return xstrdup("MetricsURL= sends more than 16M");
    if (r != CURLE_OK)
        return xasprintf("MetricsURL= cannot be fetched: %s", curl_easy_strerror(r));

    (void) curl_easy_getinfo(f->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status != 200)
        return xasprintf("MetricsURL= answers with the HTTP status %ld%s", status,
                         status / 100 == 3 ? "; redirects are not followed, so give the final URL" : "");

    VECTOR_RESERVE(f->body, f->body.n + 1)[f->body.n] = '\0';
    return NULL;
}

static ScrapedMetric read_latency(Fetcher *f, const char *selector) {
    ScrapedMetric m = exposition_histogram(f->body.items, selector, &f->fresh);

    if (m.problem[0] == '\0' && (f->last.n == 0 || f->last.buckets[f->last.n - 1].count != m.count)) {
        f->percentile = histogram_quantile(&f->last, &f->fresh, QUANTILE);
        f->last = f->fresh;
    }
    return m;
}

static ScrapeReply answer(Fetcher *f, const ScrapeRequest *request) {
    uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    _cleanup_free_ char *problem = fetch(f, request->url);
    ScrapeReply reply = { .at_usec = (start_usec + clock_usec(CLOCK_MONOTONIC)) / 2 };

    if (problem) {
        (void) snprintf(reply.progress.problem, sizeof(reply.progress.problem), "%s", problem);
        reply.latency = reply.progress;
        return reply;
    }

    if (request->progress_metric[0] != '\0')
        reply.progress = exposition_counter(f->body.items, request->progress_metric);
    if (request->latency_metric[0] != '\0')
        reply.latency = read_latency(f, request->latency_metric);
    reply.percentile = f->percentile;
    return reply;
}

static bool is_terminated(const ScrapeRequest *r) {
    return r->url[METRIC_TEXT_SIZE - 1] == '\0' && r->progress_metric[METRIC_TEXT_SIZE - 1] == '\0' &&
           r->latency_metric[METRIC_TEXT_SIZE - 1] == '\0';
}

static int serve(Fetcher *f) {
    ScrapeRequest request;
    ssize_t size;

    while ((size = recv(STDIN_FILENO, &request, sizeof(request), MSG_TRUNC)) == sizeof(request) &&
           is_terminated(&request)) {
        ScrapeReply reply = answer(f, &request);

        if (send(STDIN_FILENO, &reply, sizeof(reply), MSG_NOSIGNAL) < 0)
            return EXIT_SUCCESS;
    }
    if (size == 0 || (size < 0 && errno == ECONNRESET))
        return EXIT_SUCCESS;

    fputs("huddle-scrape serves only a huddled of its own version, through huddle-scrape.socket.\n", stderr);
    return EXIT_FAILURE;
}

int main(void) {
    _cleanup_free_ Fetcher *f = xcalloc(1, sizeof(*f));
    int status = EXIT_FAILURE;

    f->percentile = NAN;
    if (configure(f))
        status = serve(f);
    else
        fputs("Cannot set up libcurl.\n", stderr);

    curl_easy_cleanup(f->curl);
    curl_slist_free_all(f->headers);
    free(f->body.items);
    return status;
}
