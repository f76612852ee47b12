#include <math.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/fileio.h"
#include "base/text.h"
#include "host/load/progress.h"
#include "host/load/scraper.h"
#include "host/scrape/scrape-protocol.h"

/* Between trials, an endpoint is asked only often enough to know that it works. A failure is retried as often. */
#define RELAXED_USEC (10 * USEC_PER_SEC)

/* Starting huddle-scrape takes time too. */
#define REPLY_TIMEOUT_USEC (3 * SCRAPE_TIMEOUT_USEC)

/* A Progress counts in whole numbers, and a counter may have fractions. */
#define COUNT_SCALE 1000.0
#define COUNT_LIMIT 1e16

/* One metric, as its count has changed from reply to reply. */
typedef struct Followed {
    Progress progress;
    uint64_t series;
    double rate;   /* per second; NaN if unknown */
    bool repeated; /* the count has been seen unchanged since its last update */
    bool slow;     /* so it was before that update, which shows that the endpoint sets the period and we do not */
    char *problem;
} Followed;

struct Scraper {
    int root_fd, fd;
    const char *url, *progress_metric, *latency_metric;
    uint64_t asked_usec; /* of the last request, or attempt to connect; 0 if never */
    bool waiting;        /* for the reply to that request */
    Followed progress, latency;
    double percentile;
};

static void set_problem(Followed *f, const char *problem) {
    f->rate = NAN;
    if (!streq_ptr(f->problem, problem))
        string_replace(&f->problem, text_escape(problem));
}

static void start_over(Followed *f, const char *problem) {
    *f = (Followed){ .problem = f->problem };
    set_problem(f, problem);
}

static void disconnect(Scraper *s, const char *problem) {
    closep(&s->fd);
    s->waiting = false;
    start_over(&s->progress, problem);
    start_over(&s->latency, problem);
}

Scraper *scraper_new(int root_fd, const Settings *settings) {
    Scraper *s = xcalloc(1, sizeof(*s));

    *s = (Scraper){ .root_fd = root_fd,
                    .fd = -1,
                    .url = settings->metrics_url,
                    .progress_metric = settings->progress_metric,
                    .latency_metric = settings->latency_metric };
    disconnect(s, "it has not been read yet");
    return s;
}

void scraper_free(Scraper *s) {
    if (!s)
        return;

    closep(&s->fd);
    free(s->progress.problem);
    free(s->latency.problem);
    free(s);
}

bool scraper_serves(const Scraper *s, const Settings *settings) {
    return s->url == settings->metrics_url && s->progress_metric == settings->progress_metric &&
           s->latency_metric == settings->latency_metric;
}

static void follow(Followed *f, ScrapedMetric *m, uint64_t at_usec) {
    ProgressReading reading = { .at_usec = at_usec };

    m->problem[sizeof(m->problem) - 1] = '\0';
    if (m->problem[0] != '\0' || !(m->count >= 0 && m->count < COUNT_LIMIT)) {
        start_over(f, m->problem[0] != '\0' ? m->problem : "its count is too large");
        return;
    }

    /* A series that appears may bring a count from long ago. */
    if (f->progress.started && m->series != f->series)
        start_over(f, "its series have changed, so measuring starts again");
    f->series = m->series;

    reading.count = (uint64_t) (m->count * COUNT_SCALE);
    if (reading.count != f->progress.count)
        f->slow = f->repeated;
    f->repeated = f->progress.started && reading.count == f->progress.count;

    f->rate = progress_update(&f->progress, &reading) / COUNT_SCALE;
    if (f->progress.problem)
        set_problem(f, f->progress.problem);
    else
        string_replace(&f->problem, NULL);
}

static void receive(Scraper *s, uint64_t now_usec) {
    ScrapeReply reply;
    ssize_t size = recv(s->fd, &reply, sizeof(reply), MSG_DONTWAIT | MSG_TRUNC);

    if (size < 0 && errno == EAGAIN) {
        if (now_usec > s->asked_usec + REPLY_TIMEOUT_USEC)
            disconnect(s, "huddle-scrape has not answered in time");
        return;
    }
    if (size != sizeof(reply)) {
        disconnect(s, "huddle-scrape has failed; see 'journalctl -u huddle-scrape@*'");
        return;
    }

    s->waiting = false;
    reply.at_usec = CLAMP(reply.at_usec, s->asked_usec, now_usec);
    follow(&s->progress, &reply.progress, reply.at_usec);
    follow(&s->latency, &reply.latency, reply.at_usec);
    s->percentile = reply.percentile;
    if (!s->latency.problem && !(s->percentile > 0 && isfinite(s->percentile)))
        set_problem(&s->latency, "its buckets have changed, so measuring starts again");
}

static int connect_to_helper(int root_fd) {
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    (void) snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SCRAPE_SOCKET, root_fd);
    if (fd < 0 || connect(fd, (const struct sockaddr *) &address, sizeof(address)) < 0)
        return -errno;
    return TAKE_FD(fd);
}

static void ask(Scraper *s, uint64_t now_usec) {
    ScrapeRequest request = { 0 };

    (void) snprintf(request.url, sizeof(request.url), "%s", s->url);
    (void) snprintf(request.progress_metric, METRIC_TEXT_SIZE, "%s", s->progress_metric ? s->progress_metric : "");
    (void) snprintf(request.latency_metric, METRIC_TEXT_SIZE, "%s", s->latency_metric ? s->latency_metric : "");

    s->asked_usec = now_usec;
    if (s->fd < 0)
        s->fd = connect_to_helper(s->root_fd);
    s->waiting = s->fd >= 0 && send(s->fd, &request, sizeof(request), MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof(request);
    if (!s->waiting)
        disconnect(s, "huddle-scrape cannot be reached; check 'systemctl status huddle-scrape.socket'");
}

void scraper_read(Scraper *s, bool urgent, uint64_t now_usec, Sample *sample) {
    if (s->waiting)
        receive(s, now_usec);
    if (!s->waiting && ((urgent && s->fd >= 0) || s->asked_usec == 0 || now_usec >= s->asked_usec + RELAXED_USEC))
        ask(s, now_usec);

    if (s->progress_metric) {
        sample->progress = s->progress.rate;
        sample->progress_period_usec = s->progress.slow ? s->progress.progress.period_usec : 0;
        sample->progress_lag_usec = progress_lag_usec(&s->progress.progress, now_usec);
    }
    if (s->latency_metric && !s->latency.problem) {
        sample->latency = s->percentile;
        sample->latency_lag_usec = progress_lag_usec(&s->latency.progress, now_usec);
    }
}

const char *scraper_progress_problem(const Scraper *s) {
    return s->progress_metric ? s->progress.problem : NULL;
}

const char *scraper_latency_problem(const Scraper *s) {
    return s->latency_metric ? s->latency.problem : NULL;
}
