/* The modelled CPU scheduler. Threads are a fluid: they fill idle cores first, then idle siblings, then queue. */
#pragma once

#include "sim/layout.h"

/* Where some threads run, as shares that add up to 1, and how well. */
typedef struct Spread {
    double cell[CELLS_MAX], node[NODES_MAX], socket[SOCKETS_MAX], l3[CELLS_MAX];
    double same_l3_on[SOCKETS_MAX]; /* the chance that two of them share an L3 of this socket */
    double same_l3, same_socket;
    double served;   /* the share of a CPU that each runnable thread gets */
    double speed;    /* of that CPU, against one with its core to itself */
    double queueing; /* the share of the time for which a thread that wakes finds no CPU idle */
} Spread;

/* A set of CPUs, and all threads that are confined to exactly that set. */
typedef struct Pool {
    hwloc_bitmap_t set;
    unsigned cells[CELLS_MAX], n_cells;
    double cpus, cores;
    double runnable;
    Spread spread;
} Pool;

typedef struct Scheduler {
    const Layout *layout;
    double smt_yield;
    VECTOR(Pool *) pools; /* smallest first */
    double load[CELLS_MAX], served[CELLS_MAX], speed[CELLS_MAX], queueing[CELLS_MAX];
} Scheduler;

void scheduler_clear(Scheduler *s);

/* The pool for a set, which must hold an online CPU to be used. It lasts as long as the scheduler. */
Pool *scheduler_pool(Scheduler *s, hwloc_const_bitmap_t cpus);

/* Call it after layout_set_online(). */
void scheduler_recount(Scheduler *s);

/* Gives each pool that has runnable threads its spread. */
void scheduler_balance(Scheduler *s);

/* The spread of threads of which `share` run as in `a` and the rest as in `b`. */
void scheduler_blend(const Scheduler *s, const Spread *a, const Spread *b, double share, Spread *ret);
