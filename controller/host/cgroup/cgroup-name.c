#include "host/cgroup/cgroup-name.h"
#include "base/fileio.h"

#define DIGITS "0123456789"
#define UNIT_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS ":-_.\\@"

static const char *const unit_suffixes[] = { ".slice", ".service", ".scope", ".socket", ".mount", ".swap" };
static const char *const libvirt_prefixes[] = { "machine-qemu\\x2d", "machine-lxc\\x2d", "machine-ch\\x2d" };

const char *slice_child_unit(const char *directory) {
    /* systemd puts an underscore before a name that could clash with a kernel file, such as cpu.slice. */
    const char *name = directory + (directory[0] == '_'), *suffix = strrchr(name, '.');

    if (!suffix || suffix == name || name[strspn(name, UNIT_NAME_CHARACTERS)] != '\0')
        return NULL;
    /* A template never runs. */
    if (name[0] == '@' || strchr(name, '@') == suffix - 1)
        return NULL;

    ARRAY_FOREACH(known, unit_suffixes)
        if (streq(suffix, *known))
            return name;
    return NULL;
}

char *unit_stable_name(const char *unit) {
    ARRAY_FOREACH(prefix, libvirt_prefixes) {
        const char *number = startswith(unit, *prefix);
        size_t n = number ? strspn(number, DIGITS) : 0;
        const char *guest = n > 0 ? startswith(number + n, "\\x2d") : NULL;

        if (guest && endswith(guest, ".scope"))
            return xasprintf("%s%s", *prefix, guest);
    }
    return xstrdup(unit);
}

char *cgroup_of_task(int dir_fd, const char *task) {
    _cleanup_free_ char *file = xasprintf("%s/cgroup", task), *text = NULL;
    const char *line;

    if (read_attribute_at(dir_fd, file, &text) < 0)
        return NULL;

    /* The lines of v1 hierarchies come first. */
    line = strrchr(text, '\n');
    return xstrdup(startswith(line ? line + 1 : text, "0::"));
}
