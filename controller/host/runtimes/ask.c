#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "base/json.h"
#include "base/libexec.h"
#include "host/runtimes/ask.h"

/* The program keeps to the limit for each request. This one also covers a file system that hangs. */
#define PROGRAM_USEC ((2 * RUNTIME_REQUEST_SEC + 5) * USEC_PER_SEC)
#define OUTPUT_LIMIT (8 * MIB)

/* Kubernetes allows the longest names: a namespace of 63 bytes, a slash, and 253 more. */
#define NAME_LIMIT 320U

typedef struct Child {
    int fd, cancel_fd;
    uint64_t deadline_usec;
    size_t n_read;
    int error; /* why reading was given up */
} Child;

static int spawn(const char *root, Runtime runtime, int output_fd, pid_t *ret) {
    _cleanup_free_ char *program = libexec_path(RUNTIME_PROGRAM), *prefix = xstrdup(runtimes[runtime].prefix),
                        *directory = xstrdup(root);
    char *arguments[] = { program, prefix, directory, NULL }, *environment[] = { NULL };
    posix_spawn_file_actions_t actions;
    int r;

    posix_spawn_file_actions_init(&actions);
    r = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    if (r == 0)
        r = posix_spawn(ret, program, &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

static ssize_t read_in_time(const Child *c, void *buffer, size_t size) {
    struct pollfd fds[] = { { .fd = c->fd, .events = POLLIN }, { .fd = c->cancel_fd, .events = POLLIN } };
    uint64_t left_usec = c->deadline_usec - MIN(c->deadline_usec, clock_usec(CLOCK_MONOTONIC));
    int ready = (int) TEMP_FAILURE_RETRY(poll(fds, ELEMENTSOF(fds), (int) (left_usec / USEC_PER_MSEC)));
    ssize_t n;

    if (ready <= 0)
        return ready == 0 ? -ETIMEDOUT : -errno;
    if (fds[1].revents)
        return -ECANCELED;

    n = read(c->fd, buffer, size);
    if (n < 0)
        return -errno;
    return c->n_read + (size_t) n > OUTPUT_LIMIT ? -EFBIG : n;
}

static size_t on_json_read(void *buffer, size_t size, void *userdata) {
    Child *c = userdata;
    ssize_t n = read_in_time(c, buffer, size);

    if (n < 0) {
        c->error = (int) n;
        return SIZE_MAX;
    }
    c->n_read += (size_t) n;
    return (size_t) n;
}

static int run_program(const char *root, Runtime runtime, int cancel_fd, json_t **ret) {
    _cleanup_close_ int read_fd = -1, write_fd = -1;
    pid_t pid = 0;
    int ends[2], r;
    Child child;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    read_fd = ends[0];
    write_fd = ends[1];

    r = spawn(root, runtime, write_fd, &pid);
    if (r < 0)
        return r;
    closep(&write_fd);

    child = (Child){ read_fd, cancel_fd, clock_usec(CLOCK_MONOTONIC) + PROGRAM_USEC, .error = -EBADMSG };
    *ret = json_load_callback(on_json_read, &child, 0, NULL);
    (void) kill(pid, SIGKILL);
    (void) TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return *ret ? 0 : child.error;
}

/* NULL for a name that is missing, or that the runtime cannot have given. */
static char *decode_name(const json_t *entry, const char *key, const char *prefix, bool namespaced) {
    _cleanup_free_ char *name = NULL;
    const char *slash;

    if (json_to_bytes(json_object_get(entry, key), &name) < 0 || !name || *name == '\0' || strlen(name) > NAME_LIMIT)
        return NULL;

    slash = strchr(name, '/');
    if (namespaced ? !slash || slash != strrchr(name, '/') : slash != NULL)
        return NULL;
    return xasprintf("%s%s", prefix, name);
}

static void add_instance(Listing *l, Runtime runtime, const char *spelled_id, const json_t *entry) {
    const RuntimeInfo *info = &runtimes[runtime];
    const json_t *labels = json_object_get(entry, "labels"), *hash;
    _cleanup_json_ json_t *id = json_string(spelled_id);
    Instance instance = {
        .runtime = runtime,
        .name = decode_name(entry, "name", info->prefix, info->has_pods),
        .workload = decode_name(entry, "workload", info->prefix, info->has_pods),
        .pod = decode_name(entry, "pod", "podman-pod:", false),
        .project = decode_name(entry, "project", "compose:", false),
        .labels_known = json_is_array(labels),
    };
    size_t i;

    json_array_foreach(labels, i, hash)
        VECTOR_PUSH(instance.labels, (uint64_t) json_integer_value(hash));
    if (info->has_pods)
        string_replace(&instance.pod, xstrdup(instance.name));

    if (instance.name && json_to_bytes(id, &instance.id) >= 0 && instance.id)
        VECTOR_PUSH(l->instances, instance);
    else
        instance_clear(&instance);
}

Listing *runtime_ask(const char *root, Runtime runtime, int cancel_fd) {
    _cleanup_json_ json_t *answer = NULL;
    Listing *l = listing_new();
    const char *id;
    json_t *entry;
    int r;

    r = run_program(root, runtime, cancel_fd, &answer);
    if (r < 0) {
        (void) error_set(&l->problem, r, RUNTIME_PROGRAM ", which asks %s, gave no answer (%m); %s",
                         runtimes[runtime].title,
                         r == -ENOENT ? "check that Huddle is fully installed" : "check the runtime and its disk");
        return l;
    }

    (void) json_to_bytes(json_object_get(answer, "problem"), &l->problem);
    json_object_foreach(json_object_get(answer, "instances"), id, entry)
        add_instance(l, runtime, id, entry);
    listing_sort(l);
    return l;
}
