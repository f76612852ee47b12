libhuddle_a_SOURCES += \
	controller/engine/engine.h \
	controller/engine/host.h \
	controller/engine/operation.c controller/engine/operation.h
