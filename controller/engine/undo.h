/* The undo record: what one cgroup's cpuset files held, and what we write there. It is stored before the write. The
 * way back follows from the record and a fresh reading alone, so any process can take over at any point. */
#pragma once

#include "base/json.h"
#include "engine/operation.h"

#define UNDO_VERSION 2
#define UNDO_PREFIX "undo-"

/* One file. The value changes only for spilling. To move a cgroup elsewhere, the entry is undone and begun again. */
typedef struct UndoEntry {
    hwloc_bitmap_t original; /* what the file held; NULL if we have not touched it, and then so is the rest */
    hwloc_bitmap_t value;    /* what we write, and may or may not have written yet */
    hwloc_bitmap_t pending;  /* the value before that, until the file and the threads are rid of it; or NULL */
    bool by_threads;         /* as in CpusetState, when the entry began */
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

/* A DocumentReader into a zeroed UndoRecord, which the caller clears whatever the result. In version 1 the record of a
 * unit describes properties. OPERATION_PRUNE undoes those, so such a record is read as an empty one. */
int undo_record_decode(const json_t *document, void *record, char **ret_error);

/* Who wrote the file last. */
typedef enum Writer {
    WRITER_HUDDLE,
    WRITER_SYSTEMD, /* it has applied the unit's unchanged settings again, as it does at a daemon-reload */
    WRITER_OTHER,   /* the administrator, or a rival */
} Writer;

/* `property` is the unit's AllowedCPUs= or AllowedMemoryNodes=, or NULL if the cgroup is no unit's. */
Writer undo_entry_writer(const UndoEntry *entry, const CpusetState *c, hwloc_const_bitmap_t property);

/* The set that frees a cgroup even if the kernel refuses to empty its file. */
hwloc_const_bitmap_t undo_entry_wide(const UndoEntry *entry, const CpusetState *c);

/* The next value to write on the way back, or NULL if the file is as it should be. `property` is the unit's present
 * AllowedCPUs= or AllowedMemoryNodes=, or NULL while that is unknown. */
hwloc_const_bitmap_t undo_entry_next(const UndoEntry *entry, const CpusetState *c, hwloc_const_bitmap_t property);
