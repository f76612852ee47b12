#include <ctype.h>
#include <math.h>

#include "base/json.h"
#include "base/text.h"

json_t *json_text(const char *raw) {
    _cleanup_free_ char *text = raw ? text_escape(raw) : NULL;

    return text ? json_string(text) : json_null();
}

json_t *json_bytes(const char *raw) {
    _cleanup_free_ char *text = NULL;
    char *out;

    if (!raw)
        return json_null();

    out = text = xcalloc(strlen(raw) + 1, 3);
    for (const unsigned char *p = (const unsigned char *) raw; *p; p++)
        if (*p >= ' ' && *p <= '~' && *p != '%')
            *out++ = (char) *p;
        else
            out += sprintf(out, "%%%02X", *p);
    return json_string(text);
}

int json_to_bytes(const json_t *value, char **ret) {
    _cleanup_free_ char *raw = xstrdup(json_string_value(value));
    char *out = raw;

    if (!raw) {
        *ret = NULL;
        return !value || json_is_null(value) ? 0 : -EINVAL;
    }

    for (const char *p = raw; *p; p++, out++) {
        *out = *p;
        if (*p != '%')
            continue;
        if (!isxdigit((unsigned char) p[1]) || !isxdigit((unsigned char) p[2]))
            return -EINVAL;
        *out = (char) strtoul((const char[]){ p[1], p[2], '\0' }, NULL, 16);
        if (*out == '\0')
            return -EINVAL;
        p += 2;
    }

    *out = '\0';
    *ret = TAKE_PTR(raw);
    return 0;
}

json_t *json_figure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

double json_to_figure(const json_t *value) {
    return json_is_number(value) ? json_number_value(value) : (double) NAN;
}

json_t *json_bitmap(hwloc_const_bitmap_t set) {
    _cleanup_free_ char *text = bitmap_format(set);

    return set ? json_string(text) : json_null();
}

int json_to_bitmap(const json_t *value, hwloc_bitmap_t *ret) {
    if (json_is_string(value))
        return bitmap_parse(json_string_value(value), ret);

    *ret = NULL;
    return !value || json_is_null(value) ? 0 : -EINVAL;
}
