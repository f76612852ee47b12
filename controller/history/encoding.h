/* The bytes of the history, which docs/formats.md describes. */
#pragma once

#include "base/vector.h"
#include "policies/saving.h"

#define HISTORY_MAGIC "huddle-history\n"
#define HISTORY_VERSION 1 /* the byte after the magic */

/* A block starts with the size of its records and their checksum. */
#define HISTORY_BLOCK_HEAD 8U
#define HISTORY_BLOCK_LIMIT (16 * MIB)

/* The history is cut into segments, each of which can be read by itself. A segment is written once for each tier. The
 * tiers hold the same decisions, and differ only in how long a sample is. */
#define HISTORY_SEGMENT_USEC USEC_PER_HOUR

typedef enum Tier {
    TIER_FINE,
    TIER_COARSE,
    N_TIERS,
} Tier;

typedef struct TierTraits {
    const char *suffix;   /* of its files */
    uint64_t sample_usec; /* the least time that a sample covers */
    uint64_t keep_usec;
} TierTraits;

extern const TierTraits tier_traits[N_TIERS];

/* Whole blocks, to be added to one file. */
typedef struct Chunk {
    uint64_t segment_usec; /* when the segment began, which names it */
    Tier tier;
    const uint8_t *bytes;
    size_t size;
} Chunk;

typedef enum RecordTag {
    RECORD_HEADER = 'H',
    RECORD_TIME = 'T',
    RECORD_TEXT = 'S',
    RECORD_GROUP = 'G',
    RECORD_CHANGE = 'C',
    RECORD_GONE = 'X',
    RECORD_SAMPLES = 'R',
    RECORD_STOP = 'Z',
    RECORD_END = 'E',
} RecordTag;

/* The figures of a sample. Their numbers are stored, so add new ones at the end. */
typedef enum Figure {
    FIGURE_CPUS,
    FIGURE_PRESSURE,
    FIGURE_INSTRUCTIONS,
    FIGURE_CYCLES,
    FIGURE_REMOTE_RFO,
    FIGURE_REMOTE_READ,
    FIGURE_LOCAL,
    FIGURE_PROGRESS,
    FIGURE_THROTTLED,
    FIGURE_CPU_LIMIT,
    FIGURE_SAVED, /* in CPUs, like the next */
    FIGURE_SAVED_UNCERTAINTY,
    FIGURE_SPILLED,
    N_FIGURES,
} Figure;

/* Where a figure lies in an Observation; NULL for those of a Saving. */
double *figure_in(Observation *seen, Figure f);

/* The value of a figure that a sample leaves out. */
double figure_default(Figure f);

typedef VECTOR(uint8_t) Bytes;

void bytes_put(Bytes *b, const void *data, size_t size);
void bytes_put_number(Bytes *b, uint64_t n);
void bytes_put_text(Bytes *b, const char *text); /* NULL is "" */
void bytes_put_figures(Bytes *b, const double figures[N_FIGURES]);
void bytes_put_record(Bytes *b, RecordTag tag, const Bytes *body);

/* Fills in the head of the block that starts at `offset` and reaches to the end. */
void bytes_seal_block(Bytes *b, size_t offset);

/* The size that a block's head gives, and whether its records are as they were written. */
size_t block_size(const uint8_t head[HISTORY_BLOCK_HEAD]);
bool block_is_intact(const uint8_t head[HISTORY_BLOCK_HEAD], const uint8_t *records);

/* Reads untrusted bytes. Reading past the end sets `failed`, and gives zeros. */
typedef struct Cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
} Cursor;

uint64_t cursor_number(Cursor *c);
Cursor cursor_part(Cursor *c); /* a size, and as many bytes */
char *cursor_text(Cursor *c);  /* the same as a string, which the caller frees */
void cursor_figures(Cursor *c, double figures[N_FIGURES]);
