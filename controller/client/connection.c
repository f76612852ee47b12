#include <stdarg.h>

#include "base/text.h"
#include "base/unit-name.h"
#include "client/connection.h"

int connection_open(sd_bus **ret) {
    int r = sd_bus_open_system(ret);

    if (r == -ENOENT || r == -ECONNREFUSED)
        return log_error_errno(ERROR_NO_DAEMON,
                               "Cannot reach huddled: the system bus is not running. See 'systemctl status dbus'.");
    if (r < 0)
        return log_error_errno(r, "Cannot connect to the system bus: %m");
    return 0;
}

int connection_log_error(const sd_bus_error *error, int r) {
    if (sd_bus_error_has_names(error, SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER))
        return log_error_errno(ERROR_NO_DAEMON, "huddled is not running. Start it with 'systemctl start huddled'.");
    if (sd_bus_error_has_names(error, SD_BUS_ERROR_ACCESS_DENIED, SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED))
        return log_error_errno(r, "Access to huddled was denied. Run this command as root.");
    if (sd_bus_error_has_names(error, SD_BUS_ERROR_NO_REPLY, SD_BUS_ERROR_TIMEOUT))
        return log_error_errno(r, "huddled did not answer. See 'journalctl -u huddled'.");
    if (sd_bus_error_has_name(error, SD_BUS_ERROR_UNKNOWN_METHOD))
        return log_error_errno(r, "The running huddled is too old for this command. Run 'systemctl restart huddled'.");
    if (error->message)
        return log_error_errno(r, "%s", error->message);
    return log_error_errno(r, "Cannot talk to huddled: %m");
}

int connection_call(sd_bus *bus, const char *method, sd_bus_message **ret_reply, const char *types, ...) {
    _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
    va_list args;
    int r;

    va_start(args, types);
    r = sd_bus_call_methodv(bus, HUDDLE_BUS_NAME, HUDDLE_BUS_PATH, HUDDLE_BUS_INTERFACE, method, &error, ret_reply,
                            types, args);
    va_end(args);
    return r < 0 ? connection_log_error(&error, r) : 0;
}

static int get_document(sd_bus *bus, const char *method, const char *argument, json_t **ret) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    _cleanup_json_ json_t *document = NULL;
    const char *text;
    int r;

    r = connection_call(bus, method, &reply, argument ? "s" : "", argument);
    if (r < 0)
        return r;

    if (sd_bus_message_read(reply, "s", &text) > 0)
        document = json_loads(text, 0, NULL);
    if (!json_is_array(json_object_get(document, "groups")))
        return log_error_errno(
            -EBADMSG, "Cannot understand huddled's answer. If Huddle was upgraded, run 'systemctl restart huddled'.");

    *ret = TAKE_PTR(document);
    return 0;
}

int connection_get_status(sd_bus *bus, json_t **ret) {
    return get_document(bus, HUDDLE_METHOD_GET_STATUS, NULL, ret);
}

char *connection_encode_name(const char *name) {
    _cleanup_free_ char *printed = text_escape(name);

    return name[0] == '/' && !streq(printed, name) ? text_encode_path(name) : TAKE_PTR(printed);
}

int connection_describe_group(sd_bus *bus, const char *name, json_t **ret) {
    _cleanup_free_ char *encoded = connection_encode_name(name), *unit = unit_name_complete(encoded);
    _cleanup_json_ json_t *document = NULL;
    int r;

    r = get_document(bus, HUDDLE_METHOD_DESCRIBE_GROUP, encoded, &document);
    if (r < 0)
        return r;
    if (json_array_size(json_object_get(document, "groups")) == 0 && !streq(unit, encoded))
        return get_document(bus, HUDDLE_METHOD_DESCRIBE_GROUP, unit, ret);

    *ret = TAKE_PTR(document);
    return 0;
}

static bool is_unknown_name(const sd_bus_error *error) {
    return sd_bus_error_has_names(error, HUDDLE_ERROR_NO_SUCH_GROUP, HUDDLE_ERROR_NOT_HELD);
}

int connection_call_for_group(sd_bus *bus, const char *argument, GroupCall call, void *userdata, char **ret_name) {
    _cleanup_(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
    _cleanup_free_ char *name = connection_encode_name(argument), *unit = unit_name_complete(name);
    int r;

    r = call(bus, name, userdata, &error);
    if (is_unknown_name(&error) && !streq(unit, name)) {
        sd_bus_error_free(&error);
        string_replace(&name, TAKE_PTR(unit));
        r = call(bus, name, userdata, &error);
    }
    if (is_unknown_name(&error))
        return log_error_errno(-ENOENT, "%s See 'huddlectl status'.", error.message);
    if (r < 0)
        return connection_log_error(&error, r);

    *ret_name = TAKE_PTR(name);
    return 0;
}
