#include <stdarg.h>

#include "base/vector.h"
#include "client/term/table.h"

#define GAP 2U
#define NARROWEST_NAME 16U
#define NARROWEST_PROSE 24U

typedef struct Cell {
    char *text;
    size_t width;
    Color color;
} Cell;

struct Table {
    const Column *columns;
    size_t n_columns;
    VECTOR(Cell) cells;
};

Table *table_new(const Column *columns, size_t n_columns) {
    Table *t = xcalloc(1, sizeof(*t));

    *t = (Table){ .columns = columns, .n_columns = n_columns };
    for (size_t i = 0; columns[0].title && i < n_columns; i++)
        table_add_glyphs(t, COLOR_BOLD, columns[i].title);
    return t;
}

void table_free(Table *t) {
    if (!t)
        return;
    VECTOR_FOREACH(cell, t->cells)
        free(cell->text);
    free(t->cells.items);
    free(t);
}

void table_add_glyphs(Table *t, Color color, const char *glyphs) {
    size_t width = 0;

    for (const char *p = glyphs; *p; p++)
        width += (*p & 0xC0) != 0x80;
    VECTOR_PUSH(t->cells, (Cell){ .text = xstrdup(glyphs), .width = width, .color = color });
}

void table_add(Table *t, Color color, const char *format, ...) {
    _cleanup_free_ char *raw = NULL, *text = NULL;
    va_list args;

    va_start(args, format);
    raw = xvasprintf(format, args);
    va_end(args);

    text = text_escape(raw);
    table_add_glyphs(t, color, text);
}

static size_t narrowest(const Column *column, size_t width) {
    if (column->fit == FIT_KEEP || column->fit == FIT_OPTIONAL)
        return width;
    return MIN(width, column->fit == FIT_WRAP ? NARROWEST_PROSE : NARROWEST_NAME);
}

static size_t total_width(const Table *t, const size_t *widths, bool narrowed) {
    size_t total = 0;

    for (size_t i = 0; i < t->n_columns; i++)
        if (widths[i] > 0)
            total += (total > 0 ? GAP : 0) + (narrowed ? narrowest(&t->columns[i], widths[i]) : widths[i]);
    return total;
}

/* A column that is left out gets the width 0. */
static void choose_widths(const Table *t, size_t limit, size_t *widths) {
    for (size_t i = 0; i < t->cells.n; i++)
        widths[i % t->n_columns] = MAX(widths[i % t->n_columns], t->cells.items[i].width);

    for (size_t i = t->n_columns; i-- > 0 && total_width(t, widths, true) > limit;)
        if (t->columns[i].fit == FIT_OPTIONAL)
            widths[i] = 0;

    while (total_width(t, widths, false) > limit) {
        size_t *widest = NULL;

        for (size_t i = 0; i < t->n_columns; i++)
            if (widths[i] > narrowest(&t->columns[i], widths[i]) && (!widest || widths[i] > *widest))
                widest = &widths[i];
        if (!widest)
            return;
        (*widest)--;
    }
}

/* Names tend to differ at their ends, so the middle is cut out. */
static char *cut(const char *text, size_t width) {
    size_t tail = (width - 3) / 2;

    return xasprintf("%.*s...%s", (int) (width - 3 - tail), text, text + strlen(text) - tail);
}

static void print_row(const Table *t, const Output *out, const Cell *cells, const size_t *widths) {
    size_t cursor = 0, start = 0;

    for (size_t i = 0; i<t->n_columns; start += widths[i]> 0 ? widths[i] + GAP : 0, i++) {
        const Column *column = &t->columns[i];
        bool overlong = cells[i].width > widths[i];
        _cleanup_free_ char *shortened = NULL;
        size_t width = cells[i].width, at;

        if (widths[i] == 0 || width == 0)
            continue;
        if (overlong && column->fit == FIT_CUT) {
            shortened = cut(cells[i].text, widths[i]);
            width = widths[i];
        }

        at = column->right && !overlong ? start + widths[i] - width : start;
        if (cursor > 0 && cursor >= at) {
            fputc('\n', out->file);
            cursor = 0;
        }
        fprintf(out->file, "%*s", (int) (at - cursor), "");
        if (overlong && column->fit == FIT_WRAP) {
            output_wrap(out, (unsigned) at, cells[i].text);
            return;
        }
        output_colored(out, cells[i].color, shortened ? shortened : cells[i].text);
        cursor = at + width;
    }
    fputc('\n', out->file);
}

void table_print(const Table *t, const Output *out) {
    _cleanup_free_ size_t *widths = xcalloc(t->n_columns, sizeof(*widths));

    assert(t->n_columns > 0 && t->cells.n % t->n_columns == 0);
    choose_widths(t, out->columns, widths);
    for (size_t i = 0; i < t->cells.n; i += t->n_columns)
        print_row(t, out, &t->cells.items[i], widths);
}
