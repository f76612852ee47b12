/* What each Operation does to the modelled world. sim/steps.c decides when an operation happens. */
#pragma once

#include "sim/world.h"

/* The index of the workload that a target names, or SIZE_MAX. */
size_t perform_find(const World *w, const Target *target);

/* Carries out anything but a page move or storing a file, and fills in the results. */
void perform_operation(World *w, Operation *op);

/* Moves as many pages as PageMoveRate= allows in that time. Returns true when the operation is over. */
bool perform_page_move(World *w, Operation *op, double seconds);
