libhuddle_a_SOURCES += \
	controller/base/bitmap.c controller/base/bitmap.h \
	controller/base/clock.h \
	controller/base/fileio.c controller/base/fileio.h \
	controller/base/json.c controller/base/json.h \
	controller/base/log.c controller/base/log.h \
	controller/base/macro.c controller/base/macro.h \
	controller/base/text.c controller/base/text.h \
	controller/base/vector.h
