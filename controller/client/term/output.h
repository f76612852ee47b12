/* Text for people and JSON for programs. Render into an Output, so that a test can supply a stream of its own. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

#define OUTPUT_COLUMNS 80U

typedef enum Color {
    COLOR_NONE,
    COLOR_BOLD,
    COLOR_DIM,
    COLOR_GREEN,
    COLOR_YELLOW,
    COLOR_RED,
    COLOR_CYAN,
    N_COLORS,
} Color;

typedef struct Output {
    FILE *file;
    unsigned columns; /* the width to wrap to */
    bool color;       /* escape sequences may be used */
} Output;

/* Whether a descriptor is a terminal that understands escape sequences. */
bool terminal_is_capable(int fd);

/* Standard output as it is, for text that appears over time. */
Output output_stdout(void);

/* Flushes standard output and waits for the pager. Logs a write error, however early, so verbs need check none. */
int output_close(void);

/* The whole of a verb's --json output. Does not page. */
void output_json(FILE *file, const json_t *document);

/* Prints text as it is, in a colour if the output has any. */
void output_colored(const Output *out, Color color, const char *text);

/* A blank line and a line in bold. */
void output_heading(const Output *out, const char *text);

/* Finishes a line that has reached column `indent`, and wraps to that column. Only a list that no line could hold is
 * broken within a word. Text is text_escape()d but for its newlines. */
void output_wrap(const Output *out, unsigned indent, const char *text);

/* As output_wrap(), but starts a line of its own. */
void output_paragraph(const Output *out, unsigned indent, const char *format, ...) _printf_(3, 4);

/* These give "-" for a figure that is unknown. */
ShortText format_figure(double value);  /* "0.004", "0.25", "12.3", "250" */
ShortText format_percent(double share); /* "0.4%", "25%" */
ShortText format_gain(double share);    /* "+25%", "-1.2%" */

/* "42.0 CPU seconds", or with an uncertainty above 0 "3.5 +/- 0.4 CPU hours". */
ShortText format_cpu_time(double sec, double uncertainty_sec);

/* Adds a full stop if there is none. The caller frees it. */
char *format_sentence(const char *clause);

/* Members of a document: "" for a string that is null or missing, and NaN for such a number. */
const char *field_text(const json_t *object, const char *key);
double field_figure(const json_t *object, const char *key);
