#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/log.h"
#include "base/text.h"
#include "config/confidential.h"

/* The group's bits count too: they can deny its members what everybody else has. */
static bool grants_everybody(const char *path, mode_t bits) {
    struct stat st;

    if (stat(path, &st) < 0 || (st.st_mode & bits) != bits)
        return false;
    return getxattr(path, "system.posix_acl_access", NULL, 0) < 0 && (errno == ENODATA || errno == EOPNOTSUPP);
}

bool file_is_confidential(const char *path) {
    _cleanup_free_ char *real = realpath(path, NULL);

    if (!real || !grants_everybody(real, S_IRGRP | S_IROTH))
        return true;

    for (char *slash; (slash = strrchr(real, '/')) && slash != real;) {
        *slash = '\0';
        if (!grants_everybody(real, S_IXGRP | S_IXOTH))
            return true;
    }
    return false;
}

void error_withhold(char **error, const char *summary) {
    /* The same error comes up at each daemon-reload and each walk of the cgroups. */
    static _Atomic uint64_t logged[1024];
    uint64_t hash = hash_text(HASH_SEED, *error);

    if (atomic_exchange(&logged[hash % ELEMENTSOF(logged)], hash) != hash)
        log_warning("%s", *error);

    string_replace(error, xasprintf("%s The details quote a file that not every user may read, so they are only in "
                                    "the log: see 'journalctl -u huddled'.",
                                    summary));
}
