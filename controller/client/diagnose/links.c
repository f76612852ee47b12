#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "base/log.h"
#include "base/text.h"
#include "client/diagnose/links.h"

const char *const link_kind_names[N_LINK_KINDS] = {
    [LINK_MEMORY] = "shared-memory",
    [LINK_UNIX] = "unix-socket",
    [LINK_TCP] = "tcp",
};

/* One set's hold on a connection or a mapped file. */
typedef struct End {
    LinkKind kind;
    uint64_t key; /* the same for both ends */
    size_t set;
    bool side; /* tells the two ends of a connection apart; for memory, whether it is writable */
} End;

typedef struct Socket {
    uint64_t inode;
    size_t set;
} Socket;

typedef struct Network {
    uint64_t id; /* of the namespace */
    pid_t pid;   /* a process in it */
} Network;

typedef struct Search {
    int root_fd;
    VECTOR(End) ends;
    VECTOR(Socket) sockets;
    VECTOR(Network) networks;
} Search;

static int compare_numbers(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int compare_sockets(const void *a, const void *b) {
    return compare_numbers(((const Socket *) a)->inode, ((const Socket *) b)->inode);
}

static int compare_ends(const void *a, const void *b) {
    const End *x = a, *y = b;

    return compare_numbers(x->kind, y->kind) ?: compare_numbers(x->key, y->key) ?: compare_numbers(x->set, y->set) ?: x->side - y->side;
}

static int open_of_process(const Search *s, pid_t pid, const char *name) {
    _cleanup_free_ char *path = xasprintf("proc/%d/%s", pid, name);

    return openat(s->root_fd, path, O_RDONLY | O_CLOEXEC);
}

static FILE *fopen_of_process(const Search *s, pid_t pid, const char *name) {
    int fd = open_of_process(s, pid, name);

    return fd < 0 ? NULL : allocated(fdopen(fd, "r"));
}

/* Splits a line into its first `n` words. Returns whether it has so many. */
static bool split(char *line, char **words, size_t n) {
    char *rest = NULL;

    for (size_t i = 0; i < n; i++)
        if (!(words[i] = strtok_r(i == 0 ? line : NULL, " \n", &rest)))
            return false;
    return true;
}

/* Unrelated processes map the same devices, anonymous inodes and journal files. */
static bool is_shared_memory(const char *path) {
    if (startswith(path, "/dev/"))
        return startswith(path, "/dev/shm/") || startswith(path, "/dev/hugepages") || streq(path, "/dev/zero");
    return (*path == '/' && !strstr(path, "/log/journal/")) || startswith(path, "[anon_shmem:");
}

static void read_mappings(Search *s, size_t set, pid_t pid) {
    _cleanup_(fclosep) FILE *file = fopen_of_process(s, pid, "maps");
    _cleanup_free_ char *line = NULL;
    size_t size = 0;

    while (file && getline(&line, &size, file) > 0) {
        char *word[6]; /* addresses, permissions, offset, device, inode, path */
        uint64_t key;

        if (!split(line, word, ELEMENTSOF(word)) || !endswith(word[1], "s") || !is_shared_memory(word[5]))
            continue;

        /* The inode of a System V segment is its id, which repeats in each IPC namespace. */
        key = hash_text(hash_text(HASH_SEED, word[3]), word[4]);
        if (startswith(word[5], "/SYSV")) {
            _cleanup_close_ int fd = open_of_process(s, pid, "ns/ipc");
            struct stat st = { 0 };

            if (fd >= 0)
                (void) fstat(fd, &st);
            key = hash_bytes(key, &st.st_ino, sizeof(st.st_ino));
        }
        VECTOR_PUSH(s->ends, (End){ LINK_MEMORY, key, set, word[1][1] == 'w' });
    }
}

static void read_descriptors(Search *s, size_t set, pid_t pid) {
    _cleanup_free_ char *path = xasprintf("proc/%d/fd", pid);
    _cleanup_(closedirp) DIR *dir = opendir_at(s->root_fd, path);

    for (const struct dirent *d; dir && (d = readdir(dir));) {
        char target[64] = "";

        if (readlinkat(dirfd(dir), d->d_name, target, sizeof(target) - 1) > 0 && startswith(target, "socket:["))
            VECTOR_PUSH(s->sockets, (Socket){ strtoull(target + strlen("socket:["), NULL, 10), set });
    }
}

static void note_network(Search *s, pid_t pid) {
    _cleanup_close_ int fd = open_of_process(s, pid, "ns/net");
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0)
        return;
    VECTOR_FOREACH(known, s->networks)
        if (known->id == st.st_ino)
            return;
    VECTOR_PUSH(s->networks, (Network){ st.st_ino, pid });
}

/* `here` and `there` identify the two ends of the socket's connection. */
static void add_connection(Search *s, LinkKind kind, uint64_t inode, uint64_t here, uint64_t there) {
    const Socket *socket =
        bsearch(&(Socket){ .inode = inode }, s->sockets.items, s->sockets.n, sizeof(Socket), compare_sockets);
    const uint64_t pair[] = { MIN(here, there), MAX(here, there) };

    if (socket)
        VECTOR_PUSH(s->ends, (End){ kind, hash_bytes(HASH_SEED, pair, sizeof(pair)), socket->set, here < there });
}

/* Identifies an "ADDRESS:PORT" of /proc/net/tcp or tcp6, where each 32 bits of the address are a word in hexadecimal.
 */
static uint64_t hash_endpoint(const char *text, const Network *network) {
    size_t n_words = strcspn(text, ":") / 8;
    struct in6_addr address = { .s6_addr32[2] = htonl(0xffff) };
    uint64_t hash = HASH_SEED;

    for (size_t i = 0; i < n_words && n_words <= 4; i++) {
        char word[9] = "";

        memcpy(word, text + 8 * i, 8);
        address.s6_addr32[4 - n_words + i] = (uint32_t) strtoul(word, NULL, 16);
    }

    /* Each namespace has a loopback device of its own. */
    if (IN6_IS_ADDR_LOOPBACK(&address) || (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET))
        hash = hash_bytes(hash, &network->id, sizeof(network->id));
    return hash_text(hash_bytes(hash, &address, sizeof(address)), strchrnul(text, ':'));
}

static void read_tcp(Search *s, const Network *network, const char *table) {
    _cleanup_(fclosep) FILE *file = fopen_of_process(s, network->pid, table);
    _cleanup_free_ char *line = NULL;
    size_t size = 0;

    while (file && getline(&line, &size, file) > 0) {
        char *word[10]; /* the slot, the local and remote ends, the state, ..., the inode */

        if (split(line, word, ELEMENTSOF(word)) && strtol(word[3], NULL, 16) == TCP_ESTABLISHED)
            add_connection(s, LINK_TCP, strtoull(word[9], NULL, 10), hash_endpoint(word[1], network),
                           hash_endpoint(word[2], network));
    }
}

/* A socket stays in the namespace in which it was made, so this thread only steps in and out. */
static int open_diag(const Search *s, const Network *network) {
    _cleanup_close_ int own = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC),
                        other = open_of_process(s, network->pid, "ns/net");
    struct stat st;
    int fd;

    if (own < 0 || other < 0 || fstat(own, &st) < 0 || (st.st_ino != network->id && setns(other, CLONE_NEWNET) < 0))
        return -errno;

    fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        fd = -errno;
    if (st.st_ino != network->id && setns(own, CLONE_NEWNET) < 0)
        (void) log_debug_errno(-errno, "Cannot return to our network namespace, ignoring: %m");
    return fd;
}

/* NOLINTBEGIN(bugprone-narrowing-conversions): netlink's macros mix signed and unsigned sizes. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wsign-compare"

static void take_unix_socket(Search *s, struct nlmsghdr *header) {
    struct unix_diag_msg *message = NLMSG_DATA(header);
    ssize_t left = (ssize_t) header->nlmsg_len - NLMSG_LENGTH(sizeof(*message));

    for (struct rtattr *a = (struct rtattr *) (message + 1); RTA_OK(a, left); a = RTA_NEXT(a, left))
        if (a->rta_type == UNIX_DIAG_PEER && RTA_PAYLOAD(a) >= sizeof(uint32_t))
            add_connection(s, LINK_UNIX, message->udiag_ino, message->udiag_ino, *(uint32_t *) RTA_DATA(a));
}

/* /proc/net/unix does not name a socket's peer; sock_diag(7) does. */
static int read_unix(Search *s, const Network *network) {
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        { .nlmsg_len = sizeof(request), .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP },
        { .sdiag_family = AF_UNIX, .udiag_states = 1U << TCP_ESTABLISHED, .udiag_show = UDIAG_SHOW_PEER },
    };
    _cleanup_free_ struct nlmsghdr *buffer = xcalloc(1, 32 * KIB);
    _cleanup_close_ int fd = open_diag(s, network);

    if (fd < 0)
        return fd;
    if (send(fd, &request, sizeof(request), 0) < 0)
        return -errno;

    for (ssize_t left; (left = recv(fd, buffer, 32 * KIB, 0)) > 0;)
        for (struct nlmsghdr *h = buffer; NLMSG_OK(h, left); h = NLMSG_NEXT(h, left)) {
            if (h->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return h->nlmsg_type == NLMSG_DONE ? 0 : -EOPNOTSUPP;
            take_unix_socket(s, h);
        }
    return -EIO;
}

#pragma GCC diagnostic pop
/* NOLINTEND(bugprone-narrowing-conversions) */

static void add_link(Links *links, const End *a, const End *b) {
    if (a->set == b->set || (a->kind == LINK_MEMORY ? !a->side && !b->side : a->side == b->side))
        return;
    VECTOR_FOREACH(known, *links)
        if (known->a == a->set && known->b == b->set && known->kind == a->kind)
            return;
    VECTOR_PUSH(*links, (Link){ a->set, b->set, a->kind });
}

static Links match_ends(Search *s) {
    End *ends = s->ends.items;
    Links links = { 0 };
    size_t n = 0;

    /* A thousand processes of one set may all map the same file. */
    VECTOR_SORT(s->ends, compare_ends);
    VECTOR_FOREACH(end, s->ends)
        if (n == 0 || compare_ends(end, &ends[n - 1]) != 0)
            ends[n++] = *end;

    for (size_t i = 0; i < n; i++)
        for (size_t j = i + 1; j < n && ends[j].kind == ends[i].kind && ends[j].key == ends[i].key; j++)
            add_link(&links, &ends[i], &ends[j]);
    return links;
}

Links links_find(int root_fd, const Tasks *sets, size_t n) {
    Search s = { .root_fd = root_fd };
    Links links;

    for (size_t set = 0; set < n; set++)
        VECTOR_FOREACH(pid, sets[set]) {
            read_mappings(&s, set, *pid);
            read_descriptors(&s, set, *pid);
            note_network(&s, *pid);
        }

    VECTOR_SORT(s.sockets, compare_sockets);
    for (size_t i = 0; i < s.networks.n && s.sockets.n > 0; i++) {
        int r = read_unix(&s, &s.networks.items[i]);

        if (r < 0)
            (void) log_debug_errno(r, "Cannot list the Unix sockets of process %d, ignoring: %m",
                                   s.networks.items[i].pid);
        read_tcp(&s, &s.networks.items[i], "net/tcp");
        read_tcp(&s, &s.networks.items[i], "net/tcp6");
    }

    links = match_ends(&s);
    free(s.ends.items);
    free(s.sockets.items);
    free(s.networks.items);
    return links;
}
