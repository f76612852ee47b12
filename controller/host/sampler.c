#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "base/text.h"
#include "host/cgroup-name.h"
#include "host/counters.h"
#include "host/progress.h"
#include "host/sampler.h"

/* A span this much longer than the interval says that we were stopped or starved. */
#define STALL_USEC (10 * USEC_PER_SEC)

/* Counters cost descriptors, kernel memory and a little of each context switch, so a group that has used less than
 * ACTIVE_CPUS for this long goes without. */
#define ACTIVE_CPUS 0.02
#define IDLE_USEC USEC_PER_MINUTE

/* Opening an event takes some tens of microseconds. More than this many wait for the next round. */
#define OPENINGS_PER_ROUND 8192

#define RETRY_USEC (10 * USEC_PER_SEC)

typedef enum StatFile {
    FILE_EVENTS,
    FILE_STAT,
    FILE_PRESSURE,
    N_STAT_FILES,
} StatFile;

static const char *const stat_file_names[N_STAT_FILES] = { "cgroup.events", "cpu.stat", "cpu.pressure" };

/* Totals in microseconds, which a double holds exactly for centuries; NaN if unknown. */
typedef struct Reading {
    uint64_t at_usec, era;
    double usage, throttled, waiting;
    bool valid, populated, frozen;
} Reading;

struct Sampler {
    Sampling *all;
    const Target *target;
    int fds[N_STAT_FILES];
    Reading last;
    uint64_t cpuset_hash;

    Counters *counters;
    size_t n_counter_fds;
    uint64_t wanted_until_usec, retry_usec;
    char *counters_problem;

    Progress progress;
    uint64_t progress_hash; /* of the path that `progress` is about */
};

void sampling_next_round(Sampling *all) {
    string_replace(&all->parent, NULL);
    all->n_opened = 0;
}

Sampler *sampler_new(Sampling *all, const Target *target) {
    Sampler *s = xcalloc(1, sizeof(*s));

    *s = (Sampler){ .all = all, .target = target, .fds = { -1, -1, -1 } };
    return s;
}

static void close_file(Sampler *s, StatFile file) {
    s->all->n_file_fds -= s->fds[file] >= 0;
    closep(&s->fds[file]);
}

void sampler_close_counters(Sampler *s) {
    if (s->counters)
        counters_free(TAKE_PTR(s->counters));
    s->all->n_counter_fds -= s->n_counter_fds;
    s->n_counter_fds = 0;
    s->retry_usec = 0;
}

void sampler_free(Sampler *s) {
    if (!s)
        return;

    for (StatFile file = 0; file < N_STAT_FILES; file++)
        close_file(s, file);
    sampler_close_counters(s);
    free(s->counters_problem);
    free(s);
}

static int open_cgroup(const Sampler *s) {
    _cleanup_close_ int fd =
        openat(s->all->cgroup_fd, cgroup_relative(s->target->cgroup), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0)
        return -errno;
    return st.st_ino == s->target->id ? TAKE_FD(fd) : -ESTALE;
}

/* These files are a few lines long, and the kernel hands each over in one read. */
typedef struct StatText {
    char text[1024];
} StatText;

/* Empty if it cannot be read. */
static StatText read_stat_file(Sampler *s, int dir_fd, StatFile file) {
    Sampling *all = s->all;
    StatText t = { "" };
    ssize_t n;

    if (s->fds[file] < 0) {
        s->fds[file] = openat(dir_fd, stat_file_names[file], O_RDONLY | O_CLOEXEC);
        if (s->fds[file] < 0)
            return t;
        all->n_file_fds++;
    }

    n = pread(s->fds[file], t.text, sizeof(t.text) - 1, 0);

    /* An open file merely saves time, so counters get nearly all of the budget. */
    if (n < 0 || all->n_file_fds > all->fd_budget / 16 || all->n_file_fds + all->n_counter_fds > all->fd_budget)
        close_file(s, file);
    return t;
}

static double figure(const StatText *t, const char *key, double absent) {
    uint64_t value = 0;

    return keyed_value(t->text, key, &value) < 0 ? absent : (double) value;
}

static Reading take_reading(Sampler *s, int dir_fd, uint64_t now_usec) {
    StatText events = read_stat_file(s, dir_fd, FILE_EVENTS), stat = read_stat_file(s, dir_fd, FILE_STAT);
    StatText pressure = read_stat_file(s, dir_fd, FILE_PRESSURE);
    const char *total = startswith(pressure.text, "some ") ? strstr(pressure.text, "total=") : NULL;
    double usage = figure(&stat, "usage_usec", NAN);

    return (Reading){
        .valid = !isnan(usage),
        .at_usec = now_usec,
        .era = s->all->era,
        .usage = usage,
        /* Without the cpu controller there is no such line, and no throttling of its own. */
        .throttled = figure(&stat, "throttled_usec", 0),
        .waiting = total ? (double) strtoull(total + strlen("total="), NULL, 10) : (double) NAN,
        .populated = figure(&events, "populated", 0) > 0,
        .frozen = figure(&events, "frozen", 0) > 0,
    };
}

static double share(double now, double before, uint64_t span_usec) {
    return now >= before ? (now - before) / (double) span_usec : (double) NAN;
}

static double read_cpu_max(int dir_fd, const char *file) {
    _cleanup_free_ char *text = NULL;
    double quota, period;
    char *end = NULL;

    if (read_attribute_at(dir_fd, file, &text) < 0)
        return INFINITY;

    /* "max 100000" gives two zeros. */
    quota = (double) strtoull(text, &end, 10);
    period = (double) strtoull(end, NULL, 10);
    return quota > 0 && period > 0 ? quota / period : (double) INFINITY;
}

/* Siblings are sampled one after another, so remembering one parent saves nearly every look. */
static double read_cpu_limit(Sampling *all, int dir_fd, const char *cgroup) {
    _cleanup_free_ char *parent = allocated(strndup(cgroup, (size_t) (strrchr(cgroup, '/') - cgroup)));

    if (!streq_ptr(all->parent, parent)) {
        string_replace(&all->parent, xstrdup(parent));
        all->parent_limit = INFINITY;
        for (char *slash; (slash = strrchr(parent, '/')); *slash = '\0') {
            _cleanup_free_ char *file = xasprintf("%s/cpu.max", cgroup_relative(parent));

            all->parent_limit = fmin(all->parent_limit, read_cpu_max(all->cgroup_fd, file));
        }
    }
    return fmin(all->parent_limit, read_cpu_max(dir_fd, "cpu.max"));
}

static void set_counters_problem(Sampler *s, const char *problem) {
    if (!streq_ptr(s->counters_problem, problem))
        string_replace(&s->counters_problem, xstrdup(problem));
}

static void open_counters(Sampler *s, int dir_fd, size_t n_fds, uint64_t now_usec) {
    Sampling *all = s->all;
    int r;

    if (now_usec < s->retry_usec)
        return;
    if (all->n_file_fds + all->n_counter_fds + n_fds > all->fd_budget) {
        set_counters_problem(s, "too few file descriptors are left for its counters; raise LimitNOFILE=");
        return;
    }

    set_counters_problem(s, "its counters are only just being opened");
    if (all->n_opened >= OPENINGS_PER_ROUND)
        return;
    all->n_opened += n_fds;

    r = counters_open(all->pmu, dir_fd, all->cpus, &s->counters);
    if (r < 0) {
        string_replace(&s->counters_problem, xasprintf("its counters cannot be opened: %s", strerror(-r)));
        s->retry_usec = now_usec + RETRY_USEC;
        return;
    }
    s->n_counter_fds = n_fds;
    all->n_counter_fds += n_fds;
}

/* Gives the group counters for the next interval if it deserves them, and takes them away if not. */
static void tend_counters(Sampler *s, int dir_fd, const Settings *settings, const Sample *sample, uint64_t now_usec) {
    const Sampling *all = s->all;
    size_t n_fds = pmu_n_events(all->pmu) * (size_t) hwloc_bitmap_weight(all->cpus) + 1;
    bool plenty = all->n_counter_fds + n_fds <= all->fd_budget / 2;

    /* An idle member without counters would make all of its Together= group unknown. */
    if (sample->cpus >= MIN(ACTIVE_CPUS, settings->min_busy_cpus) || settings->together[0] != '\0')
        s->wanted_until_usec = now_usec + IDLE_USEC;
    /* Not waiting to see whether it is busy gives a reading one interval sooner. */
    else if (plenty && (!s->last.populated || isnan(sample->cpus)))
        s->wanted_until_usec = MAX(s->wanted_until_usec, now_usec + 1);

    if (!sample->populated || now_usec >= s->wanted_until_usec) {
        sampler_close_counters(s);
        set_counters_problem(s, sample->populated ? "it is idle, so it is not counted" : "it holds no process");
    } else if (!s->counters)
        open_counters(s, dir_fd, n_fds, now_usec);
}

static void read_events(Sampler *s, Sample *sample) {
    double discarded[N_EVENTS];

    /* Counts that belong to no usable span are read all the same, so that the next span starts here. */
    if (sample->span_usec == 0) {
        counters_read(s->counters, 1, discarded);
        set_counters_problem(s, "the last interval was interrupted");
        return;
    }

    counters_read(s->counters, sample->span_usec, sample->events);
    for (Event e = 0; e < N_EVENTS; e++)
        if (s->all->pmu->signal.counted[e] && isnan(sample->events[e])) {
            set_counters_problem(s, "its counters ran too little to be trusted; another program may be using them");
            return;
        }
    set_counters_problem(s, NULL);
}

static double read_progress(Sampler *s, const char *path, const Sample *sample, uint64_t now_usec) {
    uint64_t hash = hash_text(HASH_SEED, path);

    if (hash != s->progress_hash || sample->span_usec == 0)
        s->progress = (Progress){ 0 };
    s->progress_hash = hash;
    return path[0] != '\0' ? progress_read(&s->progress, s->all->root_fd, path, now_usec) : (double) NAN;
}

static bool comparable(const Reading *now, const Reading *before, uint64_t interval_usec) {
    return now->valid && before->valid && now->era == before->era && now->at_usec > before->at_usec &&
           now->at_usec - before->at_usec <= 2 * interval_usec + STALL_USEC;
}

Sample sampler_read(Sampler *s, const Settings *settings, uint64_t now_usec) {
    _cleanup_close_ int dir_fd = open_cgroup(s);
    Sample sample = sample_unknown();
    Sampling *all = s->all;
    Reading now;

    if (dir_fd < 0) {
        s->last = (Reading){ 0 };
        sampler_close_counters(s);
        set_counters_problem(s, "its cgroup is gone or cannot be read");
        return sample;
    }

    now = take_reading(s, dir_fd, now_usec);
    sample.populated = now.populated;
    sample.frozen = now.frozen;
    if (comparable(&now, &s->last, all->interval_usec)) {
        sample.span_usec = now_usec - s->last.at_usec;
        sample.cpus = share(now.usage, s->last.usage, sample.span_usec);
        sample.throttled = share(now.throttled, s->last.throttled, sample.span_usec);
        sample.pressure = share(now.waiting, s->last.waiting, sample.span_usec);
        if (sample.pressure > 1)
            sample.pressure = 1;
    }

    if (s->counters)
        read_events(s, &sample);
    if (all->pmu->rung == RUNG_NONE || !all->cpus)
        set_counters_problem(s, "this host has no usable hardware counters");
    else
        tend_counters(s, dir_fd, settings, &sample, now_usec);

    if (sample.populated)
        sample.cpu_limit = read_cpu_limit(all, dir_fd, s->target->cgroup);
    sample.progress = read_progress(s, settings->progress_file, &sample, now_usec);
    s->last = now;
    return sample;
}

bool sampler_cpuset_changed(Sampler *s) {
    static const char *const files[] = { "cpuset.cpus", "cpuset.cpus.effective", "cpuset.mems",
                                         "cpuset.mems.effective" };
    _cleanup_close_ int dir_fd = open_cgroup(s);
    uint64_t hash = HASH_SEED, before = s->cpuset_hash;

    ARRAY_FOREACH(file, files) {
        _cleanup_free_ char *text = NULL;

        hash = hash_text(hash, *file);
        hash = hash_text(hash, dir_fd >= 0 && read_attribute_at(dir_fd, *file, &text) >= 0 ? text : "absent");
    }

    s->cpuset_hash = hash;
    return hash != before;
}

const char *sampler_counters_problem(const Sampler *s) {
    return s->counters_problem;
}

const char *sampler_progress_problem(const Sampler *s) {
    return s->progress.problem;
}
