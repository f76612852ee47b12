libhuddle_a_SOURCES += controller/host/discovery/discovery.c controller/host/discovery/discovery.h
libhuddle_a_SOURCES += controller/host/discovery/naming.c controller/host/discovery/naming.h
libhuddle_a_SOURCES += controller/host/discovery/walker.c controller/host/discovery/walker.h
libhuddle_a_SOURCES += controller/host/discovery/watches.c controller/host/discovery/watches.h
