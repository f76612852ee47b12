/* The reader for libvirt. A guest's cgroup has only a shortened name, but its PID file is called after the whole one.
 * These files stay while libvirt's daemons are stopped, and reading them starts none. */
#include <fcntl.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/runtime.h"
#include "host/cgroup/cgroup-name.h"
#include "host/runtimes/reader/answer.h"

/* The id of the outermost guest that holds the process, or NULL. */
static char *guest_of_process(unsigned long pid) {
    _cleanup_free_ char *task = xasprintf("proc/%lu", pid), *cgroup = cgroup_of_task(AT_FDCWD, task);
    char *outermost = NULL;

    for (; cgroup; string_replace(&cgroup, cgroup_parent(cgroup))) {
        _cleanup_free_ char *id = NULL;

        if (runtime_of_cgroup(cgroup, &id) == RUNTIME_LIBVIRT)
            string_replace(&outermost, TAKE_PTR(id));
    }
    return outermost;
}

void read_libvirt(Answer *a) {
    _cleanup_(globfree) glob_t files = find_files("run/libvirt/{qemu,lxc,ch}/*.pid");

    if (access("run/libvirt", X_OK) < 0)
        (void) error_set(&a->problem, -errno, "cannot read /run/libvirt (%m); check that 'virsh list' works");

    for (size_t i = 0; i < files.gl_pathc; i++) {
        _cleanup_free_ char *text = NULL, *id = NULL, *status = NULL;
        char *path = files.gl_pathv[i];

        if (read_attribute_at(AT_FDCWD, path, &text) < 0)
            continue;

        /* A guest's auxiliary processes have PID files here too, but only the guest has a status file. */
        path[strlen(path) - strlen(".pid")] = '\0';
        status = xasprintf("%s.xml", path);
        if (access(status, F_OK) < 0)
            continue;

        id = guest_of_process(strtoul(text, NULL, 10));
        entry_has_labels(answer_add(a, id, strrchr(path, '/') + 1));
    }
}
