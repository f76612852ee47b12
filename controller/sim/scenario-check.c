#include <ctype.h>
#include <math.h>

#include "base/text.h"
#include "config/resolve.h"
#include "host/topology/machine.h"
#include "sim/layout.h"
#include "sim/scenario-check.h"

#define CPUS_LIMIT 8192

/* hwloc has no limit of its own, and takes minutes to build a million CPUs. So the counts in the description are
 * multiplied first. */
static bool synthetic_is_huge(const char *input) {
    double cpus = 1;
    int depth = 0;

    for (const char *p = input; *p;) {
        bool arity = depth == 0 && (p == input || !isalpha((unsigned char) p[-1]));
        char *end;

        depth += (*p == '(' || *p == '[') - (*p == ')' || *p == ']');
        if (arity && isdigit((unsigned char) *p)) {
            cpus *= (double) strtoull(p, &end, 0);
            p = end;
        } else
            p++;
    }
    return cpus > CPUS_LIMIT;
}

static int load_topology(Scenario *s, const char *file, char **ret_error) {
    _cleanup_(topology_freep) Topology *whole = NULL;
    _cleanup_free_ char *path = NULL;
    const char *input = s->topology_input, *slash = strrchr(file, '/');
    bool is_file = strchr(input, '/') || endswith(input, ".xml");
    int r;

    if (is_file && input[0] != '/' && slash) {
        path = xasprintf("%.*s/%s", (int) (slash - file), file, input);
        input = path;
    }
    if (!is_file && synthetic_is_huge(input))
        return error_set(ret_error, -E2BIG, "Topology= has more than %d CPUs; describe a smaller machine", CPUS_LIMIT);

    r = machine_load_input(input, &whole, ret_error);
    if (r < 0)
        return r;
    if (hwloc_bitmap_last(whole->cpus) >= CPUS_LIMIT || hwloc_bitmap_last(whole->mems) >= CPUS_LIMIT)
        return error_set(ret_error, -E2BIG,
                         "Topology= has a CPU or node number of %d or more; use a machine with lower numbers",
                         CPUS_LIMIT);

    s->topology = topology_without(whole, s->isolated_cpus);
    if (hwloc_bitmap_iszero(s->topology->cpus) || hwloc_bitmap_iszero(s->topology->mems))
        return error_set(
            ret_error, -EINVAL,
            "the host needs some memory, and a CPU that is not isolated; check Topology= and IsolatedCPUs=");
    return 0;
}

static int check_set(const char *owner, const char *key, hwloc_const_bitmap_t set, hwloc_const_bitmap_t all,
                     char **ret_error) {
    _cleanup_free_ char *text = NULL;

    if (!set || hwloc_bitmap_intersects(set, all))
        return 0;
    text = bitmap_format(all);
    return error_set(ret_error, -EINVAL, "%s= of %s names nothing that the host has; choose from %s", key, owner, text);
}

static int check_sets(const Scenario *s, const char *owner, const char *cpus_key, hwloc_const_bitmap_t cpus,
                      const char *mems_key, hwloc_const_bitmap_t mems, char **ret_error) {
    int r = check_set(owner, cpus_key, cpus, s->topology->cpus, ret_error);

    return r < 0 ? r : check_set(owner, mems_key, mems, s->topology->mems, ret_error);
}

static int check_workload(const Scenario *s, const Workload *w, char **ret_error) {
    int r;

    for (size_t i = 1; i < w->phases.n; i++)
        if (w->phases.items[i].at_usec <= w->phases.items[i - 1].at_usec)
            return error_set(ret_error, -EINVAL,
                             "a [Phase %s] does not start after the phase before it; give it an AtSec= later than %s",
                             w->name, format_duration(w->phases.items[i - 1].at_usec).text);
    if (w->every_usec > 0 && (w->run_usec < TICK_USEC || w->every_usec < w->run_usec + TICK_USEC))
        return error_set(
            ret_error, -EINVAL,
            "%s has EverySec=, so give it a RunSec= of 1s or more, and at least 1s less than EverySec=", w->name);
    VECTOR_FOREACH(phase, w->phases)
        if (phase->partner_sharing > 0 && !w->partners[0])
            return error_set(ret_error, -EINVAL,
                             "%s has PartnerSharing= but no Partners=; give it and the workloads that it shares with "
                             "the same Partners= name",
                             w->name);

    r = check_sets(s, w->name, "AllowedCPUs", w->allowed_cpus, "AllowedMemoryNodes", w->allowed_mems, ret_error);
    if (r < 0)
        return r;
    return check_sets(s, w->name, "CPUAffinity", w->affinity, "StartingNodes", w->starting_nodes, ret_error);
}

static int check_incident(const Scenario *s, const Incident *incident, char **ret_error) {
    Action action = incident->action;
    _cleanup_free_ char *owner = xasprintf("the event at %s", format_duration(incident->at_usec).text);
    bool named = incident->workload != SIZE_MAX, hotplug = action == ACTION_OFFLINE || action == ACTION_ONLINE;

    if (action == ACTION_NONE)
        return error_set(ret_error, -EINVAL, "%s has no Do=; say what happens, as in Do=daemon-reload", owner);
    if (incident->every_usec > 0 && incident->every_usec < TICK_USEC)
        return error_set(ret_error, -EINVAL, "EverySec= of %s must be 1s or more", owner);
    if (action <= ACTION_RESTART_UNIT && !named)
        return error_set(ret_error, -EINVAL, "%s must name a workload, as in [Event db.service]", owner);
    if (action > ACTION_RESTART_UNIT && action < ACTION_RELEASE && named)
        return error_set(ret_error, -EINVAL, "%s concerns the whole host, so write it as [Event]", owner);
    if (action < ACTION_WRITE_CPUSET && s->workloads.items[incident->workload].unit_kind == UNIT_NONE)
        return error_set(ret_error, -EINVAL, "%s needs a unit; for a plain cgroup use Do=write-cpuset", owner);
    if (hotplug && (!incident->cpus || incident->mems))
        return error_set(ret_error, -EINVAL, "%s needs CPUs=, and takes no MemoryNodes=", owner);
    if (action > ACTION_WRITE_CPUSET && !hotplug && (incident->cpus || incident->mems))
        return error_set(ret_error, -EINVAL, "%s takes neither CPUs= nor MemoryNodes=", owner);
    return check_sets(s, owner, "CPUs", incident->cpus, "MemoryNodes", incident->mems, ret_error);
}

int scenario_check(Scenario *s, const char *file, char **ret_error) {
    int r;

    if (s->workloads.n == 0)
        return error_set(
            ret_error, -EINVAL,
            "there is no [Workload NAME] section; 'huddlectl simulate --example' prints a scenario to start from");
    if ((double) (s->workloads.n + s->incidents.n) * usec_to_sec(s->duration_usec) > SCENARIO_WORK_LIMIT)
        return error_set(ret_error, -E2BIG,
                         "the scenario is too large: the number of workloads and events, times DurationSec= in "
                         "seconds, exceeds %.0f; shorten DurationSec= or remove some",
                         SCENARIO_WORK_LIMIT);

    r = load_topology(s, file, ret_error);
    if (r < 0)
        return r;
    r = check_sets(s, "[Host]", "ParentCPUs", s->parent_cpus, "ParentMemoryNodes", s->parent_mems, ret_error);
    if (r < 0)
        return r;
    if (s->partition_cpus && hwloc_bitmap_isincluded(s->topology->cpus, s->partition_cpus))
        return error_set(ret_error, -EINVAL, "PartitionCPUs= leaves no CPU for the workloads; list fewer CPUs");

    for (size_t i = 0; r >= 0 && i < s->workloads.n; i++)
        r = check_workload(s, &s->workloads.items[i], ret_error);
    for (size_t i = 0; r >= 0 && i < s->incidents.n; i++)
        r = check_incident(s, &s->incidents.items[i], ret_error);
    if (r < 0)
        return r;

    _cleanup_(layout_freep) Layout *layout = layout_new(s);
    if (!layout)
        return error_set(
            ret_error, -E2BIG,
            "the machine is too large to simulate: the limits are %d sockets, %d NUMA nodes, and %d parts into which "
            "caches, nodes and CPU lists divide the CPUs; use a smaller Topology= or fewer different CPU lists",
            SOCKETS_MAX, NODES_MAX, CELLS_MAX);
    return 0;
}

/* A workload is opted in unless its section or the configuration says otherwise. */
static void resolve_workload(Workload *w, const Config *config) {
    static char origin[] = "default";
    Annotation annotation = { .layer = w->layer };
    Resolution resolution = resolve_cgroup(config, w->cgroup, &annotation, NULL);

    if (resolution.layer.settings.policy == POLICY_OFF && !resolution.layer.origins[SETTING_POLICY]) {
        resolution_clear(&resolution);
        annotation.layer.settings.policy = POLICY_AUTO;
        annotation.layer.origins[SETTING_POLICY] = origin;
        resolution = resolve_cgroup(config, w->cgroup, &annotation, NULL);
    }
    w->settings = resolution.layer.settings;
    if (resolution.role == ROLE_NONE || resolution.role == ROLE_PARENT)
        w->settings.policy = POLICY_OFF;
    string_replace(&w->problem, xstrdup(resolution.problem));
    resolution_clear(&resolution);
}

int scenario_configure(Scenario *s, Config *config, char **ret_error) {
    int r;

    config_free(s->config);
    s->config = config;
    r = config_set_cpu(config, NAN, NAN, "the model", ret_error);
    if (r < 0)
        return r;

    for (size_t i = 0; i < s->workloads.n; i++) {
        Workload *w = &s->workloads.items[i];

        resolve_workload(w, config);
        w->group = w->first_partner = i;
        for (size_t j = i; (w->settings.together[0] || w->partners[0]) && j-- > 0;) {
            const Workload *other = &s->workloads.items[j];

            if (w->settings.together[0] && streq(other->settings.together, w->settings.together))
                w->group = j;
            if (w->partners[0] && streq(other->partners, w->partners))
                w->first_partner = j;
        }
    }
    return 0;
}
