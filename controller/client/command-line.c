#include <getopt.h>

#include "client/command-line.h"
#include "client/help.h"
#include "client/verb.h"

/* What getopt_long() returns for the first long option. Each option needs its own value, or getopt_long() would accept
 * an ambiguous abbreviation. */
#define FIRST_OPTION 256

typedef struct Given {
    const char *name;
    const char *value;
} Given;

typedef struct CommandLine {
    VECTOR(struct option) known; /* those of every verb, since an option may come before its verb */
    VECTOR(Given) given;         /* the verb's options, in the order typed */
    const char *verb_name;
    char *mistake; /* the first usage error, which is reported once the verb is known */
    bool help, version;
    Invocation call;
} CommandLine;

static void command_line_clear(CommandLine *line) {
    free(line->known.items);
    free(line->given.items);
    free(line->mistake);
    free(line->call.args.items);
}

static void add_known(CommandLine *line, const VerbOption *o) {
    int has_arg = o->value ? required_argument : no_argument;

    VECTOR_FOREACH(known, line->known)
        if (streq(known->name, o->name)) {
            assert(known->has_arg == has_arg);
            return;
        }
    VECTOR_PUSH(line->known, (struct option){ o->name, has_arg, NULL, FIRST_OPTION + (int) line->known.n });
}

static void add_word(CommandLine *line, const char *word) {
    if (line->verb_name)
        VECTOR_PUSH(line->call.args, word);
    else if (streq(word, "help"))
        line->help = true;
    else
        line->verb_name = word;
}

static void add_option(CommandLine *line, const char *name, const char *value) {
    if (streq(name, "json"))
        line->call.json = true;
    else if (streq(name, "no-pager"))
        line->call.no_pager = true;
    else if (streq(name, "help"))
        line->help = true;
    else if (streq(name, "version"))
        line->version = true;
    else
        VECTOR_PUSH(line->given, (Given){ name, value });
}

static char *describe_mistake(const CommandLine *line, int code, const char *word) {
    if (optopt >= FIRST_OPTION)
        return xasprintf("Option --%s %s.", line->known.items[optopt - FIRST_OPTION].name,
                         code == ':' ? "needs a value" : "takes no value");
    return optopt != 0 ? xasprintf("Unknown option '-%c'.", optopt) : xasprintf("Unknown option '%s'.", word);
}

static void split(CommandLine *line, int argc, char *argv[]) {
    for (const VerbOption *o = global_options; o->name; o++)
        add_known(line, o);
    for (const Verb *const *verb = verbs; *verb; verb++)
        for (size_t i = 0; i < VERB_OPTIONS_MAX && (*verb)->options[i].name; i++)
            add_known(line, &(*verb)->options[i]);
    VECTOR_PUSH(line->known, (struct option){ 0 });

    /* "-" keeps the words in order even under $POSIXLY_CORRECT; ":" turns off getopt's own messages. */
    for (int code; (code = getopt_long(argc, argv, "-:h", line->known.items, NULL)) >= 0;)
        if (code == 1)
            add_word(line, optarg);
        else if (code == 'h')
            line->help = true;
        else if (code >= FIRST_OPTION)
            add_option(line, line->known.items[code - FIRST_OPTION].name, optarg);
        else if (!line->mistake)
            line->mistake = describe_mistake(line, code, argv[optind - 1]);

    for (int i = optind; i < argc; i++)
        add_word(line, argv[i]);
}

static int find_verb(Invocation *call, const char *name) {
    for (const Verb *const *verb = verbs; *verb; verb++)
        if (streq((*verb)->name, name)) {
            call->verb = *verb;
            return 0;
        }
    return usage_error(call, "Unknown command '%s'.", name);
}

static int bind_option(Invocation *call, const Given *given) {
    for (size_t i = 0; i < VERB_OPTIONS_MAX; i++) {
        if (!streq_ptr(call->verb->options[i].name, given->name))
            continue;
        if (given->value && given->value[0] == '\0')
            return usage_error(call, "Option --%s needs a value.", given->name);
        if (given->value && call->values[i])
            return usage_error(call, "Option --%s is given twice.", given->name);
        call->values[i] = given->value ? given->value : "";
        return 0;
    }
    return usage_error(call, "Command '%s' has no option --%s.", call->verb->name, given->name);
}

static int check_arguments(const Invocation *call) {
    if (call->args.n < call->verb->min_args)
        return usage_error(call, "Too few arguments: expected '%s %s'.", call->verb->name, call->verb->arguments);
    if (call->args.n > call->verb->max_args)
        return usage_error(call, "Unexpected argument '%s'.", call->args.items[call->verb->max_args]);
    VECTOR_FOREACH(arg, call->args)
        if (**arg == '\0')
            return usage_error(call, "An argument is empty.");
    return 0;
}

static int run(int argc, char *argv[]) {
    _cleanup_(command_line_clear) CommandLine line = { 0 };
    Invocation *call = &line.call;

    split(&line, argc, argv);
    if (line.verb_name && find_verb(call, line.verb_name) < 0)
        return ERROR_USAGE;
    if (line.mistake)
        return usage_error(call, "%s", line.mistake);

    if (line.help) {
        Output out = invocation_output(call);

        help_render(&out, call->verb);
        return 0;
    }
    if (line.version) {
        puts("huddlectl " PACKAGE_VERSION);
        return 0;
    }

    if (!call->verb)
        call->verb = verbs[0];
    VECTOR_FOREACH(given, line.given)
        if (bind_option(call, given) < 0)
            return ERROR_USAGE;
    return check_arguments(call) < 0 ? ERROR_USAGE : call->verb->run(call);
}

int command_line_run(int argc, char *argv[]) {
    int r;

    if (streq_ptr(getenv("SYSTEMD_LOG_LEVEL"), "debug"))
        log_set_level(LOG_DEBUG);

    r = run(argc, argv);
    if (output_close() < 0)
        return EXIT_FAILURE;
    if (r == ERROR_USAGE)
        return EXIT_USAGE;
    if (r == ERROR_NO_DAEMON)
        return EXIT_NO_DAEMON;
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
