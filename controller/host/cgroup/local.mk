libhuddle_a_SOURCES += controller/host/cgroup/affinity.c controller/host/cgroup/affinity.h
libhuddle_a_SOURCES += controller/host/cgroup/cgroup-name.c controller/host/cgroup/cgroup-name.h
libhuddle_a_SOURCES += controller/host/cgroup/control.c
libhuddle_a_SOURCES += controller/host/cgroup/cpuset.c controller/host/cgroup/cpuset.h
libhuddle_a_SOURCES += controller/host/cgroup/delegation.c controller/host/cgroup/delegation.h
libhuddle_a_SOURCES += controller/host/cgroup/discovery.c controller/host/cgroup/discovery.h
libhuddle_a_SOURCES += controller/host/cgroup/inspect.c
libhuddle_a_SOURCES += controller/host/cgroup/watches.c controller/host/cgroup/watches.h
