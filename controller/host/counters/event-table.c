#include <fnmatch.h>

#include "config/option.h"
#include "config/reader.h"
#include "host/counters/event-table.h"
#include "host/counters/events.h"

static const char *const boundary_names[] = { [DOMAIN_SOCKET] = "socket", [DOMAIN_NODE] = "node", [DOMAIN_L3] = "l3" };

static const Option options[] = {
    { "Set", "Match", &type_string, OPTION_FIELD(EventSet, match) },
    { "Set", "Counts", &type_string, OPTION_FIELD(EventSet, counts) },
    { "Set", "Instructions", &type_string, OPTION_FIELD(EventSet, specs[EVENT_INSTRUCTIONS]),
      .fallback = "instructions" },
    { "Set", "Cycles", &type_string, OPTION_FIELD(EventSet, specs[EVENT_CYCLES]), .fallback = "cycles" },
    { "Set", "RemoteRFO", &type_string, OPTION_FIELD(EventSet, specs[EVENT_REMOTE_RFO]) },
    { "Set", "RemoteRead", &type_string, OPTION_FIELD(EventSet, specs[EVENT_REMOTE_READ]) },
    { "Set", "LocalSharing", &type_string, OPTION_FIELD(EventSet, specs[EVENT_LOCAL]) },
    { "Set", "Exact", &type_boolean, OPTION_FIELD(EventSet, exact), .fallback = "no" },
    { "Set", "Boundary", &type_enum, OPTION_FIELD(EventSet, boundary), OPTION_NAMES(boundary_names),
      .fallback = "socket" },
    { "Set", "FollowsMemory", &type_boolean, OPTION_FIELD(EventSet, follows_memory), .fallback = "no" },
    { "Set", "NeedsRemoteHome", &type_boolean, OPTION_FIELD(EventSet, needs_remote_home), .fallback = "no" },
    { "Set", "EventCycles", &type_decimal, OPTION_FIELD(EventSet, event_cycles), .fallback = "275", .min = "1" },
    { "Set", "ConsolidateAbove", &type_decimal, OPTION_FIELD(EventSet, consolidate_above), .fallback = "0.25",
      .min = "0", .max = "1000" },
    { "Set", "ReleaseBelow", &type_decimal, OPTION_FIELD(EventSet, release_below), .fallback = "0.05", .min = "0" },
};
static const OptionTable option_table = { options, ELEMENTSOF(options) };

const char *event_table_path(void) {
    const char *path = secure_getenv("HUDDLE_EVENT_TABLE");

    return path && *path ? path : PKGDATADIR "/events.ini";
}

EventSet event_set_default(void) {
    EventSet set = { 0 };

    option_defaults(&option_table, &set);
    return set;
}

void event_set_clear(EventSet *set) {
    option_clear(&option_table, set);
    free(set->name);
}

void event_table_clear(EventTable *table) {
    VECTOR_FOREACH(set, *table)
        event_set_clear(set);
    free(table->items);
    *table = (EventTable){ 0 };
}

bool event_set_matches(const EventSet *set, const char *identity) {
    _cleanup_free_ char *globs = xstrdup(set->match);
    char *state = NULL;

    for (char *glob = strtok_r(globs, " \t", &state); glob; glob = strtok_r(NULL, " \t", &state))
        if (fnmatch(glob, identity, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static int on_entry(const Entry *entry, void *userdata, char **ret_error) {
    EventTable *table = userdata;
    const char *name = section_argument(entry->section, "Set");
    int r;

    if (!name || !*name)
        return error_set(ret_error, -EINVAL, "expected a section such as [Set Skylake-SP], not [%s]", entry->section);
    if (!entry->key) {
        VECTOR_PUSH(*table, event_set_default())->name = xstrdup(name);
        return 0;
    }

    r = option_assign(&option_table, NULL, entry->key, entry->value, &table->items[table->n - 1], ret_error);
    if (r < 0)
        return r;

    for (Event e = 0; e < N_EVENTS; e++)
        if (strcaseeq(entry->key, event_keys[e]) && *entry->value)
            return event_spec_check(entry->value, ret_error);
    return 0;
}

static const char *set_fault(const EventSet *set) {
    if (!set->match)
        return "has no Match=";
    if (!set->specs[EVENT_REMOTE_RFO] && !set->specs[EVENT_REMOTE_READ])
        return "has neither RemoteRFO= nor RemoteRead=";
    if (set->exact && !set->specs[EVENT_REMOTE_RFO])
        return "has Exact=yes without RemoteRFO=";
    if (set->release_below >= set->consolidate_above)
        return "needs a ReleaseBelow= below its ConsolidateAbove=";
    return NULL;
}

int event_table_load(const char *path, EventTable *ret, char **ret_error) {
    _cleanup_(event_table_clear) EventTable table = { 0 };
    int r;

    r = reader_parse_file(path, on_entry, &table, ret_error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(set, table)
        if (set_fault(set))
            return error_set(ret_error, -EINVAL, "%s: [Set %s] %s", path, set->name, set_fault(set));

    *ret = table;
    table = (EventTable){ 0 };
    return 0;
}
