/* A stretch of wall-clock time, as --since and --until give it. */
#pragma once

#include "base/text.h"

typedef struct Period {
    uint64_t since_usec, until_usec;
} Period;

/* Reads a time as journalctl does: "-12h", "12h ago", "now", "today", "yesterday", "2026-03-01 22:00", "22:00" or
 * "@1772402400". A date or a time of day is local unless "UTC", "Z" or an offset follows. */
int period_parse_time(const char *text, uint64_t now_usec, uint64_t *ret, char **ret_error);

/* A time as local time, by strftime(). */
ShortText format_clock(uint64_t usec, const char *format);
