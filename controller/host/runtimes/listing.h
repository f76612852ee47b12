/* What one runtime said of its instances at one time. A listing never changes, so threads may share it. */
#pragma once

#include "base/instance.h"

typedef struct Listing {
    unsigned n_refs;            /* only one thread at a time may take and drop references */
    VECTOR(Instance) instances; /* ordered by id */
    char *problem;              /* why names or labels may be missing, as a clause with a remedy; or NULL */
} Listing;

Listing *listing_new(void);
Listing *listing_ref(Listing *l);
void listing_free(Listing *l);
DEFINE_CLEANUP(Listing *, listing_free)

void listing_sort(Listing *l);

/* NULL if there is none. */
const Instance *listing_find(const Listing *l, const char *id);

/* A listing with exactly these ids, which has the best that `fresh` or `old` knows of each. A runtime that restarts
 * or hangs therefore takes nothing away. An id that neither knows gets an instance without a name. */
Listing *listing_merge(Runtime runtime, const Strings *ids, const Listing *fresh, const Listing *old);
