libhuddle_a_SOURCES += controller/host/memory/footprint.c controller/host/memory/footprint.h
libhuddle_a_SOURCES += controller/host/memory/meminfo.c controller/host/memory/meminfo.h
libhuddle_a_SOURCES += controller/host/memory/numa-maps.c controller/host/memory/numa-maps.h
libhuddle_a_SOURCES += controller/host/memory/pages.c
