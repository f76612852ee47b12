libhuddle_a_SOURCES += controller/host/systemd/systemd.c controller/host/systemd/systemd.h
libhuddle_a_SOURCES += controller/host/systemd/unit-signals.c controller/host/systemd/unit-signals.h
libhuddle_a_SOURCES += controller/host/systemd/units.c controller/host/systemd/units.h
libhuddle_a_SOURCES += controller/host/systemd/upgrade.c controller/host/systemd/upgrade.h
