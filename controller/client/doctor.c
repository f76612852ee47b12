#include <fcntl.h>

#include "base/fileio.h"
#include "client/configuration.h"
#include "client/diagnose/doctor-checks.h"
#include "client/doctor.h"
#include "client/term/table.h"
#include "client/verb.h"
#include "config/config.h"
#include "host/topology/machine.h"

static Color result_color(const char *result) {
    if (streq(result, "ok"))
        return COLOR_GREEN;
    return streq(result, "warning") ? COLOR_YELLOW : COLOR_RED;
}

void doctor_render(const Output *out, const json_t *document) {
    static const Column columns[] = {
        { "CHECK", FIT_KEEP, false },
        { "RESULT", FIT_KEEP, false },
        { "DETAIL", FIT_WRAP, false },
    };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
    const json_t *check;
    size_t i;

    json_array_foreach(json_object_get(document, "checks"), i, check) {
        const char *result = field_text(check, "result"), *remedy = field_text(check, "remedy");

        table_add(t, COLOR_NONE, "%s", field_text(check, "name"));
        table_add(t, result_color(result), "%s", result);
        table_add(t, COLOR_NONE, "%s", field_text(check, "detail"));
        if (*remedy) {
            table_add(t, COLOR_NONE, "%s", "");
            table_add(t, COLOR_BOLD, "remedy");
            table_add(t, COLOR_NONE, "%s", remedy);
        }
    }
    table_print(t, out);

    output_heading(out, json_is_true(json_object_get(document, "ok"))
                            ? "This host can run Huddle."
                            : "Huddle cannot do its whole job on this host. Apply the remedy for each failure above.");
}

static int run(const Invocation *call) {
    _cleanup_(running_clear) Running running = running_find(configuration_root(), NO_RUNTIME);
    _cleanup_close_ int root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    _cleanup_free_ char *config_error = NULL, *topology_error = NULL;
    _cleanup_(topology_freep) Topology *topology = NULL;
    _cleanup_(config_freep) Config *config = NULL;
    _cleanup_(pmu_freep) Pmu *pmu = NULL;
    _cleanup_json_ json_t *document = NULL;
    PmuOptions options = { 0 };

    /* A failure here is a finding, and the other checks go on. */
    (void) machine_load("/", &topology, &topology_error);
    if (config_load(NULL, invocation_option(call, "config"), &config, &config_error) >= 0)
        memcpy(options.overrides, config->events, sizeof(options.overrides));
    pmu = pmu_open(&options);
    if (config)
        (void) config_set_cpu(config, pmu->consolidate_above, pmu->release_below, pmu->cpu, &config_error);

    document = doctor_checks_run(&(DoctorChecks){
        .root_fd = root_fd,
        .privileged = geteuid() == 0,
        .pmu = pmu,
        .topology = topology,
        .topology_error = topology_error,
        .config_error = config_error,
        .running = running,
    });
    invocation_print(call, document, doctor_render);
    return json_is_true(json_object_get(document, "ok")) ? 0 : -EOPNOTSUPP;
}

const Verb verb_doctor = {
    .name = "doctor",
    .summary = "Check whether this host can run Huddle",
    .description = "Check the kernel, cgroup v2, the cpuset controller, the topology, permissions, the counters, the "
                   "configuration, other programs that set CPUs, the runtimes of running containers and guests, and the kernel's own NUMA and cache balancing. Give the remedy for each failure or "
                   "warning. The exit status is 1 if any check fails, and 0 if there are only warnings.\n\n"
                   "Needs root but no daemon, and changes nothing.",
    .options = {
        { "config", "FILE", "Read FILE in place of the usual files" },
    },
    .examples = {
        { "doctor --json", "Check a host from a script" },
    },
    .run = run,
};
