#include <stdarg.h>
#include <stdio.h>

#include "client/term/pager.h"
#include "client/verb.h"

const VerbOption global_options[] = {
    { "json", NULL, "Print data as JSON" },
    { "no-pager", NULL, "Do not pipe output into a pager" },
    { "help", NULL, "Show help, for the command if one is given" },
    { "version", NULL, "Show the version" },
    { 0 },
};

const char *invocation_option(const Invocation *call, const char *name) {
    for (size_t i = 0; i < VERB_OPTIONS_MAX; i++)
        if (streq_ptr(call->verb->options[i].name, name))
            return call->values[i];

    assert(false && "the verb does not declare this option");
    return NULL;
}

int usage_error(const Invocation *call, const char *format, ...) {
    _cleanup_free_ char *message = NULL;
    va_list args;

    va_start(args, format);
    message = xvasprintf(format, args);
    va_end(args);

    log_error("%s%s", message, endswith(message, ".") || endswith(message, "?") ? "" : ".");
    log_error("Try 'huddlectl %s%s--help'.", call->verb ? call->verb->name : "", call->verb ? " " : "");
    return ERROR_USAGE;
}

Output invocation_output(const Invocation *call) {
    Output out = output_stdout();

    if (!call->no_pager && terminal_is_capable(STDOUT_FILENO))
        pager_open();
    return out;
}

void invocation_print(const Invocation *call, const json_t *document, void (*render)(const Output *, const json_t *)) {
    Output out;

    if (call->json) {
        output_json(stdout, document);
        return;
    }
    out = invocation_output(call);
    render(&out, document);
}
