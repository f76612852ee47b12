#pragma once

/* The path of one of Huddle's auxiliary programs: in the build tree when run from there, or else where it is installed.
 * The caller frees it. */
char *libexec_path(const char *program);
