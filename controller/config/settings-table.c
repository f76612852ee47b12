#include "config/settings-table.h"
#include "config/window-spec.h"

static const Option settings_options[N_SETTINGS] = {
#define SETTING(id, ...) SETTINGS_ROW(Settings, __VA_ARGS__)
#define LIMIT(...)
#define HOST_OPTION(...)
#include "config/settings.def"
};

static const Option limits_options[N_LIMITS] = {
#define SETTING(...)
#define LIMIT(id, ...) SETTINGS_ROW(Limits, __VA_ARGS__)
#define HOST_OPTION(...)
#include "config/settings.def"
};

const OptionTable settings_table = { settings_options, N_SETTINGS };
const OptionTable limits_table = { limits_options, N_LIMITS };

Settings settings_default(void) {
    Settings settings = { 0 };

    option_defaults(&settings_table, &settings);
    settings.by_expected_gain = true;
    return settings;
}

Limits limits_default(void) {
    Limits limits = { 0 };

    option_defaults(&limits_table, &limits);
    return limits;
}

void setting_copy(Settings *to, const Settings *from, Setting row) {
    const Option *o = &settings_table.options[row];

    memcpy((char *) to + o->offset, (const char *) from + o->offset, o->size);
    if (row == SETTING_CONSOLIDATE_ABOVE)
        to->by_expected_gain = from->by_expected_gain;
}
