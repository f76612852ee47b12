/* The drop-in through which systemd remembers a runtime AllowedCPUs= or AllowedMemoryNodes=; see CpusetState. */
#pragma once

#include "engine/operation.h"

extern const char *const override_properties[N_RESOURCES];

/* Gives NULL if there is none. */
int override_read(int root_fd, const char *unit, Resource resource, char **ret);

bool override_is_stamped(const char *text);

/* Marks the override as Huddle's, if it gives exactly `value`. Any other is the administrator's, and stays so. */
int override_stamp(int root_fd, const char *unit, Resource resource, hwloc_const_bitmap_t value);

/* Makes a stamped override give `value`, behind systemd's back. Returns whether there was one. */
int override_rewrite(int root_fd, const char *unit, Resource resource, hwloc_const_bitmap_t value);

/* Replaces a stamped override with `text`, or with NULL removes it. Leaves any other alone, and makes none where there
 * is none: the administrator has overwritten or reverted ours, or it has ended with its transient unit. */
int override_put(int root_fd, const char *unit, Resource resource, const char *text);

/* What a reload would make the property, if the override held `text`, or with NULL did not exist. `fragment` and
 * `drop_ins` are the unit's FragmentPath and DropInPaths. */
int override_declared(int root_fd, const char *unit, Resource resource, const char *fragment, const Strings *drop_ins,
                      const char *text, hwloc_bitmap_t *ret);
