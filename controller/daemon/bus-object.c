/* org.huddle.Huddle1. sd-bus refuses a method to all but root unless it is marked unprivileged. */

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/bus-api.h"
#include "daemon/bus.h"

#define _cleanup_message_ _cleanup_(sd_bus_message_unrefp)

int bus_refuse_while_stopping(sd_bus_error *error) {
    return sd_bus_error_set(error, HUDDLE_ERROR_STOPPING, "huddled is stopping.");
}

int bus_read_name(const Bus *bus, sd_bus_message *call, const char **ret, sd_bus_error *error) {
    _cleanup_free_ char *ambiguity = NULL;
    int r;

    r = sd_bus_message_read(call, "s", ret);
    if (r < 0)
        return r;

    ambiguity = **ret != '\0' ? engine_ambiguity(bus->manager->engine, *ret) : NULL;
    return ambiguity ? sd_bus_error_set(error, HUDDLE_ERROR_AMBIGUOUS_NAME, ambiguity) : 0;
}

static int reply_with_status(sd_bus_message *call, Manager *m, const char *name, sd_bus_error *error) {
    _cleanup_json_ json_t *status = NULL;
    _cleanup_free_ char *text = NULL;

    if (m->stopping)
        return bus_refuse_while_stopping(error);

    status = manager_status(m, name);
    text = allocated(json_dumps(status, JSON_COMPACT));
    return sd_bus_reply_method_return(call, "s", text);
}

static int method_get_status(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    const Bus *bus = userdata;

    return reply_with_status(call, bus->manager, NULL, error);
}

static int method_describe_group(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    const Bus *bus = userdata;
    const char *name;
    int r;

    r = bus_read_name(bus, call, &name, error);
    if (r < 0)
        return r;
    return reply_with_status(call, bus->manager, name, error);
}

static const char *text_of(const json_t *group, const char *key) {
    return json_string_value(json_object_get(group, key)) ?: "";
}

static int method_list_groups(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    _cleanup_message_ sd_bus_message *reply = NULL;
    _cleanup_json_ json_t *status = NULL;
    const Bus *bus = userdata;
    const json_t *group;
    size_t i;
    int r;

    if (bus->manager->stopping)
        return bus_refuse_while_stopping(error);

    r = sd_bus_message_new_method_return(call, &reply);
    if (r < 0)
        return r;

    r = sd_bus_message_open_container(reply, 'a', "(ssssssdd)");
    if (r < 0)
        return r;

    status = engine_status(bus->manager->engine, NULL);
    json_array_foreach(json_object_get(status, "groups"), i, group) {
        r = sd_bus_message_append(reply, "(ssssssdd)", text_of(group, "name"), text_of(group, "cgroup"),
                                  text_of(group, "state"), text_of(group, "reason"), text_of(group, "cpus"),
                                  text_of(group, "mems"), json_to_figure(json_object_get(group, "remote_pki")),
                                  json_to_figure(json_object_get(group, "sharing_pki")));
        if (r < 0)
            return r;
    }

    r = sd_bus_message_close_container(reply);
    if (r < 0)
        return r;
    return sd_bus_send(NULL, reply, NULL);
}

static int method_reload(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;

    if (bus->manager->stopping)
        return bus_refuse_while_stopping(error);

    VECTOR_PUSH(bus->reloads, (PendingReload){ .call = sd_bus_message_ref(call),
                                               .serial = reloader_request(bus->manager->reloader) });
    return 1;
}

/* `error` is NULL for success. */
static void answer_reload(Bus *bus, size_t i, const sd_bus_error *error) {
    _cleanup_message_ sd_bus_message *call = bus->reloads.items[i].call;

    VECTOR_REMOVE(bus->reloads, i);
    (void) (error ? sd_bus_reply_method_error(call, error) : sd_bus_reply_method_return(call, NULL));
}

void bus_reload_ended(Bus *bus, uint64_t serial, const char *error) {
    /* The error may quote a file, and the bus takes only UTF-8. */
    _cleanup_free_ char *printable = error ? text_escape(error) : NULL;

    for (size_t i = bus->reloads.n; i-- > 0;) {
        if (bus->reloads.items[i].serial != serial)
            continue;
        if (error)
            answer_reload(bus, i, &SD_BUS_ERROR_MAKE_CONST(HUDDLE_ERROR_BAD_CONFIGURATION, printable));
        else
            bus->reloads.items[i].loaded = true;
    }
    bus_answer_pending(bus);
}

void bus_answer_pending(Bus *bus) {
    for (size_t i = bus->reloads.n; i-- > 0;)
        if (bus->manager->stopping)
            answer_reload(bus, i, &SD_BUS_ERROR_MAKE_CONST(HUDDLE_ERROR_STOPPING, "huddled is stopping."));
        else if (bus->reloads.items[i].loaded && !manager_discovering(bus->manager))
            answer_reload(bus, i, NULL);

    bus_answer_holds(bus);
}

static int method_record(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    int fd, r;

    if (bus->manager->stopping)
        return bus_refuse_while_stopping(error);

    r = sd_bus_message_read(call, "h", &fd);
    if (r < 0)
        return r;

    r = manager_record(bus->manager, fd);
    if (r == -EBADFD)
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS, "Expected the writing end of a pipe, or a socket.");
    if (r == -EUSERS)
        return sd_bus_error_set(error, SD_BUS_ERROR_LIMITS_EXCEEDED,
                                "Too many recordings are running. Stop another 'huddlectl record' first.");
    if (r < 0)
        return r;
    return sd_bus_reply_method_return(call, NULL);
}

static int method_revise(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    bool retry = sd_bus_message_is_method_call(call, NULL, HUDDLE_METHOD_RETRY) > 0;
    const Bus *bus = userdata;
    const char *name;
    int r;

    if (bus->manager->stopping)
        return bus_refuse_while_stopping(error);

    r = bus_read_name(bus, call, &name, error);
    if (r < 0)
        return r;

    r = engine_revise(bus->manager->engine, *name ? name : NULL, retry ? REVISION_RETRY : REVISION_FORGET,
                      clock_usec(CLOCK_MONOTONIC));
    manager_wake(bus->manager);
    if (r < 0)
        return sd_bus_error_setf(error, HUDDLE_ERROR_NO_SUCH_GROUP, "Huddle manages no group named %s.", name);
    if (r > 0)
        log_info("%s %s, on request.", retry ? "Bringing forward the next trial of" : "Forgetting the verdicts of",
                 *name ? name : "all groups");
    return sd_bus_reply_method_return(call, "u", (uint32_t) r);
}

static int get_version(_unused_ sd_bus *bus, _unused_ const char *path, _unused_ const char *interface,
                       _unused_ const char *property, sd_bus_message *reply, _unused_ void *userdata,
                       _unused_ sd_bus_error *error) {
    return sd_bus_message_append(reply, "s", PACKAGE_VERSION);
}

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_PROPERTY(HUDDLE_PROPERTY_VERSION, "s", get_version, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_METHOD_WITH_ARGS(HUDDLE_METHOD_GET_STATUS, SD_BUS_NO_ARGS, SD_BUS_RESULT("s", json), method_get_status,
                            SD_BUS_VTABLE_UNPRIVILEGED),
    SD_BUS_METHOD_WITH_ARGS(HUDDLE_METHOD_DESCRIBE_GROUP, SD_BUS_ARGS("s", name), SD_BUS_RESULT("s", json),
                            method_describe_group, SD_BUS_VTABLE_UNPRIVILEGED),
    SD_BUS_METHOD_WITH_ARGS(HUDDLE_METHOD_LIST_GROUPS, SD_BUS_NO_ARGS, SD_BUS_RESULT("a(ssssssdd)", groups),
                            method_list_groups, SD_BUS_VTABLE_UNPRIVILEGED),
    SD_BUS_METHOD(HUDDLE_METHOD_RELOAD, NULL, NULL, method_reload, 0),
    SD_BUS_METHOD_WITH_ARGS(HUDDLE_METHOD_RELEASE, SD_BUS_ARGS("s", name, "t", usec), SD_BUS_NO_RESULT,
                            bus_method_release, 0),
    SD_BUS_METHOD_WITH_ARGS(HUDDLE_METHOD_RESUME, SD_BUS_ARGS("s", name), SD_BUS_NO_RESULT, bus_method_resume, 0),
    SD_BUS_METHOD_WITH_ARGS(HUDDLE_METHOD_RETRY, SD_BUS_ARGS("s", name), SD_BUS_RESULT("u", groups), method_revise, 0),
    SD_BUS_METHOD_WITH_ARGS(HUDDLE_METHOD_FORGET, SD_BUS_ARGS("s", name), SD_BUS_RESULT("u", groups), method_revise, 0),
    SD_BUS_METHOD_WITH_ARGS(HUDDLE_METHOD_RECORD, SD_BUS_ARGS("h", fd), SD_BUS_NO_RESULT, method_record, 0),
    SD_BUS_SIGNAL_WITH_ARGS(HUDDLE_SIGNAL_GROUP_CHANGED,
                            SD_BUS_ARGS("s", name, "s", state, "s", cpus, "s", mems, "s", message), 0),
    SD_BUS_VTABLE_END,
};

int bus_add_object(Bus *bus) {
    return sd_bus_add_object_vtable(bus->connection, NULL, HUDDLE_BUS_PATH, HUDDLE_BUS_INTERFACE, vtable, bus);
}

void bus_emit_change(Bus *bus, const Change *change) {
    _cleanup_free_ char *name = text_escape(change->name), *message = text_escape(change->message);
    int r;

    if (!bus->connection)
        return;

    r = sd_bus_emit_signal(bus->connection, HUDDLE_BUS_PATH, HUDDLE_BUS_INTERFACE, HUDDLE_SIGNAL_GROUP_CHANGED, "sssss",
                           name, state_names[change->state], change->cpus, change->mems, message);
    if (r < 0)
        (void) log_debug_errno(r, "Cannot send the signal " HUDDLE_SIGNAL_GROUP_CHANGED " for %s, ignoring: %m", name);
}
