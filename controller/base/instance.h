/* What a runtime has said of one container, guest or pod. */
#pragma once

#include "base/runtime.h"
#include "base/vector.h"

typedef struct Instance {
    Runtime runtime;
    char *id;         /* as runtime_of_cgroup() gives it */
    char *name;       /* "docker:web"; NULL if the runtime has not named it */
    char *workload;   /* the name that it shares with its replicas and successors, such as a Deployment's; or NULL */
    char *pod;        /* the name of the group that GroupBy=pod puts it in, or NULL */
    char *project;    /* likewise for GroupBy=compose */
    bool unreachable; /* it has no name because the runtime could not be asked, so it may have any */

    bool labels_known;       /* if not, `pod` and `project` are unknown too */
    VECTOR(uint64_t) labels; /* label_hash() of each label and annotation */
} Instance;

void instance_clear(Instance *i);
Instance instance_copy(const Instance *i);

/* Labels are only ever compared, and tenants may make them very large, so Huddle keeps a hash of 63 bits. A tenant
 * gains nothing from a collision, since it could as well write the label itself. */
uint64_t label_hash(const char *key, const char *value);
bool instance_has_label(const Instance *i, uint64_t hash);
