#include <ctype.h>

#include "base/fileio.h"
#include "host/memory/numa-maps.h"

#define NUMA_MAPS_LIMIT GIB

static void parse_field(Mapping *m, const char *field) {
    const char *value = strchr(field, '=');
    uint64_t number = value ? strtoull(value + 1, NULL, 10) : 0;

    if (streq(field, "huge"))
        m->huge = true;
    else if (startswith(field, "mapmax="))
        m->sharers = MAX(number, 1);
    else if (startswith(field, "kernelpagesize_kB="))
        m->page_bytes = number * KIB;
    else if (field[0] == 'N' && isdigit((unsigned char) field[1]))
        VECTOR_PUSH(m->nodes, (NodePages){ (unsigned) strtoul(field + 1, NULL, 10), number });
}

/* The kernel escapes spaces and '=' in file names, so no part of one can pass for a field. */
static Mapping parse_line(char *line) {
    Mapping m = { .sharers = 1 };

    m.start = (uintptr_t) strtoull(line, &line, 16);
    line += strspn(line, " ");
    (void) snprintf(m.policy, sizeof(m.policy), "%.*s", (int) strcspn(line, " :="), line);

    while (line)
        parse_field(&m, strsep(&line, " "));
    return m;
}

int numa_maps_read(int root_fd, pid_t pid, Mappings *ret) {
    _cleanup_free_ char *path = xasprintf("proc/%d/numa_maps", pid), *text = NULL;
    int r;

    r = read_file_at(root_fd, path, NUMA_MAPS_LIMIT, &text, NULL);
    if (r < 0 && r != -ENOENT && r != -ESRCH)
        return r;

    *ret = (Mappings){ 0 };
    for (char *rest = text; rest && *rest;)
        VECTOR_PUSH(*ret, parse_line(strsep(&rest, "\n")));
    return 0;
}

void mappings_clear(Mappings *mappings) {
    VECTOR_FOREACH(m, *mappings)
        free(m->nodes.items);
    free(mappings->items);
    *mappings = (Mappings){ 0 };
}
