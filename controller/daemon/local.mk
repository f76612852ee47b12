sbin_PROGRAMS += huddled
huddled_SOURCES = controller/daemon/huddled.c

libhuddle_a_SOURCES += controller/daemon/announce.c controller/daemon/announce.h
libhuddle_a_SOURCES += controller/daemon/bus.c controller/daemon/bus.h
libhuddle_a_SOURCES += controller/daemon/bus-api.h
libhuddle_a_SOURCES += controller/daemon/bus-holds.c
libhuddle_a_SOURCES += controller/daemon/bus-object.c
libhuddle_a_SOURCES += controller/daemon/log-control.c controller/daemon/log-control.h
libhuddle_a_SOURCES += controller/daemon/manager.c controller/daemon/manager.h
libhuddle_a_SOURCES += controller/daemon/metrics.c controller/daemon/metrics.h
libhuddle_a_SOURCES += controller/daemon/pace.c controller/daemon/pace.h
libhuddle_a_SOURCES += controller/daemon/recording-pipe.c controller/daemon/recording-pipe.h
libhuddle_a_SOURCES += controller/daemon/reload.c controller/daemon/reload.h
