#include <math.h>

#include "base/intern.h"
#include "base/text.h"
#include "recording/codec.h"

/* No machine has this many domains. The limit bounds the time of decoding, since each domain is compared with all
 * others. */
#define DOMAINS_LIMIT 8192U

#define AT(owner, member) .offset = offsetof(owner, member), .size = sizeof(((owner *) NULL)->member)
#define TYPE_OF(x) \
    _Generic((x), bool: FIELD_BOOL, int: FIELD_INT, unsigned: FIELD_UNSIGNED, uint64_t: FIELD_UINT64, double: FIELD_FIGURE, char *: FIELD_TEXT)

#define NAMED(key, owner, member) \
    { key, TYPE_OF(((owner *) NULL)->member), AT(owner, member) }
#define PLAIN(owner, member) NAMED(#member, owner, member)
#define ENUM(owner, member, table) \
    { #member, FIELD_ENUM, AT(owner, member), .names = (table), .n_names = ELEMENTSOF(table) }
#define NAMED_STRUCT(key, owner, member, table) \
    { key, FIELD_STRUCT, AT(owner, member), .fields = (table) }
#define STRUCT(owner, member, table) NAMED_STRUCT(#member, owner, member, table)

/* The keys are the members' names, and recordings must open for ever: to rename a member, keep its key with NAMED(). */

/* clang-format off */
const Field signal_fields[] = {
    NAMED("instructions", Signal, counted[EVENT_INSTRUCTIONS]), NAMED("cycles", Signal, counted[EVENT_CYCLES]),
    NAMED("remote_rfo", Signal, counted[EVENT_REMOTE_RFO]), NAMED("remote_read", Signal, counted[EVENT_REMOTE_READ]),
    NAMED("local", Signal, counted[EVENT_LOCAL]), ENUM(Signal, boundary, domain_kind_names),
    PLAIN(Signal, follows_memory), PLAIN(Signal, event_cycles), PLAIN(Signal, needs_remote_home), { 0 },
};

static const Field sample_fields[] = {
    PLAIN(Sample, span_usec), PLAIN(Sample, cpus), PLAIN(Sample, pressure), PLAIN(Sample, throttled),
    { "cpu_limit", FIELD_LIMIT, AT(Sample, cpu_limit) },
    NAMED("instructions", Sample, events[EVENT_INSTRUCTIONS]), NAMED("cycles", Sample, events[EVENT_CYCLES]),
    NAMED("remote_rfo", Sample, events[EVENT_REMOTE_RFO]), NAMED("remote_read", Sample, events[EVENT_REMOTE_READ]),
    NAMED("local", Sample, events[EVENT_LOCAL]), PLAIN(Sample, progress), PLAIN(Sample, populated),
    PLAIN(Sample, frozen), PLAIN(Sample, carried), PLAIN(Sample, progress_period_usec),
    PLAIN(Sample, progress_lag_usec), PLAIN(Sample, latency), PLAIN(Sample, latency_lag_usec), { 0 },
};

const Field other_work_fields[] = { PLAIN(OtherWork, instructions), PLAIN(OtherWork, cpus), { 0 } };

const Field observation_fields[] = {
    STRUCT(Observation, unreported, other_work_fields),
    STRUCT(Observation, sample, sample_fields), PLAIN(Observation, held), NAMED("cpus_settled", Observation, cpus_applied),
    PLAIN(Observation, outside_window), PLAIN(Observation, pages_moved), PLAIN(Observation, stopping),
    PLAIN(Observation, unbound), PLAIN(Observation, starting), PLAIN(Observation, pages_strayed),
    PLAIN(Observation, spilled), PLAIN(Observation, spill_cpus), PLAIN(Observation, members), { 0 },
};

const Field decision_fields[] = {
    ENUM(Decision, state, state_names), ENUM(Decision, rule, rule_names), PLAIN(Decision, domain),
    PLAIN(Decision, confine), ENUM(Decision, memory, memory_step_names), PLAIN(Decision, inspect), { 0 },
};

/* The members of Settings that have no row in settings.def. */
static const Field derived_settings_fields[] = { PLAIN(Settings, by_expected_gain), { 0 } };

static const Field series_fields[] = { PLAIN(Series, n), PLAIN(Series, sum), PLAIN(Series, squares), PLAIN(Series, noise), { 0 } };

static const Field evidence_fields[] = {
    STRUCT(Evidence, throughput, series_fields), STRUCT(Evidence, efficiency, series_fields),
    STRUCT(Evidence, waiting, series_fields), STRUCT(Evidence, latency, series_fields),
    STRUCT(Evidence, members, series_fields), { 0 },
};

const Field verdict_fields[] = {
    ENUM(Verdict, outcome, outcome_names), PLAIN(Verdict, gain), PLAIN(Verdict, uncertainty), PLAIN(Verdict, measured),
    PLAIN(Verdict, of_cpu_time), PLAIN(Verdict, partner_outside), ENUM(Verdict, kind, domain_kind_names),
    PLAIN(Verdict, remote_pki), PLAIN(Verdict, basis), PLAIN(Verdict, at_usec), PLAIN(Verdict, until_usec),
    PLAIN(Verdict, failures), PLAIN(Verdict, capacity), PLAIN(Verdict, confirmations), PLAIN(Verdict, with_memory),
    STRUCT(Verdict, evidence, evidence_fields), PLAIN(Verdict, neighbours), PLAIN(Verdict, home_saving),
    PLAIN(Verdict, spilled), PLAIN(Verdict, home_cpus), PLAIN(Verdict, of_members), PLAIN(Verdict, members), { 0 },
};

static const Field load_history_fields[] = {
    PLAIN(LoadHistory, load), PLAIN(LoadHistory, waiting), PLAIN(LoadHistory, peak), PLAIN(LoadHistory, previous_peak),
    PLAIN(LoadHistory, peak_age_usec), PLAIN(LoadHistory, remote_pki), PLAIN(LoadHistory, cycles_lost), PLAIN(LoadHistory, hot_usec),
    PLAIN(LoadHistory, quiet_usec), PLAIN(LoadHistory, idle_usec), PLAIN(LoadHistory, progress_usec), PLAIN(LoadHistory, steady_usec),
    NAMED("load_0", LoadHistory, latest[0]), NAMED("load_1", LoadHistory, latest[1]), NAMED("load_2", LoadHistory, latest[2]),
    NAMED("load_3", LoadHistory, latest[3]), NAMED("load_4", LoadHistory, latest[4]), PLAIN(LoadHistory, usual),
    PLAIN(LoadHistory, may_spill), PLAIN(LoadHistory, counted), PLAIN(LoadHistory, speed), PLAIN(LoadHistory, sharing_pki),
    { 0 },
};

static const Field assignment_fields[] = {
    PLAIN(Assignment, since_usec), PLAIN(Assignment, capacity), PLAIN(Assignment, free_waiting), PLAIN(Assignment, outgrown_usec),
    PLAIN(Assignment, starved_usec), PLAIN(Assignment, crowded_since_usec), PLAIN(Assignment, last_crowded_usec), PLAIN(Assignment, grown),
    PLAIN(Assignment, spilled_usec), PLAIN(Assignment, speed), PLAIN(Assignment, larger_speed), PLAIN(Assignment, uneven_since_usec),
    PLAIN(Assignment, untried_load_usec), { 0 },
};

static const Field tally_fields[] = {
    PLAIN(Tally, n), PLAIN(Tally, work), PLAIN(Tally, work_squares), PLAIN(Tally, cpus), PLAIN(Tally, cpu_squares),
    PLAIN(Tally, products), PLAIN(Tally, waiting), PLAIN(Tally, latency), PLAIN(Tally, members_instructions),
    PLAIN(Tally, members_cpus), { 0 },
};

static const Field neighbour_tally_fields[] = {
    PLAIN(NeighbourTally, n), PLAIN(NeighbourTally, instructions), PLAIN(NeighbourTally, cpus), { 0 },
};

static const Field neighbour_fields[] = {
    PLAIN(Neighbour, id), STRUCT(Neighbour, unplaced, neighbour_tally_fields), STRUCT(Neighbour, placed, neighbour_tally_fields),
    STRUCT(Neighbour, efficiency, series_fields), { 0 },
};

_Static_assert(NAMED_NEIGHBOURS == 5, "each named neighbour has a field");
static const Field neighbours_fields[] = {
    NAMED_STRUCT("0", Neighbours, named[0], neighbour_fields), NAMED_STRUCT("1", Neighbours, named[1], neighbour_fields),
    NAMED_STRUCT("2", Neighbours, named[2], neighbour_fields), NAMED_STRUCT("3", Neighbours, named[3], neighbour_fields),
    NAMED_STRUCT("4", Neighbours, named[4], neighbour_fields), STRUCT(Neighbours, rest, neighbour_fields),
    STRUCT(Neighbours, total, series_fields), { 0 },
};

static const Field speed_series_fields[] = {
    STRUCT(SpeedSeries, values, series_fields), PLAIN(SpeedSeries, last), PLAIN(SpeedSeries, step_squares), { 0 },
};

static const Field speeds_fields[] = {
    STRUCT(Speeds, spread, speed_series_fields), STRUCT(Speeds, together, speed_series_fields), { 0 },
};

static const Field trial_fields[] = {
    STRUCT(Trial, evidence, evidence_fields), STRUCT(Trial, earlier, evidence_fields), ENUM(Trial, expected, outcome_names),
    STRUCT(Trial, neighbours, neighbours_fields), STRUCT(Trial, before_memory, series_fields),
    STRUCT(Trial, after_memory, series_fields), PLAIN(Trial, measured), PLAIN(Trial, with_memory),
    ENUM(Trial, kind, domain_kind_names), PLAIN(Trial, free_pki), PLAIN(Trial, placed_pki), PLAIN(Trial, cpus),
    STRUCT(Trial, free_cpus, series_fields), STRUCT(Trial, home_cpus, series_fields), PLAIN(Trial, spilled_samples),
    PLAIN(Trial, free_waiting), PLAIN(Trial, since_usec), PLAIN(Trial, free_usec), STRUCT(Trial, first, tally_fields),
    STRUCT(Trial, tally, tally_fields), PLAIN(Trial, placed), PLAIN(Trial, spread), PLAIN(Trial, length_usec),
    PLAIN(Trial, age_usec), PLAIN(Trial, ready_usec), PLAIN(Trial, counted_usec), PLAIN(Trial, pressed_usec),
    PLAIN(Trial, promise), STRUCT(Trial, speeds, speeds_fields),
    PLAIN(Trial, interrupted), PLAIN(Trial, members_share), { 0 },
};

const Field history_fields[] = {
    STRUCT(History, decision, decision_fields), NAMED_STRUCT("watch", History, recent, load_history_fields), NAMED_STRUCT("stay", History, assignment, assignment_fields),
    STRUCT(History, trial, trial_fields), STRUCT(History, verdict, verdict_fields), STRUCT(History, other, verdict_fields),
    PLAIN(History, cool_until_usec), PLAIN(History, crowdings), PLAIN(History, hopes_to_save), PLAIN(History, has_outgrown), { 0 },
};

static const Field share_fields[] = {
    PLAIN(NodeShare, node), PLAIN(NodeShare, mapped_bytes), PLAIN(NodeShare, fixed_bytes), { 0 },
};

static const Field inspection_fields[] = {
    PLAIN(Inspection, at_usec), NAMED("huge_pages", Inspection, footprint.huge_pages), PLAIN(Inspection, located_usec), { 0 },
};

static const Field node_fields[] = {
    PLAIN(NodeMemory, node), PLAIN(NodeMemory, total_bytes), PLAIN(NodeMemory, available_bytes),
    PLAIN(NodeMemory, free_bytes), PLAIN(NodeMemory, huge_bytes), PLAIN(NodeMemory, movable), { 0 },
};
/* clang-format on */

static json_t *encode_field(const Field *f, const void *p) {
    switch (f->type) {
    case FIELD_BOOL:
        return json_boolean(*(const bool *) p);
    case FIELD_INT:
        return json_integer(*(const int *) p);
    case FIELD_UNSIGNED:
        return json_integer(*(const unsigned *) p);
    case FIELD_UINT64:
        return json_integer((json_int_t) * (const uint64_t *) p);
    case FIELD_FIGURE:
    case FIELD_LIMIT:
        return json_figure(*(const double *) p);
    case FIELD_ENUM:
        return json_string(f->names[*(const unsigned *) p]);
    case FIELD_TEXT:
        return json_bytes(p);
    case FIELD_INTERNED:
        return json_bytes(*(const char *const *) p);
    case FIELD_STRUCT:
        break;
    }
    return codec_encode(f->fields, p);
}

json_t *codec_encode(const Field *fields, const void *object) {
    json_t *json = allocated(json_object());

    for (const Field *f = fields; f->key; f++)
        json_object_set_new(json, f->key, encode_field(f, (const char *) object + f->offset));
    return json;
}

static int decode_text(const Field *f, const json_t *value, char *p) {
    _cleanup_free_ char *text = NULL;

    if (json_to_bytes(value, &text) < 0 || !text || strlen(text) >= f->size)
        return -EINVAL;
    memcpy(p, text, strlen(text) + 1);
    return 0;
}

static int decode_interned(const json_t *value, const char **p) {
    _cleanup_free_ char *text = NULL;

    if (json_to_bytes(value, &text) < 0 || (text && strlen(text) >= METRIC_TEXT_SIZE))
        return -EINVAL;
    *p = text ? intern(text) : NULL;
    return 0;
}

static int decode_field(const Field *f, const json_t *value, void *p) {
    json_int_t n = json_integer_value(value);

    switch (f->type) {
    case FIELD_BOOL:
        *(bool *) p = json_is_true(value);
        return json_is_boolean(value) ? 0 : -EINVAL;
    case FIELD_INT:
        *(int *) p = (int) n;
        return json_is_integer(value) && n == (int) n ? 0 : -EINVAL;
    case FIELD_UNSIGNED:
        *(unsigned *) p = (unsigned) n;
        return json_is_integer(value) && n == (unsigned) n ? 0 : -EINVAL;
    case FIELD_UINT64:
        *(uint64_t *) p = (uint64_t) n;
        return json_is_integer(value) ? 0 : -EINVAL;
    case FIELD_FIGURE:
    case FIELD_LIMIT:
        *(double *) p = f->type == FIELD_LIMIT && json_is_null(value) ? (double) INFINITY : json_to_figure(value);
        return json_is_number(value) || json_is_null(value) ? 0 : -EINVAL;
    case FIELD_ENUM:
        n = name_lookup(f->names, f->n_names, json_string_value(value));
        *(unsigned *) p = (unsigned) MAX(n, 0);
        return n < 0 ? -EINVAL : 0;
    case FIELD_TEXT:
        return decode_text(f, value, p);
    case FIELD_INTERNED:
        return decode_interned(value, p);
    case FIELD_STRUCT:
        break;
    }
    return codec_decode(f->fields, value, p);
}

int codec_decode(const Field *fields, const json_t *json, void *object) {
    if (!json_is_object(json))
        return -EINVAL;

    for (const Field *f = fields; f->key; f++) {
        const json_t *value = json_object_get(json, f->key);

        if (value && decode_field(f, value, (char *) object + f->offset) < 0)
            return -EINVAL;
    }
    return 0;
}

/* A new OptionType needs a row here before a setting of that type can have a stored name. */
static Field field_of_option(const Option *o) {
    static const struct {
        const OptionType *option;
        FieldType field;
    } types[] = {
        { &type_boolean, FIELD_BOOL },      { &type_count, FIELD_UINT64 },    { &type_decimal, FIELD_FIGURE },
        { &type_percent, FIELD_FIGURE },    { &type_duration, FIELD_UINT64 }, { &type_size, FIELD_UINT64 },
        { &type_enum, FIELD_ENUM },         { &type_name, FIELD_TEXT },       { &type_path, FIELD_TEXT },
        { &type_selector, FIELD_INTERNED },
    };
    size_t i = 0;

    while (i < ELEMENTSOF(types) && types[i].option != o->type)
        i++;
    assert(i < ELEMENTSOF(types));
    return (Field){ o->stored, types[i].field, o->offset, o->size, o->names, o->n_names, NULL };
}

/* The caller frees the table. */
static Field *fields_of_options(const OptionTable *table) {
    Field *fields = xcalloc(table->n + 1, sizeof(*fields)), *next = fields;

    for (const Option *o = table->options; o < table->options + table->n; o++)
        if (o->stored)
            *next++ = field_of_option(o);
    return fields;
}

json_t *codec_encode_options(const OptionTable *table, const void *object) {
    _cleanup_free_ Field *fields = fields_of_options(table);

    return codec_encode(fields, object);
}

int codec_decode_options(const OptionTable *table, const json_t *json, void *object) {
    _cleanup_free_ Field *fields = fields_of_options(table);

    for (const Option *o = table->options; o < table->options + table->n; o++) {
        _cleanup_free_ char *error = NULL;

        if (o->unrecorded && option_parse(o, o->unrecorded, object, &error) < 0)
            return -EINVAL;
    }
    return codec_decode(fields, json, object);
}

json_t *codec_encode_settings(const Settings *settings) {
    json_t *json = codec_encode_options(&settings_table, settings);

    json_object_update_new(json, codec_encode(derived_settings_fields, settings));
    return json;
}

int codec_decode_settings(const json_t *json, Settings *settings) {
    int r = codec_decode_options(&settings_table, json, settings);

    return r < 0 ? r : codec_decode(derived_settings_fields, json, settings);
}

uint64_t codec_hash(uint64_t hash, const Field *fields, const void *object) {
    for (const Field *f = fields; f->key; f++) {
        const char *p = (const char *) object + f->offset;

        if (f->type == FIELD_STRUCT)
            hash = codec_hash(hash, f->fields, p);
        else
            hash = hash_bytes(hash, p, f->type == FIELD_TEXT ? strlen(p) + 1 : f->size);
    }
    return hash;
}

uint64_t codec_hash_settings(uint64_t hash, const Settings *settings) {
    for (const Option *o = settings_table.options; o < settings_table.options + settings_table.n; o++)
        if (o->stored)
            hash = codec_hash(hash, (const Field[]){ field_of_option(o), { 0 } }, settings);
    return codec_hash(hash, derived_settings_fields, settings);
}

bool decision_is_sane(const Decision *d, const Topology *t) {
    bool located = decision_has_domain(d) || d->state == STATE_ADVISED;

    if (!located)
        return d->domain == NO_DOMAIN && !d->confine && d->rule < RULE_TRIAL && d->memory == MEMORY_STAY;
    return d->domain >= 0 && (size_t) d->domain < t->domains.n;
}

json_t *codec_encode_annotated(uint32_t annotated) {
    json_t *keys = json_array();

    for (Setting s = 0; s < N_SETTINGS; s++)
        if (annotated & (1U << s))
            json_array_append_new(keys, json_string(settings_table.options[s].key));
    return keys;
}

/* 0 for a key that only a later release knows. */
static uint32_t setting_bit(const char *key) {
    for (Setting s = 0; s < N_SETTINGS; s++)
        if (streq(settings_table.options[s].key, key))
            return 1U << s;
    return 0;
}

int codec_decode_annotated(const json_t *json, uint32_t *ret) {
    /* Version 1 stored a bit for each of these, lowest first. Never change this list. */
    static const char *const version_1_keys[] = {
        "Policy",       "GroupBy",          "Together",   "Domain",     "MemoryPlacement",
        "ProgressFile", "ConsolidateAbove", "SustainSec", "CountReads", "ReleaseBelow",
        "DwellSec",     "MinBusyCPUs",      "MaxCPUFill", "MinGain",    "MemoryMoveMax",
    };
    uint32_t annotated = 0;
    const json_t *key;
    size_t i;

    if (!json_is_integer(json) && !json_is_array(json))
        return -EINVAL;

    for (i = 0; i < ELEMENTSOF(version_1_keys); i++)
        if ((uint64_t) json_integer_value(json) & (1U << i))
            annotated |= setting_bit(version_1_keys[i]);
    json_array_foreach(json, i, key) {
        if (!json_is_string(key))
            return -EINVAL;
        annotated |= setting_bit(json_string_value(key));
    }

    *ret = annotated;
    return 0;
}

/* Replaces *set by one that must be there. */
static int decode_set(const json_t *value, hwloc_bitmap_t *set) {
    hwloc_bitmap_t parsed = NULL;

    if (json_to_bitmap(value, &parsed) < 0 || !parsed)
        return -EINVAL;
    hwloc_bitmap_free(*set);
    *set = parsed;
    return 0;
}

json_t *codec_encode_topology(const Topology *t) {
    json_t *cores = json_array(), *domains = json_array();

    VECTOR_FOREACH(core, t->cores)
        json_array_append_new(cores, json_bitmap(*core));
    VECTOR_FOREACH(d, t->domains)
        json_array_append_new(domains, json_pack("{ss so so}", "kind", domain_kind_names[d->kind], "cpus",
                                                 json_bitmap(d->cpus), "mems", json_bitmap(d->mems)));
    return json_pack("{so so so so so}", "cpus", json_bitmap(t->cpus), "mems", json_bitmap(t->mems), "cpuless_mems",
                     json_bitmap(t->cpuless_mems), "cores", cores, "domains", domains);
}

int codec_decode_topology(const json_t *json, Topology **ret) {
    _cleanup_(topology_freep) Topology *t = topology_new();
    _cleanup_bitmap_ hwloc_bitmap_t cpus = NULL, mems = NULL;
    const json_t *domains = json_object_get(json, "domains"), *item;
    size_t i;

    if (decode_set(json_object_get(json, "cpus"), &t->cpus) < 0 ||
        decode_set(json_object_get(json, "mems"), &t->mems) < 0 ||
        decode_set(json_object_get(json, "cpuless_mems"), &t->cpuless_mems) < 0 ||
        json_array_size(domains) > DOMAINS_LIMIT)
        return -EINVAL;

    json_array_foreach(json_object_get(json, "cores"), i, item) {
        if (decode_set(item, &cpus) < 0)
            return -EINVAL;
        topology_add_core(t, cpus);
    }
    json_array_foreach(domains, i, item) {
        int kind = name_lookup(domain_kind_names, N_DOMAIN_KINDS, json_string_value(json_object_get(item, "kind")));

        if (kind < 0 || decode_set(json_object_get(item, "cpus"), &cpus) < 0 ||
            decode_set(json_object_get(item, "mems"), &mems) < 0)
            return -EINVAL;
        topology_add_domain(t, (DomainKind) kind, cpus, mems);
        if (t->domains.n != i + 1)
            return -EINVAL;
    }

    *ret = TAKE_PTR(t);
    return 0;
}

json_t *codec_encode_inspection(const Inspection *inspection) {
    json_t *json = codec_encode(inspection_fields, inspection), *nodes = json_array();

    VECTOR_FOREACH(share, inspection->footprint.nodes)
        json_array_append_new(nodes, codec_encode(share_fields, share));
    json_object_set_new(json, "allowed_cpus", json_bitmap(inspection->allowed_cpus));
    json_object_set_new(json, "allowed_mems", json_bitmap(inspection->allowed_mems));
    json_object_set_new(json, "nodes", nodes);
    return json;
}

int codec_decode_inspection(const json_t *json, Inspection *inspection) {
    const json_t *item;
    size_t i;

    inspection_clear(inspection);
    if (codec_decode(inspection_fields, json, inspection) < 0)
        return -EINVAL;
    if (inspection->at_usec == 0)
        return 0;

    if (decode_set(json_object_get(json, "allowed_cpus"), &inspection->allowed_cpus) < 0 ||
        decode_set(json_object_get(json, "allowed_mems"), &inspection->allowed_mems) < 0)
        return -EINVAL;
    json_array_foreach(json_object_get(json, "nodes"), i, item)
        if (codec_decode(share_fields, item, VECTOR_PUSH(inspection->footprint.nodes, (NodeShare){ 0 })) < 0)
            return -EINVAL;
    return 0;
}

json_t *codec_encode_memory(const HostMemory *memory) {
    json_t *json = json_array();

    VECTOR_FOREACH(node, *memory)
        json_array_append_new(json, codec_encode(node_fields, node));
    return json;
}

int codec_decode_memory(const json_t *json, HostMemory *memory) {
    const json_t *item;
    size_t i;

    memory->n = 0;
    json_array_foreach(json, i, item) {
        NodeMemory *node = VECTOR_PUSH(*memory, (NodeMemory){ 0 });

        if (codec_decode(node_fields, item, node) < 0)
            return -EINVAL;
        /* The release that did not record free memory based the same decisions on available memory. */
        if (!json_object_get(item, "free_bytes"))
            node->free_bytes = node->available_bytes;
    }
    return json_is_array(json) ? 0 : -EINVAL;
}

static json_t *encode_latency(const Verdict *v) {
    Estimate e = series_estimate(&v->evidence.latency);

    if (v->evidence.latency.n == 0)
        return json_null();
    return json_pack("{so so}", "value", json_figure(expm1(e.value)), "uncertainty",
                     json_figure(estimate_uncertainty(e)));
}

json_t *codec_encode_gain(const Verdict *v) {
    if (v->outcome == OUTCOME_NONE || v->uncertainty == 0)
        return json_null();
    return json_pack("{so so ss ss sb ss sI so}", "value", json_figure(v->gain), "uncertainty",
                     json_figure(v->uncertainty), "source", verdict_source(v), "of",
                     v->of_cpu_time || v->of_members ? "cpu-time" : "throughput", "kept", v->outcome == OUTCOME_GAIN,
                     "outcome", outcome_names[v->outcome], "pairs", (json_int_t) evidence_pairs(&v->evidence),
                     "latency", encode_latency(v));
}
