libhuddle_a_SOURCES += controller/host/topology/hardware.c controller/host/topology/hardware.h
libhuddle_a_SOURCES += controller/host/topology/machine.c controller/host/topology/machine.h
