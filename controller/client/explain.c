#include <unistd.h>

#include "base/cgroup-path.h"
#include "base/unit-name.h"
#include "client/configuration.h"
#include "client/connection.h"
#include "client/report/report-input.h"
#include "client/report/report-text.h"
#include "client/source-options.h"
#include "client/view/explain-text.h"
#include "host/runtimes/running.h"

/* The cgroup of a unit or a path, in its printed form: "" for a unit that does not run, NULL if it does not exist. */
static char *find_cgroup(sd_bus *bus, const char *name) {
    _cleanup_free_ char *path = NULL, *load_state = NULL, *cgroup = NULL, *interface = NULL;
    int r;

    if (name[0] == '/') {
        path = xasprintf("%s/" CGROUP_MOUNT "%s/cgroup.procs", configuration_root(), name);
        return access(path, F_OK) == 0 ? text_escape(name) : NULL;
    }

    if (runtime_of_name(name) != NO_RUNTIME || sd_bus_path_encode("/org/freedesktop/systemd1/unit", name, &path) < 0 ||
        sd_bus_get_property_string(bus, "org.freedesktop.systemd1", path, "org.freedesktop.systemd1.Unit", "LoadState",
                                   NULL, &load_state) < 0 ||
        streq(load_state, "not-found"))
        return NULL;
    if (!unit_section(name))
        return xstrdup("");

    interface = xasprintf("org.freedesktop.systemd1.%s", unit_section(name));
    r = sd_bus_get_property_string(bus, "org.freedesktop.systemd1", path, interface, "ControlGroup", NULL, &cgroup);
    if (r < 0)
        (void) log_debug_errno(r, "Cannot get the cgroup of %s, assuming that it is not running: %m", name);
    return text_escape(cgroup ? cgroup : "");
}

static int explain_outer(const Invocation *call, sd_bus *bus, const char *name, const char *outer) {
    _cleanup_json_ json_t *description = NULL;
    Output out;
    int r;

    r = connection_describe_group(bus, outer, &description);
    if (r < 0)
        return r;
    if (call->json) {
        output_json(stdout, description);
        return 0;
    }

    out = invocation_output(call);
    output_paragraph(&out, 0, "%s is part of the group %s, and is placed together with it.\n", name, outer);
    explain_render(&out, description);
    return 0;
}

/* Replaces the name and the cgroup with those of the instance that was meant, if any. */
static int find_instance(const char *typed, char **name, char **cgroup) {
    _cleanup_(running_clear) Running running = running_find(configuration_root(), runtime_of_name(typed));
    const RunningInstance *found = NULL;
    _cleanup_free_ char *error = NULL;
    int r;

    r = running_lookup(&running, typed, &found, &error);
    if (r < 0)
        return log_error_errno(r, "%s", error);
    if (found) {
        string_replace(name, text_escape(found->instance->name));
        string_replace(cgroup, text_escape(found->cgroup));
    }
    return 0;
}

/* `nothing` is the daemon's answer: a document without groups. */
static int explain_ungrouped(const Invocation *call, sd_bus *bus, const json_t *nothing) {
    _cleanup_free_ char *name = unit_name_complete(call->args.items[0]), *cgroup = find_cgroup(bus, name);
    _cleanup_json_ json_t *status = NULL;
    const json_t *outer;
    Output out;
    int r;

    r = cgroup || name[0] == '/' ? 0 : find_instance(call->args.items[0], &name, &cgroup);
    if (r < 0)
        return r;
    if (!cgroup && runtime_of_name(name) != NO_RUNTIME)
        return log_error_errno(-ENOENT,
                               "%s is not running, or its runtime cannot be asked. 'huddlectl doctor' checks that, and "
                               "'huddlectl status' lists the groups.",
                               name);
    if (!cgroup)
        return log_error_errno(-ENOENT,
                               "There is no group, unit or cgroup named '%s'. 'huddlectl status' lists the groups.",
                               call->args.items[0]);

    r = connection_get_status(bus, &status);
    if (r < 0)
        return r;
    outer = explain_find_outer(status, cgroup);
    if (outer)
        return explain_outer(call, bus, name, field_text(outer, "name"));
    if (call->json) {
        output_json(stdout, nothing);
        return 0;
    }

    out = invocation_output(call);
    explain_render_ungrouped(&out, status, &(UngroupedUnit){ .name = name, .cgroup = cgroup });
    return 0;
}

static int explain_past(const Invocation *call) {
    _cleanup_(source_clear) Source input = { 0 };
    _cleanup_(report_source_clear) ReportSource source = { 0 };
    _cleanup_(timeline_clear) Timeline t = { 0 };
    _cleanup_json_ json_t *summary = NULL;
    _cleanup_free_ char *error = NULL;
    int r;

    r = invocation_open_source(call, NULL, &input, &error);
    if (r < 0)
        return r;
    r = report_read(&input, call->args.items[0], &source, &t, &error);
    if (r < 0)
        return log_error_errno(r, "%s: %s.", input.name, error);
    if (t.traces.n == 0)
        return log_error_errno(
            -ENOENT,
            "The history of that period holds nothing on '%s'. It was idle, or was no group, or huddled did not run.",
            call->args.items[0]);

    summary = report_summary(&source, &t);
    invocation_print(call, summary, report_render_text);
    return 0;
}

static int run(const Invocation *call) {
    _cleanup_bus_ sd_bus *bus = NULL;
    _cleanup_json_ json_t *description = NULL;
    int r;

    if (invocation_has_period(call))
        return explain_past(call);

    r = connection_open(&bus);
    if (r < 0)
        return r;
    r = connection_describe_group(bus, call->args.items[0], &description);
    if (r < 0)
        return r;
    if (json_array_size(json_object_get(description, "groups")) == 0)
        return explain_ungrouped(call, bus, description);

    invocation_print(call, description, explain_render);
    return 0;
}

const Verb verb_explain = {
    .name = "explain",
    .arguments = "UNIT",
    .min_args = 1,
    .max_args = 1,
    .summary = "Tell why a group is where it is",
    .description = "Tell which rule decided a group's state, what was measured, what its last trial gained, what would "
                   "change the outcome and where each of its settings came from.\n\n"
                   "UNIT may also be a group's name, such as docker:web or just web, or a cgroup's path. For a unit inside a group, that group is "
                   "explained.\n\n"
                   "With --since, list a group's changes and their reasons from the history. That needs no daemon.",
    .options = { SOURCE_OPTIONS },
    .examples = {
        { "explain app", "Explain app.service" },
        { "explain app --since=yesterday", "Tell what happened to it since yesterday" },
        { "explain app.slice --json | jq '.groups[0].gain'", "Get the result of its last trial" },
    },
    .run = run,
};
