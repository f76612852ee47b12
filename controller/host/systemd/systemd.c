#include <fcntl.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "base/unit-name.h"
#include "host/systemd/systemd.h"

#define DESTINATION "org.freedesktop.systemd1"
#define MANAGER_PATH "/org/freedesktop/systemd1"

/* systemd answers nobody while it reloads, or while the kernel moves pages for it. */
#define CALL_TIMEOUT_USEC (90 * USEC_PER_SEC)
/* How long the bus or systemd may be away before calls fail. */
#define OUTAGE_LIMIT_USEC (15 * USEC_PER_SEC)
#define POLL_USEC (100 * USEC_PER_MSEC)
#define BATCH_LIMIT 32

struct Systemd {
    sd_bus *bus;
    atomic_bool cancelled;
    /* When calls began to fail and when one last did, on CLOCK_MONOTONIC. An outage is waited for once, and not once
     * for each of a thousand queued calls. */
    uint64_t outage_began_usec, outage_seen_usec;
};

/* Calls that are sent together. All are sent again if the bus or systemd goes away. */
typedef struct Batch {
    size_t n;
    int (*build)(sd_bus *bus, size_t index, void *userdata, sd_bus_message **ret);
    void *userdata;
    sd_bus_slot *slots[BATCH_LIMIT];
    sd_bus_message *replies[BATCH_LIMIT];
} Batch;

Systemd *systemd_new(void) {
    return xcalloc(1, sizeof(Systemd));
}

void systemd_free(Systemd *s) {
    if (!s)
        return;

    sd_bus_close_unref(s->bus);
    free(s);
}

void systemd_cancel(Systemd *s) {
    s->cancelled = true;
}

bool systemd_is_running(int root_fd) {
    return faccessat(root_fd, "run/systemd/system/", F_OK, 0) >= 0;
}

static void batch_clear(Batch *b) {
    for (size_t i = 0; i < b->n; i++) {
        b->slots[i] = sd_bus_slot_unref(b->slots[i]);
        b->replies[i] = sd_bus_message_unref(b->replies[i]);
    }
}

static int on_reply(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error) {
    *(sd_bus_message **) userdata = sd_bus_message_ref(reply);
    return 1;
}

static int batch_send(Systemd *s, Batch *b) {
    int r;

    r = s->bus ? 0 : sd_bus_open_system(&s->bus);
    if (r < 0)
        return r;

    for (size_t i = 0; i < b->n; i++) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = NULL;

        r = b->build(s->bus, i, b->userdata, &call);
        if (r < 0)
            return r;

        /* The bus cannot start systemd, and would keep the call waiting while it tried. */
        (void) sd_bus_message_set_auto_start(call, false);
        r = sd_bus_call_async(s->bus, &b->slots[i], call, on_reply, &b->replies[i], CALL_TIMEOUT_USEC);
        if (r < 0)
            return r;
    }
    return 0;
}

static int batch_wait(Systemd *s, Batch *b) {
    for (size_t i = 0; i < b->n; i++) {
        const sd_bus_error *error;

        while (!b->replies[i]) {
            int r = s->cancelled ? -ECANCELED : sd_bus_process(s->bus, NULL);

            if (r == 0)
                r = sd_bus_wait(s->bus, POLL_USEC);
            if (r < 0 && r != -EINTR)
                return r;
        }

        error = sd_bus_message_get_error(b->replies[i]);
        if (sd_bus_error_has_names(error, SD_BUS_ERROR_NO_REPLY, SD_BUS_ERROR_DISCONNECTED, SD_BUS_ERROR_TIMEOUT,
                                   SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER))
            return -ENOTCONN;
    }
    return 0;
}

/* On success each call has systemd's reply, which may be an error. */
static int batch_run(Systemd *s, Batch *b, char **ret_error) {
    assert(b->n <= BATCH_LIMIT);

    while (!s->cancelled) {
        uint64_t began_usec = clock_usec(CLOCK_MONOTONIC);
        int r;

        r = batch_send(s, b);
        if (r >= 0)
            r = batch_wait(s, b);
        if (r >= 0) {
            s->outage_seen_usec = 0;
            return 0;
        }

        batch_clear(b);
        s->bus = sd_bus_close_unref(s->bus);

        if (s->outage_seen_usec == 0 || began_usec - s->outage_seen_usec > OUTAGE_LIMIT_USEC)
            s->outage_began_usec = began_usec;
        s->outage_seen_usec = clock_usec(CLOCK_MONOTONIC);
        /* `r` is not returned, because the -ENOENT of a missing socket would pass for a missing unit. */
        if (s->outage_seen_usec - s->outage_began_usec >= OUTAGE_LIMIT_USEC)
            return error_set(ret_error, -ENOTCONN,
                             "systemd does not answer on the system bus (%s); check that dbus.service runs",
                             strerror(-r));
        (void) usleep(POLL_USEC);
    }
    return error_set(ret_error, -ECANCELED, "the call to systemd was cancelled");
}

static int reply_check(sd_bus_message *reply, char **ret_error) {
    const sd_bus_error *error = sd_bus_message_get_error(reply);
    int r = -sd_bus_message_get_errno(reply);

    if (!error)
        return 0;

    if (sd_bus_error_has_names(error, DESTINATION ".NoSuchUnit", DESTINATION ".UnitMasked", DESTINATION ".LoadFailed",
                               DESTINATION ".BadUnitSetting"))
        r = -ENOENT;
    else if (sd_bus_error_has_name(error, DESTINATION ".UnitExists"))
        r = -EEXIST;
    else if (r >= 0 || r == -ENOENT)
        r = -EIO;
    return error_set(ret_error, r, "systemd refused: %s", error->message ? error->message : error->name);
}

typedef struct Query {
    const char *unit, *interface;
    const Property *properties;
} Query;

static int build_get(sd_bus *bus, size_t index, void *userdata, sd_bus_message **ret) {
    const Query *q = userdata;
    const Property *p = &q->properties[index];
    _cleanup_free_ char *path = NULL;
    int r;

    r = sd_bus_path_encode(MANAGER_PATH "/unit", q->unit, &path);
    if (r < 0)
        return r;

    r = sd_bus_message_new_method_call(bus, ret, DESTINATION, path, "org.freedesktop.DBus.Properties", "Get");
    if (r < 0)
        return r;

    return sd_bus_message_append(*ret, "ss", p->generic ? DESTINATION ".Unit" : q->interface, p->name);
}

static int read_bitmap(sd_bus_message *m, hwloc_bitmap_t *ret) {
    const void *bytes;
    size_t size;
    int r;

    r = sd_bus_message_read_array(m, 'y', &bytes, &size);
    if (r < 0)
        return r;

    hwloc_bitmap_free(*ret);
    *ret = bitmap_new();
    for (unsigned id = 0; id < MIN(8 * size, BITMAP_ID_LIMIT); id++)
        if (((const uint8_t *) bytes)[id / 8] & (1U << (id % 8)))
            hwloc_bitmap_set(*ret, id);
    return 0;
}

static int read_array(sd_bus_message *m, const Property *p) {
    const char *text;
    uint64_t number;
    int r;

    r = sd_bus_message_enter_container(m, 'a', NULL);
    if (r < 0)
        return r;

    if (p->type == PROPERTY_STRINGS)
        while ((r = sd_bus_message_read(m, "s", &text)) > 0)
            VECTOR_PUSH(*(Strings *) p->value, xstrdup(text));
    else
        while ((r = sd_bus_message_read(m, "(st)", &text, &number)) > 0)
            VECTOR_PUSH(*(Numbers *) p->value, number);
    return r;
}

static int read_property(sd_bus_message *m, const Property *p) {
    const char *text;
    int flag, r;

    r = sd_bus_message_enter_container(m, 'v', NULL);
    if (r < 0)
        return r;

    switch (p->type) {
    case PROPERTY_STRING:
        r = sd_bus_message_read(m, "s", &text);
        if (r > 0)
            string_replace(p->value, xstrdup(text));
        return r;
    case PROPERTY_BOOL:
        r = sd_bus_message_read(m, "b", &flag);
        if (r > 0)
            *(bool *) p->value = flag;
        return r;
    case PROPERTY_NUMBER:
        return sd_bus_message_read(m, "t", p->value);
    case PROPERTY_BITMAP:
        return read_bitmap(m, p->value);
    default:
        return read_array(m, p);
    }
}

int systemd_get(Systemd *s, const char *unit, const Property *properties, size_t n, char **ret_error) {
    const char *section = unit_section(unit);
    _cleanup_free_ char *interface = xasprintf(DESTINATION ".%s", section ? section : "Unit");
    Query query = { unit, interface, properties };
    _cleanup_(batch_clear) Batch batch = { .n = n, .build = build_get, .userdata = &query };
    int r;

    r = batch_run(s, &batch, ret_error);
    if (r < 0)
        return r;

    for (size_t i = 0; i < n; i++) {
        if (sd_bus_message_is_method_error(batch.replies[i], SD_BUS_ERROR_UNKNOWN_PROPERTY) > 0)
            continue;

        r = reply_check(batch.replies[i], ret_error);
        if (r < 0)
            return r;

        r = read_property(batch.replies[i], &properties[i]);
        if (r < 0)
            return error_set(ret_error, r, "systemd's value of %s for %s cannot be decoded: %m", properties[i].name,
                             unit);
    }
    return 0;
}

/* If two drop-ins have the same name, the one with the lower rank masks the other. */
static size_t drop_in_rank(const char *path) {
    static const char *const search_path[] = {
        "/etc/systemd/system.control/",   "/run/systemd/system.control/",  "/run/systemd/transient/",
        "/run/systemd/generator.early/",  "/etc/systemd/system/",          "/etc/systemd/system.attached/",
        "/run/systemd/system/",           "/run/systemd/system.attached/", "/run/systemd/generator/",
        "/usr/local/lib/systemd/system/",
    };

    for (size_t i = 0; i < ELEMENTSOF(search_path); i++) {
        const char *rest = startswith(path, search_path[i]);

        /* Drop-ins for a whole type of unit, in service.d/ and the like, come after all others. */
        if (rest)
            return strstr(rest, ".d/") == strchr(rest, '.') ? ELEMENTSOF(search_path) + 1 + i : i;
    }
    return ELEMENTSOF(search_path);
}

static int compare_drop_ins(const void *a, const void *b) {
    const char *x = *(char *const *) a, *y = *(char *const *) b;
    int order = strcmp(basename(x), basename(y));

    if (order == 0)
        order = (int) drop_in_rank(x) - (int) drop_in_rank(y);
    /* The more specific of a.service.d/, a@b.service.d/ and a-.service.d/ has the longer name. */
    return order != 0 ? order : (int) strlen(y) - (int) strlen(x);
}

void systemd_sort_drop_ins(Strings *paths) {
    VECTOR_SORT(*paths, compare_drop_ins);

    for (size_t i = paths->n; i > 1; i--)
        if (streq(basename(paths->items[i - 1]), basename(paths->items[i - 2]))) {
            free(paths->items[i - 1]);
            VECTOR_REMOVE(*paths, i - 1);
        }
}

int systemd_unit_files(Systemd *s, const char *unit, Strings *ret, char **ret_error) {
    _cleanup_(strings_clear) Strings drop_ins = { 0 };
    _cleanup_free_ char *fragment = NULL;
    const Property properties[] = {
        { "FragmentPath", PROPERTY_STRING, &fragment, .generic = true },
        { "DropInPaths", PROPERTY_STRINGS, &drop_ins, .generic = true },
    };
    int r;

    r = systemd_get(s, unit, properties, ELEMENTSOF(properties), ret_error);
    if (r < 0)
        return r;

    systemd_sort_drop_ins(&drop_ins);
    *ret = (Strings){ 0 };
    if (fragment && *fragment)
        VECTOR_PUSH(*ret, TAKE_PTR(fragment));
    VECTOR_FOREACH(path, drop_ins)
        VECTOR_PUSH(*ret, TAKE_PTR(*path));
    return 0;
}

typedef struct Slice {
    const char *name, *description, *child;
    hwloc_const_bitmap_t nodes;
} Slice;

static int append_nodes(sd_bus_message *m, hwloc_const_bitmap_t nodes) {
    uint8_t bytes[BITMAP_ID_LIMIT / 8] = { 0 };
    size_t size = 0;
    int r;

    BITMAP_FOREACH(id, nodes) {
        assert(id < BITMAP_ID_LIMIT);
        bytes[id / 8] |= (uint8_t) (1U << (id % 8));
        size = id / 8 + 1;
    }

    if ((r = sd_bus_message_open_container(m, 'r', "sv")) < 0 ||
        (r = sd_bus_message_append(m, "s", "AllowedMemoryNodes")) < 0 ||
        (r = sd_bus_message_open_container(m, 'v', "ay")) < 0 ||
        (r = sd_bus_message_append_array(m, 'y', bytes, size)) < 0 || (r = sd_bus_message_close_container(m)) < 0)
        return r;
    return sd_bus_message_close_container(m);
}

static int build_slice(sd_bus *bus, _unused_ size_t index, void *userdata, sd_bus_message **ret) {
    const Slice *slice = userdata;
    int r;

    /* In the mode "fail", the start does not cancel a stop of the slice above. */
    r = sd_bus_message_new_method_call(bus, ret, DESTINATION, MANAGER_PATH, DESTINATION ".Manager",
                                       "StartTransientUnit");
    if (r < 0 || (r = sd_bus_message_append(*ret, "ss", slice->name, "fail")) < 0 ||
        (r = sd_bus_message_open_container(*ret, 'a', "(sv)")) < 0 ||
        (r = sd_bus_message_append(*ret, "(sv)", "Description", "s", slice->description)) < 0 ||
        (r = append_nodes(*ret, slice->nodes)) < 0 ||
        (slice->child && (r = sd_bus_message_append(*ret, "(sv)", "Wants", "as", 1, slice->child)) < 0) ||
        (r = sd_bus_message_close_container(*ret)) < 0)
        return r;

    return sd_bus_message_append(*ret, "a(sa(sv))", 0);
}

int systemd_start_slice(Systemd *s, const char *name, const char *description, hwloc_const_bitmap_t nodes,
                        const char *child, char **ret_error) {
    Slice slice = { name, description, child, nodes };
    _cleanup_(batch_clear) Batch batch = { .n = 1, .build = build_slice, .userdata = &slice };
    int r = batch_run(s, &batch, ret_error);

    return r < 0 ? r : reply_check(batch.replies[0], ret_error);
}

static int build_ping(sd_bus *bus, _unused_ size_t index, _unused_ void *userdata, sd_bus_message **ret) {
    return sd_bus_message_new_method_call(bus, ret, DESTINATION, MANAGER_PATH, "org.freedesktop.DBus.Peer", "Ping");
}

int systemd_flush(Systemd *s, char **ret_error) {
    _cleanup_(batch_clear) Batch batch = { .n = 1, .build = build_ping };

    /* systemd applies its queued cgroup changes before it reads the next message. */
    return batch_run(s, &batch, ret_error);
}

typedef struct Call {
    const char *method, *types;
    va_list arguments;
} Call;

static int build_call(sd_bus *bus, _unused_ size_t index, void *userdata, sd_bus_message **ret) {
    Call *call = userdata;
    va_list arguments;
    int r;

    r = sd_bus_message_new_method_call(bus, ret, DESTINATION, MANAGER_PATH, DESTINATION ".Manager", call->method);
    if (r < 0)
        return r;

    va_copy(arguments, call->arguments);
    r = sd_bus_message_appendv(*ret, call->types ? call->types : "", arguments);
    va_end(arguments);
    return r;
}

int systemd_call(Systemd *s, const char *method, sd_bus_message **ret_reply, char **ret_error, const char *types, ...) {
    Call call = { .method = method, .types = types };
    _cleanup_(batch_clear) Batch batch = { .n = 1, .build = build_call, .userdata = &call };
    int r;

    va_start(call.arguments, types);
    r = batch_run(s, &batch, ret_error);
    va_end(call.arguments);
    if (r < 0)
        return r;

    r = reply_check(batch.replies[0], ret_error);
    if (r >= 0 && ret_reply)
        *ret_reply = TAKE_PTR(batch.replies[0]);
    return r;
}
