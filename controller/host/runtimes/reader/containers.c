/* The readers for Docker and Podman, whose lists of containers are much alike. */
#include <fcntl.h>

#include "base/fileio.h"
#include "host/runtimes/ask.h"
#include "host/runtimes/reader/answer.h"
#include "host/runtimes/reader/request.h"

#define DOCKER_SOCKET "run/docker.sock"
#define PODMAN_SOCKET "run/podman/podman.sock"
#define PODMAN_STORAGE "{var/lib,run}/containers/storage/*-containers"

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* Docker puts a slash before each name, and lists the aliases that links give, such as "/app/db", among them. */
static const char *own_name(const json_t *names) {
    const json_t *item;
    size_t i;

    json_array_foreach(names, i, item) {
        const char *name = json_string_value(item);

        if (name && *name != '\0' && !strchr(name + 1, '/'))
            return name + (*name == '/');
    }
    return NULL;
}

static void add_labels(json_t *entry, json_t *labels) {
    const char *key;
    json_t *value;

    entry_has_labels(entry);
    json_object_foreach(labels, key, value)
        entry_add_label(entry, key, json_string_value(value));
}

static json_t *add_container(Answer *a, const json_t *container) {
    json_t *labels = json_object_get(container, "Labels");
    const char *name = own_name(json_object_get(container, "Names"));
    const char *service = text_of(labels, "com.docker.swarm.service.name");
    const char *task = name && service ? startswith(name, service) : NULL;
    json_t *entry = answer_add(a, text_of(container, "Id"), name);

    add_labels(entry, labels);
    entry_set(entry, "project", text_of(labels, "com.docker.compose.project"));
    /* An image can bring any label along, so the name must agree. Otherwise a label could opt a container in. */
    if (task && *task == '.')
        entry_set(entry, "workload", service);
    return entry;
}

static bool unit_is_active(const char *unit) {
    _cleanup_free_ char *link = xasprintf("run/systemd/units/invocation:%s", unit);

    return faccessat(AT_FDCWD, link, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

void read_docker(Answer *a) {
    _cleanup_json_ json_t *list = NULL;
    _cleanup_free_ char *error = NULL;
    const json_t *container;
    size_t i;

    /* With live-restore, containers outlast the service. Connecting would start it against the operator's will. */
    if (unit_is_active("docker.socket") && !unit_is_active("docker.service")) {
        a->problem = xstrdup("docker.service is stopped; start it");
        return;
    }

    if (request_list(DOCKER_SOCKET, "/containers/json", &list, &error) < 0)
        a->problem = xasprintf("%s; check that 'docker ps' works", error);
    json_array_foreach(list, i, container) {
        json_t *entry = add_container(a, container);

        add_labels(entry, json_object_get(json_object_get(container, "HostConfig"), "Annotations"));
    }
}

/* NULL if the file cannot be read or parsed. */
static json_t *load_file(const char *path) {
    _cleanup_free_ char *text = NULL;
    size_t size;

    return read_file_at(AT_FDCWD, path, RUNTIME_ANSWER_MIB * MIB, &text, &size) < 0 ? NULL
                                                                                    : parse_leniently(text, size);
}

/* Podman has no daemon, and its socket is often off. Its storage has the names, though not the labels. */
static void read_podman_storage(Answer *a) {
    _cleanup_(globfree) glob_t files = find_files(PODMAN_STORAGE "/{,volatile-}containers.json");

    for (size_t f = 0; f < files.gl_pathc; f++) {
        _cleanup_json_ json_t *list = load_file(files.gl_pathv[f]);
        const json_t *container;
        size_t i;

        json_array_foreach(list, i, container)
            (void) answer_add(a, text_of(container, "id"), own_name(json_object_get(container, "names")));
    }
}

/* Podman's list leaves annotations out, but a container's OCI configuration has them. */
static void add_podman_annotations(json_t *entry, const char *id) {
    _cleanup_free_ char *pattern = xasprintf(PODMAN_STORAGE "/%s/userdata/config.json", id);
    _cleanup_(globfree) glob_t files = { 0 };
    _cleanup_json_ json_t *config = NULL;

    if (id[strspn(id, runtimes[RUNTIME_PODMAN].id_characters)] != '\0')
        return;

    files = find_files(pattern);
    config = files.gl_pathc > 0 ? load_file(files.gl_pathv[0]) : NULL;
    add_labels(entry, json_object_get(config, "annotations"));
}

void read_podman(Answer *a) {
    _cleanup_json_ json_t *list = NULL;
    _cleanup_free_ char *error = NULL;
    const json_t *container;
    size_t i;

    read_podman_storage(a);
    if (request_list(PODMAN_SOCKET, "/v3.0.0/libpod/containers/json", &list, &error) < 0)
        a->problem = xasprintf("%s; Podman tells labels and pods only while podman.socket is on and works", error);

    json_array_foreach(list, i, container) {
        json_t *entry = add_container(a, container);

        entry_set(entry, "pod", text_of(container, "PodName"));
        if (entry)
            add_podman_annotations(entry, text_of(container, "Id"));
    }
}
