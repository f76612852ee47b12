libhuddle_a_SOURCES += controller/host/load/idle.c controller/host/load/idle.h
libhuddle_a_SOURCES += controller/host/load/pinned-load.c controller/host/load/pinned-load.h
libhuddle_a_SOURCES += controller/host/load/progress-reader.c controller/host/load/progress-reader.h
libhuddle_a_SOURCES += controller/host/load/progress.c controller/host/load/progress.h
libhuddle_a_SOURCES += controller/host/load/quota.c controller/host/load/quota.h
libhuddle_a_SOURCES += controller/host/load/run-queue.c controller/host/load/run-queue.h
libhuddle_a_SOURCES += controller/host/load/sampler.c controller/host/load/sampler.h
libhuddle_a_SOURCES += controller/host/load/scraper.c controller/host/load/scraper.h
