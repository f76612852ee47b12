#include <math.h>

#include "config/config.h"
#include "config/event-spec.h"

static int parse_event(const Option *option, const char *text, void *field, char **ret_error) {
    int r = event_spec_check(text, ret_error);

    return r < 0 ? r : type_string.parse(option, text, field, ret_error);
}

static char *print_event(const Option *option, const void *field) {
    return type_string.format(option, field);
}

static const OptionType type_event = { sizeof(char *), parse_event, print_event, NULL, freep };

static const Option host_options[N_HOST_OPTIONS] = {
#define SETTING(...)
#define LIMIT(...)
#define HOST_OPTION(id, ...) SETTINGS_ROW(Config, __VA_ARGS__)
#include "config/settings.def"
};

const OptionTable host_table = { host_options, N_HOST_OPTIONS };

Config *config_new(void) {
    Config *config = xcalloc(1, sizeof(*config));

    config->n_refs = 1;
    config->limits = limits_default();
    config->defaults.settings = settings_default();
    option_defaults(&host_table, config);
    return config;
}

Config *config_ref(Config *config) {
    config->n_refs++;
    return config;
}

static void index_globs(Config *config, GlobIndex *index, const Strings *globs, size_t group) {
    VECTOR_FOREACH(glob, *globs) {
        Runtime runtime = runtime_of_name(*glob);

        glob_index_add(index, *glob, group);
        if (runtime != NO_RUNTIME)
            config->matches_names[runtime] = true;
    }
}

void config_index_globs(Config *config) {
    glob_index_clear(&config->matches);
    glob_index_clear(&config->excludes);
    memset(config->matches_names, 0, sizeof(config->matches_names));
    config->matches_labels = false;
    for (size_t i = 0; i < config->groups.n; i++) {
        index_globs(config, &config->matches, &config->groups.items[i].match, i);
        index_globs(config, &config->excludes, &config->groups.items[i].exclude, i);
        config->matches_labels |= config->groups.items[i].labels.n > 0;
    }
    glob_index_sort(&config->matches);
    glob_index_sort(&config->excludes);
}

static void drop_groups(Config *config) {
    glob_index_clear(&config->matches);
    glob_index_clear(&config->excludes);
    VECTOR_FOREACH(group, config->groups) {
        free(group->name);
        free(group->origin);
        strings_clear(&group->match);
        strings_clear(&group->exclude);
        labels_clear(&group->labels);
        layer_clear(&group->layer);
    }
    config->groups.n = 0;
}

void config_free(Config *config) {
    if (!config || --config->n_refs > 0)
        return;

    drop_groups(config);
    free(config->groups.items);
    layer_clear(&config->defaults);
    layer_clear(&config->thresholds);
    strings_clear(&config->files);
    option_clear(&host_table, config);
    ARRAY_FOREACH(origin, config->limit_origins)
        free(*origin);
    ARRAY_FOREACH(origin, config->host_origins)
        free(*origin);
    free(config);
}

Layer config_base(const Config *config) {
    Layer layer = { .settings = config->defaults.settings };

    layer_apply(&layer, &config->defaults);
    layer_apply(&layer, &config->thresholds);
    return layer;
}

static int check_with(const Config *config, const Layer *upper, bool defaults_known, char **ret_error) {
    _cleanup_(layer_clear) Layer layer = config_base(config);

    layer_apply(&layer, upper);
    if (!defaults_known && !(layer.origins[SETTING_CONSOLIDATE_ABOVE] && layer.origins[SETTING_RELEASE_BELOW]))
        return 0;
    return layer_check(&layer, ret_error);
}

int config_check(const Config *config, bool defaults_known, char **ret_error) {
    int r;

    r = check_with(config, &config->thresholds, defaults_known, ret_error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(group, config->groups) {
        if (group->match.n == 0 && group->labels.n > 0)
            return error_set(ret_error, -EINVAL,
                             "%s: MatchLabel= only narrows what Match= opts in, since tenants write labels. Add a "
                             "Match=, such as Match=docker:* or Match=pod:shop/*.",
                             group->origin);
        if (group->match.n == 0)
            return error_set(ret_error, -EINVAL,
                             "%s: The group has no Match=, so it applies to nothing. Add one, such as "
                             "Match=/system.slice/app.service.",
                             group->origin);
        r = check_with(config, &group->layer, defaults_known, ret_error);
        if (r < 0)
            return r;
    }
    return 0;
}

static void set_default(double *field, char **origin, double value, const char *cpu) {
    if (isnan(value) || value == *field)
        return;
    *field = value;
    *origin = xasprintf("default for %s", cpu);
}

int config_set_cpu(Config *config, double consolidate_above, double release_below, const char *cpu, char **ret_error) {
    Layer *layer = &config->defaults;

    layer_clear(layer);
    layer->settings = settings_default();
    set_default(&layer->settings.consolidate_above, &layer->origins[SETTING_CONSOLIDATE_ABOVE], consolidate_above, cpu);
    set_default(&layer->settings.release_below, &layer->origins[SETTING_RELEASE_BELOW], release_below, cpu);
    return config_check(config, true, ret_error);
}

void config_survey(Config *config) {
    GroupSection group = { .name = xstrdup("survey"), .origin = xstrdup("survey") };

    VECTOR_PUSH(group.match, xstrdup("/**/*.service"));
    VECTOR_PUSH(group.match, xstrdup("/**/*.scope"));
    VECTOR_PUSH(group.exclude, xstrdup("/**/*.service/**"));
    VECTOR_PUSH(group.exclude, xstrdup("/**/*.scope/**"));
    VECTOR_PUSH(group.exclude, xstrdup("/init.scope"));
    VECTOR_PUSH(group.exclude, xstrdup("/**/*kubepods*-pod*.slice/*"));
    ARRAY_FOREACH(info, runtimes)
        VECTOR_PUSH(group.match, xasprintf("%s%s", info->prefix, info->has_pods ? "*/*" : "*"));
    group.layer.settings.policy = POLICY_ADVISE;
    group.layer.origins[SETTING_POLICY] = xstrdup(group.origin);

    drop_groups(config);
    VECTOR_PUSH(config->groups, group);
    config_index_globs(config);
    config->ignore_annotations = true;
    config->limits.mode = MODE_ADVISE;
}
