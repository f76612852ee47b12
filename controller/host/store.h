/* The shelves, as directories, and the lock that gives them one writer. */
#pragma once

#include "engine/host.h"

/* These keep the contracts of HostCalls. A name is one path component and does not start with a dot, or else -EINVAL.
 * Only saving makes a shelf's directory. */
int store_save(const char *root, Store store, const char *name, const char *text);
int store_load(const char *root, Store store, const char *name, char **ret);
int store_list(const char *root, Store store, Strings *ret);

/* Returns a descriptor that holds the lock until it is closed, or -EBUSY. */
int store_lock(const char *root, char **ret_error);
