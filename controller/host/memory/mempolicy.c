#include <fcntl.h>

#include "base/fileio.h"
#include "host/memory/mempolicy.h"

static char *describe(pid_t pid, const char *policy) {
    if (streq(policy, "default") || streq(policy, "local"))
        return NULL;
    return xasprintf("process %d has a memory policy of its own (%s); remove NUMAPolicy=, numactl or the program's own "
                     "NUMA setting to let Huddle place it",
                     pid, policy);
}

char *mempolicy_find_in(const Mappings *mappings, pid_t pid) {
    char *found = NULL;

    for (size_t i = 0; !found && i < mappings->n; i++)
        found = describe(pid, mappings->items[i].policy);
    return found;
}

char *mempolicy_find_of_task(int root_fd, pid_t tid) {
    _cleanup_free_ char *path = xasprintf("proc/%d/numa_maps", tid);
    _cleanup_close_ int fd = openat(root_fd, path, O_RDONLY | O_CLOEXEC);
    /* The kernel makes only as many lines as a read asks for. A mapping without a policy shows that of the thread. */
    char text[40] = "", *policy;

    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0 || !(policy = strchr(text, ' ')))
        return NULL;
    policy++;
    policy[strcspn(policy, " :=\n")] = '\0';
    return describe(tid, policy);
}
