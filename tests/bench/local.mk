# Built by "make tests/bench/bench-policies"; see docs/simulator.md.
EXTRA_PROGRAMS += tests/bench/bench-policies
tests_bench_bench_policies_SOURCES = tests/bench/bench-policies.c tests/bench/hosts.c tests/bench/hosts.h

EXTRA_DIST += tests/scenarios
