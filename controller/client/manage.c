/* The verbs manage and unmanage. Each changes the files of all its arguments, or of none. */
#include <fcntl.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "client/configuration.h"
#include "client/connection.h"
#include "client/opt-in/drop-in.h"
#include "client/verb.h"
#include "config/blank.h"

#define COMMAND_LINE "the command line"

typedef struct Item {
    Candidate candidate;
    OptIn files;
    char *warning;      /* from candidate_warning(), or NULL */
    Resolution outcome; /* zeroed for a unit that does not exist */
} Item;

typedef struct Job {
    bool manage;      /* the verb is manage, not unmanage */
    Amendment wanted; /* for unmanage, its layer holds Policy=off */
    Systemd *systemd; /* NULL on a host without systemd */
    VECTOR(Item) items;
} Job;

static void job_clear(Job *job) {
    VECTOR_FOREACH(item, job->items) {
        candidate_clear(&item->candidate);
        opt_in_clear(&item->files);
        free(item->warning);
        resolution_clear(&item->outcome);
    }
    free(job->items.items);
    systemd_free(job->systemd);
    layer_clear(&job->wanted.layer);
}

static bool is_assignment(const char *argument) {
    return *argument != '/' && runtime_of_name(argument) == NO_RUNTIME && strchr(argument, '=');
}

static int add_assignment(Job *job, const char *argument, char **ret_error) {
    _cleanup_free_ char *copy = xstrdup(argument);
    char *value = copy, *key = strsep(&value, "=");
    Layer *layer = &job->wanted.layer;
    int index;

    value = blank_trim(value);
    index = option_assign(&settings_table, NULL, blank_trim(key), value, &layer->settings, ret_error);
    if (index < 0)
        return index;

    job->wanted.unset[index] = *value == '\0';
    string_replace(&layer->origins[index], job->wanted.unset[index] ? NULL : xstrdup(COMMAND_LINE));
    return 0;
}

static int read_settings(Job *job, const Invocation *call) {
    _cleanup_free_ char *error = NULL;
    Layer *layer = &job->wanted.layer;
    size_t n_assignments = 0;

    job->wanted.runtime = invocation_option(call, "runtime");
    job->wanted.reset = job->manage && invocation_option(call, "reset");
    if (!job->manage) {
        layer->settings.policy = POLICY_OFF;
        layer->origins[SETTING_POLICY] = xstrdup(COMMAND_LINE);
    }

    VECTOR_FOREACH(argument, call->args) {
        if (strpbrk(*argument, "\r\n"))
            return usage_error(
                call, "'%s' contains a line break. Give each unit and setting as an argument of its own.", *argument);
        if (!is_assignment(*argument))
            continue;
        if (!job->manage)
            return usage_error(call, "'%s' is a setting, and unmanage takes none.", *argument);
        if (add_assignment(job, *argument, &error) < 0)
            return usage_error(call, "%s", error);
        n_assignments++;
    }

    if (n_assignments == call->args.n)
        return usage_error(call, "Name a unit to manage.");
    if (job->manage && layer->origins[SETTING_POLICY] && layer->settings.policy == POLICY_OFF)
        return usage_error(call, "To opt a unit out, use 'huddlectl unmanage'.");
    return 0;
}

static int add_item(Job *job, const char *argument, char **ret_error) {
    _cleanup_free_ char *cgroup_root = xasprintf("%s/" CGROUP_MOUNT, configuration_root());
    Item *item = VECTOR_PUSH(job->items, (Item){ 0 });
    int r;

    r = candidate_find_any(configuration_root(), job->systemd, argument, &item->candidate, ret_error);
    if (r >= 0)
        r = opt_in_open(configuration_root(), &item->candidate, &item->files, ret_error);
    if (r < 0)
        return r;

    /* A unit that is gone may still have drop-ins to remove. */
    item->warning = candidate_warning(&item->candidate, cgroup_root);
    if (!candidate_match(&item->candidate) && (job->manage || (!item->files.before[0] && !item->files.before[1])))
        return error_set(ret_error, -ENOENT, "%s", item->warning);
    return 0;
}

static int find_items(Job *job, const Invocation *call, char **ret_error) {
    _cleanup_free_ char *root = xasprintf("%s/", configuration_root());
    _cleanup_close_ int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (root_fd >= 0 && systemd_is_running(root_fd))
        job->systemd = systemd_new();

    VECTOR_FOREACH(argument, call->args) {
        int r = is_assignment(*argument) ? 0 : add_item(job, *argument, ret_error);

        if (r < 0)
            return r;
    }
    return 0;
}

/* Loads the configuration again and resolves each item as the daemon will, since other files may override ours. */
static int find_outcomes(Job *job, char **ret_error) {
    _cleanup_(config_freep) Config *config = NULL;
    int r;

    r = configuration_load(NULL, &config, ret_error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(item, job->items) {
        resolution_clear(&item->outcome);
        if (candidate_match(&item->candidate))
            r = candidate_resolve(&item->candidate, job->systemd, config, &item->outcome, ret_error);
        if (r < 0)
            return r;
    }
    return 0;
}

static bool is_opted_in(const Item *item) {
    return item->outcome.layer.settings.policy != POLICY_OFF;
}

static int opt_in(Job *job, char **ret_error) {
    VECTOR_FOREACH(item, job->items) {
        int r = opt_in_amend(&item->files, &item->candidate, &job->wanted, ret_error);

        if (r < 0)
            return r;
    }
    return find_outcomes(job, ret_error);
}

/* Removing the opt-in is usually enough, and leaves nothing behind. Policy=off is written only for a unit that another
 * section opts in. */
static int opt_out(Job *job, char **ret_error) {
    int r;

    VECTOR_FOREACH(item, job->items) {
        r = opt_in_write(&item->files, job->wanted.runtime, NULL, ret_error);
        if (r < 0)
            return r;
    }

    r = find_outcomes(job, ret_error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(item, job->items) {
        _cleanup_free_ char *text = is_opted_in(item) ? opt_in_text(&item->candidate, &job->wanted.layer) : NULL;

        r = opt_in_write(&item->files, job->wanted.runtime, text, ret_error);
        if (r < 0)
            return r;
    }
    return find_outcomes(job, ret_error);
}

/* Returns 1 once the daemon has the new configuration, and 0 if no daemon can be reached. */
static int reload_daemon(void) {
    _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
    _cleanup_bus_ sd_bus *bus = NULL;
    int r;

    r = sd_bus_open_system(&bus);
    if (r < 0) {
        (void) log_debug_errno(r, "Cannot connect to the system bus: %m");
        log_notice("There is no system bus. If huddled is running, send it SIGHUP to apply the change.");
        return 0;
    }

    r = sd_bus_call_method(bus, HUDDLE_BUS_NAME, HUDDLE_BUS_PATH, HUDDLE_BUS_INTERFACE, HUDDLE_METHOD_RELOAD, &error,
                           NULL, "");
    if (sd_bus_error_has_names(&error, SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER)) {
        log_notice("huddled is not running. The change applies once you start it: systemctl enable --now huddled");
        return 0;
    }
    if (r < 0) {
        log_error("The change is saved, but huddled has not applied it. Correct the error below, then run 'systemctl "
                  "reload huddled'.");
        return connection_log_error(&error, r);
    }
    return 1;
}

static void warn(json_t *warnings, char *text) {
    log_warning("%s", text);
    (void) json_array_append_new(warnings, json_text(text));
    free(text);
}

static bool is_ours(const Item *item, const char *origin) {
    return origin && (startswith(origin, item->files.paths[false]) || startswith(origin, item->files.paths[true]));
}

static void warn_of_overrides(const Job *job, const Item *item, json_t *warnings) {
    const Layer *effective = &item->outcome.layer, *given = &job->wanted.layer;

    for (size_t i = 0; i < N_SETTINGS; i++) {
        const Option *option = &settings_table.options[i];
        _cleanup_free_ char *wanted = option_format(option, &given->settings);
        _cleanup_free_ char *found = option_format(option, &effective->settings);

        bool overridden = given->origins[i] ? !streq(wanted, found)
                                            : i == SETTING_POLICY && !is_ours(item, effective->origins[i]) &&
                                                  effective->settings.policy != POLICY_AUTO;

        if (overridden && effective->origins[i])
            warn(warnings, xasprintf("%s has %s=%s from %s, which overrides this command. Change it there.",
                                     item->candidate.name, option->key, found, effective->origins[i]));
    }
}

static json_t *item_document(const Job *job, const Item *item) {
    const Candidate *c = &item->candidate;
    const Resolution *r = &item->outcome;
    const char *file = item->files.paths[job->wanted.runtime];
    json_t *warnings = json_array();

    /* A glob is not a cgroup, so resolving it says nothing about the cgroups that it matches. */
    bool managed = c->is_glob ? job->manage : r->role == ROLE_GROUP || r->role == ROLE_PARENT;

    warn_of_overrides(job, item, warnings);
    if (job->manage && r->problem)
        warn(warnings, xasprintf("%s will be skipped. %s", c->name, r->problem));
    if (job->manage && item->warning)
        warn(warnings, xstrdup(item->warning));
    if (!job->manage && r->outer && r->role != ROLE_GROUP)
        warn(warnings, xasprintf("%s is part of the group %s, and still moves with it. To free it, opt that group out.",
                                 c->name, r->outer));

    return json_pack("{so so sb ss? sb so so}", "name", json_text(c->name), "cgroup", json_text(c->cgroup), "managed",
                     managed, "policy", managed && is_opted_in(item) ? policy_names[r->layer.settings.policy] : NULL,
                     "changed", opt_in_changed(&item->files), "file", json_text(access(file, F_OK) >= 0 ? file : NULL),
                     "warnings", warnings);
}

static void print_result(const Job *job, const json_t *unit) {
    const char *name = field_text(unit, "name"), *file = field_text(unit, "file");
    bool managed = json_is_true(json_object_get(unit, "managed"));
    bool changed = json_is_true(json_object_get(unit, "changed"));

    if (changed && *file != '\0')
        printf("Wrote %s.\n", file);
    printf("%s is %s%s.", name,
           managed == job->manage ? (managed ? "managed" : "not managed")
                                  : (managed ? "still managed" : "still not managed"),
           managed == job->manage && job->wanted.runtime && *file != '\0' ? " until the next boot" : "");
    if (*field_text(unit, "policy") != '\0')
        printf(" It has Policy=%s.", field_text(unit, "policy"));
    puts(changed ? "" : " Nothing has changed.");
}

static int run(const Invocation *call) {
    _cleanup_(job_clear) Job job = { .manage = call->verb == &verb_manage };
    _cleanup_json_ json_t *units = json_array(), *document = NULL;
    _cleanup_free_ char *error = NULL;
    bool changed = false;
    int r;

    r = read_settings(&job, call);
    if (r < 0)
        return r;

    r = find_items(&job, call, &error);
    if (r < 0)
        return log_error_errno(r, "%s", error);

    r = job.manage ? opt_in(&job, &error) : opt_out(&job, &error);
    if (r < 0) {
        VECTOR_FOREACH(item, job.items)
            opt_in_revert(&item->files);
        return log_error_errno(r, "%s Nothing was changed.", error);
    }

    VECTOR_FOREACH(item, job.items) {
        json_t *unit = item_document(&job, item);

        if (!call->json)
            print_result(&job, unit);
        changed |= json_is_true(json_object_get(unit, "changed"));
        (void) json_array_append_new(units, unit);
    }

    r = reload_daemon();
    document = json_pack("{sO sb sb}", "units", units, "changed", changed, "applied", r > 0);
    if (call->json)
        output_json(stdout, document);
    return MIN(r, 0);
}

const Verb verb_manage = {
    .name = "manage",
    .arguments = "UNIT... [KEY=VALUE...]",
    .min_args = 1,
    .max_args = SIZE_MAX,
    .summary = "Opt units in",
    .description = "Opt units in, by default with Policy=auto. This writes a drop-in of huddle.conf, and takes effect at once. A UNIT is a service, "
                   "scope or slice, transient or not, or the path of a cgroup, or a name such as docker:NAME, podman:NAME, libvirt:NAME or pod:NAMESPACE/NAME. Paths and such names may be globs. KEY=VALUE is any "
                   "setting of a group. A later 'manage' of the same unit changes only the settings that it names, and "
                   "KEY= removes one. The command says whether anything has changed.\n\n"
                   "Warns if the unit holds no processes, or if its [X-Huddle] section overrides the change.",
    .options = {
        { "runtime", NULL, "Make the change last only until the next boot" },
        { "reset", NULL, "Drop the settings of earlier commands" },
    },
    .examples = {
        { "manage mariadb", "Measure mariadb.service, and place it if that makes it faster" },
        { "manage --runtime app.slice Policy=advise", "Only report on a slice, until the next boot" },
        { "manage 'docker:*' libvirt:web1", "Opt in every Docker container, and one virtual machine" },
        { "manage '/system.slice/worker-*.service'", "Opt in every such service, present or future" },
    },
    .run = run,
};

const Verb verb_unmanage = {
    .name = "unmanage",
    .arguments = "UNIT...",
    .min_args = 1,
    .max_args = SIZE_MAX,
    .summary = "Opt units out",
    .description = "Undo 'manage' at once. A unit that is placed gets all its CPUs and memory nodes back. If a [Group] or a slice with "
                   "GroupBy=children still opts the unit in, write a drop-in with Policy=off. That cannot override "
                   "the unit's own [X-Huddle] section, and a warning says so.",
    .options = {
        { "runtime", NULL, "Make the change last only until the next boot" },
    },
    .examples = {
        { "unmanage mariadb", "Leave mariadb.service alone from now on" },
    },
    .run = run,
};
