#include <ctype.h>
#include <strings.h>

#include "config/window-spec.h"
#include "policies/window.h"

static const char *const day_names[] = { "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday" };

static void skip_blanks(const char **p) {
    *p += strspn(*p, " \t");
}

/* Each of these moves *p past what it has read, and past any blanks after that. */

static bool take(const char **p, const char *word) {
    if (strncasecmp(*p, word, strlen(word)) != 0)
        return false;
    *p += strlen(word);
    skip_blanks(p);
    return true;
}

static int take_day(const char **p) {
    ARRAY_FOREACH(name, day_names) {
        const char brief[] = { (*name)[0], (*name)[1], (*name)[2], '\0' };

        if (take(p, *name) || take(p, brief))
            return (int) (name - day_names);
    }
    return -EINVAL;
}

static int take_days(const char **p) {
    int days = 0;

    do {
        int first = take_day(p), last = take(p, "..") || take(p, "-") ? take_day(p) : first;

        if (first < 0 || last < 0)
            return -EINVAL;
        for (; first != last; first = (first + 1) % 7)
            days |= 1 << first;
        days |= 1 << last;
    } while (take(p, ","));
    return days;
}

static int take_time(const char **p) {
    char *end;
    unsigned long hour = strtoul(*p, &end, 10), minute;

    if (!isdigit((unsigned char) **p) || end[0] != ':' || strspn(end + 1, "0123456789") != 2)
        return -EINVAL;
    minute = strtoul(end + 1, &end, 10);
    *p = end;
    skip_blanks(p);
    return hour <= 24 && minute < 60 && 60 * hour + minute <= MINUTES_PER_DAY ? (int) (60 * hour + minute) : -EINVAL;
}

static bool take_span(const char **p, WindowSpan *ret) {
    bool has_days = isalpha((unsigned char) **p);
    int days = has_days ? take_days(p) : (int) WINDOW_EVERY_DAY, start = 0, end = MINUTES_PER_DAY;

    if (!has_days || **p != '\0') {
        start = take_time(p);
        end = take(p, "-") || take(p, "..") ? take_time(p) : -EINVAL;
    }
    *ret = (WindowSpan){ (uint8_t) days, (uint16_t) start, (uint16_t) end };
    return days > 0 && start >= 0 && end >= 0 && start != end && start != MINUTES_PER_DAY;
}

static int parse_window(_unused_ const Option *option, const char *text, void *field, char **ret_error) {
    Window window = { 0 };
    const char *p = text;

    for (size_t n = 0; *p != '\0'; n++) {
        if (n == WINDOW_SPANS)
            return error_set(ret_error, -ERANGE, "\"%.32s...\" has more than %u spans of time.", text, WINDOW_SPANS);
        if (!take_span(&p, &window.spans[n]))
            return error_set(
                ret_error, -EINVAL,
                "\"%.64s\" is not a window. Write it like \"09:00-17:00\" or \"Mon..Fri 22:00-06:00, Sat,Sun\".", text);
        (void) take(&p, ",");
    }
    *(Window *) field = window;
    return 0;
}

static char *print_days(unsigned days) {
    char *text = xstrdup("");

    for (unsigned first = 0, last; days != WINDOW_EVERY_DAY && first < 7; first = last + 1) {
        for (last = first; (days >> last & 3) == 3;)
            last++;
        if (days & (1U << first))
            string_replace(&text, xasprintf("%s%s%.3s%s%.3s", text, *text != '\0' ? "," : "", day_names[first],
                                            last > first ? ".." : "", last > first ? day_names[last] : ""));
    }
    return text;
}

static char *print_window(_unused_ const Option *option, const void *field) {
    const Window *window = field;
    char *text = xstrdup("");

    ARRAY_FOREACH(s, window->spans) {
        _cleanup_free_ char *days = print_days(s->days);

        if (s->days != 0)
            string_replace(&text,
                           xasprintf("%s%s%s%s%02d:%02d-%02d:%02d", text, *text != '\0' ? ", " : "", days,
                                     *days != '\0' ? " " : "", s->start / 60, s->start % 60, s->end / 60, s->end % 60));
    }
    return text;
}

const OptionType type_window = { .size = sizeof(Window), .parse = parse_window, .format = print_window };
