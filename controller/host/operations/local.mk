libhuddle_a_SOURCES += controller/host/operations/anchor.c controller/host/operations/anchor.h
libhuddle_a_SOURCES += controller/host/operations/controller.c controller/host/operations/controller.h
libhuddle_a_SOURCES += controller/host/operations/delegation.c controller/host/operations/delegation.h
libhuddle_a_SOURCES += controller/host/operations/inspect.c
libhuddle_a_SOURCES += controller/host/operations/pages.c
libhuddle_a_SOURCES += controller/host/operations/perform.h
libhuddle_a_SOURCES += controller/host/operations/unit-check.c controller/host/operations/unit-check.h
libhuddle_a_SOURCES += controller/host/operations/writer.c
