/* The drop-ins of huddle.conf that `manage` and `unmanage` write. A candidate has at most two: a persistent one, and a
 * runtime one that sorts after it. Both sort after any name that an administrator is likely to choose. */
#pragma once

#include "client/opt-in/candidate.h"

typedef struct OptIn {
    char *paths[2];  /* indexed by `runtime` */
    char *before[2]; /* what each held when it was opened, or NULL */
} OptIn;

/* `root` is as for config_load(), but not NULL. */
int opt_in_open(const char *root, const Candidate *c, OptIn *ret, char **ret_error);
void opt_in_clear(OptIn *o);

/* The text of a drop-in with a [Group] for the candidate alone, holding what `layer` sets. The caller frees it. */
char *opt_in_text(const Candidate *c, const Layer *layer);

/* Replaces the runtime or the persistent drop-in, or with a NULL `text` removes it. A persistent change also removes
 * the runtime drop-in, which would override it.
 */
int opt_in_write(const OptIn *o, bool runtime, const char *text, char **ret_error);

/* What `manage` asks for. */
typedef struct Amendment {
    Layer layer;            /* the settings that were given */
    bool unset[N_SETTINGS]; /* those that were given as "KEY=", and are to be removed */
    bool runtime;           /* it lasts until the next boot */
    bool reset;             /* the settings of earlier commands are dropped */
} Amendment;

/* Opts the candidate in, and changes only the settings that `a` names. Policy=auto is added if neither `a` nor an
 * earlier command gives a policy. A persistent change also takes those settings out of the runtime drop-in. */
int opt_in_amend(const OptIn *o, const Candidate *c, const Amendment *a, char **ret_error);

/* Whether either drop-in differs from what it held at opt_in_open(). */
bool opt_in_changed(const OptIn *o);

/* Gives both drop-ins the text that they had at opt_in_open(). Logs a failure. */
void opt_in_revert(const OptIn *o);
