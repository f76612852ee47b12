libhuddle_a_SOURCES += controller/host/executor.c controller/host/executor.h
libhuddle_a_SOURCES += controller/host/linux.c controller/host/linux.h
libhuddle_a_SOURCES += controller/host/members.c controller/host/members.h
libhuddle_a_SOURCES += controller/host/pmu-probe.c controller/host/pmu-probe.h
libhuddle_a_SOURCES += controller/host/store.c controller/host/store.h

include controller/host/cgroup/local.mk
include controller/host/counters/local.mk
include controller/host/discovery/local.mk
include controller/host/load/local.mk
include controller/host/memory/local.mk
include controller/host/operations/local.mk
include controller/host/runtimes/local.mk
include controller/host/scrape/local.mk
include controller/host/systemd/local.mk
include controller/host/topology/local.mk
