#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

char *text_escape(const char *raw) {
    char *text = xcalloc(strlen(raw) + 1, 4), *out = text;

    for (const unsigned char *p = (const unsigned char *) raw; *p; p++)
        if (*p >= ' ' && *p <= '~')
            *out++ = (char) *p;
        else
            out += sprintf(out, "\\x%02x", *p);
    return text;
}

ShortText format_duration(uint64_t usec) {
    static const struct {
        const char *name;
        uint64_t usec;
    } units[] = {
        { "d", USEC_PER_DAY }, { "h", USEC_PER_HOUR },  { "min", USEC_PER_MINUTE },
        { "s", USEC_PER_SEC }, { "ms", USEC_PER_MSEC }, { "us", 1 },
    };
    ShortText out = { "0s" };
    size_t used = 0;

    ARRAY_FOREACH(unit, units) {
        if (usec < unit->usec)
            continue;
        used += (size_t) snprintf(out.text + used, sizeof(out.text) - used, "%s%" PRIu64 "%s", used > 0 ? " " : "",
                                  usec / unit->usec, unit->name);
        usec %= unit->usec;
    }
    return out;
}

ShortText format_bytes(uint64_t bytes) {
    const char *unit = "BKMGTPE";
    uint64_t scale = 1;
    ShortText out;

    for (; bytes / scale >= KIB; scale *= KIB)
        unit++;
    snprintf(out.text, sizeof(out.text), "%.*f%c", bytes % scale == 0 ? 0 : 1, (double) bytes / (double) scale, *unit);
    return out;
}

int name_lookup(const char *const *names, size_t n, const char *name) {
    for (size_t i = 0; name && i < n; i++)
        if (streq_ptr(names[i], name))
            return (int) i;
    return -EINVAL;
}

uint64_t hash_text(uint64_t hash, const char *text) {
    /* The NUL counts too, so that "ab", "c" and "a", "bc" differ. */
    do
        hash = (hash ^ (unsigned char) *text) * UINT64_C(1099511628211);
    while (*text++);
    return hash;
}

char *text_encode_path(const char *path) {
    char *name = xcalloc(strlen(path) + 1, 3), *out = name;

    *out++ = '/';
    for (const unsigned char *p = (const unsigned char *) path; *p; p++)
        if (*p >= ' ' && *p <= '~' && *p != '%')
            *out++ = (char) *p;
        else
            out += sprintf(out, "%%%02x", *p);
    return name;
}

char *shell_quote(const char *name) {
    char *quoted, *out;
    bool plain = true;

    for (const char *p = name; *p; p++)
        plain = plain && (isalnum((unsigned char) *p) || strchr("@:./_-", *p));
    if (plain)
        return xstrdup(name);

    out = quoted = xcalloc(strlen(name) + 1, 4);
    *out++ = '\'';
    for (const char *p = name; *p; p++)
        out += *p == '\'' ? sprintf(out, "'\\''") : sprintf(out, "%c", *p);
    *out = '\'';
    return quoted;
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *) bytes)[i]) * UINT64_C(1099511628211);
    return hash;
}
