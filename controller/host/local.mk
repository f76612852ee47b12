libhuddle_a_SOURCES += controller/host/machine.c controller/host/machine.h
libhuddle_a_SOURCES += controller/host/linux.h
libhuddle_a_SOURCES += controller/host/worker.c controller/host/worker.h
