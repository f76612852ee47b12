/* Placements made by decree, to compare Huddle's with. A plan shadows a world in which nothing is placed: it has the
 * same load and noise, but its own CPUs and memory, and changes them at no cost. */
#pragma once

#include "sim/world.h"

typedef struct Plan Plan;

/* Starts with everything free. The world must outlast it. */
Plan *plan_new(const World *w);
void plan_free(Plan *p);
DEFINE_CLEANUP(Plan *, plan_free)

/* Pins every managed group and its memory to the emptiest socket, the largest group first. On one socket it takes
 * nodes instead, or failing those L3 caches. */
void plan_pin_everything(Plan *p);

/* Looks ahead at the epoch that starts now, and improves the plan one group at a time until none gains from a move. */
void plan_search(Plan *p);

/* Runs the tick that the world has just run, and adds it to the yields of its epoch. */
void plan_run(Plan *p, Yield *yields, double seconds);
