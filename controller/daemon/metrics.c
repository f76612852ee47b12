#include <fcntl.h>
#include <math.h>

#include "base/fileio.h"
#include "base/log.h"
#include "daemon/metrics.h"

typedef struct Metric {
    const char *name;      /* a counter if it ends in _total, else a gauge */
    const char *key;       /* of the value; NULL for the constant 1 */
    const char *labels[3]; /* keys, which are also the labels' names */
    const char *help;
} Metric;

static const Metric host_metrics[] = {
    { "huddle_info", NULL, { "version", "mode" }, "Huddle's version and mode." },
    { "huddle_held", "held", { NULL }, "Whether all groups are held free by hand." },
    { "huddle_cpu_seconds_total", "cpu_sec", { NULL }, "CPU time that the daemon has used." },
    { "huddle_slowed", "slowed", { NULL }, "Whether sampling has slowed down to stay within CPUBudget=." },
};

static const Metric problem_metric = {
    "huddle_problem", NULL, { NULL }, "Whether nothing can be placed on this host."
};

static const Metric domain_metrics[] = {
    { "huddle_domain_capacity_cpus", "capacity", { "kind", "cpus" }, "Capacity of a domain, in cores." },
    { "huddle_domain_placed_cpus", "placed_load", { "kind", "cpus" }, "Load of the groups placed on a domain." },
};

static const Metric group_metrics[] = {
    { "huddle_group_info", NULL, { "name", "policy" }, "A managed group and its policy." },
    { "huddle_group_state", NULL, { "name", "state" }, "The state that a group is in." },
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
        fprintf(f, "%c%s=\"", i == 0 ? '{' : ',', metric->labels[i]);
        print_label_value(f, json_string_value(json_object_get(object, metric->labels[i])));
        fputc('"', f);
    }
    fprintf(f, "%s %.9g\n", metric->labels[0] ? "}" : "", value);
}

static double metric_value(const Metric *metric, const json_t *object) {
    const json_t *value;

    if (!metric->key)
        return 1;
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
    print_header(f, &problem_metric);
    print_sample(f, &problem_metric, status, json_is_string(json_object_get(status, "problem")));
    ARRAY_FOREACH(metric, domain_metrics)
        print_family(f, metric, json_object_get(status, "domains"));
    ARRAY_FOREACH(metric, group_metrics)
        print_family(f, metric, groups);
    print_gains(f, groups);

    (void) fclose(f);
    return allocated(text);
}

static int replace_file(const char *path, const char *text) {
    const char *name = strrchr(path, '/') + 1;
    _cleanup_free_ char *directory = allocated(strndup(path, (size_t) (name - path)));
    _cleanup_close_ int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? -errno : write_file_atomic_at(fd, name, text);
}

static void report(MetricsFile *file, int error) {
    if (error < 0 && error != file->error)
        (void) log_warning_errno(error, "Cannot write the metrics to %s: %m%s", file->path,
                                 error == -EROFS ? ". Add its directory to ReadWritePaths= of huddled.service." : "");
    file->error = error;
}

static void *write_in_thread(void *userdata) {
    MetricsFile *file = userdata;

    report(file, replace_file(file->path, file->text));
    return NULL;
}

void metrics_file_update(MetricsFile *file, const char *path, const json_t *status) {
    int r;

    assert(path[0] == '/');

    if (file->writing && pthread_tryjoin_np(file->thread, NULL) != 0)
        return;
    file->writing = false;

    if (!streq_ptr(file->path, path)) {
        metrics_file_remove(file);
        file->path = xstrdup(path);
    }
    string_replace(&file->text, metrics_format(status));

    r = pthread_create(&file->thread, NULL, write_in_thread, file);
    if (r != 0)
        report(file, -r);
    file->writing = r == 0;
}

void metrics_file_remove(MetricsFile *file) {
    if (file->writing)
        (void) pthread_join(file->thread, NULL);
    if (file->path)
        (void) unlink(file->path);

    free(file->path);
    free(file->text);
    *file = (MetricsFile){ 0 };
}
