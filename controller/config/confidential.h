/* Anybody may ask the daemon why it skips a group, so an error must not quote a file that some user cannot read. */
#pragma once

#include "base/macro.h"

/* Whether some user may be unable to read the file, by its permissions or those of a directory above it. In doubt, as
 * with an access control list, the answer is yes. This blocks. */
bool file_is_confidential(const char *path);

/* Logs *error, unless it has lately done so, and replaces it with `summary` and a sentence on where to find the rest.
 * Safe from any thread. */
void error_withhold(char **error, const char *summary);
