/* Tables of options. One row drives a key's parsing, its default and its printing alike:
 *
 *     static const Option options[] = {
 *         { "Load", "Threads", &type_count, OPTION_FIELD(Load, threads), .fallback = "4", .min = "1" },
 *         { "Load", "Kind", &type_enum, OPTION_FIELD(Load, kind), OPTION_NAMES(kind_names) },
 *     };
 *     static const OptionTable table = { options, ELEMENTSOF(options) };
 */
#pragma once

#include "base/macro.h"

typedef struct Option Option;

typedef struct OptionType {
    size_t size; /* of the field; 0 for any */
    int (*parse)(const Option *option, const char *text, void *field, char **ret_error);
    char *(*format)(const Option *option, const void *field); /* text that parse() reads back */
    double (*magnitude)(const void *field);                   /* only for types that can have bounds */
    void (*clear)(void *field);                               /* only for types that own memory */
} OptionType;

extern const OptionType type_boolean;  /* bool */
extern const OptionType type_count;    /* uint64_t */
extern const OptionType type_decimal;  /* double */
extern const OptionType type_percent;  /* double; 0.85 for 85% */
extern const OptionType type_duration; /* uint64_t, microseconds */
extern const OptionType type_size;     /* uint64_t, bytes */
extern const OptionType type_enum;     /* any enum; needs OPTION_NAMES() */
extern const OptionType type_string;   /* char *, owned; NULL when empty */
extern const OptionType type_name;     /* char[]: letters, digits and a little punctuation */
extern const OptionType type_path;     /* char[]: an absolute path */

struct Option {
    const char *section; /* without brackets */
    const char *key;     /* without the "=" */
    const OptionType *type;
    size_t offset, size;      /* of the field, in bytes; set them with OPTION_FIELD() */
    const char *fallback;     /* the default, as it would be typed; without one the field is zeroed */
    const char *min, *max;    /* inclusive bounds, as they would be typed; optional */
    const char *const *names; /* for type_enum: the name of each value */
    size_t n_names;
    const char *stored;     /* its key in recordings, or NULL if it is not recorded */
    const char *unrecorded; /* its value in a recording that lacks that key, as it would be typed; or NULL for zero */
};

#define OPTION_FIELD(type, member) .offset = offsetof(type, member), .size = sizeof(((type *) NULL)->member)
#define OPTION_NAMES(array) .names = (array), .n_names = ELEMENTSOF(array)

typedef struct OptionTable {
    const Option *options;
    size_t n;
} OptionTable;

/* Gives every field of `object`, which starts zeroed, its default. option_clear() frees its strings. */
void option_defaults(const OptionTable *table, void *object);
void option_clear(const OptionTable *table, void *object);

/* The index of a key's row. A NULL section stands for all. An unknown key is -EINVAL, with a message that names the
 * key probably meant, or the section that it belongs in. */
int option_find(const OptionTable *table, const char *section, const char *key, char **ret_error);

/* Sets a field; empty text restores its default. A failure leaves it alone, and its message starts with the key. */
int option_parse(const Option *option, const char *text, void *object, char **ret_error);

/* option_find(), then option_parse(). Returns the row's index. */
int option_assign(const OptionTable *table, const char *section, const char *key, const char *text, void *object,
                  char **ret_error);

/* A field as it would be typed. The caller frees it. */
char *option_format(const Option *option, const void *object);
