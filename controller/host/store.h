/* The two stores, which are /run/huddle and /var/lib/huddle, and the lock that gives them a single writer. */
#pragma once

#include "engine/host.h"

/* These keep the contracts of HostCalls. A name must be one path component and must not start with a dot, or the result
 * is -EINVAL. Only saving creates a store's directory. */
int store_save(const char *root, Store store, const char *name, const char *text);
int store_load(const char *root, Store store, const char *name, char **ret);
int store_list(const char *root, Store store, Strings *ret);

/* Returns a descriptor that holds the lock until it is closed, or -EBUSY. */
int store_lock(const char *root, char **ret_error);
