#include <ctype.h>
#include <perfmon/pfmlib_perf_event.h>
#include <strings.h>

#include "host/counters/events.h"

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"

const char *const event_keys[N_EVENTS] = {
    [EVENT_INSTRUCTIONS] = "Instructions", [EVENT_CYCLES] = "Cycles",      [EVENT_REMOTE_RFO] = "RemoteRFO",
    [EVENT_REMOTE_READ] = "RemoteRead",    [EVENT_LOCAL] = "LocalSharing",
};

const char *const event_names[N_EVENTS] = {
    [EVENT_INSTRUCTIONS] = "instructions", [EVENT_CYCLES] = "cycles",       [EVENT_REMOTE_RFO] = "remote_rfo",
    [EVENT_REMOTE_READ] = "remote_read",   [EVENT_LOCAL] = "local_sharing",
};

/* A name, a code or both. */
typedef struct Spelling {
    char *name;
    bool has_code;
    uint64_t config, config1;
} Spelling;

static void spelling_clear(Spelling *s) {
    free(s->name);
}

static struct perf_event_attr make_attr(uint32_t type, uint64_t config, uint64_t config1) {
    /* No exclude_ bit is set. libpfm's default would leave out guest mode, which is all that a virtual machine does. */
    return (struct perf_event_attr){
        .type = type, .size = sizeof(struct perf_event_attr), .config = config, .config1 = config1
    };
}

/* Reads "0x4d3", or "r4d3" as perf spells it, and returns what follows. NULL if it is neither. */
static const char *parse_hex(const char *text, uint64_t *ret) {
    const char *digits = text + (tolower((unsigned char) *text) == 'r');
    char *end;

    if (strncasecmp(digits, "0x", 2) == 0)
        digits += 2;
    if (digits == text)
        return NULL;

    errno = 0;
    *ret = strtoull(digits, &end, 16);
    return errno == 0 && end > digits && end == digits + strspn(digits, HEX_DIGITS) ? end : NULL;
}

static bool parse_code(const char *word, Spelling *s) {
    uint64_t config = 0, config1 = 0;
    const char *rest = parse_hex(word, &config);

    if (rest && *rest == ':')
        rest = parse_hex(rest + 1, &config1);
    if (!rest || *rest)
        return false;

    s->has_code = true;
    s->config = config;
    s->config1 = config1;
    return true;
}

static bool is_name(const char *word) {
    for (const char *c = word; *c; c++)
        if (!isalnum((unsigned char) *c) && !strchr("_-.:=", *c))
            return false;
    return isalpha((unsigned char) *word);
}

static int spelling_parse(const char *spec, Spelling *s, char **ret_error) {
    _cleanup_free_ char *copy = xstrdup(spec);
    char *state = NULL, *word = strtok_r(copy, BLANKS, &state);

    if (word && !parse_code(word, s) && is_name(word)) {
        s->name = xstrdup(word);
        word = strtok_r(NULL, BLANKS, &state);
    }
    if (word && parse_code(word, s))
        word = strtok_r(NULL, BLANKS, &state);

    if (word || (!s->name && !s->has_code))
        return error_set(ret_error, -EINVAL,
                         "\"%s\" is not an event: expected a libpfm name, a hexadecimal code such as 0x4d3, or "
                         "config and config1 as in 0x1b7:0x103fc00002",
                         spec);
    return 0;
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

    r = pfm_initialize();
    if (r == PFM_SUCCESS)
        r = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &arg);
    if (r != PFM_SUCCESS)
        return error_set(ret_error, -ENOENT,
                         "libpfm cannot encode \"%s\" for this CPU (%s); a raw code needs no libpfm", name,
                         pfm_strerror(r));
    if (attr.exclude_user || attr.exclude_kernel)
        return error_set(ret_error, -EINVAL, "\"%s\" leaves out user or kernel mode, and all events must count in both",
                         name);

    *ret = make_attr(attr.type, attr.config, attr.config1);
    return 0;
}

int event_encode(const char *spec, struct perf_event_attr *ret, char **ret_error) {
    _cleanup_(spelling_clear) Spelling s = { 0 };
    _cleanup_free_ char *ignored = NULL;
    struct perf_event_attr named = { 0 };
    int r;

    r = spelling_parse(spec, &s, ret_error);
    if (r < 0)
        return r;
    if (s.name && !s.has_code)
        return encode_name(s.name, ret, ret_error);

    /* libpfm also knows the kernel's number for the PMU. But some of its encodings are wrong, so the code decides. */
    if (s.name && encode_name(s.name, &named, &ignored) == 0 && named.config == s.config && named.config1 == s.config1)
        *ret = named;
    else
        *ret = make_attr(PERF_TYPE_RAW, s.config, s.config1);
    return 0;
}

int event_spec_check(const char *spec, char **ret_error) {
    _cleanup_(spelling_clear) Spelling s = { 0 };

    return spelling_parse(spec, &s, ret_error);
}
