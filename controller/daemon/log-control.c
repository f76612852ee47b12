#include "daemon/log-control.h"
#include "base/log.h"
#include "base/text.h"

static const char *const level_names[] = { "emerg", "alert", "crit", "err", "warning", "notice", "info", "debug" };

static int get_property(_unused_ sd_bus *bus, _unused_ const char *path, _unused_ const char *interface,
                        const char *property, sd_bus_message *reply, _unused_ void *userdata,
                        _unused_ sd_bus_error *error) {
    if (streq(property, "LogLevel"))
        return sd_bus_message_append(reply, "s", level_names[log_get_level()]);
    if (streq(property, "LogTarget"))
        return sd_bus_message_append(reply, "s", log_get_journal() ? "journal" : "console");
    return sd_bus_message_append(reply, "s", program_invocation_short_name);
}

static int set_level(const char *name, sd_bus_error *error) {
    int level = name_lookup(level_names, ELEMENTSOF(level_names), name);

    if (name[0] >= '0' && name[0] <= '0' + LOG_DEBUG && name[1] == '\0')
        level = name[0] - '0';
    if (level < 0)
        return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
                                 "Expected emerg, alert, crit, err, warning, notice, info or debug, not '%s'.", name);
    log_set_level(level);
    return 0;
}

static int set_target(const char *name, sd_bus_error *error) {
    if (!streq(name, "journal") && !streq(name, "console"))
        return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS, "Expected journal or console, not '%s'.", name);
    log_set_journal(streq(name, "journal"));
    return 0;
}

static int set_property(_unused_ sd_bus *bus, _unused_ const char *path, _unused_ const char *interface,
                        const char *property, sd_bus_message *value, _unused_ void *userdata, sd_bus_error *error) {
    const char *name;
    int r;

    r = sd_bus_message_read(value, "s", &name);
    if (r < 0)
        return r;
    return streq(property, "LogLevel") ? set_level(name, error) : set_target(name, error);
}

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_WRITABLE_PROPERTY("LogLevel", "s", get_property, set_property, 0, 0),
    SD_BUS_WRITABLE_PROPERTY("LogTarget", "s", get_property, set_property, 0, 0),
    SD_BUS_PROPERTY("SyslogIdentifier", "s", get_property, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_VTABLE_END,
};

int log_control_add(sd_bus *bus) {
    return sd_bus_add_object_vtable(bus, NULL, "/org/freedesktop/LogControl1", "org.freedesktop.LogControl1", vtable,
                                    NULL);
}
