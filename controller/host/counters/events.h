/* From the spelling of an event to what perf_event_open() takes. */
#pragma once

#include <perfmon/perf_event.h>

#include "config/event-spec.h"
#include "policies/sample.h"

/* The keys of [Events] and of the event table: Instructions, Cycles, RemoteRFO, RemoteRead, LocalSharing. */
extern const char *const event_keys[N_EVENTS];

/* The same roles as JSON keys. */
extern const char *const event_names[N_EVENTS];

/* As an override, leaves a role uncounted. */
#define EVENT_SPEC_NONE "none"

/* Encodes one of:
 *     instructions, cycles                    the kernel's generic events
 *     0x4d3, r4d3, 0x1b7:0x103fc00002         a raw config, and config1
 *     MEM_LOAD_L3_MISS_RETIRED:REMOTE_HITM    a libpfm name, with or without "pmu::"
 *     skx::MEM_LOAD_L3_MISS_RETIRED:REMOTE_HITM 0x4d3
 *                                             a name, and the code for where libpfm lacks it or gets it wrong
 * The event counts in user, kernel and guest mode. -EINVAL for malformed text, -ENOENT for a name that libpfm does not
 * know on this CPU. */
int event_encode(const char *spec, struct perf_event_attr *ret, char **ret_error);

/* Gives back the memory of libpfm, which event_encode() loads. Only one thread at a time may call these two. */
void events_unload(void);
