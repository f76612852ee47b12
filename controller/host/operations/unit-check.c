#include <inttypes.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/unit-name.h"
#include "host/cgroup/cpuset.h"
#include "host/operations/delegation.h"
#include "host/operations/unit-check.h"

#define UNSET UINT64_MAX /* also "infinity" and "max" */

/* How the text of a cgroup's file compares with the value of its property. */
typedef enum Scale {
    SCALE_COUNT,
    SCALE_BYTES,  /* the kernel rounds down to pages */
    SCALE_WEIGHT, /* 100 if unset */
    SCALE_QUOTA,  /* the file has "QUOTA PERIOD", and the property microseconds per second */
} Scale;

typedef struct Limit {
    const char *file, *property;
    Scale scale;
    const char *legacy;     /* the property for cgroup v1, which applies while `property` is unset */
    uint64_t legacy_normal; /* the value of `legacy` that equals a weight of 100 */
    const char *inherited;  /* the property of a slice that gives its members a default */
} Limit;

static const Limit limits[] = {
    { "cpu.max", "CPUQuotaPerSecUSec", .scale = SCALE_QUOTA },
    { "cpu.weight", "CPUWeight", SCALE_WEIGHT, "CPUShares", .legacy_normal = 1024 },
    { "memory.max", "MemoryMax", SCALE_BYTES, .legacy = "MemoryLimit" },
    { "memory.high", "MemoryHigh", .scale = SCALE_BYTES },
    { "memory.low", "MemoryLow", SCALE_BYTES, .inherited = "DefaultMemoryLow" },
    { "memory.min", "MemoryMin", SCALE_BYTES, .inherited = "DefaultMemoryMin" },
    { "memory.swap.max", "MemorySwapMax", .scale = SCALE_BYTES },
    { "memory.zswap.max", "MemoryZSwapMax", .scale = SCALE_BYTES },
    { "pids.max", "TasksMax", .scale = SCALE_COUNT },
    { "io.weight", "IOWeight", SCALE_WEIGHT, "BlockIOWeight", .legacy_normal = 500 },
};

/* One unit under examination. */
typedef struct Check {
    const Lane *lane;
    const char *cgroup, *unit;
    char **obstacle, **error;
} Check;

static int get(const Check *c, const char *name, PropertyType type, void *value) {
    return systemd_get(c->lane->systemd, c->unit, &(Property){ name, type, value, false }, 1, c->error);
}

static int would_reset(const Check *c, const char *file) {
    *c->obstacle = xasprintf("%s of %s was written behind systemd's back, and switching on the cpuset controller "
                             "would reset it; set the limit with 'systemctl set-property' instead",
                             file, c->unit);
    return 0;
}

static bool limit_matches(Scale scale, const char *text, uint64_t property) {
    const char *number = startswith(text, "default ") ? strchr(text, ' ') + 1 : text;
    uint64_t value = startswith(number, "max") ? UNSET : strtoull(number, NULL, 10);
    const char *period = strchr(text, ' ');

    if (scale == SCALE_WEIGHT) /* 0 is "idle", for which systemd writes no weight */
        return property == 0 || value == (property == UNSET ? 100 : property);
    if (value == UNSET || property == UNSET)
        return value == property;
    if (scale == SCALE_QUOTA && period)
        return value == MAX(property * strtoull(period, NULL, 10) / USEC_PER_SEC, USEC_PER_MSEC);
    if (scale == SCALE_BYTES)
        return value == property - property % (uint64_t) sysconf(_SC_PAGESIZE);
    return value == property;
}

/* Whether a slice above has a default that explains the file. */
static int default_matches(const Check *c, const Limit *limit, const char *text) {
    _cleanup_free_ char *parent = cgroup_parent(c->cgroup);
    Check above = *c;
    uint64_t value = 0;
    int r;

    if (!parent)
        return false;

    above.cgroup = parent;
    above.unit = cgroup_unit_name(parent);
    r = get(&above, limit->inherited, PROPERTY_NUMBER, &value);
    if (r < 0)
        return r;
    return value > 0 ? limit_matches(limit->scale, text, value) : default_matches(&above, limit, text);
}

/* Whether systemd itself has written a file that differs from its property, because of a default or a legacy
 * setting. */
static int limit_explained(const Check *c, const Limit *limit, const char *text, uint64_t property) {
    uint64_t legacy = UNSET;
    int r;

    if (limit->inherited && property == 0)
        return default_matches(c, limit, text);
    if (!limit->legacy || property != UNSET)
        return false;

    r = get(c, limit->legacy, PROPERTY_NUMBER, &legacy);
    if (r < 0)
        return r;
    if (limit->legacy_normal > 0 && legacy != UNSET)
        legacy = CLAMP(legacy * 100 / limit->legacy_normal, 1, 10000);
    return limit_matches(limit->scale, text, legacy);
}

static int check_limits(const Check *c) {
    /* No property has this value, so it marks those that this version of systemd lacks. systemd leaves their files
     * alone. */
    const uint64_t unknown = UNSET - 1;
    _cleanup_(strings_clear) Strings texts = { 0 };
    const Limit *present[ELEMENTSOF(limits)];
    Property properties[ELEMENTSOF(limits)];
    uint64_t values[ELEMENTSOF(limits)];
    size_t n = 0;
    int r;

    ARRAY_FOREACH(limit, limits) {
        char *text = cpuset_attribute(c->lane->root_fd, c->cgroup, limit->file);

        if (!text)
            continue;
        VECTOR_PUSH(texts, text);
        present[n] = limit;
        values[n] = unknown;
        properties[n] = (Property){ limit->property, PROPERTY_NUMBER, &values[n], false };
        n++;
    }

    r = n > 0 ? systemd_get(c->lane->systemd, c->unit, properties, n, c->error) : 0;
    if (r < 0)
        return r;

    for (size_t i = 0; i < n; i++) {
        if (values[i] == unknown || limit_matches(present[i]->scale, texts.items[i], values[i]))
            continue;

        r = limit_explained(c, present[i], texts.items[i], values[i]);
        if (r <= 0)
            return r < 0 ? r : would_reset(c, present[i]->file);
    }
    return 0;
}

/* systemd rewrites only the devices that the unit names, so other lines of io.max survive. */
static int check_io_max(const Check *c) {
    static const struct {
        const char *key, *property;
    } keys[] = {
        { "rbps", "IOReadBandwidthMax" },
        { "wbps", "IOWriteBandwidthMax" },
        { "riops", "IOReadIOPSMax" },
        { "wiops", "IOWriteIOPSMax" },
    };
    _cleanup_free_ char *text = cpuset_attribute(c->lane->root_fd, c->cgroup, "io.max");
    bool named = false, differs = false;

    if (!text || !*text)
        return 0;

    ARRAY_FOREACH(k, keys) {
        Numbers numbers = { 0 };
        int r = get(c, k->property, PROPERTY_LIMITS, &numbers);

        named |= numbers.n > 0;
        for (const char *p = text; (p = strstr(p, k->key)); p++) {
            uint64_t value = strtoull(p + strlen(k->key) + 1, NULL, 10); /* 0 for "max" */
            bool known = value == 0;

            VECTOR_FOREACH(number, numbers)
                known |= *number == value;
            differs |= !known;
        }
        free(numbers.items);
        if (r < 0)
            return r;
    }
    return named && differs ? would_reset(c, "io.max") : 0;
}

static int check_oom_group(const Check *c) {
    _cleanup_free_ char *text = cpuset_attribute(c->lane->root_fd, c->cgroup, "memory.oom.group"), *policy = NULL;
    int r;

    if (!streq_ptr(text, "1"))
        return 0;

    r = get(c, "OOMPolicy", PROPERTY_STRING, &policy);
    return r < 0 || streq_ptr(policy, "kill") ? r : would_reset(c, "memory.oom.group");
}

static void check_cpuset(const Check *c, Resource resource, hwloc_const_bitmap_t property) {
    _cleanup_bitmap_ hwloc_bitmap_t file = cpuset_file(c->lane->root_fd, c->cgroup, resource);
    _cleanup_bitmap_ hwloc_bitmap_t inherited = cpuset_inherited(c->lane->root_fd, c->cgroup, resource);
    _cleanup_free_ char *list = bitmap_format(file);

    /* A file that allows all of the parent's set is what remains of any cpuset that was lifted. */
    if (*c->obstacle || hwloc_bitmap_iszero(file) || bitmap_equal(file, property) ||
        hwloc_bitmap_isincluded(inherited, file))
        return;

    *c->obstacle = xasprintf("another program has set cpuset.%s of %s to %s, behind systemd's back; let only one "
                             "program place it, or use AllowedCPUs=",
                             resource_names[resource], c->unit, list);
}

static int check_settings(const Check *c) {
    _cleanup_bitmap_ hwloc_bitmap_t cpus = NULL, mems = NULL;
    _cleanup_(strings_clear) Strings disabled = { 0 };
    const Property properties[] = {
        { resource_properties[RESOURCE_CPUS], PROPERTY_BITMAP, &cpus, false },
        { resource_properties[RESOURCE_MEMS], PROPERTY_BITMAP, &mems, false },
        { "DisableControllers", PROPERTY_STRINGS, &disabled, false },
    };
    int r;

    r = systemd_get(c->lane->systemd, c->unit, properties, ELEMENTSOF(properties), c->error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(controller, disabled)
        if (streq(*controller, "cpuset"))
            string_replace(c->obstacle, xasprintf("%s has DisableControllers=cpuset; remove that setting", c->unit));
    if (!streq(c->cgroup, "/")) {
        check_cpuset(c, RESOURCE_CPUS, cpus);
        check_cpuset(c, RESOURCE_MEMS, mems);
    }
    return 0;
}

int unit_check_slice(const Lane *lane, const char *cgroup, char **ret_obstacle, char **ret_error) {
    static int (*const checks[])(const Check *c) = { check_settings, check_limits, check_io_max, check_oom_group };
    const Check c = { lane, cgroup, cgroup_unit_name(cgroup), ret_obstacle, ret_error };
    /* The root has limits only in a container, and systemd leaves those to the container's manager. */
    size_t n = streq(cgroup, "/") ? 1 : ELEMENTSOF(checks);
    int r = 0;

    for (size_t i = 0; r >= 0 && !*ret_obstacle && i < n; i++)
        r = checks[i](&c);
    return r;
}

/* Checks each slice above a cgroup that has yet to pass the controller on. */
static int check_slices_above(const Lane *lane, const char *cgroup, char **ret_obstacle, char **ret_error) {
    _cleanup_free_ char *slice = cgroup_parent(cgroup);
    int r;

    if (!slice || cpuset_listed(lane->root_fd, slice, "cgroup.subtree_control"))
        return 0;

    r = unit_check_slice(lane, slice, ret_obstacle, ret_error);
    return r < 0 || *ret_obstacle ? r : check_slices_above(lane, slice, ret_obstacle, ret_error);
}

int unit_check(const Lane *lane, const Target *target, char **ret_obstacle, char **ret_error) {
    int r = check_settings(&(Check){ lane, target->cgroup, target->unit, ret_obstacle, ret_error });

    return r < 0 || *ret_obstacle ? r : check_slices_above(lane, target->cgroup, ret_obstacle, ret_error);
}

int perform_read_unit(const Lane *lane, Operation *op) {
    const Property properties[] = {
        { resource_properties[RESOURCE_CPUS], PROPERTY_BITMAP, &op->properties[RESOURCE_CPUS], false },
        { resource_properties[RESOURCE_MEMS], PROPERTY_BITMAP, &op->properties[RESOURCE_MEMS], false },
    };

    return systemd_get(lane->systemd, op->target.unit, properties, ELEMENTSOF(properties), &op->error);
}
