/* A group's settings come in layers, each of which sets some keys and remembers where it did. */
#pragma once

#include "base/json.h"
#include "config/reader.h"
#include "config/settings-table.h"

/* A zeroed layer sets nothing. One that starts from settings_default() is called complete: it has a value for every
 * key, and other layers can be applied to it. */
typedef struct Layer {
    Settings settings;             /* only the keys that have an origin count, unless the layer is complete */
    char *origins[N_SETTINGS];     /* usually "FILE:LINE"; NULL for a key that this layer does not set */
    bool confidential[N_SETTINGS]; /* the origin is a file that not every user may read */
} Layer;

void layer_clear(Layer *layer);

/* Sets the entry's key, which must belong to `section` unless that is NULL. An empty value unsets the key. */
int layer_assign(Layer *layer, const char *section, const Entry *entry, char **ret_error);

/* Copies what `upper` sets. */
void layer_apply(Layer *layer, const Layer *upper);

/* Fails if keys of a complete layer contradict each other, and names the origins of both. If either is
 * confidential, the message says no more than that, and the rest is logged. */
int layer_check(const Layer *layer, char **ret_error);

/* {"DwellSec": {"value": "1min", "origin": "FILE:LINE" or "default"}, ...} for a complete layer. If it
 * fails layer_check(), its confidential settings are left out, as they are from the message. */
json_t *layer_to_json(const Layer *layer);

/* One such {"value", "origin"} object. */
json_t *setting_to_json(const Option *option, const void *object, const char *origin);
