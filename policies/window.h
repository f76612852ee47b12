/* Hours of the week, as TrialWindow= gives them. */
#pragma once

#include "base/macro.h"

#define MINUTES_PER_DAY 1440U
#define WINDOW_SPANS 8U
#define WINDOW_EVERY_DAY 0x7fU

typedef struct WindowSpan {
    uint8_t days;        /* a bit for each day on which it begins, Monday lowest; 0 if the span is unused */
    uint16_t start, end; /* minutes since midnight; an end that is not after the start lies in the next day */
} WindowSpan;

/* A zeroed window is always open. */
typedef struct Window {
    WindowSpan spans[WINDOW_SPANS];
} Window;

static inline bool window_is_set(const Window *w) {
    return w->spans[0].days != 0;
}

/* `day` is 0 for Monday. */
static inline bool window_is_open(const Window *w, unsigned day, unsigned minute) {
    ARRAY_FOREACH(s, w->spans) {
        bool overnight = s->end <= s->start;

        if ((s->days & (1U << day)) && minute >= s->start && (overnight || minute < s->end))
            return true;
        if ((s->days & (1U << ((day + 6) % 7))) && overnight && minute < s->end)
            return true;
    }
    return !window_is_set(w);
}
