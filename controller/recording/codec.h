/* The policies' data as JSON and back, for verdicts and recordings. docs/formats.md describes it. Decoders take
 * untrusted input and fail with -EINVAL. A key that is missing leaves its field alone, and an unknown one is ignored,
 * so fields can be added without a new version. */
#pragma once

#include "base/json.h"
#include "config/settings-table.h"
#include "policies/context.h"

#define RECORDING_FORMAT "huddle-recording"
#define RECORDING_VERSION 2 /* version 1 gave "annotated" as bits */

typedef enum FieldType {
    FIELD_BOOL,
    FIELD_INT,
    FIELD_UNSIGNED,
    FIELD_UINT64,
    FIELD_FIGURE, /* null is unknown */
    FIELD_LIMIT,  /* null is infinite */
    FIELD_ENUM,
    FIELD_TEXT,
    FIELD_INTERNED, /* a pointer from intern() */
    FIELD_STRUCT,
} FieldType;

/* How one member of a plain structure is stored. */
typedef struct Field {
    const char *key; /* in JSON; NULL ends a table */
    FieldType type;
    size_t offset, size;      /* of the member, in bytes */
    const char *const *names; /* for FIELD_ENUM: the name of each value */
    size_t n_names;
    const struct Field *fields; /* for FIELD_STRUCT: the member's own table */
} Field;

extern const Field signal_fields[], observation_fields[], other_work_fields[];
extern const Field decision_fields[], verdict_fields[], history_fields[];

/* Encoders return a new reference. A decoder that fails may have set some members. */
json_t *codec_encode(const Field *fields, const void *object);
int codec_decode(const Field *fields, const json_t *json, void *object);

/* Settings or Limits, by the stored names of settings.def. A missing key gives its field the row's `unrecorded`. */
json_t *codec_encode_options(const OptionTable *table, const void *object);
int codec_decode_options(const OptionTable *table, const json_t *json, void *object);

/* All of Settings that the policies read. */
json_t *codec_encode_settings(const Settings *settings);
int codec_decode_settings(const json_t *json, Settings *settings);

/* Add what the encoders would store to a hash, as hash_bytes() does. They are much faster than encoding. */
uint64_t codec_hash(uint64_t hash, const Field *fields, const void *object);
uint64_t codec_hash_settings(uint64_t hash, const Settings *settings);

/* The policies use a decision's domain as an index, and assume that some rules always come with a domain. */
bool decision_is_sane(const Decision *d, const Topology *t);

/* A set of settings, with a bit for each Setting, as a list of keys. The decoder also reads the number of version 1. */
json_t *codec_encode_annotated(uint32_t annotated);
int codec_decode_annotated(const json_t *json, uint32_t *ret);

json_t *codec_encode_topology(const Topology *t);
int codec_decode_topology(const json_t *json, Topology **ret);

/* These two decoders replace the whole of their output, rather than leave missing keys alone. */
json_t *codec_encode_inspection(const Inspection *inspection);
int codec_decode_inspection(const json_t *json, Inspection *inspection);
json_t *codec_encode_memory(const HostMemory *memory);
int codec_decode_memory(const json_t *json, HostMemory *memory);

/* A verdict as the "gain" of a status document, or null if it has no figure. */
json_t *codec_encode_gain(const Verdict *v);
