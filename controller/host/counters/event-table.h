/* The installed table of event sets. Its own opening comment describes the format. */
#pragma once

#include "base/vector.h"
#include "policies/sample.h"

typedef struct EventSet {
    char *name;
    char *match;  /* globs over CpuId.text, separated by blanks */
    char *counts; /* what the remote events are, to follow "Counting" */
    char *specs[N_EVENTS];
    bool exact;
    DomainKind boundary;
    bool follows_memory;
    double event_cycles, consolidate_above, release_below;
} EventSet;

typedef VECTOR(EventSet) EventTable;

/* $HUDDLE_EVENT_TABLE, or else the installed table. */
const char *event_table_path(void);

/* Fails on the first fault, wherever in the file it is. */
int event_table_load(const char *path, EventTable *ret, char **ret_error);
void event_table_clear(EventTable *table);

/* A set with every default: instructions and cycles, and the thresholds of an exact event. */
EventSet event_set_default(void);
void event_set_clear(EventSet *set);

bool event_set_matches(const EventSet *set, const char *identity);
