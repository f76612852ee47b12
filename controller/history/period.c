#include <time.h>

#include "config/reader.h"
#include "config/value.h"
#include "history/period.h"

ShortText format_clock(uint64_t usec, const char *format) {
    time_t sec = (time_t) (usec / USEC_PER_SEC);
    ShortText out = { "" };
    struct tm tm;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (localtime_r(&sec, &tm))
        (void) strftime(out.text, sizeof(out.text), format, &tm);
#pragma GCC diagnostic pop
    return out;
}

/* If `text` starts with that format, takes it into *tm and returns the rest. Otherwise returns `text`. */
static const char *take(const char *text, const char *format, struct tm *tm) {
    struct tm parsed = *tm;
    const char *rest = strptime(text, format, &parsed);

    if (!rest)
        return text;
    *tm = parsed;
    return rest;
}

static const char *take_date(const char *text, struct tm *tm) {
    if (strncasecmp(text, "today", strlen("today")) == 0)
        return text + strlen("today");
    if (strncasecmp(text, "yesterday", strlen("yesterday")) != 0)
        return take(text, "%Y-%m-%d", tm);

    tm->tm_mday--;
    (void) timegm(tm);
    return text + strlen("yesterday");
}

/* -1 if the text is no date and no time of day. */
static time_t parse_calendar(const char *text, time_t now) {
    const char *rest, *clock;
    struct tm tm, checked;

    if (!localtime_r(&now, &tm))
        return -1;
    tm.tm_hour = tm.tm_min = tm.tm_sec = 0;

    rest = take_date(text, &tm);
    clock = rest + (rest != text && *rest == 'T');
    rest = take(clock, " %H:%M", &tm);
    if (rest != clock)
        rest = take(rest, ":%S", &tm);
    checked = tm;
    if (rest == text || timegm(&checked) < 0 || checked.tm_mday != tm.tm_mday)
        return -1;

    rest += strspn(rest, " ");
    tm.tm_isdst = -1;
    if (*rest == '\0')
        return mktime(&tm);
    if (strcaseeq(rest, "UTC"))
        return timegm(&tm);
    return *take(rest, "%z", &tm) == '\0' ? timegm(&checked) - tm.tm_gmtoff : -1;
}

int period_parse_time(const char *text, uint64_t now_usec, uint64_t *ret, char **ret_error) {
    uint64_t usec = 0;
    time_t sec;
    int r;

    if (*text == '-' || *text == '@' || endswith(text, " ago")) {
        bool ago = endswith(text, " ago");
        _cleanup_free_ char *span = allocated(ago ? strndup(text, strlen(text) - strlen(" ago")) : strdup(text + 1));

        r = value_parse_duration(span, &usec, ret_error);
        if (r >= 0)
            *ret = *text == '@' ? usec : now_usec - MIN(usec, now_usec);
        return r;
    }
    if (strcaseeq(text, "now")) {
        *ret = now_usec;
        return 0;
    }

    sec = parse_calendar(text, (time_t) (now_usec / USEC_PER_SEC));
    if (sec < 0)
        return error_set(ret_error, -EINVAL,
                         "\"%.64s\" is not a time. Write it like -12h, yesterday, 22:00 or \"2026-03-01 22:00\".",
                         text);
    *ret = (uint64_t) sec * USEC_PER_SEC;
    return 0;
}
