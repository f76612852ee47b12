/* The installed table of event sets. Its own opening comment describes the format. */
#pragma once

#include "base/vector.h"
#include "policies/sample.h"

/* One [Set] section. */
typedef struct EventSet {
    char *name;
    char *match;            /* globs over CpuId.text, separated by blanks */
    char *counts;           /* describes the remote events, as words that follow "Counting" */
    char *specs[N_EVENTS];  /* as event_encode() takes them; NULL for an event that the set lacks */
    bool exact;             /* RemoteRFO= counts just the RFOs that found their line modified across the boundary */
    DomainKind boundary;    /* the kind of domain whose border a remote event crosses */
    bool follows_memory;    /* as in Signal */
    bool needs_remote_home; /* as in Signal */
    double event_cycles;    /* the estimated cost of one remote event, in cycles */
    double consolidate_above, release_below; /* defaults for [Thresholds], in events per 1,000 instructions */
} EventSet;

typedef VECTOR(EventSet) EventTable;

/* $HUDDLE_EVENT_TABLE, or else the installed table. */
const char *event_table_path(void);

/* Fails on the first mistake, even in a set for another CPU. */
int event_table_load(const char *path, EventTable *ret, char **ret_error);
void event_table_clear(EventTable *table);

/* A set with every default: instructions and cycles, and the thresholds of an exact event. */
EventSet event_set_default(void);
void event_set_clear(EventSet *set);

bool event_set_matches(const EventSet *set, const char *identity);
