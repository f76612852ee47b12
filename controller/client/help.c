#include "client/help.h"
#include "client/verb.h"

#define TERM_WIDTH 26

static const VerbExample first_steps[] = {
    { "survey", "Find the services that would gain" },
    { "manage app", "Opt app.service in" },
    { "explain app", "See what Huddle did with it, and why" },
};

static void print_entry(const Output *out, const char *term, const char *help) {
    if (strlen(term) + 4 > TERM_WIDTH)
        fprintf(out->file, "  %s\n%*s", term, TERM_WIDTH, "");
    else
        fprintf(out->file, "  %-*s", TERM_WIDTH - 2, term);
    output_wrap(out, TERM_WIDTH, help);
}

static void print_option(const Output *out, const VerbOption *o) {
    _cleanup_free_ char *term = xasprintf("%s--%s%s%s", streq(o->name, "help") ? "-h, " : "", o->name,
                                          o->value ? " " : "", o->value ? o->value : "");

    print_entry(out, term, o->help);
}

static void print_options(const Output *out, const Verb *verb) {
    output_heading(out, "Options:");
    for (size_t i = 0; verb && i < VERB_OPTIONS_MAX && verb->options[i].name; i++)
        print_option(out, &verb->options[i]);
    for (const VerbOption *o = global_options; o->name; o++)
        print_option(out, o);
}

static void print_examples(const Output *out, const VerbExample *examples, size_t n) {
    output_heading(out, "Examples:");
    for (size_t i = 0; i < n && examples[i].command; i++) {
        fprintf(out->file, "  huddlectl %s\n", examples[i].command);
        output_paragraph(out, 6, "%s", examples[i].help);
    }
}

static char *synopsis(const Verb *verb) {
    return verb->arguments ? xasprintf("%s %s", verb->name, verb->arguments) : xstrdup(verb->name);
}

static void print_summary(const Output *out, const Verb *verb) {
    _cleanup_free_ char *term = synopsis(verb);

    print_entry(out, term, verb->summary);
}

static void print_overview(const Output *out) {
    fputs("huddlectl [OPTIONS...] COMMAND ...\n\n", out->file);
    output_paragraph(out, 0,
                     "Inspect and steer Huddle, which moves a service onto one socket when its threads share memory, "
                     "and keeps it there if it runs better. A group is a unit or cgroup that is opted in. A domain is "
                     "a socket, NUMA node or L3 cache.");

#define SECTION(title) output_heading(out, title);
#define VERB(name) print_summary(out, &verb_##name);
#include "client/verbs.def"
#undef VERB
#undef SECTION

    print_options(out, NULL);
    print_examples(out, first_steps, ELEMENTSOF(first_steps));
    fputs("\nSee 'huddlectl COMMAND --help' and huddlectl(1) for details.\n", out->file);
}

void help_render(const Output *out, const Verb *verb) {
    _cleanup_free_ char *usage = verb ? synopsis(verb) : NULL;

    if (!verb) {
        print_overview(out);
        return;
    }

    fprintf(out->file, "huddlectl [OPTIONS...] %s\n\n", usage);
    output_wrap(out, 0, verb->description);
    print_options(out, verb);
    print_examples(out, verb->examples, VERB_EXAMPLES_MAX);
}
