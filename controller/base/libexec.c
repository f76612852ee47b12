#include <limits.h>
#include <unistd.h>

#include "base/libexec.h"
#include "base/macro.h"

char *libexec_path(const char *program) {
    char dir[PATH_MAX] = "";

    /* In a build tree the program is beside huddled, and two directories above the tests. */
    if (readlink("/proc/self/exe", dir, sizeof(dir) - 1) > 0 && dir[0] == '/') {
        _cleanup_free_ char *path = NULL;

        *strrchr(dir, '/') = '\0';
        path = xasprintf("%s/%s%s", dir, endswith(dir, "/tests/unit") || endswith(dir, "/tests/bench") ? "../../" : "",
                         program);
        if (access(path, X_OK) >= 0)
            return TAKE_PTR(path);
    }
    return xasprintf(PKGLIBEXECDIR "/%s", program);
}
