/* Globs over cgroup paths. "*", "?" and "[...]" stay within one component, and a component "**" stands for any number
 * of them. A backslash is an ordinary character, so that a pasted unit name matches itself.
 *
 * A glob that starts with a runtime's prefix, such as "docker:web-*", matches names of instances instead. */
#pragma once

#include "base/macro.h"

/* Checks a glob, and drops doubled and trailing slashes. */
int glob_parse(const char *text, char **ret, char **ret_error);

/* A glob that matches only this name of an instance. The caller frees it. */
char *glob_escape(const char *name);

/* `glob` is a result of glob_parse(), and `path` is the path of a cgroup or the name of an instance. */
bool glob_matches(const char *glob, const char *path);

/* Whether the glob could match a descendant of `path`. */
bool glob_reaches_below(const char *glob, const char *path);
