/* The tables that settings.def gives, and the indices of their rows. No index is ever stored. */
#pragma once

#include "config/metric.h"
#include "policies/settings.h"

typedef enum Setting {
#define SETTING(id, ...) SETTING_##id,
#define LIMIT(...)
#define HOST_OPTION(...)
#include "config/settings.def"
    N_SETTINGS,
} Setting;

enum {
#define SETTING(...)
#define LIMIT(id, ...) LIMIT_##id,
#define HOST_OPTION(...)
#include "config/settings.def"
    N_LIMITS,
};

enum {
#define SETTING(...)
#define LIMIT(...)
#define HOST_OPTION(id, ...) HOST_OPTION_##id,
#include "config/settings.def"
    N_HOST_OPTIONS,
};

static_assert(N_SETTINGS <= 32, "sets of settings, such as Member.annotated, are the bits of a uint32_t");

/* The Option for a row of settings.def, less its ID. */
#define SETTINGS_ROW(owner, section, key, type, member, ...) \
    { section, key, &(type), OPTION_FIELD(owner, member), .stored = __VA_ARGS__ },

extern const OptionTable settings_table; /* over Settings; its sections are "Group" and "Thresholds" */
extern const OptionTable limits_table;   /* over Limits; its section is "Controller" */

Settings settings_default(void);
Limits limits_default(void);

void setting_copy(Settings *to, const Settings *from, Setting row);
