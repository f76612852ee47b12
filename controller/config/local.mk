libhuddle_a_SOURCES += \
	controller/config/annotation.h \
	controller/config/config.h \
	controller/config/glob.h \
	controller/config/layer.h \
	controller/config/option.h \
	controller/config/reader.h \
	controller/config/resolve.h \
	controller/config/value.h
