libhuddle_a_SOURCES += \
	controller/config/annotation.c controller/config/annotation.h \
	controller/config/blank.h \
	controller/config/confidential.c controller/config/confidential.h \
	controller/config/config.c controller/config/config.h \
	controller/config/event-spec.c controller/config/event-spec.h \
	controller/config/glob.c controller/config/glob.h \
	controller/config/glob-index.c controller/config/glob-index.h \
	controller/config/label.c controller/config/label.h \
	controller/config/layer.c controller/config/layer.h \
	controller/config/load.c \
	controller/config/metric.c controller/config/metric.h \
	controller/config/option.c controller/config/option.h \
	controller/config/reader.c controller/config/reader.h \
	controller/config/resolve.c controller/config/resolve.h \
	controller/config/settings-table.c controller/config/settings-table.h controller/config/settings.def \
	controller/config/value.c controller/config/value.h
libhuddle_a_SOURCES += controller/config/window-spec.c controller/config/window-spec.h
