/* What a verb of huddlectl declares, and what it is run with. Each has a file of its own and a line in verbs.def. */
#pragma once

#include "base/log.h"
#include "base/vector.h"
#include "client/term/output.h"

/* See huddlectl(1). */
#define EXIT_USAGE 2
#define EXIT_NO_DAEMON 3

/* The errors that give those statuses. Any other gives EXIT_FAILURE. */
#define ERROR_USAGE (-EBADRQC)
#define ERROR_NO_DAEMON (-EL2HLT)

#define VERB_OPTIONS_MAX 8
#define VERB_EXAMPLES_MAX 4

typedef struct VerbOption {
    const char *name;  /* "config" for --config. Verbs that share a name must agree on whether it takes a value. */
    const char *value; /* "FILE", or NULL for a flag */
    const char *help;  /* "Read FILE in place of the usual files" */
} VerbOption;

typedef struct VerbExample {
    const char *command; /* what follows "huddlectl " */
    const char *help;    /* "Opt a service in until the next boot" */
} VerbExample;

typedef struct Invocation Invocation;

typedef struct Verb {
    const char *name;
    const char *arguments;   /* "UNIT...", or NULL */
    size_t min_args;         /* the number of arguments is checked before run() */
    size_t max_args;         /* SIZE_MAX for any number */
    const char *summary;     /* imperative, at most 52 characters, no full stop */
    const char *description; /* sentences; wrapped when printed, with "\n\n" between paragraphs */
    VerbOption options[VERB_OPTIONS_MAX];
    VerbExample examples[VERB_EXAMPLES_MAX];

    /* Returns 0, or a negative errno once it has logged the cause or printed a result that counts as a failure. */
    int (*run)(const Invocation *call);
} Verb;

struct Invocation {
    const Verb *verb;
    bool json;                            /* --json */
    bool no_pager;                        /* --no-pager */
    VECTOR(const char *) args;            /* the words after the verb that are not options */
    const char *values[VERB_OPTIONS_MAX]; /* in the order of verb->options; see invocation_option() */
};

/* The value of one of the verb's options: "" for a flag that was given, NULL for any option that was not. */
const char *invocation_option(const Invocation *call, const char *name);

/* Standard output, through the pager if that is due. Call it once the data is at hand. */
Output invocation_output(const Invocation *call);

/* Prints `document` as JSON if that was asked for, and otherwise through `render` and the pager. */
void invocation_print(const Invocation *call, const json_t *document, void (*render)(const Output *, const json_t *));

/* Logs a sentence, with a full stop if it has none, and where to find help. Returns ERROR_USAGE. */
int usage_error(const Invocation *call, const char *format, ...) _printf_(2, 3);

#define VERB(name) extern const Verb verb_##name;
#define SECTION(title)
#include "client/verbs.def"
#undef SECTION
#undef VERB

/* In the order of the help. NULL-terminated. */
extern const Verb *const verbs[];

/* Those that every verb takes. Ends with a NULL name. */
extern const VerbOption global_options[];
