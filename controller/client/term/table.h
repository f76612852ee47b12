/* Tables that fit the output's width. */
#pragma once

#include "client/term/output.h"

/* What becomes of a column when the table is too wide. Optional ones go only if narrowing the others is not enough. */
typedef enum Fit {
    FIT_KEEP,
    FIT_OPTIONAL, /* left out, the last one first */
    FIT_NAME,     /* narrowed; a longer value stays whole, and its row goes on in the next line */
    FIT_CUT,      /* narrowed; a longer value loses its middle */
    FIT_WRAP,     /* narrowed and wrapped; for the last column only */
} Fit;

typedef struct Column {
    const char *title; /* in capitals. A table whose first title is NULL has no header. */
    Fit fit;
    bool right; /* aligned to the right, as figures are */
} Column;

typedef struct Table Table;

/* `columns` must outlive the table. */
Table *table_new(const Column *columns, size_t n_columns);
void table_free(Table *t);
DEFINE_CLEANUP(Table *, table_free)

/* Adds the next cell, row by row. Its text is text_escape()d. */
void table_add(Table *t, Color color, const char *format, ...) _printf_(3, 4);

/* Adds a cell without escaping, for UTF-8 constants in which every character is one column wide. */
void table_add_glyphs(Table *t, Color color, const char *glyphs);

void table_print(const Table *t, const Output *out);
