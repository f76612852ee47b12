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

size_t libvirt_guest_number(const char *text, size_t *ret_offset) {
    ARRAY_FOREACH(prefix, libvirt_prefixes)
        for (const char *unit = text; (unit = strstr(unit, *prefix)); unit++) {
            const char *number = unit + strlen(*prefix);
            size_t n = strspn(number, DIGITS);

            if ((unit == text || unit[-1] == '/') && n > 0 && startswith(number + n, "\\x2d")) {
                *ret_offset = (size_t) (number - text);
                return n;
            }
        }

    *ret_offset = 0;
    return 0;
}

char *unit_stable_name(const char *unit) {
    size_t offset, digits = libvirt_guest_number(unit, &offset);

    if (digits == 0 || !endswith(unit, ".scope"))
        return xstrdup(unit);
    return xasprintf("%.*s%s", (int) offset, unit, unit + offset + digits + strlen("\\x2d"));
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
