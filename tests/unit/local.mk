# tests/unit/test-NAME is built from test-NAME.c alone, so a new test is one line here.
unit_tests =
unit_tests += tests/unit/test-base
unit_tests += tests/unit/test-calibrate
unit_tests += tests/unit/test-candidate
unit_tests += tests/unit/test-command-line
unit_tests += tests/unit/test-config
unit_tests += tests/unit/test-counters
unit_tests += tests/unit/test-daemon
unit_tests += tests/unit/test-doctor
unit_tests += tests/unit/test-engine
unit_tests += tests/unit/test-events
unit_tests += tests/unit/test-executor
unit_tests += tests/unit/test-faults
unit_tests += tests/unit/test-formats
unit_tests += tests/unit/test-guard-process
unit_tests += tests/unit/test-history
unit_tests += tests/unit/test-helper-threads
unit_tests += tests/unit/test-host
unit_tests += tests/unit/test-inspect
unit_tests += tests/unit/test-long-runs
unit_tests += tests/unit/test-meminfo
unit_tests += tests/unit/test-meter
unit_tests += tests/unit/test-model
unit_tests += tests/unit/test-pages
unit_tests += tests/unit/test-pmu
unit_tests += tests/unit/test-policies
unit_tests += tests/unit/test-reader
unit_tests += tests/unit/test-reload
unit_tests += tests/unit/test-render
unit_tests += tests/unit/test-report
unit_tests += tests/unit/test-resolve
unit_tests += tests/unit/test-rivals
unit_tests += tests/unit/test-sampler
unit_tests += tests/unit/test-savings
unit_tests += tests/unit/test-scenarios
unit_tests += tests/unit/test-scrape
unit_tests += tests/unit/test-speeds
unit_tests += tests/unit/test-spill
unit_tests += tests/unit/test-survey
unit_tests += tests/unit/test-topology
unit_tests += tests/unit/test-undo
unit_tests += tests/unit/test-units
unit_tests += tests/unit/test-upgrade
unit_tests += tests/unit/test-value

if HAVE_CMOCKA
check_LIBRARIES += libtest.a
libtest_a_SOURCES = tests/unit/test.c tests/unit/test.h
libtest_a_SOURCES += tests/bench/hosts.c tests/bench/hosts.h
libtest_a_SOURCES += tests/unit/fake-perf.c tests/unit/fake-perf.h
libtest_a_SOURCES += tests/unit/fixture-host.c tests/unit/fixture-host.h
libtest_a_SOURCES += tests/unit/mock-systemd.c tests/unit/mock-systemd.h tests/unit/rig.c tests/unit/rig.h
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
$(unit_tests): libtest.a | huddle-guard$(EXEEXT)
$(unit_tests): LDADD = libtest.a libhuddle.a $(DEPS_LIBS) $(CMOCKA_LIBS) -lpfm
tests_unit_test_helper_threads_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=clock_gettime
tests_unit_test_reload_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=config_load,--wrap=pmu_open
endif
