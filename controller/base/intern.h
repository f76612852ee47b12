/* Strings that last as long as the process, so that plain structures can hold text that is long and seldom set. */
#pragma once

/* The one copy of `text`, or NULL if that is empty. Any thread may call this. Nothing is ever freed, so it is only for
 * text that an administrator wrote. */
const char *intern(const char *text);
