/* The table of verbs. It stands apart from verb.c, which every verb calls. */
#include "client/verb.h"

const Verb *const verbs[] = {
#define VERB(name) &verb_##name,
#define SECTION(title)
#include "client/verbs.def"
#undef SECTION
#undef VERB
    NULL,
};
