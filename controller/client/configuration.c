#include "client/configuration.h"
#include "client/verb.h"
#include "config/value.h"
#include "host/counters/pmu.h"

#define ORIGIN_COLUMN 28

const char *configuration_root(void) {
    const char *root = getenv("HUDDLE_ROOT");

    return root && !streq(root, "/") ? root : "";
}

int configuration_load(const char *file, Config **ret, char **ret_error) {
    PmuOptions options = { .root = getenv("HUDDLE_ROOT") };
    _cleanup_(config_freep) Config *config = NULL;
    _cleanup_(pmu_freep) Pmu *pmu = NULL;
    int r;

    r = config_load(configuration_root(), file, &config, ret_error);
    if (r < 0)
        return r;

    for (size_t i = 0; i < N_EVENTS; i++)
        options.overrides[i] = config->events[i];
    pmu = pmu_open(&options);
    r = config_set_cpu(config, pmu->consolidate_above, pmu->release_below, pmu->cpu, ret_error);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(config);
    return 0;
}

/* Adds the keys of a section, or with NULL those that are set. */
static json_t *add_options(json_t *to, const OptionTable *table, const char *section, const void *object,
                           char *const *origins) {
    for (size_t i = 0; i < table->n; i++) {
        const Option *option = &table->options[i];

        if (section ? streq(option->section, section) : origins[i] != NULL)
            (void) json_object_set_new(to, option->key, setting_to_json(option, object, origins[i]));
    }
    return to;
}

static json_t *list_document(const Strings *strings) {
    json_t *list = json_array();

    VECTOR_FOREACH(s, *strings)
        (void) json_array_append_new(list, json_text(*s));
    return list;
}

static json_t *labels_document(const Labels *labels) {
    _cleanup_(strings_clear) Strings texts = { 0 };

    VECTOR_FOREACH(label, *labels)
        VECTOR_PUSH(texts, label_format(label));
    return list_document(&texts);
}

static json_t *group_document(const GroupSection *group) {
    return json_pack("{so so so so so so}", "name", json_text(group->name), "origin", json_text(group->origin), "match",
                     list_document(&group->match), "match_label", labels_document(&group->labels), "exclude",
                     list_document(&group->exclude), "settings",
                     add_options(json_object(), &settings_table, NULL, &group->layer.settings, group->layer.origins));
}

static json_t *configuration_document(const Config *config) {
    _cleanup_(layer_clear) Layer base = config_base(config);
    json_t *controller = json_object(), *thresholds = json_object(), *events = json_object(), *groups = json_array();

    add_options(controller, &limits_table, "Controller", &config->limits, config->limit_origins);
    add_options(controller, &host_table, "Controller", config, config->host_origins);
    add_options(thresholds, &settings_table, "Thresholds", &base.settings, base.origins);
    add_options(events, &host_table, "Events", config, config->host_origins);
    VECTOR_FOREACH(group, config->groups)
        (void) json_array_append_new(groups, group_document(group));

    return json_pack("{so so so so so}", "files", list_document(&config->files), "controller", controller, "thresholds",
                     thresholds, "events", events, "groups", groups);
}

static void end_line(const Output *out, int column, const char *origin) {
    _cleanup_free_ char *comment = NULL;

    if (origin && !streq(origin, "default")) {
        comment = xasprintf("%*s# %s", MAX(ORIGIN_COLUMN - column, 1), "", origin);
        output_colored(out, COLOR_DIM, comment);
    }
    fputc('\n', out->file);
}

static void render_key(const Output *out, const char *key, const char *value, const char *origin) {
    const char *quote = value_quote(value);

    end_line(out, fprintf(out->file, "%s=%s%s%s", key, quote, value, quote), origin);
}

static void render_header(const Output *out, const char *kind, const char *name, const char *origin) {
    _cleanup_free_ char *header = xasprintf("[%s%s%s]", kind, *name != '\0' ? " " : "", name);

    fputc('\n', out->file);
    output_colored(out, COLOR_BOLD, header);
    end_line(out, (int) strlen(header), origin);
}

static void render_settings(const Output *out, json_t *settings) {
    const char *key;
    json_t *setting;

    json_object_foreach(settings, key, setting)
        render_key(out, key, field_text(setting, "value"), field_text(setting, "origin"));
}

static void render_globs(const Output *out, const char *key, const json_t *globs) {
    for (size_t i = 0; i < json_array_size(globs); i++)
        render_key(out, key, json_string_value(json_array_get(globs, i)), NULL);
}

/* Prints the configuration in its own syntax, with each origin as a comment. */
static void configuration_render(const Output *out, const json_t *document) {
    static const struct {
        const char *title, *key;
    } sections[] = { { "Controller", "controller" }, { "Thresholds", "thresholds" }, { "Events", "events" } };
    const json_t *files = json_object_get(document, "files"), *item;
    size_t i;

    if (json_array_size(files) == 0)
        fputs("# There are no configuration files, so these are the defaults.\n", out->file);
    json_array_foreach(files, i, item)
        fprintf(out->file, "# Read %s\n", json_string_value(item));

    ARRAY_FOREACH(section, sections) {
        render_header(out, section->title, "", NULL);
        render_settings(out, json_object_get(document, section->key));
    }
    json_array_foreach(json_object_get(document, "groups"), i, item) {
        render_header(out, "Group", field_text(item, "name"), field_text(item, "origin"));
        render_globs(out, "Match", json_object_get(item, "match"));
        render_globs(out, "MatchLabel", json_object_get(item, "match_label"));
        render_globs(out, "Exclude", json_object_get(item, "exclude"));
        render_settings(out, json_object_get(item, "settings"));
    }
}

static int run(const Invocation *call) {
    _cleanup_(config_freep) Config *config = NULL;
    _cleanup_json_ json_t *document = NULL;
    _cleanup_free_ char *error = NULL;
    int r;

    r = configuration_load(invocation_option(call, "config"), &config, &error);
    if (r < 0)
        return log_error_errno(r, "%s", error);

    document = configuration_document(config);
    invocation_print(call, document, configuration_render);
    return 0;
}

const Verb verb_config = {
    .name = "config",
    .summary = "Check the configuration and show its effect",
    .description = "Read huddle.conf and its drop-ins as the daemon would, and print every setting, with its file and "
                   "line unless it is a default. On an error, name the file, line and cause, and exit with status 1. "
                   "Needs no daemon.\n\n"
                   "The [X-Huddle] sections of unit files are not read. 'huddlectl explain' shows their effect.",
    .options = {
        { "config", "FILE", "Read FILE and FILE.d/ in place of the usual files" },
    },
    .examples = {
        { "config && systemctl reload huddled", "Apply an edit if it is valid" },
        { "config --config new.conf", "Check a file before installing it" },
    },
    .run = run,
};
