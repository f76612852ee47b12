/* The messages between huddled and huddle-guard, and the few functions that both need. Messages go over a
 * SOCK_SEQPACKET socket, which is the guard's standard input. Nothing here allocates, or needs more than the C
 * library. */
#pragma once

#include <unistd.h>

#include "base/macro.h"

#define GUARD_PROGRAM "huddle-guard"
#define GUARD_VERSION 1U       /* after an upgrade, an old huddled may start a new guard */
#define GUARD_NODE_LIMIT 1024U /* the kernel's */

typedef struct NodeMask {
    uint64_t words[GUARD_NODE_LIMIT / 64];
} NodeMask;

/* One cgroup's binding. */
typedef struct GuardBinding {
    uint64_t key;      /* names the binding; never used again after its removal */
    NodeMask bound;    /* what cpuset.mems holds, or is about to */
    NodeMask previous; /* what an earlier binding left there, and `bound` is about to replace; may be empty */
    char wide[128];    /* the text that unbinds when written to cpuset.mems */
    bool unbound;      /* the cgroup has had to be unbound */
} GuardBinding;

typedef enum GuardRequestKind {
    GUARD_HAS_CPU, /* brings the descriptor of node/has_cpu */
    GUARD_NODE,    /* brings the descriptor of a node's meminfo */
    GUARD_ADD,     /* brings the descriptor of cpuset.mems, and is answered with GUARD_ADDED */
    GUARD_REMOVE,  /* by `binding.key` */
} GuardRequestKind;

typedef struct GuardRequest {
    uint32_t version; /* GUARD_VERSION; the guard unbinds everything and exits on any other */
    GuardRequestKind kind;
    unsigned node;                       /* for GUARD_NODE */
    uint64_t huge_bytes, reserved_bytes; /* for GUARD_NODE, as in NodeFile */
    GuardBinding binding;                /* for GUARD_ADD and GUARD_REMOVE */
} GuardRequest;

typedef enum GuardReplyKind {
    GUARD_ADDED,    /* `result` is -ENOMEM if the nodes are short of memory; the binding is guarded even so */
    GUARD_UNBOUND,  /* unasked: the guard has unbound `key` */
    GUARD_UNLOCKED, /* unasked: the guard cannot lock its memory, because of `result` */
} GuardReplyKind;

typedef struct GuardReply {
    GuardReplyKind kind;
    int result; /* 0 or a negative errno */
    uint64_t key;
} GuardReply;

static inline void node_mask_set(NodeMask *mask, unsigned node) {
    mask->words[node / 64] |= UINT64_C(1) << node % 64;
}

static inline bool node_mask_equal(const NodeMask *a, const NodeMask *b) {
    return memcmp(a, b, sizeof(*a)) == 0;
}

/* Reads a list such as "0-1,4" from the start of a file. -ENODATA if the list is empty. */
static inline int node_mask_read(int fd, NodeMask *ret) {
    char text[4 * KIB], *p = text;
    ssize_t n = pread(fd, text, sizeof(text) - 1, 0);

    *ret = (NodeMask){ 0 };
    if (n < 0)
        return -errno;
    text[n] = '\0';

    while (*p >= '0' && *p <= '9') {
        unsigned long first = strtoul(p, &p, 10), last = *p == '-' ? strtoul(p + 1, &p, 10) : first;

        for (unsigned long node = first; node <= last && node < GUARD_NODE_LIMIT; node++)
            node_mask_set(ret, (unsigned) node);
        p += *p == ',';
    }
    return p == text ? -ENODATA : 0;
}

/* Reads cpuset.mems. False if that fails, or if the file holds a set that is not ours. */
static inline bool guard_binding_in_force(const GuardBinding *b, int mems_fd, NodeMask *ret) {
    return node_mask_read(mems_fd, ret) >= 0 && (node_mask_equal(ret, &b->bound) || node_mask_equal(ret, &b->previous));
}

static inline int guard_binding_widen(const GuardBinding *b, int mems_fd) {
    ssize_t n = pwrite(mems_fd, b->wide, strlen(b->wide), 0);

    if (n < 0)
        return -errno;

    /* Only the regular files of a test's fixture have old text left to cut off, so a failure means nothing. */
    _unused_ int ignored = ftruncate(mems_fd, n);
    return 0;
}
