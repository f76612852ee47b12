bin_PROGRAMS += huddlectl
huddlectl_SOURCES = controller/client/main.c

libhuddle_a_SOURCES += \
	controller/client/command-line.c controller/client/command-line.h \
	controller/client/connection.c controller/client/connection.h \
	controller/client/help.c controller/client/help.h \
	controller/client/output.c controller/client/output.h \
	controller/client/pager.c controller/client/pager.h \
	controller/client/progress.c controller/client/progress.h \
	controller/client/screen.c controller/client/screen.h \
	controller/client/table.c controller/client/table.h \
	controller/client/verb.c controller/client/verb.h controller/client/verbs.def

# Looking
libhuddle_a_SOURCES += controller/client/status.c controller/client/status.h
libhuddle_a_SOURCES += controller/client/top.c controller/client/top-view.c controller/client/top-view.h
libhuddle_a_SOURCES += controller/client/explain.c controller/client/explain-text.c controller/client/explain-text.h
libhuddle_a_SOURCES += controller/client/survey.c controller/client/survey-tally.c controller/client/survey.h

# Choosing what to manage
libhuddle_a_SOURCES += controller/client/candidate.c controller/client/candidate.h
libhuddle_a_SOURCES += controller/client/configuration.c controller/client/configuration.h
libhuddle_a_SOURCES += controller/client/manage.c controller/client/opt-in.c controller/client/opt-in.h

# Taking over by hand
libhuddle_a_SOURCES += controller/client/release.c controller/client/restore.c

# Checking the host
libhuddle_a_SOURCES += controller/client/topology.c controller/client/topology.h
libhuddle_a_SOURCES += controller/client/doctor.c controller/client/doctor.h
libhuddle_a_SOURCES += controller/client/calibrate.c controller/client/calibrate.h

# Tuning away from production
libhuddle_a_SOURCES += controller/client/record.c controller/client/replay.c
libhuddle_a_SOURCES += controller/client/simulate.c
libhuddle_a_SOURCES += \
	controller/client/chart.c controller/client/chart.h \
	controller/client/report.c \
	controller/client/report-input.c controller/client/report-input.h \
	controller/client/report-page.c controller/client/report-page.h \
	controller/client/report-scenario.c \
	controller/client/timeline.c controller/client/timeline.h
