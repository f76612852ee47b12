#include "config/value.h"
#include "sim/scenario-check.h"
#include "sim/scenario-keys.h"

typedef struct Parser Parser;

typedef struct Section {
    const char *kind;
    int (*begin)(Parser *p, const char *argument, char **ret_error); /* NULL if the section takes no argument */
    int (*assign)(Parser *p, const Entry *entry, char **ret_error);
} Section;

struct Parser {
    Scenario *scenario;
    const Section *section;
    size_t workload; /* index of the workload that the section is about */
    size_t n_sections;
};

size_t scenario_find(const Scenario *s, const char *name) {
    VECTOR_FOREACH(w, s->workloads)
        if (streq(w->name, name))
            return (size_t) (w - s->workloads.items);
    return SIZE_MAX;
}

static int assign_host(Parser *p, const Entry *entry, char **ret_error) {
    return option_assign(&scenario_host_table, NULL, entry->key, entry->value, p->scenario, ret_error);
}

static int assign_controller(Parser *p, const Entry *entry, char **ret_error) {
    return option_assign(&limits_table, NULL, entry->key, entry->value, &p->scenario->config->limits, ret_error);
}

static int assign_thresholds(Parser *p, const Entry *entry, char **ret_error) {
    return layer_assign(&p->scenario->config->thresholds, "Thresholds", entry, ret_error);
}

static int unit_kind_of(const char *name) {
    if (name[0] == '/')
        return name[1] && !endswith(name, "/") ? UNIT_NONE : -EINVAL;
    if (strchr(name, '/'))
        return -EINVAL;
    if (endswith(name, ".service"))
        return UNIT_SERVICE;
    if (endswith(name, ".slice"))
        return UNIT_SLICE;
    return endswith(name, ".scope") ? UNIT_SCOPE : -EINVAL;
}

static int begin_workload(Parser *p, const char *name, char **ret_error) {
    int kind = unit_kind_of(name);
    Workload *w;

    if (kind < 0 || strlen(name) > 255)
        return error_set(ret_error, -EINVAL,
                         "name the workload as a service, slice or scope, or by a cgroup's path, in up to 255 bytes, "
                         "as in [Workload db.service]");
    if (scenario_find(p->scenario, name) != SIZE_MAX)
        return error_set(ret_error, -EINVAL, "there is already a [Workload %s]; to change it later, use [Phase %s]",
                         name, name);
    if (p->scenario->workloads.n >= SCENARIO_WORKLOADS_LIMIT)
        return error_set(ret_error, -E2BIG, "a scenario may have %u workloads at most; remove some",
                         SCENARIO_WORKLOADS_LIMIT);

    p->workload = p->scenario->workloads.n;
    w = VECTOR_PUSH(p->scenario->workloads, (Workload){ .name = xstrdup(name), .unit_kind = (UnitKind) kind });
    w->cgroup = xasprintf("%s%s", kind == UNIT_NONE ? "" : kind == UNIT_SLICE ? "/" : "/system.slice/", name);
    option_defaults(&workload_table, w);
    option_defaults(&phase_table, VECTOR_PUSH(w->phases, (Phase){ 0 }));
    return 0;
}

static size_t distance_to_table(const OptionTable *table, const char *key) {
    size_t best = SIZE_MAX;

    for (size_t i = 0; i < table->n; i++) {
        size_t distance = spelling_distance(key, table->options[i].key);

        best = MIN(best, distance);
    }
    return best;
}

static bool table_has(const OptionTable *table, const char *key) {
    for (size_t i = 0; i < table->n; i++)
        if (strcaseeq(key, table->options[i].key))
            return true;
    return false;
}

/* [Workload] takes the keys of three tables. An unknown key goes to the table with the closest spelling, whose error
 * then suggests that key. */
static const OptionTable *table_for(const char *key) {
    const OptionTable *tables[] = { &workload_table, &phase_table, &settings_table }, *best = tables[0];

    ARRAY_FOREACH(table, tables)
        if (table_has(*table, key))
            return *table;
    ARRAY_FOREACH(table, tables)
        if (distance_to_table(*table, key) < distance_to_table(best, key))
            best = *table;
    return best;
}

static int assign_workload(Parser *p, const Entry *entry, char **ret_error) {
    Workload *w = &p->scenario->workloads.items[p->workload];
    const OptionTable *table = table_for(entry->key);

    if (strcaseeq(entry->key, "AtSec"))
        return error_set(ret_error, -EINVAL, "AtSec= belongs in [Phase] or [Event]; a workload has StartSec=");
    if (table == &settings_table)
        return layer_assign(&w->layer, NULL, entry, ret_error);
    return option_assign(table, NULL, entry->key, entry->value, table == &phase_table ? (void *) w->phases.items : w,
                         ret_error);
}

static int find_subject(Parser *p, const char *name, char **ret_error) {
    p->workload = scenario_find(p->scenario, name);
    if (p->workload == SIZE_MAX)
        return error_set(ret_error, -EINVAL,
                         "no [Workload %s] comes before this section; name a workload that is defined above",
                         *name ? name : "NAME");
    return 0;
}

static int begin_phase(Parser *p, const char *name, char **ret_error) {
    int r = find_subject(p, name, ret_error);
    Workload *w;

    if (r < 0)
        return r;
    w = &p->scenario->workloads.items[p->workload];
    VECTOR_PUSH(w->phases, w->phases.items[w->phases.n - 1]);
    return 0;
}

static int assign_phase(Parser *p, const Entry *entry, char **ret_error) {
    Workload *w = &p->scenario->workloads.items[p->workload];

    if (table_has(&workload_table, entry->key) || table_has(&settings_table, entry->key))
        return error_set(ret_error, -EINVAL, "%s= cannot change with a phase; set it in [Workload %s]", entry->key,
                         w->name);
    return option_assign(&phase_table, NULL, entry->key, entry->value, &w->phases.items[w->phases.n - 1], ret_error);
}

static int begin_incident(Parser *p, const char *name, char **ret_error) {
    int r = *name ? find_subject(p, name, ret_error) : 0;

    if (r < 0)
        return r;
    VECTOR_PUSH(p->scenario->incidents, (Incident){ .workload = *name ? p->workload : SIZE_MAX });
    return 0;
}

static int assign_incident(Parser *p, const Entry *entry, char **ret_error) {
    Incident *incident = &p->scenario->incidents.items[p->scenario->incidents.n - 1];

    return option_assign(&incident_table, NULL, entry->key, entry->value, incident, ret_error);
}

static const Section sections[] = {
    { "Host", NULL, assign_host },
    { "Controller", NULL, assign_controller },
    { "Thresholds", NULL, assign_thresholds },
    { "Workload", begin_workload, assign_workload },
    { "Phase", begin_phase, assign_phase },
    { "Event", begin_incident, assign_incident },
};

static int begin_section(Parser *p, const char *title, char **ret_error) {
    if (++p->n_sections > SCENARIO_SECTIONS_LIMIT)
        return error_set(ret_error, -E2BIG, "a scenario may have %u sections at most; remove some",
                         SCENARIO_SECTIONS_LIMIT);

    ARRAY_FOREACH(section, sections) {
        const char *argument = section_argument(title, section->kind);

        if (!argument || (*argument && !section->begin))
            continue;
        p->section = section;
        return section->begin ? section->begin(p, argument, ret_error) : 0;
    }
    return error_set(ret_error, -EINVAL,
                     "unknown section [%s]; a scenario has [Host], [Workload NAME], [Phase NAME], [Event], "
                     "[Controller] and [Thresholds]",
                     title);
}

static int on_entry(const Entry *entry, void *userdata, char **ret_error) {
    Parser *p = userdata;
    int r;

    if (!entry->key)
        return begin_section(p, entry->section, ret_error);
    if (!p->section)
        return error_set(ret_error, -EINVAL,
                         "%s= comes before any section; put it under one, such as [Host] or [Workload NAME]",
                         entry->key);
    r = p->section->assign(p, entry, ret_error);
    return MIN(r, 0);
}

int scenario_parse(const char *file, const char *text, size_t size, Scenario **ret, char **ret_error) {
    _cleanup_(scenario_freep) Scenario *s = xcalloc(1, sizeof(*s));
    _cleanup_free_ char *error = NULL;
    Parser parser = { .scenario = s };
    int r;

    option_defaults(&scenario_host_table, s);
    s->config = config_new();

    r = reader_parse(file, text, size, on_entry, &parser, ret_error);
    if (r < 0)
        return r;
    r = scenario_check(s, file, &error);
    if (r < 0)
        return error_set(ret_error, r, "%s: %s", file, error);
    r = scenario_configure(s, TAKE_PTR(s->config), ret_error);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(s);
    return 0;
}

int scenario_load(const char *path, Scenario **ret, char **ret_error) {
    _cleanup_free_ char *text = NULL;
    size_t size;
    int r;

    r = reader_load(path, &text, &size, ret_error);
    if (r < 0)
        return r;
    return scenario_parse(path, text, size, ret, ret_error);
}

void scenario_free(Scenario *s) {
    if (!s)
        return;

    VECTOR_FOREACH(w, s->workloads) {
        option_clear(&workload_table, w);
        layer_clear(&w->layer);
        free(w->phases.items);
        free(w->name);
        free(w->cgroup);
        free(w->problem);
    }
    VECTOR_FOREACH(incident, s->incidents)
        option_clear(&incident_table, incident);
    free(s->workloads.items);
    free(s->incidents.items);
    option_clear(&scenario_host_table, s);
    topology_free(s->topology);
    config_free(s->config);
    free(s);
}
