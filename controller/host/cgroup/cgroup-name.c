#include "host/cgroup/cgroup-name.h"
#include "base/fileio.h"

#define DIGITS "0123456789"

static const char *const libvirt_prefixes[] = { "machine-qemu\\x2d", "machine-lxc\\x2d", "machine-ch\\x2d" };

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
