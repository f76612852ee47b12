# The built programs and the installed files, tested from outside with the system's own tools.
system_tests =
system_tests += tests/system/test-huddled.sh
system_tests += tests/system/test-config.sh
system_tests += tests/system/test-fleet.sh
system_tests += tests/system/test-includes.sh
system_tests += tests/system/test-guard.sh
system_tests += tests/system/test-manual.sh
system_tests += tests/system/test-metrics.sh
system_tests += tests/system/test-names.sh
system_tests += tests/system/test-privileges.sh
system_tests += tests/system/test-race-table.sh
system_tests += tests/system/test-replay.sh
system_tests += tests/system/test-rules.sh
system_tests += tests/system/test-runtimes.sh
system_tests += tests/system/test-simulate.sh
system_tests += tests/system/test-unit.sh

TESTS += $(system_tests)
EXTRA_DIST += $(system_tests) tests/system/fixture.sh tests/system/lib.sh tests/system/rules.yml
EXTRA_DIST += tests/package tests/formats
EXTRA_DIST += tests/system/runtimes.sh

check_PROGRAMS += tests/system/mock-runtime
