#include "host/cgroup/libvirt-guest.h"
#include "base/fileio.h"

/* libvirt writes NAME.xml here before it makes the cgroup, and again when the guest's state changes. */
#define STATUS_DIRECTORY "run/libvirt/qemu"
#define STARTING_TAG "<domstatus state='paused' reason='starting up' pid='"

/* machine-qemu\x2d1\x2dNAME.scope, or without systemd qemu-1-NAME.libvirt-qemu. */
static bool is_guest(const char *cgroup) {
    return startswith(basename(cgroup), "machine-qemu\\x2d") || endswith(cgroup, ".libvirt-qemu");
}

/* The parent of the threads' cgroups, or NULL. Under systemd, libvirt keeps out of the scope's own cgroup. */
static char *find_parent(int root_fd, const char *cgroup) {
    static const char *const places[] = { "/libvirt", "" };

    if (!is_guest(cgroup))
        return NULL;

    ARRAY_FOREACH(place, places) {
        _cleanup_free_ char *parent = xasprintf("%s%s", cgroup, *place);
        _cleanup_free_ char *path = cpuset_path(parent, "emulator/cpuset.cpus");

        if (faccessat(root_fd, path, F_OK, 0) == 0)
            return TAKE_PTR(parent);
    }
    return NULL;
}

void libvirt_thread_cgroups(int root_fd, const char *cgroup, Strings *cgroups) {
    _cleanup_free_ char *parent = find_parent(root_fd, cgroup);

    if (parent)
        cpuset_children(root_fd, parent, cgroups);
}

hwloc_bitmap_t libvirt_effective_cpus(int root_fd, const char *cgroup) {
    _cleanup_free_ char *parent = find_parent(root_fd, cgroup);
    _cleanup_free_ char *emulator = parent ? xasprintf("%s/emulator", parent) : NULL;

    return cpuset_effective(root_fd, emulator ? emulator : cgroup, RESOURCE_CPUS);
}

/* The process of a guest that is starting, or 0. The tag follows a short comment. */
static pid_t starting_process(int dir_fd, const char *name) {
    Attribute status;
    const char *tag;

    if (!endswith(name, ".xml") || read_short_at(dir_fd, name, &status) < 0)
        return 0;
    tag = strstr(status.text, STARTING_TAG);
    return tag ? (pid_t) strtol(tag + strlen(STARTING_TAG), NULL, 10) : 0;
}

char *libvirt_find_starting(int root_fd, const char *cgroup, const Tasks *tasks) {
    /* Without systemd, the cgroup that holds all guests is a leaf too. */
    bool may_hold_guest = is_guest(cgroup) || streq(cgroup, "/machine");
    _cleanup_(closedirp) DIR *dir = may_hold_guest ? opendir_at(root_fd, STATUS_DIRECTORY) : NULL;

    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        pid_t pid = starting_process(dirfd(dir), entry->d_name);

        for (size_t i = 0; pid > 0 && i < tasks->n; i++)
            if (tasks->items[i] == pid)
                return xstrdup("libvirt is still starting it, and may yet pin it; wait until it runs");
    }
    return NULL;
}
