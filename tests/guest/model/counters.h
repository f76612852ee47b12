/* Layout of the memory that the emulator's plugin and the guest's PMU driver share. */
#pragma once

#define MAX_CPUS 64

enum counter {
    INSTRUCTIONS,
    CYCLES, /* one per instruction, plus the modelled stalls */
    DRAM_LOCAL,
    DRAM_REMOTE,

    /* Skylake-SP */
    RFO_REMOTE_HITM, /* a store found the line modified in another socket */
    LOAD_REMOTE_HITM,
    RFO_LOCAL_HITM, /* a store found the line modified by another core of this socket */
    LOAD_LOCAL_HITM,

    /* Zen 3 */
    FILL_OWN_CCX,
    FILL_OTHER_CCX_NEAR, /* near and far describe the line's home node, not the cache that supplied it */
    FILL_OTHER_CCX_FAR,

    N_COUNTERS,
};

/* Aligned, so that counting does not make the host's own cores share lines. */
struct cpu_counters {
    unsigned long long value[N_COUNTERS];
} __attribute__((aligned(64)));

struct model {
    struct cpu_counters cpu[MAX_CPUS];
    volatile unsigned running;  /* set by the guest: while 0, memory accesses are not modelled */
    volatile unsigned ticks;    /* set by the guest: host TSC ticks per stall cycle; 0 counts without stalling */
    volatile unsigned attached; /* set by the plugin, soon after running is first set */
};
