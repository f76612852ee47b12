#include <fcntl.h>
#include <math.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "base/log.h"
#include "base/thread.h"
#include "base/vector.h"
#include "daemon/metrics.h"

#define EXIT_WAIT_USEC (2 * USEC_PER_SEC)

typedef struct Metric {
    const char *name;      /* a counter if it ends in _total, else a gauge */
    const char *key;       /* of the value, or "saved.KEY"; NULL for the constant 1 */
    const char *labels[3]; /* keys, which are also the labels' names */
    const char *help;
} Metric;

static const Metric host_metrics[] = {
    { "huddle_info", NULL, { "version", "mode" }, "Huddle's version and mode." },
    { "huddle_held", "held", { NULL }, "Whether all groups are held free by hand." },
    { "huddle_cpu_seconds_total", "cpu_sec", { NULL }, "CPU time that the daemon has used." },
    { "huddle_slowed", "slowed", { NULL }, "Whether sampling has slowed down to stay within CPUBudget=." },
    { "huddle_saved_cpu_seconds_total", "saved.cpu_sec", { NULL }, "CPU time that placements have saved." },
    { "huddle_saved_uncertainty_cpu_seconds_total", "saved.uncertainty_sec", { NULL }, "The margin of that figure." },
};

/* These are 1 while their key holds a sentence. */
static const Metric fault_metrics[] = {
    { "huddle_problem", "problem", { NULL }, "Whether nothing can be placed on this host." },
    { "huddle_config_rejected", "config_error", { NULL }, "Whether the configuration on disk is refused." },
};

static const Metric domain_metrics[] = {
    { "huddle_domain_capacity_cpus", "capacity", { "kind", "cpus" }, "Capacity of a domain, in cores." },
    { "huddle_domain_placed_cpus", "placed_load", { "kind", "cpus" }, "Load of the groups placed on a domain." },
};

static const Metric group_metrics[] = {
    { "huddle_group_info", NULL, { "name", "policy" }, "A managed group and its policy." },
    { "huddle_group_state", NULL, { "name", "state", "cause" }, "The state that a group is in." },
    { "huddle_group_remote_pki", "remote_pki", { "name" }, "Events across domains per 1,000 instructions." },
    { "huddle_group_sharing_pki", "sharing_pki", { "name" }, "Sharing at any distance per 1,000 instructions." },
    { "huddle_group_rfo_pki", "rfo_pki", { "name" }, "RFOs across domains per 1,000 instructions." },
    { "huddle_group_consolidate_above_pki", "consolidate_above", { "name" }, "The group's ConsolidateAbove=." },
    { "huddle_group_release_below_pki", "release_below", { "name" }, "The group's ReleaseBelow=." },
    { "huddle_group_cycles_lost_ratio",
      "cycles_lost",
      { "name" },
      "Estimated share of cycles spent on remote events." },
    { "huddle_group_busy_cpus", "busy_cpus", { "name" }, "CPU time over wall time." },
    { "huddle_group_pressure_ratio", "pressure", { "name" }, "Share of time in which a task waited for a CPU." },
    { "huddle_group_fits", "fits", { "name" }, "Whether the group would fit a domain of an empty host." },
    { "huddle_group_moves_total", "moves", { "name" }, "Changes of the group's CPUs since the daemon started." },
    { "huddle_group_saved_cpu_seconds_total", "saved.cpu_sec", { "name" }, "CPU time that its placements have saved." },
    { "huddle_group_saved_uncertainty_cpu_seconds_total",
      "saved.uncertainty_sec",
      { "name" },
      "The margin of that figure." },
    { "huddle_group_potential_cpus", "potential_cpus", { "name" }, "Estimated CPUs that placing it would save." },
    { "huddle_group_spilling", "spilling", { "name" }, "Whether the group has CPUs beyond its domain." },
    { "huddle_group_spills_total", "spills", { "name" }, "Times that the group has spilled out of its domain." },
    { "huddle_group_spilled_seconds_total", "spilled_sec", { "name" }, "Time that the group has spent spilling." },
};

static const Metric gain_metric = {
    "huddle_group_gain_ratio", NULL, { "name", "source", "of" }, "The gain that the last trial found."
};

static void print_header(FILE *f, const Metric *metric) {
    fprintf(f, "# HELP %s %s\n", metric->name, metric->help);
    fprintf(f, "# TYPE %s %s\n", metric->name, endswith(metric->name, "_total") ? "counter" : "gauge");
}

/* Status holds printable ASCII alone, so these two are all that need escaping. */
static void print_label_value(FILE *f, const char *text) {
    for (; text && *text; text++) {
        if (*text == '\\' || *text == '"')
            fputc('\\', f);
        fputc(*text, f);
    }
}

static void print_sample(FILE *f, const Metric *metric, const json_t *object, double value) {
    if (isnan(value))
        return;

    fputs(metric->name, f);
    for (size_t i = 0; i < ELEMENTSOF(metric->labels) && metric->labels[i]; i++) {
        if (i > 0 && !json_is_string(json_object_get(object, metric->labels[i])))
            continue;
        fprintf(f, "%c%s=\"", i == 0 ? '{' : ',', metric->labels[i]);
        print_label_value(f, json_string_value(json_object_get(object, metric->labels[i])));
        fputc('"', f);
    }
    fprintf(f, "%s %.12g\n", metric->labels[0] ? "}" : "", value);
}

static double metric_value(const Metric *metric, const json_t *object) {
    const json_t *value;

    if (!metric->key)
        return 1;
    if (startswith(metric->key, "saved."))
        value = json_object_get(json_object_get(object, "saved"), metric->key + strlen("saved."));
    else
        value = json_object_get(object, metric->key);
    return json_is_boolean(value) ? json_is_true(value) : json_to_figure(value);
}

static void print_family(FILE *f, const Metric *metric, const json_t *objects) {
    const json_t *object;
    size_t i;

    print_header(f, metric);
    json_array_foreach(objects, i, object)
        print_sample(f, metric, object, metric_value(metric, object));
}

static void print_gains(FILE *f, const json_t *groups) {
    const json_t *group;
    size_t i;

    print_header(f, &gain_metric);
    json_array_foreach(groups, i, group) {
        _cleanup_json_ json_t *gain = json_copy(json_object_get(group, "gain"));

        if (json_object_set(gain, "name", json_object_get(group, "name")) == 0)
            print_sample(f, &gain_metric, gain, json_to_figure(json_object_get(gain, "value")));
    }
}

/* Two cgroups' names can be spelled alike once escaped, and a repeated series is an error to node_exporter. */
static json_t *distinct_groups(const json_t *status) {
    _cleanup_json_ json_t *seen = allocated(json_object());
    json_t *groups = allocated(json_array()), *group;
    size_t i;

    json_array_foreach(json_object_get(status, "groups"), i, group) {
        const char *name = json_string_value(json_object_get(group, "name"));

        if (!json_object_get(seen, name) && json_object_set(seen, name, json_true()) == 0)
            (void) json_array_append(groups, group);
    }
    return groups;
}

char *metrics_format(const json_t *status) {
    _cleanup_json_ json_t *groups = distinct_groups(status);
    char *text = NULL;
    size_t size;
    FILE *f = allocated(open_memstream(&text, &size));

    ARRAY_FOREACH(metric, host_metrics) {
        print_header(f, metric);
        print_sample(f, metric, status, metric_value(metric, status));
    }
    ARRAY_FOREACH(metric, fault_metrics) {
        print_header(f, metric);
        print_sample(f, metric, status, json_is_string(json_object_get(status, metric->key)));
    }
    ARRAY_FOREACH(metric, domain_metrics)
        print_family(f, metric, json_object_get(status, "domains"));
    ARRAY_FOREACH(metric, group_metrics)
        print_family(f, metric, groups);
    print_gains(f, groups);

    (void) fclose(f);
    return allocated(text);
}

/* One path and its thread. The thread frees this once the file has been removed. */
typedef struct MetricsWriter {
    char *path;
    char *text;  /* waits to be written; or NULL */
    bool wanted; /* a MetricsFile refers to this writer; if none does, the file is to be removed */
} MetricsWriter;

/* A path that is configured again reuses its old writer if that still runs. Two writers would undo each other's
 * work. */
static VECTOR(MetricsWriter *) writers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the list, and each `text` and `wanted` */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static void writer_forget(MetricsWriter *w) {
    for (size_t i = 0; i < writers.n; i++)
        if (writers.items[i] == w)
            VECTOR_REMOVE(writers, i);
    free(w->path);
    free(w);
    pthread_cond_broadcast(&changed);
}

/* Without `text`, removes the file. */
static int put_file(const char *path, const char *text, int last_error) {
    int r;

    if (!text) {
        if (unlink(path) < 0 && errno != ENOENT)
            (void) log_debug_errno(-errno, "Cannot remove %s, ignoring: %m", path);
        return 0;
    }

    r = write_file_atomic(path, text);
    if (r < 0 && r != last_error)
        (void) log_warning_errno(r, "Cannot write the metrics to %s: %m%s", path,
                                 r == -EROFS ? ". Add its directory to ReadWritePaths= of huddled.service." : "");
    return r;
}

static void writer_run(void *userdata) {
    MetricsWriter *w = userdata;
    bool removed = false;
    int error = 0;

    pthread_mutex_lock(&lock);
    while (w->wanted || !removed) {
        _cleanup_free_ char *text = TAKE_PTR(w->text);

        if (w->wanted && !text) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }

        pthread_mutex_unlock(&lock);
        error = put_file(w->path, text, error);
        removed = !text;
        pthread_mutex_lock(&lock);
    }
    writer_forget(w);
    pthread_mutex_unlock(&lock);
}

static void wait_for_writers(void) {
    uint64_t deadline_usec = clock_usec(CLOCK_MONOTONIC) + EXIT_WAIT_USEC;

    pthread_mutex_lock(&lock);
    while (writers.n > 0 && cond_wait_until(&changed, &lock, deadline_usec))
        ;
    pthread_mutex_unlock(&lock);
}

/* NULL if no thread can be started. */
static MetricsWriter *writer_find_or_start(const char *path) {
    static bool waits_at_exit;
    MetricsWriter *w;
    int r;

    VECTOR_FOREACH(known, writers)
        if (streq((*known)->path, path))
            return *known;

    if (!waits_at_exit)
        waits_at_exit = atexit(wait_for_writers) == 0;

    w = *VECTOR_PUSH(writers, xcalloc(1, sizeof(*w)));
    w->path = xstrdup(path);
    r = thread_start_unshared("huddle-metrics", -1, writer_run, w);
    if (r >= 0)
        return w;

    (void) log_warning_errno(r, "Cannot start a thread to write the metrics to %s: %m", path);
    writer_forget(w);
    return NULL;
}

void metrics_file_update(MetricsFile *file, const char *path, const json_t *status) {
    _cleanup_free_ char *text = metrics_format(status);

    assert(path[0] == '/');

    if (file->writer && !streq(file->writer->path, path))
        metrics_file_remove(file);

    pthread_mutex_lock(&lock);
    file->writer = writer_find_or_start(path);
    if (file->writer) {
        file->writer->wanted = true;
        string_replace(&file->writer->text, TAKE_PTR(text));
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
}

void metrics_file_remove(MetricsFile *file) {
    MetricsWriter *w = TAKE_PTR(file->writer);

    if (!w)
        return;

    pthread_mutex_lock(&lock);
    w->wanted = false;
    string_replace(&w->text, NULL);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}
