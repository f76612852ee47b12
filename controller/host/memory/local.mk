libhuddle_a_SOURCES += controller/host/memory/footprint.c controller/host/memory/footprint.h
libhuddle_a_SOURCES += controller/host/memory/meminfo.c controller/host/memory/meminfo.h
libhuddle_a_SOURCES += controller/host/memory/move-room.c controller/host/memory/move-room.h
libhuddle_a_SOURCES += controller/host/memory/mempolicy.c controller/host/memory/mempolicy.h
libhuddle_a_SOURCES += controller/host/memory/numa-maps.c controller/host/memory/numa-maps.h

libhuddle_a_SOURCES += controller/host/memory/guard-child.c controller/host/memory/guard-child.h
libhuddle_a_SOURCES += controller/host/memory/guard-process.c controller/host/memory/guard-process.h
libhuddle_a_SOURCES += controller/host/memory/guard-protocol.h
AM_CPPFLAGS += -DPKGLIBEXECDIR='"$(pkglibexecdir)"'

# All of its memory is locked, so it links nothing but the C library.
pkglibexec_PROGRAMS = huddle-guard
huddle_guard_SOURCES = controller/host/memory/huddle-guard.c
huddle_guard_LDADD =
EXTRA_huddled_DEPENDENCIES = $(pkglibexec_PROGRAMS)
