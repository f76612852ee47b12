#include <fcntl.h>
#include <ini.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/fileio.h"
#include "config/blank.h"
#include "config/confidential.h"
#include "config/reader.h"

#define BYTE_ORDER_MARK "\ufeff"

/* inih cuts long lines and section names, joins indented lines, and reports no empty section. What can be changed of
 * that differs between its builds. So it is shown only the head of each assignment, up to the "=", and this file keeps
 * the sections and values. */
typedef struct Reader {
    const char *next, *end;  /* the text that has yet to be read */
    unsigned n_lines;        /* physical lines read so far */
    bool unit;               /* the text is a unit file */
    const char *own_section; /* see reader_parse_unit() */
    EntryHandler handler;
    void *userdata;

    char *line;    /* the logical line; room for the whole text */
    bool has_nul;  /* the line ended at a NUL byte */
    char *section; /* the current one; NULL before the first, or after a malformed header */
    bool strict;   /* Huddle's rules hold in this section */
    char *fed;     /* the line that inih was given, until it has accepted it */
    Entry entry;

    int result; /* the first error, which ends the reading */
    char **error;
} Reader;

static bool starts_comment(const char *text) {
    return *text == '#' || *text == ';';
}

static bool only_comment(const char *text) {
    text += blank_span(text);
    return *text == '\0' || starts_comment(text);
}

/* Copies the next physical line to `out` and returns its length. */
static size_t take_line(Reader *r, char *out) {
    const char *start = r->next, *p = start;
    size_t n;

    while (p < r->end && *p != '\n' && *p != '\r' && *p != '\0')
        p++;
    r->has_nul = p < r->end && *p == '\0';
    r->next = r->end - p >= 2 && p[0] == '\r' && p[1] == '\n' ? p + 2 : MIN(p + 1, r->end);
    r->n_lines++;

    /* A byte order mark may start any line, since files get concatenated. */
    if (p - start >= 3 && memcmp(start, BYTE_ORDER_MARK, 3) == 0)
        start += 3;
    n = (size_t) (p - start);
    memcpy(out, start, n);
    out[n] = '\0';
    return n;
}

static bool ends_in_continuation(const char *line, size_t n) {
    size_t backslashes = 0;

    while (backslashes < n && line[n - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2 == 1;
}

/* In a unit file a backslash joins lines, and comments may stand between them. */
static void take_logical_line(Reader *r) {
    char *out = r->line;

    r->entry.line = r->n_lines + 1;
    do {
        size_t n = take_line(r, out);

        if (!r->unit)
            return;
        if (starts_comment(out + strspn(out, " \t"))) {
            *out = '\0';
            if (out == r->line)
                return;
            continue;
        }
        if (!ends_in_continuation(out, n))
            return;
        out += n;
        out[-1] = ' ';
    } while (r->next < r->end);
}

static int deliver(Reader *r, const char *key, const char *value) {
    r->entry.section = r->section;
    r->entry.key = key;
    r->entry.value = value;
    return r->handler(&r->entry, r->userdata, r->error);
}

static int enter_section(Reader *r, const char *name, bool strict) {
    string_replace(&r->section, xstrdup(name));
    r->strict = strict;
    return name ? deliver(r, NULL, NULL) : 0;
}

static int read_header(Reader *r, char *line) {
    char *close = strchr(line, ']'), *name;

    if (!close)
        return error_set(r->error, -EINVAL, "\"%.64s\" lacks its closing \"]\".", line);
    if (!only_comment(close + 1))
        return error_set(r->error, -EINVAL, "\"%.64s\" follows a section header. Put it on a line of its own.",
                         blank_trim(close + 1));

    *close = '\0';
    name = blank_trim(line + 1);
    if (*name == '\0')
        return error_set(r->error, -EINVAL, "The section has no name. Write one between the brackets.");
    return enter_section(r, name, true);
}

static int read_unit_header(Reader *r, char *line) {
    const char *name = line + 1 + blank_span(line + 1);

    if (r->own_section && strncasecmp(name, r->own_section, strlen(r->own_section)) == 0) {
        const char *rest = name + strlen(r->own_section);

        rest += blank_span(rest);
        if (*rest == ']' || only_comment(rest))
            return read_header(r, line);
    }

    if (!endswith(line, "]"))
        return enter_section(r, NULL, false);
    line[strlen(line) - 1] = '\0';
    return enter_section(r, line + 1, false);
}

/* Takes the quotes or the inline comment off a value, in place. */
static int unwrap_value(char *text, char **ret, char **ret_error) {
    static const struct {
        const char *open, *close;
    } quotes[] = { { "\"", "\"" }, { "'", "'" }, { "\u201c", "\u201d" }, { "\u2018", "\u2019" } };
    char *start = text + blank_span(text);

    ARRAY_FOREACH(quote, quotes) {
        char *close;

        if (!startswith(start, quote->open))
            continue;
        close = strstr(start + strlen(quote->open), quote->close);
        if (!close)
            return error_set(ret_error, -EINVAL, "The value %.64s lacks its closing quote.", start);
        if (!only_comment(close + strlen(quote->close)))
            return error_set(ret_error, -EINVAL, "The value %.64s goes on after its closing quote.", start);
        *close = '\0';
        *ret = blank_trim(start + strlen(quote->open));
        return 0;
    }

    for (char *p = text; *p; p++)
        if (blank_size(p) > 0 && starts_comment(p + blank_size(p))) {
            *p = '\0';
            break;
        }
    *ret = blank_trim(text);
    return 0;
}

static int read_assignment(Reader *r, const char *name, char *value) {
    _cleanup_free_ char *copy = xstrdup(name);
    const char *key = blank_trim(copy);
    int result;

    if (!r->strict)
        return r->section ? deliver(r, name, value + strspn(value, " \t")) : 0;
    if (!r->section)
        return error_set(r->error, -EINVAL, "%.64s= comes before any section. Put a [Section] line above it.", key);

    result = unwrap_value(value, &value, r->error);
    return result < 0 ? result : deliver(r, key, value);
}

static int on_assignment(void *userdata, _unused_ const char *section, const char *name, const char *rest) {
    Reader *r = userdata;
    char *equals = strchr(r->fed, '=');

    /* Unless the head ended at its "=", inih has split it at a ":". */
    if (equals && *name != '\0' && streq_ptr(rest, "") && !memchr(r->fed, ':', (size_t) (equals - r->fed))) {
        r->fed = NULL;
        r->result = read_assignment(r, name, equals + 1);
    }
    return 1;
}

static int reject_line(const char *line, char **ret_error) {
    if (line[strcspn(line, ":=")] == ':')
        return error_set(ret_error, -EINVAL, "\"%.64s\" is not Key=value. Write \"=\" in place of \":\".", line);
    if (strchr(line, ']') && !strchr(line, '='))
        return error_set(ret_error, -EINVAL, "\"%.64s\" lacks its opening \"[\".", line);
    return error_set(ret_error, -EINVAL,
                     "\"%.64s\" is neither Key=value nor [Section]. A value takes one line, and a comment starts with "
                     "\"#\".",
                     line);
}

static char *next_head(char *buffer, int size, void *userdata) {
    Reader *r = userdata;

    if (r->fed && r->strict)
        r->result = reject_line(r->fed, r->error);
    r->fed = NULL;

    while (r->result >= 0 && r->next < r->end) {
        char *line;

        take_logical_line(r);
        line = blank_trim(r->line);
        if (r->has_nul && r->strict)
            r->result = error_set(r->error, -EINVAL, "The line holds a NUL byte. Save the file as UTF-8 text.");
        else if (*line == '[')
            r->result = r->unit ? read_unit_header(r, line) : read_header(r, line);
        else if (!only_comment(line)) {
            size_t n = strcspn(line, "=");

            /* No key is as long as inih's buffer. One that is cut loses its "=", and so is rejected. */
            snprintf(buffer, (size_t) size, "%.*s", (int) MIN(n + 1, (size_t) size - 2), line);
            r->fed = line;
            return buffer;
        }
    }
    return NULL;
}

static int too_large(const char *file, char **ret_error) {
    return error_set(ret_error, -EFBIG, "%s: The file is larger than %u MiB.", file,
                     (unsigned) (READER_FILE_LIMIT / MIB));
}

static int reader_run(Reader *r, const char *file, const char *text, size_t size) {
    _cleanup_free_ char *line = NULL;

    if (size > READER_FILE_LIMIT)
        return too_large(file, r->error);
    if (size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return error_set(r->error, -EINVAL, "%s:1: The file is in UTF-16 or UTF-32. Save it as UTF-8.", file);

    line = xcalloc(size + 1, 1);
    r->line = line;
    r->next = text;
    r->end = text + size;
    r->entry.file = file;
    (void) ini_parse_stream(next_head, r, on_assignment, r);
    free(r->section);

    if (r->result < 0)
        return error_set(r->error, r->result, "%s:%u: %s", file, r->entry.line, *r->error);
    return 0;
}

int reader_parse(const char *file, const char *text, size_t size, EntryHandler handler, void *userdata,
                 char **ret_error) {
    Reader r = { .strict = true, .handler = handler, .userdata = userdata, .error = ret_error };

    return reader_run(&r, file, text, size);
}

int reader_parse_unit(const char *file, const char *text, size_t size, const char *own_section, EntryHandler handler,
                      void *userdata, char **ret_error) {
    Reader r = {
        .unit = true, .own_section = own_section, .handler = handler, .userdata = userdata, .error = ret_error
    };

    return reader_run(&r, file, text, size);
}

static bool is_dev_null(const char *path) {
    struct stat st;

    return stat(path, &st) >= 0 && S_ISCHR(st.st_mode) && st.st_rdev == makedev(1, 3);
}

int reader_load(const char *path, char **ret, size_t *ret_size, char **ret_error) {
    int r = read_file_at(AT_FDCWD, path, READER_FILE_LIMIT, ret, ret_size);

    if (r == -EBADFD && is_dev_null(path)) {
        *ret = xstrdup("");
        *ret_size = 0;
        return 0;
    }
    if (r == -EBADFD)
        return error_set(ret_error, r, "%s: Not a regular file.", path);
    if (r == -EFBIG)
        return too_large(path, ret_error);
    return r < 0 ? error_set(ret_error, r, "%s: %m.", path) : 0;
}

int reader_parse_file(const char *path, EntryHandler handler, void *userdata, char **ret_error) {
    Reader reader = { .strict = true, .handler = handler, .userdata = userdata, .error = ret_error };
    _cleanup_free_ char *text = NULL;
    size_t size = 0;
    int r;

    r = reader_load(path, &text, &size, ret_error);
    if (r < 0)
        return r;

    reader.entry.confidential = file_is_confidential(path);
    return reader_run(&reader, path, text, size);
}

char *entry_origin(const Entry *entry) {
    return xasprintf("%s:%u", entry->file, entry->line);
}

const char *section_argument(const char *section, const char *kind) {
    const char *rest;

    if (strncasecmp(section, kind, strlen(kind)) != 0)
        return NULL;
    rest = section + strlen(kind);
    return *rest == '\0' || blank_size(rest) > 0 ? rest + blank_span(rest) : NULL;
}
