/* The reader for Kubernetes. kubelet's log directories give the names of pods, and its container runtime their labels
 * too. Neither needs the API server or credentials. */
#include <unistd.h>

#include "host/runtimes/reader/answer.h"
#include "host/runtimes/reader/cri.pb-c.h"
#include "host/runtimes/reader/request.h"

/* A controller names a pod by appending this many random characters to a base, which it cuts to fit 63 in all. Those
 * characters, and the hash of a pod template, use this alphabet. */
#define RANDOM_LENGTH 5U
#define BASE_LIMIT 58U
#define RANDOM_CHARACTERS "bcdfghjklmnpqrstvwxz2456789"

/* A CronJob's Job is named after the minute since 1970 for which it was scheduled. */
#define MINUTE_DIGITS 8U

/* Docker's own containerd comes last, since it does not serve pods. */
static const char *const cri_sockets[] = {
    "run/crio/crio.sock",   "run/k3s/containerd/containerd.sock",           "run/k0s/containerd.sock",
    "run/cri-dockerd.sock", "var/snap/microk8s/common/run/containerd.sock", "run/containerd/containerd.sock",
};

/* Cuts off a last dash if what follows it is at least `min` of these characters. Returns whether it did. */
static bool cut_suffix(char *name, const char *characters, size_t min) {
    char *dash = strrchr(name, '-');

    if (!dash || strlen(dash + 1) < min || strspn(dash + 1, characters) != strlen(dash + 1))
        return false;
    *dash = '\0';
    return true;
}

/* The name without its random end, or NULL if it has none. */
static char *base_of(const char *name) {
    _cleanup_free_ char *base = xstrdup(name);

    if (strlen(base) == BASE_LIMIT + RANDOM_LENGTH && base[BASE_LIMIT - 1] != '-') {
        base[BASE_LIMIT] = '\0';
        return TAKE_PTR(base);
    }
    return cut_suffix(base, RANDOM_CHARACTERS, RANDOM_LENGTH) ? TAKE_PTR(base) : NULL;
}

/* A Deployment's pod is DEPLOYMENT-HASH-RANDOM. In a long name, the hash may be cut short or missing. */
static char *deployment_of(const char *name, const char *hash) {
    _cleanup_free_ char *infix = xasprintf("-%s-", hash);
    const char *found = strstr(name, infix);
    char *base = found ? allocated(strndup(name, (size_t) (found - name))) : base_of(name);
    char *dash = base && !found ? strrchr(base, '-') : NULL;

    if (dash && startswith(hash, dash + 1))
        *dash = '\0';
    return base;
}

static const char *label_of(const Cri__Sandbox *pod, const char *key) {
    for (size_t i = 0; i < pod->n_labels; i++)
        if (streq(pod->labels[i]->key, key))
            return pod->labels[i]->value;
    return NULL;
}

/* The node is not told who owns a pod, but each controller leaves a label. Anyone can write those, so the result is
 * always how the pod's own name begins. A StatefulSet's pods keep their names. */
static char *workload_of(const Cri__Sandbox *pod) {
    const char *hash = label_of(pod, "pod-template-hash") ?: label_of(pod, "rollouts-pod-template-hash");
    const char *job_name = label_of(pod, "job-name");
    char *job;

    if (hash)
        return deployment_of(pod->metadata->name, hash);
    if (label_of(pod, "pod-template-generation"))
        return base_of(pod->metadata->name);

    if (!job_name || strncmp(pod->metadata->name, job_name, MIN(strlen(job_name), BASE_LIMIT)) != 0)
        return NULL;

    job = xstrdup(job_name);
    (void) cut_suffix(job, "0123456789", MINUTE_DIGITS);
    return job;
}

/* Without labels, only a Deployment's pod can be told by its name. */
static char *guess_workload(const char *name) {
    _cleanup_free_ char *base = base_of(name);

    return base && cut_suffix(base, RANDOM_CHARACTERS, RANDOM_LENGTH + 1) ? TAKE_PTR(base) : NULL;
}

static json_t *add_pod(Answer *a, const char *uid, const char *space, const char *name, const char *workload) {
    _cleanup_free_ char *full = xasprintf("%s/%s", space, name);
    _cleanup_free_ char *owner = workload ? xasprintf("%s/%s", space, workload) : NULL;
    json_t *entry = answer_add(a, uid, full);

    entry_set(entry, "workload", owner);
    return entry;
}

/* The directories are called NAMESPACE_NAME_UID, and no part has an underscore. */
static void read_log_directories(Answer *a) {
    _cleanup_(globfree) glob_t files = find_files("var/log/pods/*_*_*");

    for (size_t i = 0; i < files.gl_pathc; i++) {
        char *uid = strrchr(files.gl_pathv[i], '/') + 1;
        const char *space = strsep(&uid, "_"), *name = strsep(&uid, "_");
        _cleanup_free_ char *workload = guess_workload(name);

        (void) add_pod(a, uid, space, name, workload);
    }
}

static void add_sandbox(Answer *a, const Cri__Sandbox *pod) {
    _cleanup_free_ char *workload = workload_of(pod);
    json_t *entry = add_pod(a, pod->metadata->uid, pod->metadata->name_space, pod->metadata->name, workload);

    entry_has_labels(entry);
    for (size_t i = 0; i < pod->n_labels; i++)
        entry_add_label(entry, pod->labels[i]->key, pod->labels[i]->value);
    for (size_t i = 0; i < pod->n_annotations; i++)
        entry_add_label(entry, pod->annotations[i]->key, pod->annotations[i]->value);
}

/* Returns whether the runtime has any pod. */
static int read_sandboxes(Answer *a, const char *socket, char **ret_error) {
    _cleanup_free_ uint8_t *message = NULL;
    Cri__SandboxList *list;
    size_t size = 0;
    int r;

    r = request_grpc(socket, "/runtime.v1.RuntimeService/ListPodSandbox", &message, &size, ret_error);
    if (r < 0)
        return r;

    list = cri__sandbox_list__unpack(NULL, size, message);
    if (!list)
        return error_set(ret_error, -EBADMSG, "/%s answered with something other than a list of pods", socket);

    for (size_t i = 0; i < list->n_items; i++)
        if (list->items[i]->metadata)
            add_sandbox(a, list->items[i]);
    r = list->n_items > 0;
    cri__sandbox_list__free_unpacked(list, NULL);
    return r;
}

void read_pods(Answer *a) {
    _cleanup_free_ char *first_error = NULL;
    bool answered = false;

    read_log_directories(a);
    ARRAY_FOREACH(socket, cri_sockets) {
        _cleanup_free_ char *error = NULL;
        int r;

        if (access(*socket, F_OK) < 0 && errno == ENOENT)
            continue;

        r = read_sandboxes(a, *socket, &error);
        if (r > 0)
            return;
        answered |= r == 0;
        if (!first_error)
            first_error = TAKE_PTR(error);
    }

    if (!answered)
        a->problem = xasprintf("%s; check that 'crictl pods' works",
                               first_error ?: "no container runtime has its CRI socket in the usual place");
}
