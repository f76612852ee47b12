#include <fcntl.h>

#include "base/fileio.h"
#include "host/counters/cpu-id.h"

/* What cpuinfo says of one CPU. A number is negative if its line is missing. */
typedef struct Fields {
    char vendor[16];
    long family, model, stepping, implementer, part, pvr;
    bool hypervisor;
} Fields;

static long number(const char *text, int base) {
    char *end;
    long value = strtol(text, &end, base);

    return end == text || value > 0xffff ? -1 : value;
}

/* The value of a line such as "cpu family\t: 6", or NULL if it has another key. */
static const char *value_of(const char *line, const char *key) {
    const char *rest = startswith(line, key);

    rest = rest ? startswith(rest + strspn(rest, " \t"), ":") : NULL;
    return rest ? rest + strspn(rest, " ") : NULL;
}

static void take_line(const char *line, Fields *f) {
    const struct {
        const char *key;
        long *field;
    } numbers[] = {
        { "cpu family", &f->family },           { "model", &f->model },   { "stepping", &f->stepping },
        { "CPU implementer", &f->implementer }, { "CPU part", &f->part },
    };
    const char *vendor = value_of(line, "vendor_id"), *pvr = strstr(line, "(pvr ");

    ARRAY_FOREACH(n, numbers) {
        const char *value = value_of(line, n->key);

        if (value)
            *n->field = number(value, 0);
    }
    if (vendor)
        (void) snprintf(f->vendor, sizeof(f->vendor), "%.*s", (int) strcspn(vendor, "\n"), vendor);
    if (pvr && value_of(line, "revision"))
        f->pvr = number(pvr + strlen("(pvr "), 16);
    if (value_of(line, "flags") && strstr(line, " hypervisor"))
        f->hypervisor = true;
}

CpuId cpu_id_read(int root_fd) {
    _cleanup_close_ int fd = openat(root_fd, "proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    _cleanup_(fclosep) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    _cleanup_free_ char *line = NULL;
    Fields f = { .family = -1, .model = -1, .stepping = -1, .implementer = -1, .part = -1, .pvr = -1 };
    CpuId id = { .text = "unknown" };
    size_t size = 0;

    if (!file)
        return id;
    (void) TAKE_FD(fd); /* the stream owns it */

    /* A blank line ends the first CPU. The kernel is slow to describe them all. */
    while (getline(&line, &size, file) > 1)
        take_line(line, &f);

    if (f.vendor[0] && f.family >= 0 && f.model >= 0)
        (void) snprintf(id.text, sizeof(id.text), "%s-%x-%02x-%x", f.vendor, (unsigned) f.family, (unsigned) f.model,
                        (unsigned) MAX(f.stepping, 0));
    else if (f.implementer >= 0 && f.part >= 0)
        (void) snprintf(id.text, sizeof(id.text), "arm-%02x-%03x", (unsigned) f.implementer, (unsigned) f.part);
    else if (f.pvr >= 0)
        (void) snprintf(id.text, sizeof(id.text), "power-%04x", (unsigned) f.pvr);
    id.hypervisor = f.hypervisor;
    return id;
}
