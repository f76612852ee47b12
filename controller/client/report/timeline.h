/* What happened to each group over a stretch of time. Its figures take bounded memory, and every change is kept. */
#pragma once

#include "base/json.h"
#include "policies/saving.h"

/* A timeline has this many buckets of equal length. When a recording outgrows them, neighbours are merged in pairs. */
#define TIMELINE_BUCKETS 512U

#define TIMELINE_TRACES_LIMIT 10000U

typedef enum Curve {
    CURVE_SHARING,
    CURVE_RELEASE_BELOW,
    CURVE_REMOTE,
    CURVE_CONSOLIDATE_ABOVE,
    CURVE_RFO,
    CURVE_PROGRESS,     /* per second */
    CURVE_INSTRUCTIONS, /* per second */
    CURVE_BUSY_CPUS,
    CURVE_PRESSURE, /* in percent */
    CURVE_SPILLED,  /* likewise */
    N_CURVES,
} Curve;

/* One group in one interval. */
typedef struct Moment {
    const char *name;
    double figures[N_CURVES]; /* NaN if unknown */
    Saving saving;
    State state;
    const char *cpus;   /* what it is confined to, or "" */
    const char *reason; /* NULL if its changes come through timeline_add_change() */
    json_t *gain;       /* its last verdict, as in the status document; or NULL */
} Moment;

/* The extremes of a stretch of time. Merging keeps them, so that no peak is lost. */
typedef struct Range {
    float low, high;
    bool known;   /* there was a reading, so the other fields are valid */
    bool falling; /* `high` came first */
} Range;

/* One group in one stretch of Timeline.bucket_usec. */
typedef struct Bucket {
    Range ranges[N_CURVES];
    bool present;     /* the group existed */
    State state;      /* the most notable of the stretch */
    const char *cpus; /* in that state; points into Trace.cpu_lists */
} Bucket;

/* A change of state or place, or a verdict. */
typedef struct Note {
    uint64_t at_usec; /* since the start */
    State state;
    const char *cpus; /* points into Trace.cpu_lists */
    char *reason;
    json_t *gain;      /* a verdict that was reached just then, or NULL */
    bool within_trial; /* only a period of a trial began */
} Note;

/* One group's history. */
typedef struct Trace {
    char *name;
    Bucket buckets[TIMELINE_BUCKETS];
    Strings cpu_lists; /* each list of CPUs once, so that pointers to them can be compared */
    VECTOR(Note) notes;
    State state; /* the last */
    const char *cpus;
    json_t *gain;
    uint64_t moves; /* how often its CPUs changed */
    Saving saved;
} Trace;

typedef struct Timeline {
    VECTOR(Trace *) traces;
    json_t *index;          /* from a name to its place in `traces` */
    bool overfull;          /* groups beyond the limit were left out */
    uint64_t start_usec;    /* on the wall clock; 0 if times are to be shown as offsets */
    uint64_t bucket_usec;   /* the length of a bucket; 0 before the first step */
    uint64_t now_usec;      /* since the start */
    uint64_t previous_usec; /* now_usec of the step before */
    uint64_t interval_usec; /* IntervalSec= at the latest step */
    uint64_t slack_usec;    /* half the first interval, by which the edges of buckets are shifted */
    uint64_t steps;         /* calls of timeline_step() */
} Timeline;

void timeline_clear(Timeline *t);

/* Starts an interval, to which timeline_add() then adds groups. A time that runs backwards counts as the last one. */
void timeline_step(Timeline *t, uint64_t since_start_usec, uint64_t interval_usec);
void timeline_add(Timeline *t, const Moment *m);

/* A change between the previous step and this one. The moment's figures are not used. */
void timeline_add_change(Timeline *t, uint64_t since_start_usec, const Moment *m);

/* How many buckets are in use. */
size_t timeline_length(const Timeline *t);

/* The highest figure of a curve; NaN if it has none. */
double trace_peak(const Trace *trace, Curve curve);

/* Higher for a state that a merged bucket should show in preference. */
int state_notability(State state);
