#include <sys/socket.h>
#include <sys/un.h>

#include "base/fileio.h"
#include "host/systemd/systemd.h"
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

static int set_property(MockSystemd *m, sd_bus_message *call) {
    _cleanup_free_ char *list = NULL, *path = NULL, *text = NULL;
    _cleanup_bitmap_ hwloc_bitmap_t set = bitmap_new();
    const char *unit, *property;
    const uint8_t *bytes;
    size_t size;
    int runtime;

    if (sd_bus_message_read(call, "sb", &unit, &runtime) < 0 || !runtime ||
        sd_bus_message_enter_container(call, 'a', "(sv)") < 0 || sd_bus_message_enter_container(call, 'r', "sv") < 0 ||
        sd_bus_message_read(call, "s", &property) < 0 || sd_bus_message_enter_container(call, 'v', "ay") < 0 ||
        sd_bus_message_read_array(call, 'y', (const void **) &bytes, &size) < 0)
        return -EINVAL;
    if (lookup(m, unit, "Gone"))
        return sd_bus_reply_method_errorf(call, "org.freedesktop.systemd1.NoSuchUnit", "Unit %s not found.", unit);
    if (lookup(m, unit, "Denied"))
        return sd_bus_reply_method_errorf(call, SD_BUS_ERROR_ACCESS_DENIED, "Access denied");

    for (unsigned id = 0; id < 8 * size; id++)
        if (bytes[id / 8] & (1U << (id % 8)))
            hwloc_bitmap_set(set, id);
    list = bitmap_format(set);
    VECTOR_PUSH(m->properties, xasprintf("%s %s ay %s", unit, property, list));

    path = xasprintf("run/systemd/%s/%s.d/50-%s.conf", lookup(m, unit, "Transient") ? "transient" : "system.control",
                     unit, property);
    text = xasprintf("# Do not edit.\n[%s]\n%s=%s\n", systemd_unit_section(unit), property, list);
    scratch_put(m->root, path, text);

    string_replace(&m->due[0], xstrdup(unit));
    string_replace(&m->due[1], xstrdup(property));
    string_replace(&m->due[2], TAKE_PTR(list));
    return sd_bus_reply_method_return(call, "");
}

static int get_unit(const MockSystemd *m, sd_bus_message *call) {
    const char *unit;

    if (sd_bus_message_read(call, "s", &unit) < 0)
        return -EINVAL;
    if (lookup(m, unit, "Unloaded"))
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
    if (sd_bus_message_is_method_call(call, NULL, "SetUnitProperties"))
        return set_property(m, call);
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
            while (sd_bus_process(*bus, NULL) > 0) {
                if (m->due[0] && m->realise) {
                    (void) usleep(20 * USEC_PER_MSEC); /* so that a client which does not wait sees the old state */
                    m->realise(m->root, m->due[0], m->due[1], m->due[2]);
                }
                string_replace(&m->due[0], NULL);
            }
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
    ARRAY_FOREACH(text, m->due)
        free(*text);
    closep(&m->listen_fd);
    strings_clear(&m->properties);
    free(m->peers.items);
    free(m->root);
    free(m);
}
