/* Finds which sets of processes talk to each other, or map the same memory. It sees only the processes whose
 * descriptors and mappings the caller may read. */
#pragma once

#include "host/cgroup/cpuset.h"

typedef enum LinkKind {
    LINK_MEMORY, /* a shared mapping that at least one side can write */
    LINK_UNIX,
    LINK_TCP,
    N_LINK_KINDS,
} LinkKind;

extern const char *const link_kind_names[N_LINK_KINDS];

typedef struct Link {
    size_t a, b; /* indices of the two sets, a below b */
    LinkKind kind;
} Link;

typedef VECTOR(Link) Links;

/* Each link once. `root_fd` is the root directory. The caller frees the items. */
Links links_find(int root_fd, const Tasks *sets, size_t n);
