#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "client/diagnose/survey-together.h"

#define STEM_MAX 40

bool survey_is_bystander(const char *name) {
    static const char *const patterns[] = {
        "systemd-*",          "dbus.service",    "dbus-broker.service", "rsyslog.service",  "syslog-ng.service",
        "auditd.service",     "nscd.service",    "sssd.service",        "ssh*.service",     "docker.service",
        "containerd.service", "crio.service",    "kubelet.service",     "*-conmon-*.scope", "libvirtd.service",
        "virt*d.service",     "huddled.service", "session-*.scope",     "user@*.service",
    };

    ARRAY_FOREACH(pattern, patterns)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

Links survey_find_links(int root_fd, const Participant *participants, size_t n) {
    _cleanup_free_ Tasks *sets = xcalloc(n, sizeof(*sets));
    Links links;

    for (size_t i = 0; i < n; i++) {
        _cleanup_(strings_clear) Strings cgroups = { 0 };

        (void) cpuset_subtree(root_fd, participants[i].cgroup, &cgroups);
        VECTOR_FOREACH(cgroup, cgroups)
            cpuset_tasks(root_fd, *cgroup, "cgroup.procs", &sets[i]);
    }

    links = links_find(root_fd, sets, n);
    for (size_t i = 0; i < n; i++)
        tasks_clear(&sets[i]);
    return links;
}

/* "postgresql-stack" for postgresql@15-main.service. The suffix keeps it apart from the member's own name. */
static char *make_name(const char *member, json_t *taken) {
    const char *start = strrchr(member, ':') ? strrchr(member, ':') + 1 : member + (*member == '/');
    _cleanup_free_ char *stem = allocated(strndup(start, MIN(strcspn(start, "@."), STEM_MAX)));
    char *name;

    for (char *p = stem; *p; p++)
        if (!isascii(*p) || !isalnum((unsigned char) *p))
            *p = '-';

    name = xasprintf("%s-stack", stem);
    for (unsigned i = 2; json_object_get(taken, name); i++)
        string_replace(&name, xasprintf("%s-stack%u", stem, i));
    (void) json_object_set_new(taken, name, json_true());
    return name;
}

/* The participants whose entry in `sets` is `set`. NULL if there is only one. */
static json_t *set_to_json(const Participant *participants, size_t n, const size_t *sets, size_t set,
                           const Links *links, double room, json_t *taken) {
    _cleanup_free_ char *command = xstrdup("huddlectl manage"), *name = NULL;
    _cleanup_json_ json_t *members = json_array(), *evidence = json_array();
    const Participant *busiest = &participants[set];
    double load = 0;

    for (const Participant *p = participants; p < participants + n; p++) {
        _cleanup_free_ char *word = sets[p - participants] == set ? shell_quote(p->argument) : NULL;

        if (!word)
            continue;
        string_replace(&command, xasprintf("%s %s", command, word));
        (void) json_array_append_new(members, json_text(p->name));
        load += p->load;
        busiest = p->load > busiest->load ? p : busiest;
    }
    if (json_array_size(members) < 2)
        return NULL;

    VECTOR_FOREACH(link, *links)
        if (sets[link->a] == set)
            (void) json_array_append_new(
                evidence, json_pack("{s[oo] ss}", "between", json_text(participants[link->a].name),
                                    json_text(participants[link->b].name), "by", link_kind_names[link->kind]));

    name = make_name(busiest->name, taken);
    string_replace(&command, xasprintf("%s Together=%s", command, name));
    return json_pack("{sO sO so sb so}", "members", members, "links", evidence, "busy_cpus", json_figure(load), "fits",
                     load <= room, "command", json_text(command));
}

json_t *survey_together(const Participant *participants, size_t n, const Links *links, double room) {
    _cleanup_free_ size_t *sets = xcalloc(n, sizeof(*sets));
    _cleanup_json_ json_t *taken = json_object();
    json_t *list = json_array();

    for (size_t i = 0; i < n; i++)
        sets[i] = i;
    VECTOR_FOREACH(link, *links) {
        size_t kept = MIN(sets[link->a], sets[link->b]), merged = MAX(sets[link->a], sets[link->b]);

        for (size_t i = 0; i < n; i++)
            if (sets[i] == merged)
                sets[i] = kept;
    }

    for (size_t set = 0; set < n; set++) {
        json_t *json = sets[set] == set ? set_to_json(participants, n, sets, set, links, room, taken) : NULL;

        if (json)
            (void) json_array_append_new(list, json);
    }
    return list;
}
