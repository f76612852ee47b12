libhuddle_a_SOURCES += controller/host/cgroup/affinity.c controller/host/cgroup/affinity.h
libhuddle_a_SOURCES += controller/host/cgroup/cgroup-name.c controller/host/cgroup/cgroup-name.h
libhuddle_a_SOURCES += controller/host/cgroup/cpuset.c controller/host/cgroup/cpuset.h
libhuddle_a_SOURCES += controller/host/cgroup/rivals.c controller/host/cgroup/rivals.h
libhuddle_a_SOURCES += controller/host/cgroup/cpuset-watch.c controller/host/cgroup/cpuset-watch.h
