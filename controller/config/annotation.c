#include "config/annotation.h"
#include "base/log.h"
#include "config/confidential.h"
#include "config/value.h"

/* The reading of one file. */
typedef struct Parse {
    Annotation **annotation;
    const char *unchecked; /* the file's path until its permissions are checked; NULL if there is no file */
    bool confidential;     /* the result of that check */
} Parse;

typedef struct Query {
    const char *section, *key;
    Strings *values;
} Query;

void annotation_free(Annotation *annotation) {
    if (!annotation)
        return;
    layer_clear(&annotation->layer);
    free(annotation->error);
    free(annotation);
}

static Annotation *ensure(Annotation **annotation) {
    if (!*annotation)
        *annotation = xcalloc(1, sizeof(**annotation));
    return *annotation;
}

/* The first error is the one to show. */
static void set_error(Annotation **annotation, const char *error) {
    if (!ensure(annotation)->error)
        (*annotation)->error = xstrdup(error);
}

/* systemd is silent about any [X-...] section, so nobody else would point out a misspelt [X-Huddle]. */
static bool is_misspelt(const char *section) {
    return strcaseeq(section, "Huddle") || section_argument(section, ANNOTATION_SECTION) ||
           (strpbrk(section, "Hh") && spelling_distance(section, ANNOTATION_SECTION) == 1);
}

/* Most unit files have no annotation, so the permissions are looked at only when they matter. */
static bool is_confidential(Parse *parse) {
    if (parse->unchecked)
        parse->confidential = file_is_confidential(TAKE_PTR(parse->unchecked));
    return parse->confidential;
}

static int on_annotation(const Entry *entry, void *userdata, char **ret_error) {
    Parse *parse = userdata;
    Entry marked = *entry;
    Annotation *annotation;

    if (!strcaseeq(entry->section, ANNOTATION_SECTION)) {
        if (!entry->key && is_misspelt(entry->section))
            return error_set(ret_error, -EINVAL, "Unknown section [%.64s]. Did you mean [" ANNOTATION_SECTION "]?",
                             entry->section);
        return 0;
    }

    annotation = ensure(parse->annotation);
    marked.confidential = is_confidential(parse);
    return entry->key ? layer_assign(&annotation->layer, NULL, &marked, ret_error) : 0;
}

static void parse_text(Parse *parse, const char *file, const char *text, size_t size) {
    _cleanup_free_ char *error = NULL;

    if (reader_parse_unit(file, text, size, ANNOTATION_SECTION, on_annotation, parse, &error) >= 0)
        return;

    if (is_confidential(parse)) {
        /* The reader's errors start with "FILE:LINE: ". */
        unsigned long line = strtoul(error + strlen(file) + strlen(":"), NULL, 10);
        _cleanup_free_ char *summary = xasprintf("%s:%lu: The line is not valid.", file, line);

        error_withhold(&error, summary);
    }
    set_error(parse->annotation, error);
}

void annotation_parse(Annotation **annotation, const char *file, const char *text, size_t size) {
    parse_text(&(Parse){ .annotation = annotation }, file, text, size);
}

Annotation *annotation_load(const Strings *paths) {
    Annotation *annotation = NULL;

    VECTOR_FOREACH(path, *paths) {
        _cleanup_free_ char *text = NULL, *error = NULL;
        size_t size = 0;
        int r;

        /* A file that cannot be read may be the one that says Policy=off. */
        r = reader_load(*path, &text, &size, &error);
        if (r >= 0)
            parse_text(&(Parse){ .annotation = &annotation, .unchecked = *path }, *path, text, size);
        else if (r != -ENOENT)
            set_error(&annotation, error);
        else if (**path != '\0')
            log_debug("%s has been removed, ignoring.", *path);
    }
    return annotation;
}

static int on_value(const Entry *entry, void *userdata, _unused_ char **ret_error) {
    const Query *query = userdata;

    if (streq_ptr(entry->key, query->key) &&
        (query->section ? streq(entry->section, query->section) : !startswith(entry->section, "X-")))
        VECTOR_PUSH(*query->values, xstrdup(entry->value));
    return 0;
}

void unit_text_values(const char *text, size_t size, const char *section, const char *key, Strings *values) {
    _cleanup_free_ char *error = NULL;

    /* This fails only for text that systemd cannot read either. */
    if (reader_parse_unit("unit file", text, size, NULL, on_value, &(Query){ section, key, values }, &error) < 0)
        log_debug("Cannot look for %s=, ignoring: %s", key, error);
}
