bin_PROGRAMS += huddlectl
huddlectl_SOURCES = controller/client/main.c

libhuddle_a_SOURCES += controller/client/calibrate.c controller/client/calibrate.h
libhuddle_a_SOURCES += controller/client/command-line.c controller/client/command-line.h
libhuddle_a_SOURCES += controller/client/configuration.c controller/client/configuration.h
libhuddle_a_SOURCES += controller/client/connection.c controller/client/connection.h
libhuddle_a_SOURCES += controller/client/doctor.c controller/client/doctor.h
libhuddle_a_SOURCES += controller/client/explain.c
libhuddle_a_SOURCES += controller/client/help.c controller/client/help.h
libhuddle_a_SOURCES += controller/client/manage.c
libhuddle_a_SOURCES += controller/client/record.c
libhuddle_a_SOURCES += controller/client/release.c
libhuddle_a_SOURCES += controller/client/replay.c
libhuddle_a_SOURCES += controller/client/report.c
libhuddle_a_SOURCES += controller/client/restore.c
libhuddle_a_SOURCES += controller/client/retry.c
libhuddle_a_SOURCES += controller/client/simulate.c
libhuddle_a_SOURCES += controller/client/source-options.c controller/client/source-options.h
libhuddle_a_SOURCES += controller/client/status.c
libhuddle_a_SOURCES += controller/client/survey.c controller/client/survey.h
libhuddle_a_SOURCES += controller/client/top.c
libhuddle_a_SOURCES += controller/client/topology.c controller/client/topology.h
libhuddle_a_SOURCES += controller/client/verb.c controller/client/verb.h
libhuddle_a_SOURCES += controller/client/verbs.c controller/client/verbs.def

libhuddle_a_SOURCES += controller/client/diagnose/calibration.c controller/client/diagnose/calibration.h
libhuddle_a_SOURCES += controller/client/diagnose/doctor-checks.c controller/client/diagnose/doctor-checks.h
libhuddle_a_SOURCES += controller/client/diagnose/links.c controller/client/diagnose/links.h
libhuddle_a_SOURCES += controller/client/diagnose/ping-pong.c controller/client/diagnose/ping-pong.h
libhuddle_a_SOURCES += controller/client/diagnose/survey-tally.c controller/client/diagnose/survey-tally.h
libhuddle_a_SOURCES += controller/client/diagnose/survey-together.c controller/client/diagnose/survey-together.h

libhuddle_a_SOURCES += controller/client/report/chart.c controller/client/report/chart.h
libhuddle_a_SOURCES += controller/client/report/report-input.c controller/client/report/report-input.h
libhuddle_a_SOURCES += controller/client/report/report-page.c controller/client/report/report-page.h
libhuddle_a_SOURCES += controller/client/report/report-scenario.c
libhuddle_a_SOURCES += controller/client/report/report-text.c controller/client/report/report-text.h
libhuddle_a_SOURCES += controller/client/report/timeline.c controller/client/report/timeline.h

libhuddle_a_SOURCES += controller/client/term/output.c controller/client/term/output.h
libhuddle_a_SOURCES += controller/client/term/pager.c controller/client/term/pager.h
libhuddle_a_SOURCES += controller/client/term/progress.c controller/client/term/progress.h
libhuddle_a_SOURCES += controller/client/term/screen.c controller/client/term/screen.h
libhuddle_a_SOURCES += controller/client/term/table.c controller/client/term/table.h

libhuddle_a_SOURCES += controller/client/opt-in/candidate.c controller/client/opt-in/candidate.h
libhuddle_a_SOURCES += controller/client/opt-in/drop-in.c controller/client/opt-in/drop-in.h

libhuddle_a_SOURCES += controller/client/view/explain-text.c controller/client/view/explain-text.h
libhuddle_a_SOURCES += controller/client/view/status-text.c controller/client/view/status-text.h
libhuddle_a_SOURCES += controller/client/view/top-view.c controller/client/view/top-view.h
