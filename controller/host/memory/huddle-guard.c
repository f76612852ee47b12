/* huddle-guard unbinds cgroups whose nodes are filling up, whatever state huddled is in, and unbinds all of them once
 * huddled has gone. The guard must work when memory is short, so it opens no file and writes no log. It allocates only
 * when huddled adds a cgroup. See guard-process.h for the other side. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sysexits.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "host/memory/guard-protocol.h"
#include "host/memory/meminfo.h"
#include "policies/memory-shortage.h"

typedef struct Node {
    int fd;                              /* its meminfo, or -1 */
    uint64_t huge_bytes, reserved_bytes; /* as in NodeFile */
    bool readable;                       /* the latest read succeeded */
    uint64_t total_bytes, free_bytes;    /* as in NodeMemory */
    uint64_t ticked_free_bytes;          /* at the last tick; 0 if unknown, which shows no growth */
} Node;

typedef struct Cgroup {
    GuardBinding binding;
    int mems_fd;
    bool report_due; /* huddled has yet to be told that it was unbound */
} Cgroup;

typedef struct Guard {
    int has_cpu_fd;
    NodeMask has_cpu; /* empty if it cannot be read */
    Node nodes[GUARD_NODE_LIMIT];
    unsigned n_nodes; /* no node from this id on is known */
    VECTOR(Cgroup) cgroups;
    uint64_t ticked_usec; /* CLOCK_MONOTONIC */
    GuardReply answer;    /* to the latest GUARD_ADD; huddled sends no other until it has this one */
    bool answer_due;      /* `answer` has yet to be sent */
} Guard;

/* Returns false, with errno set, if the reply was not sent. Never waits, since huddled may be stopped. */
static bool reply(GuardReply r) {
    return send(STDIN_FILENO, &r, sizeof(r), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

/* Returns false, with errno set, if some replies must be tried again. */
static bool send_replies(Guard *g) {
    if (g->answer_due && !reply(g->answer))
        return false;
    g->answer_due = false;

    VECTOR_FOREACH(c, g->cgroups) {
        if (c->report_due && !reply((GuardReply){ .kind = GUARD_UNBOUND, .key = c->binding.key }))
            return false;
        c->report_due = false;
    }
    return true;
}

static void read_node(Node *node) {
    char text[4 * KIB];
    ssize_t n = pread(node->fd, text, sizeof(text) - 1, 0);
    const char *total, *unused;

    text[MAX(n, 0)] = '\0';
    total = strstr(text, "MemTotal:");
    unused = strstr(text, "MemFree:");
    node->readable = total && unused;
    node->total_bytes = node->free_bytes = 0;
    if (!total || !unused)
        return;

    node->total_bytes = less_or_zero(strtoull(total + strlen("MemTotal:"), NULL, 10) * KIB, node->huge_bytes);
    node->free_bytes = less_or_zero(strtoull(unused + strlen("MemFree:"), NULL, 10) * KIB, node->reserved_bytes);
}

/* Only nodes with CPUs count, since the others may not be able to take what a group allocates. */
static bool endangered(const Guard *g, const NodeMask *bound, uint64_t now_usec) {
    uint64_t total_bytes = 0, free_bytes = 0, before_bytes = 0;

    for (size_t word = 0; word < ELEMENTSOF(bound->words); word++)
        for (uint64_t bits = bound->words[word] & g->has_cpu.words[word]; bits; bits &= bits - 1) {
            const Node *node = &g->nodes[64 * word + (size_t) __builtin_ctzll(bits)];

            if (!node->readable)
                return true;
            total_bytes += node->total_bytes;
            free_bytes += node->free_bytes;
            before_bytes += node->ticked_free_bytes > 0 ? node->ticked_free_bytes : node->free_bytes;
        }

    return memory_runs_short(total_bytes, free_bytes, before_bytes, MAX(now_usec - g->ticked_usec, MEMORY_GUARD_USEC));
}

/* huddled writes cpuset.mems some time after our answer, so even an unbound cgroup is checked until huddled removes
 * it. */
static void check_cgroup(const Guard *g, Cgroup *c, uint64_t now_usec) {
    static const NodeMask none = { 0 };
    GuardBinding *b = &c->binding;
    NodeMask held;

    if (!b->unbound && node_mask_equal(&b->previous, &none) && !endangered(g, &b->bound, now_usec))
        return;
    if (!guard_binding_in_force(b, c->mems_fd, &held))
        return;
    if (node_mask_equal(&held, &b->bound))
        b->previous = none;

    if ((b->unbound || endangered(g, &held, now_usec)) && guard_binding_widen(b, c->mems_fd) >= 0) {
        c->report_due |= !b->unbound;
        b->unbound = true;
    }
}

static void tick(Guard *g, uint64_t now_usec) {
    (void) node_mask_read(g->has_cpu_fd, &g->has_cpu);
    for (unsigned i = 0; i < g->n_nodes; i++)
        if (g->nodes[i].fd >= 0)
            read_node(&g->nodes[i]);

    VECTOR_FOREACH(c, g->cgroups)
        check_cgroup(g, c, now_usec);

    for (unsigned i = 0; i < g->n_nodes; i++)
        g->nodes[i].ticked_free_bytes = g->nodes[i].free_bytes;
    g->ticked_usec = now_usec;
}

static Cgroup *find_cgroup(const Guard *g, uint64_t key) {
    VECTOR_FOREACH(c, g->cgroups)
        if (c->binding.key == key)
            return c;
    return NULL;
}

static int add_cgroup(Guard *g, const GuardBinding *binding, int *fd) {
    uint64_t now_usec = clock_usec(CLOCK_MONOTONIC);
    Cgroup *c = find_cgroup(g, binding->key);
    bool unbound = binding->unbound || (c && c->binding.unbound);

    if (*fd < 0)
        return -EMFILE;

    if (!c && g->cgroups.n == g->cgroups.allocated) {
        Cgroup *more = reallocarray(g->cgroups.items, g->cgroups.n + 64, sizeof(*more));

        if (!more)
            return -ENOBUFS;
        g->cgroups.items = more;
        g->cgroups.allocated += 64;
    }
    if (g->cgroups.n == 0)
        g->ticked_usec = now_usec;
    if (!c) {
        c = &g->cgroups.items[g->cgroups.n++];
        *c = (Cgroup){ .mems_fd = -1 };
    }

    closep(&c->mems_fd);
    c->mems_fd = TAKE_FD(*fd);
    c->binding = *binding;
    c->binding.unbound = unbound;
    return unbound || endangered(g, &binding->bound, now_usec) ? -ENOMEM : 0;
}

static void remove_cgroup(Guard *g, uint64_t key) {
    Cgroup *c = find_cgroup(g, key);

    if (!c)
        return;
    closep(&c->mems_fd);
    *c = g->cgroups.items[--g->cgroups.n];

    /* The ticks end here, so the next reading must not be compared with the last one. */
    for (unsigned i = 0; g->cgroups.n == 0 && i < g->n_nodes; i++)
        g->nodes[i].ticked_free_bytes = 0;
}

/* A node that has gone and come back has a new meminfo file, so the latest descriptor replaces the old one. */
static void set_node(Guard *g, const GuardRequest *request, int *fd) {
    Node *node = &g->nodes[request->node];

    closep(&node->fd);
    node->fd = TAKE_FD(*fd);
    node->huge_bytes = request->huge_bytes;
    node->reserved_bytes = request->reserved_bytes;
    g->n_nodes = MAX(g->n_nodes, request->node + 1);
    read_node(node);
}

/* Returns false once huddled has gone, or sends something that this version does not understand. */
static bool serve_request(Guard *g) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    GuardRequest request;
    struct iovec iov = { &request, sizeof(request) };
    struct msghdr message = {
        .msg_iov = &iov, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)
    };
    _cleanup_close_ int fd = -1;

    if (recvmsg(STDIN_FILENO, &message, MSG_TRUNC) != (ssize_t) sizeof(request) || request.version != GUARD_VERSION ||
        request.node >= GUARD_NODE_LIMIT)
        return false;
    if (message.msg_controllen >= CMSG_LEN(sizeof(fd)))
        memcpy(&fd, CMSG_DATA((struct cmsghdr *) control), sizeof(fd));

    switch (request.kind) {
    case GUARD_HAS_CPU:
        closep(&g->has_cpu_fd);
        g->has_cpu_fd = TAKE_FD(fd);
        (void) node_mask_read(g->has_cpu_fd, &g->has_cpu);
        return true;
    case GUARD_NODE:
        set_node(g, &request, &fd);
        return true;
    case GUARD_ADD:
        g->answer = (GuardReply){ GUARD_ADDED, add_cgroup(g, &request.binding, &fd), request.binding.key };
        g->answer_due = true;
        return true;
    case GUARD_REMOVE:
        remove_cgroup(g, request.binding.key);
        return true;
    }
    return false;
}

static uint64_t tick_period_usec(const Guard *g) {
    uint64_t period_usec = USEC_PER_SEC;

    for (const Node *node = g->nodes; node < g->nodes + g->n_nodes; node++)
        if (node->fd >= 0)
            period_usec = MIN(period_usec, memory_guard_period_usec(node->free_bytes, node->total_bytes));
    return period_usec;
}

static void serve(Guard *g) {
    for (;;) {
        struct pollfd requests = { .fd = STDIN_FILENO, .events = POLLIN };
        uint64_t now_usec = clock_usec(CLOCK_MONOTONIC), wait_usec;

        if (g->cgroups.n > 0 && now_usec >= g->ticked_usec + tick_period_usec(g))
            tick(g, now_usec);
        if (!send_replies(g) && errno == EAGAIN)
            requests.events |= POLLOUT;

        wait_usec = less_or_zero(g->ticked_usec + tick_period_usec(g), now_usec);
        if (poll(&requests, 1, g->cgroups.n > 0 ? (int) howmany(wait_usec, USEC_PER_MSEC) : -1) > 0 &&
            (requests.revents & ~POLLOUT) && !serve_request(g))
            return;
    }
}

static void protect_self(void) {
    struct rlimit files;
    sigset_t all;

    /* `systemctl stop` signals us together with huddled, which has yet to unbind. */
    sigfillset(&all);
    (void) sigprocmask(SIG_SETMASK, &all, NULL);

    /* Each cgroup takes a descriptor. Where they run out, huddled is told so and does not bind. */
    if (getrlimit(RLIMIT_NOFILE, &files) >= 0) {
        files.rlim_cur = files.rlim_max;
        (void) setrlimit(RLIMIT_NOFILE, &files);
    }

    if (mlockall(MCL_CURRENT | MCL_FUTURE) < 0)
        (void) reply((GuardReply){ .kind = GUARD_UNLOCKED, .result = -errno });
}

int main(int argc, _unused_ char **argv) {
    static Guard guard;
    socklen_t size = sizeof(int);
    int type = 0;

    if (argc > 1 || getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &type, &size) < 0 || type != SOCK_SEQPACKET) {
        (void) fputs(GUARD_PROGRAM " is started by huddled, and is not to be run by hand. See huddled(8).\n", stderr);
        return EX_USAGE;
    }

    guard.has_cpu_fd = -1;
    ARRAY_FOREACH(node, guard.nodes)
        node->fd = -1;
    protect_self();
    serve(&guard);

    VECTOR_FOREACH(c, guard.cgroups) {
        NodeMask held;

        /* Nobody is left to tell of a failure. The unit's ExecStopPost= tries again. */
        if (guard_binding_in_force(&c->binding, c->mems_fd, &held))
            (void) guard_binding_widen(&c->binding, c->mems_fd);
    }
    return EXIT_SUCCESS;
}
