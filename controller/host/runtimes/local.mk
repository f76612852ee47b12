libhuddle_a_SOURCES += controller/host/runtimes/ask.c controller/host/runtimes/ask.h
libhuddle_a_SOURCES += controller/host/runtimes/instance-cache.c controller/host/runtimes/instance-cache.h
libhuddle_a_SOURCES += controller/host/runtimes/listing.c controller/host/runtimes/listing.h
libhuddle_a_SOURCES += controller/host/runtimes/running.c controller/host/runtimes/running.h

include controller/host/runtimes/reader/local.mk
