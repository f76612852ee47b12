#include "host/members.h"

static void member_free(Member *member) {
    LinuxMember *m = linux_member(member);

    sampler_free(m->sampler);
    found_clear(&(Found){ .member = m->member, .layer = m->layer });
    free(m);
}

void members_clear(Host *host) {
    VECTOR_FOREACH(member, host->members)
        member_free(*member);
    free(TAKE_PTR(host->members.items));
    host->members.n = host->members.allocated = 0;
}

static bool settings_equal(const Settings *a, const Settings *b) {
    for (size_t i = 0; i < settings_table.n; i++) {
        const Option *o = &settings_table.options[i];

        if (memcmp((const char *) a + o->offset, (const char *) b + o->offset, o->size) != 0)
            return false;
    }
    return true;
}

/* Returns whether the engine would see a difference. */
static bool member_update(LinuxMember *m, Found *f, Sampling *sampling) {
    bool changed = !streq_ptr(m->member.name, f->member.name) || !streq_ptr(m->member.problem, f->member.problem) ||
                   !settings_equal(&m->member.settings, &f->member.settings);

    string_replace(&m->member.name, TAKE_PTR(f->member.name));
    string_replace(&m->member.problem, TAKE_PTR(f->member.problem));
    m->member.settings = f->member.settings;
    m->member.annotated = f->member.annotated;
    m->member.stopping = f->member.stopping;
    layer_clear(&m->layer);
    m->layer = f->layer;
    f->layer = (Layer){ 0 };

    if (m->member.problem) {
        sampler_free(TAKE_PTR(m->sampler));
        m->confined = false;
    } else if (!m->sampler)
        m->sampler = sampler_new(sampling, &m->member.target);
    return changed;
}

static bool precedes(const Target *old, const Target *found) {
    int order = strcmp(old->cgroup, found->cgroup);

    return order < 0 || (order == 0 && old->id != found->id);
}

/* Both lists are in the order of their paths. */
void members_update(Host *host, Findings *findings, Sampling *sampling) {
    _cleanup_free_ Member **old = TAKE_PTR(host->members.items);
    size_t n_old = host->members.n, i = 0;
    bool changed = n_old != findings->found.n;

    host->members.n = host->members.allocated = 0;
    VECTOR_FOREACH(f, findings->found) {
        LinuxMember *m;

        while (i < n_old && precedes(&old[i]->target, &f->member.target))
            member_free(old[i++]);

        if (i < n_old && streq(old[i]->target.cgroup, f->member.target.cgroup))
            m = linux_member(old[i++]);
        else {
            m = xcalloc(1, sizeof(*m));
            target_copy(&m->member.target, &f->member.target);
        }
        changed |= member_update(m, f, sampling);
        VECTOR_PUSH(host->members, &m->member);
    }

    while (i < n_old)
        member_free(old[i++]);
    host->members_revision += changed;
}

json_t *member_describe(const Member *member, bool detailed) {
    const LinuxMember *m = (const LinuxMember *) member;
    _cleanup_free_ char *counters_problem = m->sampler ? sampler_counters_problem(m->sampler) : NULL;
    json_t *keys = allocated(json_object());

    (void) json_object_set_new(keys, "counters_problem", json_text(counters_problem));
    (void) json_object_set_new(keys, "progress_problem",
                               json_text(m->sampler ? sampler_progress_problem(m->sampler) : NULL));
    if (detailed)
        (void) json_object_set_new(keys, "settings", layer_to_json(&m->layer));
    return keys;
}
