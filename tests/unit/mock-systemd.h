/* Just enough of systemd 249, and of the bus in front of it, on a socket in a fixture tree. It serves from a thread,
 * and points $DBUS_SYSTEM_BUS_ADDRESS at itself. Change and read its fields only while no call is under way. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <systemd/sd-bus.h>

#include "base/vector.h"

typedef struct MockSystemd MockSystemd;
typedef void (*MockAction)(MockSystemd *m, const void *argument);

struct MockSystemd {
    /* Lines of "UNIT PROPERTY SIGNATURE VALUE"; the last for a property counts, and any other is unknown. A unit with
     * the property "Unloaded" is not loaded, and one with "Denied" cannot be started or stopped.
     *
     * StartTransientUnit takes a slice. It makes the cgroup, turns cpuset on in each slice above, and adds the slice's
     * ControlGroup, ActiveState and sets. StopUnit removes the cgroup. Both are done when they reply, and send no
     * JobRemoved. GetUnit knows an anchor only between the two. */
    Strings properties;
    atomic_int hang_ups; /* drop the connection at this many of the next calls */
    atomic_bool silent;  /* answer nothing */
    atomic_int calls;
    /* The calls that change something, refused ones too: "Reload", or "METHOD UNIT" such as "StopUnit a.slice". */
    Strings history;
    /* Runs at each Reload before the reply, with NULL as its argument. The unit "systemd" can be "Denied" to refuse. */
    MockAction on_reload;

    _Atomic(MockAction) action;
    const void *argument;
    char *root;
    int listen_fd;
    atomic_bool quitting;
    pthread_t thread;
    VECTOR(sd_bus *) peers;
};

MockSystemd *mock_systemd_new(const char *root);
void mock_systemd_free(MockSystemd *m);
DEFINE_CLEANUP(MockSystemd *, mock_systemd_free)

/* Runs `action` on the mock's thread, where it may use every field and send signals to `peers`, and waits for it. */
void mock_systemd_act(MockSystemd *m, MockAction action, const void *argument);

/* Adds lines to `properties`. */
void mock_systemd_add(MockSystemd *m, const char *lines);
