#include <math.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/announce.h"

static void add_rate(Strings *fields, const char *key, double rate) {
    if (isfinite(rate))
        VECTOR_PUSH(*fields, xasprintf("%s=%.4g", key, rate));
}

Strings announce_fields(const Change *change) {
    Strings fields = { 0 };

    VECTOR_PUSH(fields, xstrdup("MESSAGE_ID=" MESSAGE_ID_GROUP_CHANGED));
    VECTOR_PUSH(fields, xasprintf("HUDDLE_GROUP=%s", change->name));
    VECTOR_PUSH(fields, xasprintf("HUDDLE_STATE=%s", state_names[change->state]));
    VECTOR_PUSH(fields, xasprintf("HUDDLE_CPUS=%s", change->cpus));
    VECTOR_PUSH(fields, xasprintf("HUDDLE_MEMS=%s", change->mems));
    add_rate(&fields, "HUDDLE_REMOTE_PKI", change->rates.remote_pki);
    add_rate(&fields, "HUDDLE_SHARING_PKI", change->rates.sharing_pki);
    add_rate(&fields, "HUDDLE_RFO_PKI", change->rates.rfo_pki);

    /* `journalctl -u` shows entries with this field if root wrote them. */
    for (const char *const *unit = change->units; *unit; unit++)
        VECTOR_PUSH(fields, xasprintf("OBJECT_SYSTEMD_UNIT=%s", *unit));

    VECTOR_PUSH(fields, NULL);
    return fields;
}

void announce_change(const Change *change) {
    _cleanup_(strings_clear) Strings fields = announce_fields(change);

    (void) log_full(change->level, 0, (const char *const *) fields.items, "%s", change->message);
}

static void print_states(FILE *f, const StateCounts *counts) {
    const char *separator = ": ";
    size_t n = 0;

    ARRAY_FOREACH(count, counts->groups)
        n += *count;
    if (n == 0) {
        fputs("No group is opted in.", f);
        return;
    }

    fprintf(f, "%zu group%s", n, n == 1 ? "" : "s");
    for (State state = 0; state < N_STATES; state++)
        if (counts->groups[state] > 0) {
            fprintf(f, "%s%zu %s", separator, counts->groups[state], state_names[state]);
            separator = ", ";
        }
    fputc('.', f);
}

char *announce_summary(const StateCounts *counts) {
    char *text = NULL;
    size_t size;
    FILE *f;

    if (counts->problem)
        return xstrdup(counts->problem);

    f = allocated(open_memstream(&text, &size));
    print_states(f, counts);
    if (counts->advising)
        fputs(" Advising only.", f);
    if (counts->held)
        fputs(" All are held free by hand.", f);

    (void) fclose(f);
    return allocated(text);
}
