/* org.freedesktop.LogControl1, through which `systemctl service-log-level` and `service-log-target` work. */
#pragma once

#include <systemd/sd-bus.h>

int log_control_add(sd_bus *bus);
