/* Which CPU this is, in the form that the event table matches. */
#pragma once

#include "base/macro.h"

typedef struct CpuId {
    /* In lower-case hexadecimal, or "unknown":
     *     GenuineIntel-6-55-4    vendor, family, model in two digits, stepping
     *     arm-41-d0c             implementer, part
     *     power-004e             the version half of the PVR */
    char text[64];
    bool hypervisor; /* known on x86 only */
} CpuId;

/* Describes the first CPU in proc/cpuinfo below `root_fd`. */
CpuId cpu_id_read(int root_fd);
