/* An argument of `manage` or `unmanage`: a unit, an instance's name or a cgroup's path. The last two may be globs. */
#pragma once

#include "config/resolve.h"
#include "host/systemd/systemd.h"

typedef struct Candidate {
    char *name;   /* the unit's own name, never an alias; a glob for the instance's lasting name; or the path */
    char *cgroup; /* where it is, or will be once it starts; NULL if that is unknown */
    bool is_glob; /* the argument has wildcards */

    bool is_instance;  /* it is named as a container, guest or pod */
    Instance instance; /* then what its runtime says, or else only the name */
    char *problem;     /* then why its runtime could not be asked, or NULL */
    char *namesake;    /* for a unit: a running instance that has the same bare name, or NULL */
} Candidate;

void candidate_clear(Candidate *c);

/* The value of Match= for it, or NULL if there is no such unit. */
static inline const char *candidate_match(const Candidate *c) {
    return c->is_instance ? c->name : c->cgroup;
}

/* Throughout, `systemd` is NULL on a host without it. A unit that does not exist is no error. `ret` starts zeroed. */
int candidate_find(Systemd *systemd, const char *argument, Candidate *ret, char **ret_error);

/* As candidate_find(), but also knows the names of instances. As with systemctl, a bare name is a service's if there is
 * such a service. `root` is as for running_find(). */
int candidate_find_any(const char *root, Systemd *systemd, const char *argument, Candidate *ret, char **ret_error);

/* Resolves the candidate as the daemon would under `config`, with its own annotation and those of the slices above. */
int candidate_resolve(const Candidate *c, Systemd *systemd, const Config *config, Resolution *ret, char **ret_error);

/* A warning if the candidate does not exist, or does not hold the processes that one would expect, with what was
 * probably meant. Otherwise NULL. The caller frees it. `cgroup_root` is where cgroupfs is mounted. */
char *candidate_warning(const Candidate *c, const char *cgroup_root);

/* The cgroup that systemd gives a unit. `slice` is not used for a unit that is itself a slice. */
char *unit_cgroup_path(const char *unit, const char *slice);

/* The unit whose cgroup this is, pointing into `path`; NULL for any other, and for one below a delegated unit. */
const char *unit_of_cgroup_path(const char *path);
