libhuddle_a_SOURCES += controller/recording/codec.c controller/recording/codec.h
libhuddle_a_SOURCES += controller/recording/reader.c controller/recording/reader.h
libhuddle_a_SOURCES += controller/recording/replay.c controller/recording/replay.h
libhuddle_a_SOURCES += controller/recording/writer.c controller/recording/writer.h
