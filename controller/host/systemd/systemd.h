/* A blocking client of the system's service manager, for use on a worker and by one thread at a time.
 *
 * The client has a bus connection of its own, made at the first call. While the bus restarts or systemd re-executes, a
 * call is tried again for some seconds. A failure leaves a clause, such as "systemd refused: ...", in *ret_error. */
#pragma once

#include <systemd/sd-bus.h>

#include "base/bitmap.h"
#include "base/vector.h"

typedef struct Systemd Systemd;

Systemd *systemd_new(void);
void systemd_free(Systemd *s);
DEFINE_CLEANUP(Systemd *, systemd_free)

/* From any thread: makes the call under way, and all later ones, fail soon with -ECANCELED. */
void systemd_cancel(Systemd *s);

/* Whether systemd manages the host under that root directory. */
bool systemd_is_running(int root_fd);

typedef VECTOR(uint64_t) Numbers;

typedef enum PropertyType {
    PROPERTY_STRING,  /* char *, to be freed */
    PROPERTY_STRINGS, /* Strings, which is appended to */
    PROPERTY_BOOL,    /* bool */
    PROPERTY_NUMBER,  /* uint64_t */
    PROPERTY_BITMAP,  /* hwloc_bitmap_t, to be freed */
    PROPERTY_LIMITS,  /* Numbers, which is appended to: the values of a list such as IOReadIOPSMax= */
} PropertyType;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that of the tables which fill it. */
typedef struct Property {
    const char *name;
    PropertyType type;
    void *value;  /* points at a variable of the C type that `type` names */
    bool generic; /* the property belongs to the Unit interface, not to Service, Slice or the like */
} Property;

/* Reads up to 32 properties of a unit in one round trip, loading the unit if need be. If this version of systemd lacks
 * a property, its variable is left unchanged. After a failure some variables may have been filled. */
int systemd_get(Systemd *s, const char *unit, const Property *properties, size_t n, char **ret_error);

/* The files of a unit in the order in which a reload would read them: its fragment, if it has one, then its drop-ins.
 * Some may have been deleted since. Empty for a unit that does not exist. */
int systemd_unit_files(Systemd *s, const char *unit, Strings *ret, char **ret_error);

/* Sorts DropInPaths into that order, and drops the masked ones. `systemctl set-property` merely appends to the list. */
void systemd_sort_drop_ins(Strings *paths);

/* Queues the start of a transient slice with AllowedMemoryNodes=. If `child` is not NULL, the slice gets Wants= for the
 * slice of that name, which needs no file. -EEXIST if systemd already has a unit called `name`. */
int systemd_start_slice(Systemd *s, const char *name, const char *description, hwloc_const_bitmap_t nodes,
                        const char *child, char **ret_error);

/* Returns once systemd has applied to the cgroups what earlier calls have changed. */
int systemd_flush(Systemd *s, char **ret_error);

/* Calls any method of org.freedesktop.systemd1.Manager that is safe to repeat. `types` and what follows are as for
 * sd_bus_message_append(). `ret_reply` may be NULL; otherwise drop the reply before the next call, on the same
 * thread. */
int systemd_call(Systemd *s, const char *method, sd_bus_message **ret_reply, char **ret_error, const char *types, ...);
