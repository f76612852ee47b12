sbin_PROGRAMS += huddled
huddled_SOURCES = controller/daemon/huddled.c

libhuddle_a_SOURCES += \
	controller/daemon/announce.c controller/daemon/announce.h \
	controller/daemon/bus-api.h \
	controller/daemon/bus-object.c \
	controller/daemon/bus.c controller/daemon/bus.h \
	controller/daemon/log-control.c controller/daemon/log-control.h \
	controller/daemon/manager.c controller/daemon/manager.h \
	controller/daemon/metrics.c controller/daemon/metrics.h \
	controller/daemon/pace.c controller/daemon/pace.h \
	controller/daemon/recorder.c controller/daemon/recorder.h
