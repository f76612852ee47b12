#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <strings.h>

#include "host/counters/events.h"

const char *const event_keys[N_EVENTS] = {
    [EVENT_INSTRUCTIONS] = "Instructions", [EVENT_CYCLES] = "Cycles",      [EVENT_REMOTE_RFO] = "RemoteRFO",
    [EVENT_REMOTE_READ] = "RemoteRead",    [EVENT_LOCAL] = "LocalSharing",
};

const char *const event_names[N_EVENTS] = {
    [EVENT_INSTRUCTIONS] = "instructions", [EVENT_CYCLES] = "cycles",       [EVENT_REMOTE_RFO] = "remote_rfo",
    [EVENT_REMOTE_READ] = "remote_read",   [EVENT_LOCAL] = "local_sharing",
};

/* libpfm's tables take 3 MB once they are relocated, and are needed only while the events are chosen. */
static struct {
    void *handle;
    typeof(pfm_initialize) *initialize;
    typeof(pfm_get_os_event_encoding) *encode;
    typeof(pfm_strerror) *describe;
    typeof(pfm_terminate) *terminate;
} pfm;

static int load_libpfm(char **ret_error) {
    if (pfm.handle)
        return 0;

    pfm.handle = dlopen("libpfm.so.4", RTLD_NOW);
    if (!pfm.handle)
        return error_set(ret_error, -ENOENT, "%s; install libpfm, or give a raw code", dlerror());

    pfm.initialize = dlsym(pfm.handle, "pfm_initialize");
    pfm.encode = dlsym(pfm.handle, "pfm_get_os_event_encoding");
    pfm.describe = dlsym(pfm.handle, "pfm_strerror");
    pfm.terminate = dlsym(pfm.handle, "pfm_terminate");
    return 0;
}

void events_unload(void) {
    if (!pfm.handle)
        return;

    pfm.terminate();
    (void) dlclose(TAKE_PTR(pfm.handle));
}

static struct perf_event_attr make_attr(uint32_t type, uint64_t config, uint64_t config1) {
    /* No exclude_ bit is set. libpfm's default would leave out guest mode, which is all that a virtual machine does. */
    return (struct perf_event_attr){
        .type = type, .size = sizeof(struct perf_event_attr), .config = config, .config1 = config1
    };
}

static int encode_name(const char *name, struct perf_event_attr *ret, char **ret_error) {
    struct perf_event_attr attr = { 0 };
    pfm_perf_encode_arg_t arg = { .attr = &attr, .size = sizeof(arg) };
    int r;

    /* These two must work where libpfm does not. */
    if (strcasecmp(name, "instructions") == 0) {
        *ret = make_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0);
        return 0;
    }
    if (strcasecmp(name, "cycles") == 0) {
        *ret = make_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0);
        return 0;
    }

    r = load_libpfm(ret_error);
    if (r < 0)
        return r;

    r = pfm.initialize();
    if (r == PFM_SUCCESS)
        r = pfm.encode(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &arg);
    if (r != PFM_SUCCESS)
        return error_set(ret_error, -ENOENT,
                         "libpfm cannot encode \"%s\" for this CPU (%s); a raw code needs no libpfm", name,
                         pfm.describe(r));
    if (attr.exclude_user || attr.exclude_kernel)
        return error_set(ret_error, -EINVAL, "\"%s\" leaves out user or kernel mode, and all events must count in both",
                         name);

    *ret = make_attr(attr.type, attr.config, attr.config1);
    return 0;
}

int event_encode(const char *spec, struct perf_event_attr *ret, char **ret_error) {
    _cleanup_(event_spec_clear) EventSpec s = { 0 };
    _cleanup_free_ char *ignored = NULL;
    struct perf_event_attr named = { 0 };
    int r;

    r = event_spec_parse(spec, &s, ret_error);
    if (r < 0)
        return r;
    if (s.name && !s.has_code)
        return encode_name(s.name, ret, ret_error);

    /* libpfm also knows the kernel's number for the PMU, but some of its encodings are wrong. Its result is therefore
     * used only if that agrees with the code. */
    if (s.name && encode_name(s.name, &named, &ignored) == 0 && named.config == s.config && named.config1 == s.config1)
        *ret = named;
    else
        *ret = make_attr(PERF_TYPE_RAW, s.config, s.config1);
    return 0;
}
