/* Who has how much of each domain, and where a group would fit. */
#pragma once

#include "policies/context.h"

/* A placed group or a domain has run out of CPUs once its load passes its capacity by this factor. */
#define ROOM_OVERFLOW 1.05

/* Made afresh for each pass. */
typedef struct Room {
    const Snapshot *snapshot;
    GroupContext *groups;
    double *load; /* for each domain: the demand of the groups within it, and the load that is bound to it */
} Room;

/* Books every group that has a stay. `loads` has space for each domain, and must outlive the result. */
Room room_survey(const Snapshot *snapshot, GroupContext *groups, double *loads);

/* Adds demand to a domain and to all that enclose it. Negative demand gives room back. */
void room_book(Room *room, int domain, double demand);

/* What the group may use of a domain, in cores. */
double room_capacity(const GroupContext *g, int domain);

/* Whether the domain is one that the group's settings and facts allow, and confines it at all. */
bool room_suits(const GroupContext *g, int domain);

/* Whether a group that is not booked there could be admitted. */
bool room_fits(const Room *room, const GroupContext *g, int domain);

/* The best domain that suits the group, fits it, has not failed it and has more than `above` cores; or NO_DOMAIN. */
int room_choose(const Room *room, const GroupContext *g, double above);

/* Whether room_choose() would find any domain, at a fraction of its cost. */
bool room_exists(const Room *room, const GroupContext *g);

/* The least demand that must leave before any domain can take the group. */
double room_shortfall(const Room *room, const GroupContext *g);

/* The suitable domain in which the group may use the most capacity, whatever its load; or NO_DOMAIN. */
int room_largest_domain(const GroupContext *g);

/* The demand that this domain would admit if it were empty, in CPUs; 0 if no domain suits the group. */
double room_largest(const GroupContext *g);
