/* Huddle's values in JSON. The constructors return a new reference, for json_pack()'s "o". */
#pragma once

#include <jansson.h>

#include "base/bitmap.h"

/* jansson defines json_decrefp(). */
#define _cleanup_json_ _cleanup_(json_decrefp)

/* A string for people to read, passed through text_escape(). null for NULL. */
json_t *json_text(const char *raw);

/* A string that can be read back exactly: '%' and every byte that is not printable ASCII become %NN. null for NULL. */
json_t *json_bytes(const char *raw);

/* Decodes what json_bytes() wrote. Gives NULL for null or a missing value, and -EINVAL for anything that json_bytes()
 * cannot write. */
int json_to_bytes(const json_t *value, char **ret);

/* A number, or null for one that is unknown (NaN) or infinite. */
json_t *json_figure(double value);

/* NaN unless the value is a number. */
double json_to_figure(const json_t *value);

/* A list such as "0-3,8". null for NULL. */
json_t *json_bitmap(hwloc_const_bitmap_t set);

/* Gives NULL for null or a missing value, and -EINVAL for anything but a list. */
int json_to_bitmap(const json_t *value, hwloc_bitmap_t *ret);
