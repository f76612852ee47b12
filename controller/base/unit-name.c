#include "base/unit-name.h"
#include "base/runtime.h"

#define UNIT_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.\\@"

typedef struct UnitType {
    const char *suffix;
    const char *section; /* NULL for a type that has no cgroup */
} UnitType;

static const UnitType unit_types[] = {
    { ".service", "Service" }, { ".slice", "Slice" },  { ".scope", "Scope" }, { ".socket", "Socket" },
    { ".mount", "Mount" },     { ".swap", "Swap" },    { ".target", NULL },   { ".timer", NULL },
    { ".path", NULL },         { ".automount", NULL }, { ".device", NULL },
};

static const UnitType *find_type(const char *name) {
    ARRAY_FOREACH(type, unit_types)
        if (endswith(name, type->suffix))
            return type;
    return NULL;
}

const char *unit_section(const char *unit) {
    const UnitType *type = find_type(unit);

    return type && !streq(unit, type->suffix) && !strchr(unit, '/') ? type->section : NULL;
}

char *unit_name_complete(const char *name) {
    return find_type(name) || name[0] == '/' || runtime_of_name(name) != NO_RUNTIME ? xstrdup(name)
                                                                                    : xasprintf("%s.service", name);
}

const char *slice_child_unit(const char *directory) {
    /* systemd puts an underscore before a name that could clash with a kernel file, such as cpu.slice. */
    const char *name = directory + (directory[0] == '_'), *suffix = strrchr(name, '.');

    if (!suffix || suffix == name || name[strspn(name, UNIT_NAME_CHARACTERS)] != '\0')
        return NULL;
    /* A template never runs. */
    if (name[0] == '@' || strchr(name, '@') == suffix - 1)
        return NULL;

    return unit_section(name) ? name : NULL;
}

const char *cgroup_unit_name(const char *cgroup) {
    const char *name = basename(cgroup);

    /* systemd puts an underscore before a name that could pass for a controller's file. */
    return streq(cgroup, "/") ? "-.slice" : name + (*name == '_');
}
