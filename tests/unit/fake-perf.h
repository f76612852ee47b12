/* A PMU in place of the kernel's, and a root directory that describes its machine. */
#pragma once

#include "host/counters/pmu.h"

#define FAKE_CPUS 8

#define CPUINFO_X86(vendor, family, model, stepping)                                                            \
    "processor\t: 0\nvendor_id\t: " vendor "\ncpu family\t: " #family "\nmodel\t\t: " #model "\nmodel name\t: " \
    "Some CPU\nstepping\t: " #stepping "\nflags\t\t: fpu\n\nprocessor\t: 1\nmodel\t\t: 1\n"
#define CPUINFO_HASWELL CPUINFO_X86("GenuineIntel", 6, 63, 2)
#define CPUINFO_SKYLAKE CPUINFO_X86("GenuineIntel", 6, 85, 4)
#define CPUINFO_ZEN3 CPUINFO_X86("AuthenticAMD", 25, 1, 1)

/* Zeroed, it is a PMU on which everything works. */
typedef struct FakeLimits {
    int error;          /* of every open */
    int offcore_error;  /* of opening an event with a config1 */
    int cgroup_error;   /* of opening one for a cgroup */
    size_t max_fds;     /* beyond which opening fails */
    size_t max_open;    /* general counters that the check at opening allows a group */
    size_t max_running; /* and that are really free */
    bool nmi_watchdog;  /* holds the fixed counter for cycles */
    bool haswell_smt;   /* leaves a group with an event 0xd0-0xd3 two counters */
    bool all_taken;     /* nothing ever runs */
    bool mediated;      /* KVM may give the counters to a guest */
    bool stuck;         /* everything runs and counts nothing */
} FakeLimits;

typedef struct FakeEvent {
    bool open, enabled, detached;
    int leader, pid, cpu;
    unsigned long flags;
    struct perf_event_attr attr;
    uint64_t count, enabled_nsec, running_nsec;
} FakeEvent;

typedef struct FakePerf {
    FakeLimits limits;
    bool offline[FAKE_CPUS];
    FakeEvent events[FAKE_CPUS * N_EVENTS]; /* by descriptor */
    size_t n_open, n_reads;
} FakePerf;

extern FakePerf fake_perf;

/* Starts afresh, and opens a Pmu with the source tree's table unless `options` names another. The kernel knows the
 * CPU's offcore events unless `generic_driver` is set. */
Pmu *fake_pmu_open(const char *cpuinfo, bool generic_driver, FakeLimits limits, PmuOptions options);

/* Lets a cgroup run on a CPU. `counts` are in the order of the group. */
void fake_perf_run(int cpu, uint64_t enabled_nsec, uint64_t running_nsec, const uint64_t counts[static N_EVENTS]);

/* As the kernel does, breaks up the CPU's groups for good. */
void fake_perf_unplug(int cpu);

/* The source tree's event table. The caller frees the path. */
char *source_event_table(void);
