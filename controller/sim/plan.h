/* Reference placements to compare Huddle's with. A plan runs beside a world in which nothing is placed. The plan has
 * the same load and noise, but chooses its own CPUs and memory, and pays nothing for a move. */
#pragma once

#include "sim/world.h"

typedef struct Plan Plan;

/* Returns a plan in which every workload is unconfined. The world must outlast the plan. */
Plan *plan_new(const World *w);
void plan_free(Plan *p);
DEFINE_CLEANUP(Plan *, plan_free)

/* Pins every managed group and its memory to the emptiest socket, the largest group first. A machine with one socket is
 * divided by nodes instead, or else by L3 caches. */
void plan_pin_everything(Plan *p);

/* Improves the plan for the load of the epoch that starts now, by moving one group at a time until no move raises the
 * score. */
void plan_search(Plan *p);

/* Runs the tick that the world has just run, and adds each workload's work and CPU time to `yields`. */
void plan_run(Plan *p, Yield *yields, double seconds);
