/* An argument of `manage` or `unmanage`: a unit, or a cgroup's path, which may be a glob. */
#pragma once

#include "config/resolve.h"
#include "host/systemd/systemd.h"

typedef struct Candidate {
    char *name;   /* the unit's own name, never an alias; or the path */
    char *cgroup; /* where it is, or will be once it starts; NULL if there is no such unit */
    bool is_glob; /* `cgroup` has wildcards */
} Candidate;

void candidate_clear(Candidate *c);

/* Throughout, `systemd` is NULL on a host without it. A unit that does not exist is no error. */
int candidate_find(Systemd *systemd, const char *argument, Candidate *ret, char **ret_error);

/* Resolves the candidate as the daemon would under `config`, with its own annotation and those of the slices above. */
int candidate_resolve(const Candidate *c, Systemd *systemd, const Config *config, Resolution *ret, char **ret_error);

/* A warning if the candidate does not exist, or does not hold the processes that one would expect, with what was
 * probably meant. Otherwise NULL. The caller frees it. `cgroup_root` is where cgroupfs is mounted. */
char *candidate_warning(const Candidate *c, const char *cgroup_root);

/* The cgroup that systemd gives a unit. `slice` is not used for a unit that is itself a slice. */
char *unit_cgroup_path(const char *unit, const char *slice);

/* The unit whose cgroup this is, pointing into `path`; NULL for any other, and for one below a delegated unit. */
const char *unit_of_cgroup_path(const char *path);
