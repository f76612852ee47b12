/* Accounts for the CPU demand in each domain, and finds where a group fits. Demand and capacity are both in CPUs, where
 * one CPU is a thread that has a core to itself. */
#pragma once

#include "policies/context.h"

/* A placed group or a domain has run out of CPUs once the load exceeds the capacity by this factor. */
#define ROOM_OVERFLOW 1.05

/* CPUs are full at this share of their number, because threads that wake then seldom find one idle. A program that
 * sizes itself to its affinity, as Go does, fills them without ever waiting. */
#define ROOM_FULL 0.9

/* The bookings of one pass. */
typedef struct Room {
    const Snapshot *snapshot;
    GroupContext *groups; /* one for each group of the snapshot */
    double *load;         /* for each domain: the demand of the groups within it, plus its pinned load */
} Room;

/* Books the demand of every group that has a domain. `loads` has an element for each domain, and must outlive the
 * result. */
Room room_survey(const Snapshot *snapshot, GroupContext *groups, double *loads);

/* Adds demand to a domain and to all that enclose it. Negative demand gives room back. */
void room_book(Room *room, int domain, double demand);

/* The capacity of those CPUs of a domain that the group is allowed. */
double room_capacity(const GroupContext *g, int domain);

/* The load that a group may put on its domain before it is better off outside. With SMT that can exceed the capacity:
 * threads that share cores are slower, but a large `gain` makes up for it. `tried_cpus` is a load at which a trial has
 * shown that gain, or 0. */
double room_worthwhile_load(const GroupContext *g, double gain, double tried_cpus);

/* Whether Domain= and the group's inspection allow the domain, and confining the group there would narrow its CPUs.
 * Load is not considered. */
bool room_suits(const GroupContext *g, int domain);

/* Whether a demand of the group, which must not be booked yet, keeps the domain and those around it within MaxCPUFill=.
 */
bool room_fits(const Room *room, const GroupContext *g, double demand, int domain);

/* Chooses among the domains that suit and fit the group, have a capacity over `above`, and are not ruled out by a
 * verdict. The smallest kind wins, then the best mix of local memory and low load. NO_DOMAIN if there is none. */
int room_choose_for(const Room *room, const GroupContext *g, double demand, double above);

/* The same for the group's present demand. */
static inline int room_choose(const Room *room, const GroupContext *g, double above) {
    return room_choose_for(room, g, load_history_demand(&g->history->recent), above);
}

/* Takes only a domain within the counters' boundary, and leaves out of `demand` the CPU time that goes to transfers
 * across that boundary. */
int room_choose_within_boundary(const Room *room, const GroupContext *g, double demand);

/* Whether room_choose() would find any domain. This is much cheaper than choosing. */
bool room_exists(const Room *room, const GroupContext *g);

/* A lower bound on the demand that must leave before any domain can take the group, in CPUs. */
double room_shortfall(const Room *room, const GroupContext *g);

/* The suitable domain in which the group may use the most capacity, whatever its load; or NO_DOMAIN. */
int room_largest_domain(const GroupContext *g);

/* The demand that room_largest_domain() would admit if it were empty, in CPUs; 0 if no domain suits the group. */
double room_largest(const GroupContext *g);
