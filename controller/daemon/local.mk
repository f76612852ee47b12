libhuddle_a_SOURCES += controller/daemon/bus-api.h
