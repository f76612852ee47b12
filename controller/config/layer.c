#include "config/layer.h"
#include "config/confidential.h"

void layer_clear(Layer *layer) {
    ARRAY_FOREACH(origin, layer->origins)
        free(*origin);
    *layer = (Layer){ 0 };
}

int layer_assign(Layer *layer, const char *section, const Entry *entry, char **ret_error) {
    int index = option_assign(&settings_table, section, entry->key, entry->value, &layer->settings, ret_error);

    if (index < 0)
        return index;

    string_replace(&layer->origins[index], *entry->value != '\0' ? entry_origin(entry) : NULL);
    if (index == SETTING_CONSOLIDATE_ABOVE)
        layer->settings.by_expected_gain = !layer->origins[index];
    layer->confidential[index] = layer->origins[index] && entry->confidential;
    return 0;
}

void layer_apply(Layer *layer, const Layer *upper) {
    for (Setting i = 0; i < N_SETTINGS; i++) {
        if (!upper->origins[i])
            continue;
        setting_copy(&layer->settings, &upper->settings, i);
        string_replace(&layer->origins[i], xstrdup(upper->origins[i]));
        layer->confidential[i] = upper->confidential[i];
    }
}

static const char *origin_or_default(const char *origin) {
    return origin ? origin : "default";
}

static char *find_metrics_contradiction(const Layer *layer, Setting ret_pair[2]) {
    const Settings *s = &layer->settings;
    Setting metric = s->progress_metric ? SETTING_PROGRESS_METRIC : SETTING_LATENCY_METRIC;
    bool has_metric = s->progress_metric || s->latency_metric;

    ret_pair[0] = SETTING_METRICS_URL;
    ret_pair[1] = metric;
    if (has_metric && !s->metrics_url)
        return xasprintf("%s= (%s) needs a MetricsURL= to read the metric from.", settings_table.options[metric].key,
                         layer->origins[metric]);
    if (s->metrics_url && !has_metric)
        return xasprintf("MetricsURL= (%s) needs a ProgressMetric= or a LatencyMetric= to say what to read.",
                         layer->origins[SETTING_METRICS_URL]);

    ret_pair[1] = SETTING_GROUP_BY;
    if (s->metrics_url && s->group_by == GROUP_BY_CHILDREN && s->together[0] == '\0')
        return xasprintf("MetricsURL= (%s) describes one group, but GroupBy=children (%s) makes many. Set MetricsURL= "
                         "on each child.",
                         layer->origins[SETTING_METRICS_URL], layer->origins[SETTING_GROUP_BY]);

    ret_pair[0] = SETTING_PROGRESS_FILE;
    ret_pair[1] = SETTING_PROGRESS_METRIC;
    if (s->progress_metric && s->progress_file[0] != '\0')
        return xasprintf("ProgressFile= (%s) and ProgressMetric= (%s) both count the group's work. Remove one.",
                         layer->origins[SETTING_PROGRESS_FILE], layer->origins[SETTING_PROGRESS_METRIC]);
    return NULL;
}

/* Describes two settings that contradict each other, and names them in `ret_pair`. NULL if there are none. */
static char *find_contradiction(const Layer *layer, Setting ret_pair[2]) {
    const Settings *s = &layer->settings;

    if (s->release_below >= s->consolidate_above) {
        ret_pair[0] = SETTING_RELEASE_BELOW;
        ret_pair[1] = SETTING_CONSOLIDATE_ABOVE;
        return xasprintf("ReleaseBelow=%g (%s) must be below ConsolidateAbove=%g (%s), or a group would be released as "
                         "soon as it is placed. %s",
                         s->release_below, origin_or_default(layer->origins[SETTING_RELEASE_BELOW]),
                         s->consolidate_above, origin_or_default(layer->origins[SETTING_CONSOLIDATE_ABOVE]),
                         s->consolidate_above > 0
                             ? "Set ReleaseBelow= to about a fifth of ConsolidateAbove=."
                             : "To place the group whatever its rate is, set Policy=always instead.");
    }
    if (s->group_by == GROUP_BY_CHILDREN && s->progress_file[0] != '\0' && s->together[0] == '\0') {
        ret_pair[0] = SETTING_PROGRESS_FILE;
        ret_pair[1] = SETTING_GROUP_BY;
        return xasprintf("ProgressFile= (%s) counts the work of one group, but GroupBy=children (%s) makes many. Set "
                         "ProgressFile= on each child.",
                         layer->origins[SETTING_PROGRESS_FILE], layer->origins[SETTING_GROUP_BY]);
    }
    return find_metrics_contradiction(layer, ret_pair);
}

int layer_check(const Layer *layer, char **ret_error) {
    Setting pair[2];
    char *error = find_contradiction(layer, pair);

    if (!error)
        return 0;

    if (layer->confidential[pair[0]] || layer->confidential[pair[1]]) {
        _cleanup_free_ char *summary =
            xasprintf("Two settings (%s and %s) contradict each other.", origin_or_default(layer->origins[pair[0]]),
                      origin_or_default(layer->origins[pair[1]]));

        error_withhold(&error, summary);
    }
    string_replace(ret_error, error);
    return -EINVAL;
}

json_t *setting_to_json(const Option *option, const void *object, const char *origin) {
    _cleanup_free_ char *value = option_format(option, object);

    return json_pack("{so so}", "value", json_text(value), "origin", json_text(origin_or_default(origin)));
}

json_t *layer_to_json(const Layer *layer) {
    json_t *object = json_object();
    Setting pair[2];
    _cleanup_free_ char *contradiction = find_contradiction(layer, pair);

    for (size_t i = 0; i < N_SETTINGS; i++)
        if (!contradiction || !layer->confidential[i])
            json_object_set_new(object, settings_table.options[i].key,
                                setting_to_json(&settings_table.options[i], &layer->settings, layer->origins[i]));
    return object;
}
