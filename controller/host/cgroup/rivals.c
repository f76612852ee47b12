#include <ctype.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "base/json.h"
#include "base/log.h"
#include "base/vector.h"
#include "host/cgroup/rivals.h"

/* How long the result of a scan of /proc is used. A kubelet changes its policy only by restarting, and its exit forces
 * a new scan, so the longer time is safe while one runs. */
#define SCAN_USEC (5 * USEC_PER_SEC)
#define SCAN_WITH_KUBELET_USEC USEC_PER_MINUTE

#define BURST_USEC (100 * USEC_PER_MSEC)

#define NUMAD_CLAUSE "numad is running, and places processes too; stop numad.service"

typedef enum ProgramKind {
    PROGRAM_NUMAD,      /* places any process */
    PROGRAM_KUBELET,    /* places pods if its state says so */
    PROGRAM_POD_PLACER, /* always places pods */
} ProgramKind;

typedef struct Program {
    const char *comm; /* the name in /proc/PID/comm, which is cut to 15 bytes */
    ProgramKind kind;
    const char *name; /* what messages call a PROGRAM_POD_PLACER */
} Program;

static const Program programs[] = {
    { "numad", PROGRAM_NUMAD, NULL },
    { "kubelet", PROGRAM_KUBELET, NULL },
    { "hyperkube", PROGRAM_KUBELET, NULL },
    { "k3s", PROGRAM_KUBELET, NULL },
    { "k3s-agent", PROGRAM_KUBELET, NULL },
    { "k3s-server", PROGRAM_KUBELET, NULL },
    { "kubelite", PROGRAM_KUBELET, NULL },
    { "microshift", PROGRAM_KUBELET, NULL },
    { "cri-resmgr", PROGRAM_POD_PLACER, "CRI Resource Manager" },
    { "nri-resource-po", PROGRAM_POD_PLACER, "an NRI resource policy plugin" },
    { "dracpu", PROGRAM_POD_PLACER, "the DRA driver for CPUs" },
};

/* The first is kubelet's default, which k3s and RKE2 keep. Their early releases used the last two. */
static const char *const kubelet_root_dirs[] = {
    "/var/lib/kubelet",
    "/var/lib/k0s/kubelet",
    "/var/snap/microk8s/common/var/lib/kubelet",
    "/opt/rke/var/lib/kubelet",
    "/var/lib/rancher/k3s/agent/kubelet",
    "/var/lib/rancher/rke2/agent/kubelet",
};

static const struct {
    const char *file, *resource, *flag;
} kubelet_managers[] = {
    { "cpu_manager_state", "CPU", "--cpu-manager-policy=none" },
    { "memory_manager_state", "memory", "--memory-manager-policy=None" },
};

typedef struct RivalProcess {
    pid_t pid;
    const Program *program;
} RivalProcess;

/* What the latest scan of /proc found. */
static struct {
    pthread_mutex_t lock;
    dev_t root_device; /* these two identify the root directory that was scanned */
    ino_t root_inode;
    uint64_t expires_usec; /* CLOCK_MONOTONIC */
    VECTOR(RivalProcess) processes;
    Strings root_dirs; /* where kubelets keep their state, as absolute paths; kept while a kubelet restarts */
} scan = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* NULL if the process has ended, or runs none of the programs above. */
static const Program *program_of(int root_fd, pid_t pid) {
    _cleanup_free_ char *path = xasprintf("proc/%d/comm", pid);
    Attribute comm;
    struct stat st;

    if (read_short_at(root_fd, path, &comm) < 0)
        return NULL;
    comm.text[strcspn(comm.text, "\n")] = '\0';

    /* Any user can give a process one of these names, and must not be able to stop placements that way. */
    ARRAY_FOREACH(program, programs)
        if (streq(comm.text, program->comm))
            return fstatat(root_fd, path, &st, 0) == 0 && (st.st_uid == 0 || st.st_uid == geteuid()) ? program : NULL;
    return NULL;
}

static bool numad_runs(int root_fd) {
    const Program *program;
    Attribute pid;

    if (read_short_at(root_fd, "run/numad.pid", &pid) < 0)
        return false;

    program = program_of(root_fd, (pid_t) strtol(pid.text, NULL, 10));
    return program && program->kind == PROGRAM_NUMAD;
}

/* Takes over `path`. */
static void add_once(Strings *paths, char *path) {
    VECTOR_FOREACH(known, *paths)
        if (streq(*known, path)) {
            free(path);
            return;
        }
    VECTOR_PUSH(*paths, path);
}

/* A kubelet in a container names a path in its own mount namespace, so that path is tried too. The host's path remains
 * readable after the process has ended. */
static void add_root_dir(Strings *root_dirs, pid_t pid, const char *directory) {
    if (directory[0] != '/') {
        add_once(root_dirs, xasprintf("/proc/%d/cwd/%s", pid, directory));
        return;
    }
    add_once(root_dirs, xstrdup(directory));
    add_once(root_dirs, xasprintf("/proc/%d/root%s", pid, directory));
}

static void add_root_dir_from_arguments(int root_fd, pid_t pid, Strings *root_dirs) {
    _cleanup_free_ char *path = xasprintf("proc/%d/cmdline", pid), *arguments = NULL;
    const char *directory = kubelet_root_dirs[0], *previous = "";
    size_t size = 0;
    int r;

    r = read_file_at(root_fd, path, MIB, &arguments, &size);
    if (r < 0) {
        (void) log_debug_errno(r, "Cannot read /%s, ignoring: %m", path);
        return;
    }

    for (size_t i = 0; i < size; i += strlen(arguments + i) + 1) {
        /* k3s passes flags on as "--kubelet-arg=root-dir=DIRECTORY", or with the value as an argument of its own. */
        const char *argument = arguments + i, *flag = startswith(argument, "--kubelet-arg="), *value;

        flag = flag ? flag : argument;
        value = startswith(flag + strspn(flag, "-"), "root-dir=");
        if (streq(previous, "--root-dir"))
            directory = argument;
        else if (value)
            directory = value;
        previous = argument;
    }
    add_root_dir(root_dirs, pid, directory);
}

/* An embedded kubelet may take its flags from a file, or hide them. But each kubelet mounts the volumes of its pods at
 * ROOT-DIR/pods/UID/volumes/kubernetes.io~TYPE/NAME. */
static void add_root_dirs_from_mounts(int root_fd, pid_t pid, Strings *root_dirs) {
    static const size_t uid_length = 36;
    _cleanup_free_ char *path = xasprintf("proc/%d/mounts", pid), *mounts = NULL;
    int r;

    r = read_attribute_at(root_fd, path, &mounts);
    if (r < 0) {
        (void) log_debug_errno(r, "Cannot read /%s, ignoring: %m", path);
        return;
    }

    for (char *rest = mounts; rest;) {
        char *line = strsep(&rest, "\n"), *point = strchr(line, ' ');
        char *volumes = point ? strstr(point, "/volumes/kubernetes.io~") : NULL, *pods;

        if (!volumes || (size_t) (volumes - point) <= strlen(" /pods/") + uid_length)
            continue;
        pods = volumes - uid_length - strlen("/pods/");
        if (startswith(pods, "/pods/")) {
            *pods = '\0';
            add_root_dir(root_dirs, pid, point + 1);
        }
    }
}

static void scan_processes(int root_fd) {
    _cleanup_(closedirp) DIR *proc = opendir_at(root_fd, "proc");
    Strings root_dirs = { 0 };

    if (!proc)
        (void) log_debug_errno(-errno, "Cannot list /proc to look for other placers, ignoring: %m");

    scan.processes.n = 0;
    for (struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = isdigit((unsigned char) entry->d_name[0]) ? (pid_t) strtol(entry->d_name, NULL, 10) : 0;
        const Program *program = pid > 0 ? program_of(root_fd, pid) : NULL;

        if (!program)
            continue;
        VECTOR_PUSH(scan.processes, (RivalProcess){ pid, program });
        if (program->kind == PROGRAM_KUBELET) {
            add_root_dir_from_arguments(root_fd, pid, &root_dirs);
            add_root_dirs_from_mounts(root_fd, pid, &root_dirs);
        }
    }

    scan.expires_usec = clock_usec(CLOCK_MONOTONIC) + (root_dirs.n > 0 ? SCAN_WITH_KUBELET_USEC : SCAN_USEC);
    if (root_dirs.n > 0) {
        strings_clear(&scan.root_dirs);
        scan.root_dirs = root_dirs;
    }
}

static void scan_update(int root_fd, bool force) {
    bool stale = force || clock_usec(CLOCK_MONOTONIC) >= scan.expires_usec;
    struct stat root = { 0 };

    if (fstat(root_fd, &root) < 0 || root.st_dev != scan.root_device || root.st_ino != scan.root_inode) {
        strings_clear(&scan.root_dirs);
        scan.root_device = root.st_dev;
        scan.root_inode = root.st_ino;
        stale = true;
    }
    VECTOR_FOREACH(process, scan.processes)
        stale = stale || program_of(root_fd, process->pid) != process->program;

    if (stale)
        scan_processes(root_fd);
}

static bool policy_is_static(int root_fd, const char *path) {
    _cleanup_json_ json_t *state = NULL;
    _cleanup_free_ char *text = NULL;
    const char *policy;
    int r;

    r = read_attribute_at(root_fd, path + 1, &text);
    if (r < 0) {
        if (r != -ENOENT)
            (void) log_debug_errno(r, "Cannot read %s, ignoring: %m", path);
        return false;
    }

    /* The checksum is an unsigned 64-bit number, which may not fit jansson's integers. */
    state = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    policy = json_string_value(json_object_get(state, "policyName"));
    if (!policy)
        log_debug("%s names no policy, ignoring it.", path);
    return policy && strcasecmp(policy, "static") == 0;
}

static char *find_static_policy(int root_fd, const char *root_dir) {
    ARRAY_FOREACH(manager, kubelet_managers) {
        _cleanup_free_ char *path = xasprintf("%s/%s", root_dir, manager->file);

        if (policy_is_static(root_fd, path))
            return xasprintf("kubelet's static %s policy writes the cpusets of pods, says %s; leave pods to kubelet, "
                             "or run it with %s",
                             manager->resource, path, manager->flag);
    }
    return NULL;
}

static char *find_in_scan(int root_fd) {
    char *clause = NULL;

    VECTOR_FOREACH(process, scan.processes) {
        if (process->program->kind == PROGRAM_NUMAD)
            return xstrdup(NUMAD_CLAUSE);
        if (process->program->kind == PROGRAM_POD_PLACER)
            return xasprintf("%s is running, and writes the cpusets of pods; leave pods to it, or stop it",
                             process->program->name);
    }

    ARRAY_FOREACH(root_dir, kubelet_root_dirs)
        clause = clause ? clause : find_static_policy(root_fd, *root_dir);
    VECTOR_FOREACH(root_dir, scan.root_dirs)
        clause = clause ? clause : find_static_policy(root_fd, *root_dir);
    return clause;
}

static char *find_among_processes(int root_fd, bool force_scan) {
    char *clause;

    pthread_mutex_lock(&scan.lock);
    scan_update(root_fd, force_scan);
    clause = find_in_scan(root_fd);
    pthread_mutex_unlock(&scan.lock);
    return clause;
}

char *rival_find(int root_fd, const char *cgroup, RivalCache *cache) {
    uint64_t now_usec = clock_usec(CLOCK_MONOTONIC);

    if (now_usec >= cache->no_numad_until_usec) {
        if (numad_runs(root_fd))
            return xstrdup(NUMAD_CLAUSE);
        cache->no_numad_until_usec = now_usec + BURST_USEC;
    }

    /* With --cgroup-root=, the systemd driver makes a name such as kubelet-kubepods.slice. */
    return strstr(cgroup, "/kubepods") || strstr(cgroup, "-kubepods") ? find_among_processes(root_fd, false) : NULL;
}

char *rival_find_any(int root_fd) {
    return find_among_processes(root_fd, true);
}
