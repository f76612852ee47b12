#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/text.h"
#include "host/load/run-queue.h"
#include "host/load/sampler.h"
#include "host/load/scraper.h"

/* A span this much longer than planned says that we were stopped or starved. */
#define STALL_USEC (10 * USEC_PER_SEC)

/* A cgroup that has used less than ACTIVE_CPUS for DORMANT_USEC is dormant, and has no counters. */
#define ACTIVE_CPUS 0.02
#define DORMANT_USEC USEC_PER_MINUTE

/* Dormant cgroups take turns at being read. A round reads about this many of them, or more if one would otherwise wait
 * longer than SLOW_ROUNDS. */
#define DORMANT_READS_PER_ROUND 50U

/* What seldom changes is read once in this many rounds, unless something hints at a change. */
#define SLOW_ROUNDS 20U

/* PSI can be switched on for a cgroup at any time, but on most hosts that lack it, it stays off. */
#define PRESSURE_RETRY_USEC (5 * USEC_PER_MINUTE)

/* A confined cgroup that has CPUs to spare and hardly waits has its pressure read once in this many rounds. */
#define CALM_ROUNDS 4U

/* Only a cgroup that waits for this share of the time is searched for quotas further down. */
#define NOTABLE_WAITING 0.05

/* These are read all the time, and so kept open. Each open file costs the kernel a page. */
typedef enum KeptFile {
    FILE_STAT,
    FILE_PRESSURE,
    N_KEPT_FILES,
} KeptFile;

static const char *const kept_file_names[N_KEPT_FILES] = { "cpu.stat", "cpu.pressure" };

/* Totals in microseconds, which a double holds exactly for centuries; NaN if unknown. */
typedef struct Reading {
    uint64_t at_usec, n_suspends;
    double usage, waiting; /* from cpu.stat and cpu.pressure */
    QuotaReading quotas;
    RunTimes threads; /* in place of `waiting`, if `has_threads` is set */
    bool valid, has_threads;
} Reading;

struct Sampler {
    Sampling *all;
    const Target *target;
    size_t serial; /* decides in which rounds the cgroup has its turn */
    int fds[N_KEPT_FILES];

    Quotas quotas;
    uint64_t search_round; /* the earliest for another search below the cgroup */
    RunQueue run_queue;
    uint64_t pressure_retry_usec; /* cpu.pressure was unreadable, and is left alone until then */

    Reading last, last_waiting;             /* the second is the latest that tried to find the waiting time */
    Reading *last_brief;                    /* NULL until there is one, as for most cgroups there never is */
    uint64_t look;                          /* of `last_brief` */
    Sample sample;                          /* the latest */
    uint64_t asked_usec, active_until_usec; /* of the last sampler_read(); when the cgroup becomes dormant */

    Meter meter;
    Progress progress;
    uint64_t progress_hash; /* of the path that `progress` is about */
    ProgressReader *reader; /* of that path; NULL without one */
    uint64_t n_readings;    /* how many of the reader's readings have been used or passed over */
    uint64_t reading_usec;  /* of the round that used the last of them; 0 if none has */
    Scraper *scraper;       /* NULL without a MetricsURL=, and while the cgroup is empty */
};

void sampling_next_round(Sampling *all, uint64_t now_usec) {
    all->last_round_usec = all->metering.now_usec;
    metering_next_round(&all->metering, now_usec);
}

Sampler *sampler_new(Sampling *all, const Target *target) {
    Sampler *s = xcalloc(1, sizeof(*s));

    *s = (Sampler){ all, target, all->n_made++, .fds = { -1, -1 }, .sample = sample_unknown() };
    all->n_samplers++;
    return s;
}

static void close_file(Sampler *s, KeptFile file) {
    s->all->n_files -= s->fds[file] >= 0;
    closep(&s->fds[file]);
}

void sampler_free(Sampler *s) {
    if (!s)
        return;

    for (KeptFile file = 0; file < N_KEPT_FILES; file++)
        close_file(s, file);
    meter_close(&s->all->metering, &s->meter);
    progress_reader_close(s->reader);
    quotas_clear(&s->quotas);
    free(s->last_brief);
    run_queue_clear(&s->run_queue);
    scraper_free(s->scraper);
    s->all->n_samplers--;
    free(s);
}

static bool has_turn(const Sampler *s, size_t rounds) {
    return (s->all->metering.round + s->serial) % rounds == 0;
}

static size_t rounds_per_dormant_read(const Sampling *all) {
    return MIN((all->n_samplers + DORMANT_READS_PER_ROUND - 1) / DORMANT_READS_PER_ROUND, SLOW_ROUNDS);
}

static int open_in(const Sampling *all, const char *cgroup, const char *file) {
    char path[PATH_MAX];

    if (snprintf(path, sizeof(path), "%s/%s", cgroup_relative(cgroup), file) >= (int) sizeof(path))
        return -1;
    return openat(all->cgroup_fd, path, O_RDONLY | O_CLOEXEC);
}

static bool read_once(const Sampling *all, const char *cgroup, const char *file, Attribute *ret) {
    _cleanup_close_ int fd = open_in(all, cgroup, file);

    return read_short(fd, ret) >= 0;
}

static bool is_same_cgroup(const Sampler *s) {
    struct stat st;

    return fstatat(s->all->cgroup_fd, cgroup_relative(s->target->cgroup), &st, 0) == 0 && st.st_ino == s->target->id;
}

/* The files of a cgroup that has been removed fail to read, so its id needs checking only when one is opened. */
static void read_kept(Sampler *s, KeptFile file, Attribute *ret) {
    Sampling *all = s->all;

    if (s->fds[file] < 0) {
        s->fds[file] = open_in(all, s->target->cgroup, kept_file_names[file]);
        if (s->fds[file] >= 0 && !is_same_cgroup(s))
            closep(&s->fds[file]);
        all->n_files += s->fds[file] >= 0;
    }
    if (read_short(s->fds[file], ret) < 0 || all->n_files > all->file_budget)
        close_file(s, file);
}

static double figure(const Attribute *t, const char *key, double absent) {
    uint64_t value = 0;

    return keyed_value(t->text, key, &value) < 0 ? absent : (double) value;
}

static Reading read_usage(Sampler *s, uint64_t now_usec) {
    Attribute stat;
    double usage;

    read_kept(s, FILE_STAT, &stat);
    usage = figure(&stat, "usage_usec", NAN);

    return (Reading){
        .valid = !isnan(usage),
        .at_usec = now_usec,
        .n_suspends = s->all->n_suspends,
        .usage = usage,
        /* Without the cpu controller there is no such line, and no throttling of its own. */
        .quotas.own = { usage, figure(&stat, "throttled_usec", 0) },
        .waiting = NAN,
    };
}

static void read_throttling(const Sampler *s, Reading *r) {
    r->quotas = quotas_read(&s->quotas, s->all->cgroup_fd, s->target->cgroup, r->quotas.own);
}

/* With `needed`, falls back on the threads' own figures, which cost far more. */
static void read_waiting(Sampler *s, bool needed, Reading *r) {
    if (r->at_usec >= s->pressure_retry_usec) {
        Attribute pressure;
        const char *total;

        read_kept(s, FILE_PRESSURE, &pressure);
        total = startswith(pressure.text, "some ") ? strstr(pressure.text, "total=") : NULL;
        if (total) {
            r->waiting = (double) strtoull(total + strlen("total="), NULL, 10);
            return;
        }
        close_file(s, FILE_PRESSURE);
        s->pressure_retry_usec = r->at_usec + PRESSURE_RETRY_USEC;
    }

    if (needed) {
        run_queue_read(&s->run_queue, s->all->root_fd, s->target->cgroup, r->at_usec);
        r->threads = s->run_queue.total;
        r->has_threads = true;
    }
}

static double share(double now, double before, uint64_t span_usec) {
    return now >= before && span_usec > 0 ? (now - before) / (double) span_usec : (double) NAN;
}

/* The threads that were read stand for all: the cgroup waits as long for each second of CPU time as they did. */
static double pressure_between(const Reading *now, const Reading *before, double cpus, uint64_t span_usec) {
    double running = (double) (now->threads.running - before->threads.running);
    double waiting = (double) (now->threads.waiting - before->threads.waiting);
    double pressure = share(now->waiting, before->waiting, span_usec);

    if (now->has_threads && before->has_threads && running > 0)
        return share_of_waiting(cpus, cpus * waiting / running);
    return pressure > 1 ? 1 : pressure;
}

/* These figures are read when due, or when the CPU time hints at a change: a cgroup that fills, empties, freezes or
 * thaws also starts or stops using CPU time, and one that gets a quota starts to wait. */
static void read_state_and_limit(Sampler *s, Sample *sample, bool due) {
    const Sample *before = &s->sample;
    bool search = sample_waiting(sample) >= NOTABLE_WAITING && s->all->metering.round >= s->search_round;
    Attribute events;

    sample->populated = before->populated;
    sample->frozen = before->frozen;
    sample->cpu_limit = before->cpu_limit;
    if (!due && !isnan(sample->cpus) && (sample->cpus > 0) == (before->cpus > 0) &&
        (sample->throttled > 0) == (before->throttled > 0) && (sample->cpus == 0 || before->populated) && !search)
        return;

    (void) read_once(s->all, s->target->cgroup, "cgroup.events", &events);
    sample->populated = figure(&events, "populated", 0) > 0;
    sample->frozen = figure(&events, "frozen", 0) > 0;
    sample->cpu_limit = INFINITY;
    if (!sample->populated)
        return;

    sample->cpu_limit = quotas_find_outer(&s->quotas, &s->all->quota_cache, s->all->metering.round, s->all->cgroup_fd,
                                          s->target->cgroup);
    if (search) {
        s->search_round = s->all->metering.round + SLOW_ROUNDS;
        quotas_find_inner(&s->quotas, s->all->root_fd, s->all->cgroup_fd, s->target->cgroup);
    }
}

/* Counts the next interval if the cgroup is active and `counted` is set. Closes the counters of a dormant cgroup. */
static void update_meter(Sampler *s, const Sample *sample, bool active, bool counted) {
    Metering *all = &s->all->metering;

    if (all->pmu->rung == RUNG_NONE || !all->cpus) {
        s->meter.problem = "this host has no usable hardware counters";
        return;
    }

    /* Counting a new cgroup before it has proved busy gives a reading one interval sooner. */
    active |= (!s->sample.populated || isnan(sample->cpus)) && metering_has_spare_capacity(all);
    if (!sample->populated || !active) {
        meter_close(all, &s->meter);
        s->meter = (Meter){ .problem = sample->populated ? "it is idle, so it is not counted" : "it holds no process" };
    } else if (counted)
        meter_run(all, &s->meter, s->all->cgroup_fd, cgroup_relative(s->target->cgroup), s->target->id);
    else
        meter_pause(all, &s->meter);
}

/* Starts afresh: a reading from before a gap, such as a suspend, would spread the work over the gap. */
static void restart_progress(Sampler *s, const char *path) {
    ProgressFetch fetch = s->all->fetch_progress ? s->all->fetch_progress : progress_fetch;
    ProgressReader *old = TAKE_PTR(s->reader);
    ProgressReading ignored;

    s->progress = (Progress){ 0 };
    s->reading_usec = 0;
    if (path[0] != '\0' && progress_reader_open(s->all->root_fd, path, fetch, &s->reader) < 0)
        s->progress.problem = "no thread can be started to read it; raise TasksMax= of huddled.service";
    progress_reader_close(old);
    if (!s->reader)
        return;

    s->progress.problem = "it has not been read yet";
    s->n_readings = progress_reader_latest(s->reader, &ignored);
    progress_reader_request(s->reader, 0);
}

static double read_progress(Sampler *s, const char *path, const Sample *sample, uint64_t now_usec) {
    /* A read late in the interval describes that interval, and still has some time to finish. */
    uint64_t delay_usec = s->all->interval_usec - s->all->interval_usec / 5;
    uint64_t hash = hash_text(HASH_SEED, path), n_readings;
    ProgressReading reading;

    if (hash != s->progress_hash || sample->span_usec == 0 || !s->reader) {
        s->progress_hash = hash;
        restart_progress(s, path);
        return NAN;
    }

    n_readings = progress_reader_latest(s->reader, &reading);
    progress_reader_request(s->reader, delay_usec);
    if (n_readings != s->n_readings) {
        s->n_readings = n_readings;
        s->reading_usec = now_usec;
        return progress_update(&s->progress, &reading);
    }

    /* This round has come before the read was due. */
    if (s->reading_usec > 0 && now_usec - s->reading_usec < delay_usec)
        return s->sample.progress;

    s->progress.problem = "reading it has not finished in time; keep it on a local file system, such as /run";
    return NAN;
}

static void read_metrics(Sampler *s, const Settings *settings, bool urgent, uint64_t now_usec, Sample *sample) {
    bool wanted = settings->metrics_url && sample->populated && sample->span_usec > 0;

    if (s->scraper && (!wanted || !scraper_serves(s->scraper, settings)))
        scraper_free(TAKE_PTR(s->scraper));
    if (wanted && !s->scraper)
        s->scraper = scraper_new(s->all->root_fd, settings);
    if (s->scraper)
        scraper_read(s->scraper, urgent, now_usec, sample);
}

static void update_pressure(Sampler *s, SampleRequest request, Reading *now, Sample *sample) {
    const Reading *before = &s->last_waiting;
    uint64_t since_usec = before->valid && sample->span_usec > 0 ? now->at_usec - before->at_usec : 0;

    if (request.confined && !request.waiting && since_usec > 0 && sample->throttled == 0 &&
        s->sample.pressure < NOTABLE_WAITING && !has_turn(s, CALM_ROUNDS)) {
        sample->pressure = s->sample.pressure;
        return;
    }

    read_waiting(s, request.waiting, now);
    sample->pressure = pressure_between(now, before, sample->cpus, since_usec);
    s->last_waiting = *now;
}

static Sample read_sample(Sampler *s, const Settings *settings, SampleRequest request, uint64_t span_usec,
                          uint64_t now_usec) {
    Reading now = read_usage(s, now_usec);
    Sample sample = sample_unknown();
    uint64_t since_usec = 0;
    Throttling own;
    bool active, was_active = s->last.at_usec < s->active_until_usec;

    if (!now.valid) {
        s->last = s->last_waiting = now;
        meter_close(&s->all->metering, &s->meter);
        s->meter = (Meter){ .problem = "its cgroup is gone or cannot be read" };
        return sample;
    }

    /* If the cgroup was skipped for some rounds, the figures are averages since it was last read. */
    if (s->last.valid && span_usec > 0) {
        since_usec = now_usec - s->last.at_usec;
        sample.span_usec = span_usec;
    }
    sample.cpus = share(now.usage, s->last.usage, since_usec);

    /* An idle member without counters would make all of its Together= group unknown. */
    if (sample.cpus >= MIN(ACTIVE_CPUS, settings->min_busy_cpus) || settings->together[0] != '\0' ||
        settings->group_by != GROUP_BY_SELF)
        s->active_until_usec = now_usec + DORMANT_USEC;
    active = now_usec < s->active_until_usec;

    own = now.quotas.own;
    if (active || request.close || request.confined || !s->last.valid) {
        read_throttling(s, &now);
        sample.throttled = quotas_throttled(&now.quotas, &s->last.quotas, since_usec);
        update_pressure(s, request, &now, &sample);
    } else {
        close_file(s, FILE_PRESSURE);
        s->last_waiting.valid = false;
    }

    /* Dormant cgroups are many, and only the wording of their status depends on these figures, so they are read
     * rarely. */
    read_state_and_limit(s, &sample,
                         request.close || active != was_active ||
                             has_turn(s, active ? SLOW_ROUNDS : SLOW_ROUNDS * rounds_per_dormant_read(s->all)));
    /* A quota that has only just been found may explain the waiting, and its count starts now. */
    if ((active || !s->last.valid) && s->quotas.hash != now.quotas.hash) {
        sample.throttled = NAN;
        now.quotas.own = own;
        read_throttling(s, &now);
    }
    meter_read(&s->all->metering, &s->meter, &sample);
    update_meter(s, &sample, active, request.counted);
    sample.progress = read_progress(s, settings->progress_file, &sample, now_usec);
    sample.progress_period_usec = s->progress.period_usec;
    sample.progress_lag_usec = progress_lag_usec(&s->progress, now_usec);
    read_metrics(s, settings, request.judged && active, now_usec, &sample);
    s->last = now;
    return sample;
}

static bool is_dormant(const Sampler *s) {
    return s->asked_usec >= s->active_until_usec && s->sample.span_usec > 0 && !meter_is_open(&s->meter);
}

unsigned sampler_dormant_rounds(const Sampler *s) {
    size_t rounds = rounds_per_dormant_read(s->all);

    return is_dormant(s) ? (unsigned) ((rounds - (s->all->metering.round + s->serial) % rounds) % rounds) : 0;
}

Sample sampler_read(Sampler *s, const Settings *settings, SampleRequest request, uint64_t now_usec) {
    uint64_t since_usec = is_dormant(s) ? MAX(s->asked_usec, s->all->last_round_usec) : s->asked_usec;
    uint64_t span_usec = now_usec - since_usec;

    if (s->last.n_suspends != s->all->n_suspends || now_usec < since_usec ||
        span_usec > 2 * s->all->interval_usec + STALL_USEC)
        span_usec = 0;
    s->asked_usec = now_usec;

    if (span_usec > 0 && !request.close && !request.confined && sampler_dormant_rounds(s) > 0)
        s->sample.span_usec = span_usec;
    else
        s->sample = read_sample(s, settings, request, span_usec, now_usec);
    return s->sample;
}

Sample sampler_read_briefly(Sampler *s, uint64_t look, bool waiting, uint64_t now_usec) {
    Reading now = read_usage(s, now_usec);
    Sample sample = sample_unknown();

    if (!s->last_brief)
        s->last_brief = xcalloc(1, sizeof(*s->last_brief));
    if (now.valid)
        read_throttling(s, &now);
    if (now.valid && waiting)
        read_waiting(s, true, &now);

    if (now.valid && s->last_brief->valid && look == s->look + 1)
        sample.span_usec = now_usec - s->last_brief->at_usec;
    sample.cpus = share(now.usage, s->last_brief->usage, sample.span_usec);
    sample.throttled = quotas_throttled(&now.quotas, &s->last_brief->quotas, sample.span_usec);
    sample.pressure = pressure_between(&now, s->last_brief, sample.cpus, sample.span_usec);
    sample.cpu_limit = s->sample.cpu_limit;
    sample.populated = s->sample.populated;
    *s->last_brief = now;
    s->look = look;
    return sample;
}

char *sampler_counters_problem(const Sampler *s) {
    return meter_problem(&s->meter);
}

const char *sampler_progress_problem(const Sampler *s) {
    return s->scraper && !s->reader ? scraper_progress_problem(s->scraper) : s->progress.problem;
}

const char *sampler_latency_problem(const Sampler *s) {
    return s->scraper ? scraper_latency_problem(s->scraper) : NULL;
}
