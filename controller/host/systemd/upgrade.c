#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unit-name.h"
#include "config/annotation.h"
#include "host/cgroup/affinity.h"
#include "host/systemd/upgrade.h"

#define RECORDS "run/huddle"
#define STAMP "# Written by huddled, which will remove it again.\n"
#define FILE_LIMIT (16 * MIB)

static const char *const drop_in_dirs[] = { "run/systemd/transient", "run/systemd/system.control" };

static const struct {
    const char *key, *property, *drop_in;
} names[N_RESOURCES] = {
    [RESOURCE_CPUS] = { "cpus", "AllowedCPUs", "50-AllowedCPUs.conf" },
    [RESOURCE_MEMS] = { "mems", "AllowedMemoryNodes", "50-AllowedMemoryNodes.conf" },
};

/* One property of one unit. Any pointer but `unit` may be NULL. */
typedef struct Leftover {
    char *unit, *cgroup;
    Resource resource;
    char *saved;             /* the text of the administrator's drop-in that ours replaced */
    hwloc_bitmap_t original; /* the property before the placement; empty is unrestricted */
    hwloc_bitmap_t value;    /* what was set last */
    hwloc_bitmap_t pending;  /* what was about to be set, and may have been */
    bool had_drop_in;        /* our drop-in was still there, so the administrator has not set the property since */
} Leftover;

typedef struct Upgrade {
    int root_fd;
    VECTOR(Leftover) leftovers;
    Strings records; /* paths below the root directory */
    int result;      /* the first failure; one unit's failure does not keep the others confined */
    char *error;     /* describes that failure */
} Upgrade;

static void upgrade_clear(Upgrade *u) {
    VECTOR_FOREACH(l, u->leftovers) {
        free(l->unit);
        free(l->cgroup);
        free(l->saved);
        hwloc_bitmap_free(l->original);
        hwloc_bitmap_free(l->value);
        hwloc_bitmap_free(l->pending);
    }
    free(u->leftovers.items);
    strings_clear(&u->records);
    free(u->error);
}

static void fail(Upgrade *u, int error, const char *action, const char *object, const char *why) {
    if (u->result == 0)
        u->result = error_set(&u->error, error, "cannot %s%s: %s", action, object, why ? why : strerror(-error));
}

/* A field that is damaged counts as missing: the drop-in and the unit's files are enough to free the unit. */
static void add_record(Upgrade *u, const char *path, const json_t *record) {
    _cleanup_free_ char *unit = NULL;

    VECTOR_PUSH(u->records, xstrdup(path));
    if (json_to_bytes(json_object_get(record, "unit"), &unit) < 0 || !unit || !unit_section(unit)) {
        log_warning("The undo record /%s names no valid unit, and will be removed.", path);
        return;
    }

    for (Resource resource = 0; resource < N_RESOURCES; resource++) {
        const json_t *entry = json_object_get(record, names[resource].key);
        Leftover *l;

        if (!entry)
            continue;
        l = VECTOR_PUSH(u->leftovers, (Leftover){ .unit = xstrdup(unit), .resource = resource });
        (void) json_to_bytes(json_object_get(record, "cgroup"), &l->cgroup);
        (void) json_to_bytes(json_object_get(entry, "override"), &l->saved);
        (void) json_to_bitmap(json_object_get(entry, "original"), &l->original);
        (void) json_to_bitmap(json_object_get(entry, "value"), &l->value);
        (void) json_to_bitmap(json_object_get(entry, "pending"), &l->pending);
    }
}

static void find_records(Upgrade *u) {
    _cleanup_(closedirp) DIR *dir = opendir_at(u->root_fd, RECORDS);

    if (!dir && errno != ENOENT)
        fail(u, -errno, "list /", RECORDS, NULL);

    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        _cleanup_free_ char *path = xasprintf(RECORDS "/%s", entry->d_name), *text = NULL;
        _cleanup_json_ json_t *record = NULL;
        const json_t *unit;

        /* The engine reports the records that cannot be read. */
        if (!startswith(entry->d_name, "undo-") || !endswith(entry->d_name, ".json") ||
            read_file_at(u->root_fd, path, FILE_LIMIT, &text, NULL) < 0)
            continue;

        record = json_loads(text, 0, NULL);
        unit = json_object_get(record, "unit");
        if (json_integer_value(json_object_get(record, "version")) == 1 && unit && !json_is_null(unit))
            add_record(u, path, record);
    }
}

/* The set that a drop-in assigns last, which is how both systemd and that release wrote one. NULL if there is none. */
static hwloc_bitmap_t drop_in_value(const char *text, const char *unit, Resource resource) {
    _cleanup_(strings_clear) Strings values = { 0 };
    hwloc_bitmap_t set;

    unit_text_values(text, strlen(text), unit_section(unit), names[resource].property, &values);
    return values.n > 0 && bitmap_parse(values.items[values.n - 1], &set) >= 0 ? set : NULL;
}

/* Writes a record for a drop-in that has none. Once the drop-in is gone, only a record can tell the next attempt that
 * systemd has yet to reload. */
static void record_drop_in(Upgrade *u, const char *unit, Resource resource, const char *drop_in) {
    _cleanup_bitmap_ hwloc_bitmap_t value = drop_in_value(drop_in, unit, resource);
    _cleanup_json_ json_t *record = json_pack("{si so s{so}}", "version", 1, "unit", json_bytes(unit),
                                              names[resource].key, "value", json_bitmap(value));
    _cleanup_free_ char *name =
        xasprintf("undo-%016" PRIx64 "-%s.json", hash_text(HASH_SEED, unit), names[resource].key);
    _cleanup_free_ char *path = xasprintf(RECORDS "/%s", name), *text = allocated(json_dumps(record, 0));
    _cleanup_close_ int dir_fd = -1;
    int r;

    (void) mkdirat(u->root_fd, RECORDS, 0755);
    dir_fd = openat(u->root_fd, RECORDS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    r = dir_fd < 0 ? -errno : write_file_atomic_at(dir_fd, name, text);
    if (r < 0)
        (void) log_debug_errno(r, "Cannot write /%s, freeing %s without it: %m", path, unit);
    add_record(u, path, record);
}

static bool is_recorded(const Upgrade *u, const char *unit, Resource resource) {
    VECTOR_FOREACH(l, u->leftovers)
        if (l->resource == resource && streq(l->unit, unit))
            return true;
    return false;
}

static void find_drop_ins(Upgrade *u, const char *parent) {
    _cleanup_(closedirp) DIR *dir = opendir_at(u->root_fd, parent);

    if (!dir && errno != ENOENT)
        fail(u, -errno, "list /", parent, NULL);

    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        _cleanup_free_ char *unit = NULL;

        if (!endswith(entry->d_name, ".d"))
            continue;
        unit = allocated(strndup(entry->d_name, strlen(entry->d_name) - strlen(".d")));

        for (Resource resource = 0; unit_section(unit) && resource < N_RESOURCES; resource++) {
            _cleanup_free_ char *path = xasprintf("%s/%s", entry->d_name, names[resource].drop_in), *text = NULL;

            if (read_file_at(dirfd(dir), path, FILE_LIMIT, &text, NULL) >= 0 && startswith(text, STAMP) &&
                !is_recorded(u, unit, resource))
                record_drop_in(u, unit, resource, text);
        }
    }
}

/* The first release added STAMP to a drop-in only after systemd had written the file, and may have crashed in
 * between. */
static bool drop_in_is_ours(const Leftover *l, const char *text) {
    _cleanup_bitmap_ hwloc_bitmap_t value = drop_in_value(text, l->unit, l->resource);

    return startswith(text, STAMP) || (value && bitmap_equal(value, l->pending));
}

/* If our drop-in is gone, the administrator has reverted the unit, so the saved drop-in is not restored either. */
static int put_back_drop_in(int root_fd, const char *directory, Leftover *l) {
    const char *name = names[l->resource].drop_in;
    _cleanup_free_ char *temporary = xasprintf(".%s.new", name), *text = NULL;
    _cleanup_close_ int dir_fd = openat(root_fd, directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int r;

    if (dir_fd < 0)
        return errno == ENOENT ? 0 : -errno;

    r = read_file_at(dir_fd, name, FILE_LIMIT, &text, NULL);
    if (r >= 0 && drop_in_is_ours(l, text)) {
        l->had_drop_in = true;
        if (l->saved)
            r = write_file_atomic_at(dir_fd, name, l->saved);
        else if (unlinkat(dir_fd, name, 0) < 0)
            r = -errno;
    }

    /* An interrupted write leaves the temporary file behind. Removing the directory fails, as it should, unless that is
     * empty. */
    (void) unlinkat(dir_fd, temporary, 0);
    (void) unlinkat(root_fd, directory, AT_REMOVEDIR);
    return r == -ENOENT ? 0 : r;
}

/* systemd empties the file of a unit that has no property, which the kernel refuses while the cgroup is populated. */
static void widen(Upgrade *u, const Leftover *l, hwloc_const_bitmap_t property) {
    _cleanup_bitmap_ hwloc_bitmap_t file = NULL, set = NULL;
    int r;

    if (!l->cgroup || !cgroup_path_is_valid(l->cgroup))
        return;

    file = cpuset_file(u->root_fd, l->cgroup, l->resource);
    if (hwloc_bitmap_iszero(file) || (!bitmap_equal(file, l->value) && !bitmap_equal(file, l->pending)))
        return;

    set = property && !hwloc_bitmap_iszero(property) ? bitmap_dup(property)
                                                     : cpuset_widest(u->root_fd, l->cgroup, l->resource);
    r = bitmap_equal(file, set) ? 0 : cpuset_write(u->root_fd, l->cgroup, l->resource, set);
    if (r < 0 && r != -ENOENT)
        fail(u, r, "widen the cpuset of ", l->cgroup, NULL);
}

/* systemd answers only once it has applied the reloaded settings to the cgroups. */
static void widen_after_reload(Upgrade *u, Systemd *systemd, Leftover *l) {
    _cleanup_free_ char *cgroup = NULL, *error = NULL;
    _cleanup_bitmap_ hwloc_bitmap_t property = NULL;
    const Property properties[] = {
        { "ControlGroup", PROPERTY_STRING, &cgroup, false },
        { names[l->resource].property, PROPERTY_BITMAP, &property, false },
    };
    int r;

    r = systemd_get(systemd, l->unit, properties, ELEMENTSOF(properties), &error);
    if (r < 0) {
        if (r != -ENOENT)
            fail(u, r, "read the properties of ", l->unit, error);
        return;
    }

    if (cgroup)
        string_replace(&l->cgroup, TAKE_PTR(cgroup));
    widen(u, l, property);
}

static void undo_leftovers(Upgrade *u, Systemd *systemd) {
    _cleanup_(affinities_freep) Affinities *affinities = affinities_new();
    _cleanup_free_ char *error = NULL;
    bool reloaded = false;
    int r;

    VECTOR_FOREACH(l, u->leftovers)
        ARRAY_FOREACH(parent, drop_in_dirs) {
            _cleanup_free_ char *directory = xasprintf("%s/%s.d", *parent, l->unit);

            r = put_back_drop_in(u->root_fd, directory, l);
            if (r < 0)
                fail(u, r, "remove Huddle's drop-in from /", directory, NULL);
        }

    affinities_save_host(affinities, u->root_fd);
    if (systemd_is_running(u->root_fd)) {
        r = systemd_call(systemd, "Reload", NULL, &error, "");
        reloaded = r >= 0;
        if (r < 0)
            fail(u, r, "have systemd reload", "", error);
    }

    /* A unit must not stay bound to a node for as long as systemd does not answer. */
    VECTOR_FOREACH(l, u->leftovers)
        if (reloaded)
            widen_after_reload(u, systemd, l);
        else if (l->had_drop_in)
            widen(u, l, l->original);
    affinities_restore(affinities, u->root_fd);
}

int upgrade_undo_properties(int root_fd, Systemd *systemd, char **ret_error) {
    _cleanup_(upgrade_clear) Upgrade u = { .root_fd = root_fd };

    /* If the records cannot be listed, no drop-in is touched, since the administrator's drop-ins that they hold would
     * be lost. */
    find_records(&u);
    ARRAY_FOREACH(parent, drop_in_dirs)
        if (u.result == 0)
            find_drop_ins(&u, *parent);

    if (u.leftovers.n > 0)
        undo_leftovers(&u, systemd);

    VECTOR_FOREACH(path, u.records)
        if (u.result == 0 && unlinkat(root_fd, *path, 0) < 0 && errno != ENOENT)
            fail(&u, -errno, "remove /", *path, NULL);

    if (u.result < 0)
        return error_set(ret_error, u.result, "%s", u.error);
    VECTOR_FOREACH(l, u.leftovers)
        log_info("Undid the %s= that an earlier huddled set on %s.", names[l->resource].property, l->unit);
    return (int) u.leftovers.n;
}
