libhuddle_a_SOURCES += controller/host/machine.c controller/host/machine.h
