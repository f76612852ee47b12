#include <math.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/term/output.h"
#include "client/term/pager.h"

/* Longer lines of prose are hard to read, however wide the terminal. */
#define PROSE_COLUMNS_MAX 100U

bool terminal_is_capable(int fd) {
    const char *term = getenv("TERM");

    return isatty(fd) && term && term[0] != '\0' && !streq(term, "dumb");
}

Output output_stdout(void) {
    const char *no_color = getenv("NO_COLOR"), *columns = getenv("COLUMNS");
    Output out = { .file = stdout, .columns = OUTPUT_COLUMNS };
    unsigned long wanted = columns ? strtoul(columns, NULL, 10) : 0;
    struct winsize size;

    out.color = terminal_is_capable(STDOUT_FILENO) && !(no_color && no_color[0] != '\0');
    if (wanted > 0 && wanted <= UINT16_MAX)
        out.columns = (unsigned) wanted;
    else if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        out.columns = size.ws_col;
    return out;
}

int output_close(void) {
    int r = fflush(stdout) != 0 ? -errno : ferror(stdout) ? -EIO : 0;

    /* Leaving the pager before the end is no failure. */
    if (pager_close() || r == 0)
        return 0;
    return log_error_errno(r, "Cannot write to standard output: %m");
}

void output_json(FILE *file, const json_t *document) {
    (void) json_dumpf(document, file, JSON_INDENT(2) | JSON_REAL_PRECISION(15) | JSON_ENCODE_ANY);
    fputc('\n', file);
}

void output_colored(const Output *out, Color color, const char *text) {
    static const char *const codes[N_COLORS] = {
        [COLOR_BOLD] = "1",    [COLOR_DIM] = "2",    [COLOR_GREEN] = "32",
        [COLOR_YELLOW] = "33", [COLOR_RED] = "1;31", [COLOR_CYAN] = "36",
    };

    if (out->color && color != COLOR_NONE)
        fprintf(out->file, "\033[%sm%s\033[0m", codes[color], text);
    else
        fputs(text, out->file);
}

void output_heading(const Output *out, const char *text) {
    fputc('\n', out->file);
    output_colored(out, COLOR_BOLD, text);
    fputc('\n', out->file);
}

/* A word, or of one that is too long for any line, such as a list of CPUs, the part up to its next comma. */
static size_t next_piece(const char *text, size_t room, bool within_word) {
    size_t length = strcspn(text, " \n"), to_comma = strcspn(text, ",") + 1;

    return within_word || length > room ? MIN(length, to_comma) : length;
}

void output_wrap(const Output *out, unsigned indent, const char *text) {
    size_t limit = MIN(out->columns, MAX(PROSE_COLUMNS_MAX, indent + OUTPUT_COLUMNS / 2)), column = indent;
    bool line_empty = true;

    for (const char *p = text + strspn(text, " "); *p; p += strspn(p, " ")) {
        size_t space = p > text && (p[-1] == ' ' || p[-1] == '\n');
        size_t length = next_piece(p, limit - MIN(limit, indent), p > text && !space);
        _cleanup_free_ char *raw = allocated(strndup(p, length)), *piece = text_escape(raw);

        if (length == 0 || (!line_empty && column + space + strlen(piece) > limit)) {
            fputc('\n', out->file);
            column = 0;
            line_empty = true;
        }
        if (length == 0) {
            p++;
            continue;
        }

        column += (size_t) fprintf(out->file, "%*s%s", (int) (line_empty ? indent - column : space), "", piece);
        line_empty = false;
        p += length;
    }
    fputc('\n', out->file);
}

void output_paragraph(const Output *out, unsigned indent, const char *format, ...) {
    _cleanup_free_ char *text = NULL;
    va_list args;

    va_start(args, format);
    text = xvasprintf(format, args);
    va_end(args);

    fprintf(out->file, "%*s", (int) indent, "");
    output_wrap(out, indent, text);
}

ShortText format_figure(double value) {
    double size = fabs(value);
    int decimals = size >= 99.95 ? 0 : size >= 9.995 ? 1 : size >= 0.00995 || size < 0.0005 ? 2 : 3;
    ShortText out = { "-" };

    if (isfinite(value))
        snprintf(out.text, sizeof(out.text), size < 1e9 ? "%.*f" : "%.*e", decimals, value);
    return out;
}

static int percent_decimals(double share) {
    return fabs(share) < 0.0995 && fabs(share) >= 0.0005 ? 1 : 0;
}

ShortText format_percent(double share) {
    ShortText out = { "-" };

    if (isfinite(share))
        snprintf(out.text, sizeof(out.text), "%.*f%%", percent_decimals(share), 100 * share);
    return out;
}

ShortText format_gain(double share) {
    ShortText out = { "-" };

    if (isfinite(share))
        snprintf(out.text, sizeof(out.text), "%+.*f%%", percent_decimals(share),
                 fabs(share) < 0.0005 ? 0 : 100 * share);
    return out;
}

ShortText format_cpu_time(double sec, double uncertainty_sec) {
    static const struct {
        double sec;
        const char *name;
    } units[] = { { 1, "seconds" }, { 60, "minutes" }, { 3600, "hours" }, { 86400, "days" } };
    size_t i = 0;
    ShortText out;

    while (i + 1 < ELEMENTSOF(units) && sec >= 2 * units[i + 1].sec)
        i++;
    if (uncertainty_sec > 0)
        snprintf(out.text, sizeof(out.text), "%.1f +/- %.1f CPU %s", sec / units[i].sec,
                 ceil(10 * uncertainty_sec / units[i].sec) / 10, units[i].name);
    else
        snprintf(out.text, sizeof(out.text), "%.1f CPU %s", sec / units[i].sec, units[i].name);
    return out;
}

char *format_sentence(const char *clause) {
    return xasprintf("%s%s", clause, clause[0] == '\0' || endswith(clause, ".") ? "" : ".");
}

const char *field_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

double field_figure(const json_t *object, const char *key) {
    return json_to_figure(json_object_get(object, key));
}
