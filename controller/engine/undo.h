/* The undo record: what the administrator had in one cgroup, and what we have done to it. It is stored before each
 * change, and the way back is worked out from it and a fresh look alone, so any process can take over at any point. */
#pragma once

#include "base/json.h"
#include "engine/operation.h"

#define UNDO_VERSION 1
#define UNDO_PREFIX "undo-"

typedef struct UndoEntry {
    hwloc_bitmap_t original; /* what to go back to; NULL if this resource is not ours, and then so is the rest */
    hwloc_bitmap_t declared; /* what the unit's files gave when `original` was settled on */
    char *override;          /* the administrator's runtime drop-in, which ours replaces; or NULL */
    hwloc_bitmap_t value;    /* what we last set; NULL if nothing, or if somebody has replaced it */
    hwloc_bitmap_t pending;  /* what we may or may not have set since; or NULL */
} UndoEntry;

typedef struct UndoRecord {
    Target target;
    UndoEntry entries[N_RESOURCES];
} UndoRecord;

void undo_entry_clear(UndoEntry *entry);
void undo_record_clear(UndoRecord *record);
bool undo_record_is_empty(const UndoRecord *record);

/* The record's file name. The caller frees it. */
char *undo_record_name(const Target *target);

json_t *undo_record_encode(const UndoRecord *record);

/* A DocumentReader into a zeroed UndoRecord, which the caller clears whatever the result. */
int undo_record_decode(const json_t *document, void *record, char **ret_error);

/* Starts an entry from what is there now. */
void undo_entry_begin(UndoEntry *entry, const CpusetState *c);

/* Brings an entry up to date with a fresh look. Returns true if somebody else has changed the setting: what they
 * want is then what we go back to. */
bool undo_entry_absorb(UndoEntry *entry, const CpusetState *c, bool has_unit);

/* The next value to set on the way back, or NULL if only the override may be left to put right. */
hwloc_const_bitmap_t undo_entry_next(const UndoEntry *entry, const CpusetState *c);
