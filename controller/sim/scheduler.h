/* The modelled CPU scheduler. Threads are a load that can be divided freely. The load fills idle cores first, then idle
 * SMT siblings, and then queues. */
#pragma once

#include "sim/layout.h"

/* Where a set of threads runs, and how fast. Each of the first four arrays holds shares that add up to 1. */
typedef struct Spread {
    double cell[CELLS_MAX], node[NODES_MAX], socket[SOCKETS_MAX], l3[CELLS_MAX];
    double same_l3_on[SOCKETS_MAX]; /* the chance that two of the threads share an L3 of this socket */
    double same_l3, same_socket;    /* the chance that two share any L3, or any socket */
    double served;                  /* the share of a CPU that each runnable thread gets */
    double speed;                   /* of that CPU, relative to one whose SMT siblings are idle */
    double queueing;                /* the share of the time for which a thread that wakes finds no CPU idle */
} Spread;

/* A set of CPUs, and all threads that are confined to exactly that set. */
typedef struct Pool {
    hwloc_bitmap_t set;
    unsigned cells[CELLS_MAX], n_cells; /* indices of the set's cells that have an online CPU */
    double cpus, cores;                 /* how many of each are online */
    double runnable;                    /* the number of runnable threads */
    Spread spread;
} Pool;

typedef struct Scheduler {
    const Layout *layout;
    double smt_yield;     /* what a second thread adds to a core, 0.25 for 25% */
    VECTOR(Pool *) pools; /* smallest first */
    /* For each cell: the runnable threads, and the three figures of the same names in Spread. */
    double load[CELLS_MAX], served[CELLS_MAX], speed[CELLS_MAX], queueing[CELLS_MAX];
} Scheduler;

void scheduler_clear(Scheduler *s);

/* Finds or creates the pool for a set of CPUs. The scheduler owns the pool. A pool without an online CPU must not be
 * given threads. */
Pool *scheduler_pool(Scheduler *s, hwloc_const_bitmap_t cpus);

/* Counts each pool's CPUs and cores again. Call this after layout_set_online(). */
void scheduler_recount(Scheduler *s);

/* Gives each pool that has runnable threads its spread. */
void scheduler_balance(Scheduler *s);

/* The spread of threads of which `share` run as in `a` and the rest as in `b`. */
void scheduler_blend(const Scheduler *s, const Spread *a, const Spread *b, double share, Spread *ret);
