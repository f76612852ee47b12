libhuddle_a_SOURCES += controller/history/directory.c controller/history/directory.h
libhuddle_a_SOURCES += controller/history/encoding.c controller/history/encoding.h
libhuddle_a_SOURCES += controller/history/period.c controller/history/period.h
libhuddle_a_SOURCES += controller/history/queue.c controller/history/queue.h
libhuddle_a_SOURCES += controller/history/reader.c controller/history/reader.h
libhuddle_a_SOURCES += controller/history/writer.c controller/history/writer.h
libhuddle_a_SOURCES += controller/history/source.h
