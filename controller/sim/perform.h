/* What each Operation does to the modelled world. When it does so is the business of sim/steps.c. */
#pragma once

#include "sim/world.h"

/* The workload that a target names, or SIZE_MAX. */
size_t perform_find(const World *w, const Target *target);

/* Carries out anything but a page move or storing a file, and fills in the results. */
void perform_operation(World *w, Operation *op);

/* Moves some seconds' worth of pages. True when the operation is over. */
bool perform_page_move(World *w, Operation *op, double seconds);
