#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "host/cgroup/cgroup-name.h"
#include "mock-systemd.h"
#include "test.h"

void mock_systemd_add(MockSystemd *m, const char *lines) {
    _cleanup_free_ char *copy = xstrdup(lines);

    for (char *rest = copy; rest;)
        VECTOR_PUSH(m->properties, xstrdup(strsep(&rest, "\n")));
}

static const char *lookup(const MockSystemd *m, const char *unit, const char *property) {
    _cleanup_free_ char *prefix = xasprintf("%s %s ", unit, property);
    const char *found = NULL;

    VECTOR_FOREACH(line, m->properties)
        if (startswith(*line, prefix))
            found = *line + strlen(prefix);
    return found;
}

static void append_array(sd_bus_message *reply, const char *element, char *value) {
    uint8_t bytes[1024] = { 0 };

    if (streq(element, "y")) {
        _cleanup_bitmap_ hwloc_bitmap_t set = test_bitmap(value ? value : "");

        BITMAP_FOREACH(id, set)
            bytes[id / 8] |= (uint8_t) (1U << (id % 8));
        (void) sd_bus_message_append_array(reply, 'y', bytes, sizeof(bytes));
        return;
    }

    (void) sd_bus_message_open_container(reply, 'a', element);
    while (value)
        if (streq(element, "(st)"))
            (void) sd_bus_message_append(reply, element, "/dev/sda", strtoull(strsep(&value, " "), NULL, 10));
        else
            (void) sd_bus_message_append(reply, element, strsep(&value, " "), "rw");
    (void) sd_bus_message_close_container(reply);
}

static int get_property(const MockSystemd *m, sd_bus_message *call) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    _cleanup_free_ char *unit = NULL, *signature = NULL;
    const char *property;
    char *value;

    if (sd_bus_message_read(call, "ss", NULL, &property) < 0 ||
        sd_bus_path_decode(sd_bus_message_get_path(call), "/org/freedesktop/systemd1/unit", &unit) <= 0)
        return -EINVAL;

    value = signature = xstrdup(lookup(m, unit, property));
    if (!strsep(&value, " "))
        return sd_bus_reply_method_errorf(call, SD_BUS_ERROR_UNKNOWN_PROPERTY, "Unknown property");

    (void) sd_bus_message_new_method_return(call, &reply);
    (void) sd_bus_message_open_container(reply, 'v', signature);
    if (signature[0] == 'a')
        append_array(reply, signature + 1, value);
    else if (signature[0] == 't' && value)
        (void) sd_bus_message_append(reply, "t", strtoull(value, NULL, 10));
    else if (signature[0] == 'b')
        (void) sd_bus_message_append(reply, "b", streq_ptr(value, "yes"));
    else
        (void) sd_bus_message_append(reply, "s", value);
    (void) sd_bus_message_close_container(reply);
    return sd_bus_send(NULL, reply, NULL);
}

static bool is_active(const MockSystemd *m, const char *unit) {
    return streq_ptr(lookup(m, unit, "ActiveState"), "s active");
}

/* "/a.slice/a-b.slice" for "a-b.slice". The caller frees it. */
static char *slice_cgroup(const char *slice) {
    _cleanup_free_ char *path = xstrdup("");

    for (const char *dash = slice; (dash = strchr(dash, '-')); dash++)
        string_replace(&path, xasprintf("%s/%.*s.slice", path, (int) (dash - slice), slice));
    return xasprintf("%s/%s", path, slice);
}

static void enable_cpuset_above(const MockSystemd *m, const char *cgroup) {
    for (const char *slash = cgroup; slash; slash = strchr(slash + 1, '/')) {
        _cleanup_free_ char *file =
            xasprintf(CGROUP_MOUNT "%.*s/cgroup.subtree_control", (int) (slash - cgroup), cgroup);
        _cleanup_free_ char *path = xasprintf("%s/%s", m->root, file), *old = NULL, *text = NULL;

        if (read_attribute_at(AT_FDCWD, path, &old) >= 0 && strstr(old, "cpuset"))
            continue;
        text = old && *old ? xasprintf("cpuset %s\n", old) : xstrdup("cpuset\n");
        scratch_put(m->root, file, text);
    }
}

/* Keeps the properties that are sets, and skips the others. */
static int read_sets(MockSystemd *m, sd_bus_message *call, const char *unit) {
    if (sd_bus_message_enter_container(call, 'a', "(sv)") < 0)
        return -EINVAL;

    while (sd_bus_message_enter_container(call, 'r', "sv") > 0) {
        _cleanup_bitmap_ hwloc_bitmap_t set = bitmap_new();
        _cleanup_free_ char *list = NULL;
        const char *property;
        const uint8_t *bytes;
        size_t size;

        if (sd_bus_message_read(call, "s", &property) < 0)
            return -EINVAL;
        if (sd_bus_message_enter_container(call, 'v', "ay") < 0) {
            (void) sd_bus_message_skip(call, "v");
        } else {
            if (sd_bus_message_read_array(call, 'y', (const void **) &bytes, &size) < 0)
                return -EINVAL;
            for (unsigned id = 0; id < 8 * size; id++)
                if (bytes[id / 8] & (1U << (id % 8)))
                    hwloc_bitmap_set(set, id);
            list = bitmap_format(set);
            VECTOR_PUSH(m->properties, xasprintf("%s %s ay %s", unit, property, list));
            (void) sd_bus_message_exit_container(call);
        }
        (void) sd_bus_message_exit_container(call);
    }
    return 0;
}

static int start_slice(MockSystemd *m, sd_bus_message *call) {
    _cleanup_free_ char *cgroup = NULL, *directory = NULL;
    const char *unit;

    if (!sd_bus_message_has_signature(call, "ssa(sv)a(sa(sv))") || sd_bus_message_read(call, "ss", &unit, NULL) < 0 ||
        !endswith(unit, ".slice"))
        return -EINVAL;
    VECTOR_PUSH(m->history, xasprintf("StartTransientUnit %s", unit));
    if (lookup(m, unit, "Denied"))
        return sd_bus_reply_method_errorf(call, SD_BUS_ERROR_ACCESS_DENIED, "Access denied");
    if (is_active(m, unit))
        return sd_bus_reply_method_errorf(call, "org.freedesktop.systemd1.UnitExists", "Unit %s already exists.", unit);
    if (read_sets(m, call, unit) < 0)
        return -EINVAL;

    cgroup = slice_cgroup(unit);
    directory = xasprintf(CGROUP_MOUNT "%s", cgroup);
    scratch_put(m->root, directory, NULL);
    enable_cpuset_above(m, cgroup);
    VECTOR_PUSH(m->properties, xasprintf("%s ControlGroup s %s", unit, cgroup));
    VECTOR_PUSH(m->properties, xasprintf("%s ActiveState s active", unit));
    return sd_bus_reply_method_return(call, "o", "/org/freedesktop/systemd1/job/1");
}

static int stop_slice(MockSystemd *m, sd_bus_message *call) {
    _cleanup_free_ char *cgroup = NULL;
    const char *unit;
    char *directory;

    if (sd_bus_message_read(call, "ss", &unit, NULL) < 0 || !endswith(unit, ".slice"))
        return -EINVAL;
    VECTOR_PUSH(m->history, xasprintf("StopUnit %s", unit));
    if (lookup(m, unit, "Denied"))
        return sd_bus_reply_method_errorf(call, SD_BUS_ERROR_ACCESS_DENIED, "Access denied");
    if (!is_active(m, unit))
        return sd_bus_reply_method_errorf(call, "org.freedesktop.systemd1.NoSuchUnit", "Unit %s not loaded.", unit);

    cgroup = slice_cgroup(unit);
    directory = xasprintf("%s/" CGROUP_MOUNT "%s", m->root, cgroup);
    scratch_removep(&directory);
    VECTOR_PUSH(m->properties, xasprintf("%s ControlGroup s ", unit));
    VECTOR_PUSH(m->properties, xasprintf("%s ActiveState s inactive", unit));
    return sd_bus_reply_method_return(call, "o", "/org/freedesktop/systemd1/job/2");
}

static int reload(MockSystemd *m, sd_bus_message *call) {
    VECTOR_PUSH(m->history, xstrdup("Reload"));
    if (lookup(m, "systemd", "Denied"))
        return sd_bus_reply_method_errorf(call, SD_BUS_ERROR_ACCESS_DENIED, "Access denied");
    if (m->on_reload)
        m->on_reload(m, NULL);
    return sd_bus_reply_method_return(call, "");
}

static int get_unit(const MockSystemd *m, sd_bus_message *call) {
    const char *unit;

    if (sd_bus_message_read(call, "s", &unit) < 0)
        return -EINVAL;
    if (lookup(m, unit, "Unloaded") || (unit_is_anchor(unit) && !is_active(m, unit)))
        return sd_bus_reply_method_errorf(call, "org.freedesktop.systemd1.NoSuchUnit", "Unit %s not loaded.", unit);
    return sd_bus_reply_method_return(call, "o", "/");
}

static int on_call(sd_bus_message *call, void *userdata, _unused_ sd_bus_error *error) {
    MockSystemd *m = userdata;

    if (sd_bus_message_is_method_call(call, NULL, NULL) <= 0)
        return 0;
    if (sd_bus_message_is_method_call(call, NULL, "Hello"))
        return sd_bus_reply_method_return(call, "s", ":1.1");
    if (sd_bus_message_is_method_call(call, NULL, "AddMatch") || sd_bus_message_is_method_call(call, NULL, "Subscribe"))
        return sd_bus_reply_method_return(call, "");

    m->calls++;
    if (m->hang_ups > 0) {
        m->hang_ups--;
        sd_bus_close(sd_bus_message_get_bus(call));
        return 1;
    }
    if (m->silent)
        return 1;
    if (sd_bus_message_is_method_call(call, NULL, "Get"))
        return get_property(m, call);
    if (sd_bus_message_is_method_call(call, NULL, "GetUnit"))
        return get_unit(m, call);
    if (sd_bus_message_is_method_call(call, NULL, "StartTransientUnit"))
        return start_slice(m, call);
    if (sd_bus_message_is_method_call(call, NULL, "StopUnit"))
        return stop_slice(m, call);
    if (sd_bus_message_is_method_call(call, NULL, "Reload"))
        return reload(m, call);
    return 0; /* sd-bus answers Ping itself */
}

static void accept_peer(MockSystemd *m) {
    int fd = accept4(m->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    sd_bus *bus;

    if (fd < 0 || sd_bus_new(&bus) < 0)
        return;

    (void) sd_bus_set_fd(bus, fd, fd);
    (void) sd_bus_set_server(bus, true, (sd_id128_t){ .bytes = { 1 } });
    (void) sd_bus_add_filter(bus, NULL, on_call, m);
    (void) sd_bus_start(bus);
    VECTOR_PUSH(m->peers, bus);
}

static void *serve(void *userdata) {
    MockSystemd *m = userdata;

    while (!m->quitting) {
        MockAction action = m->action;

        if (action) {
            action(m, m->argument);
            m->action = NULL;
        }
        accept_peer(m);
        VECTOR_FOREACH(bus, m->peers)
            while (sd_bus_process(*bus, NULL) > 0)
                ;
        (void) usleep(USEC_PER_MSEC);
    }
    return NULL;
}

void mock_systemd_act(MockSystemd *m, MockAction action, const void *argument) {
    m->argument = argument;
    m->action = action;
    while (m->action)
        (void) usleep(USEC_PER_MSEC);
}

MockSystemd *mock_systemd_new(const char *root) {
    MockSystemd *m = xcalloc(1, sizeof(*m));
    _cleanup_free_ char *address = xasprintf("unix:path=%s/bus", root);
    struct sockaddr_un un = { .sun_family = AF_UNIX };

    m->root = xstrdup(root);
    scratch_put(root, "run/systemd/system", NULL);
    assert_true((size_t) snprintf(un.sun_path, sizeof(un.sun_path), "%s/bus", root) < sizeof(un.sun_path));
    assert_int_equal(setenv("DBUS_SYSTEM_BUS_ADDRESS", address, true), 0);

    m->listen_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(m->listen_fd, (struct sockaddr *) &un, sizeof(un)), 0);
    assert_int_equal(listen(m->listen_fd, 8), 0);
    assert_int_equal(pthread_create(&m->thread, NULL, serve, m), 0);
    return m;
}

void mock_systemd_free(MockSystemd *m) {
    m->quitting = true;
    pthread_join(m->thread, NULL);

    VECTOR_FOREACH(bus, m->peers)
        sd_bus_close_unref(*bus);
    closep(&m->listen_fd);
    strings_clear(&m->properties);
    strings_clear(&m->history);
    free(m->peers.items);
    free(m->root);
    free(m);
}
