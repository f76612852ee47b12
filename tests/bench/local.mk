# See docs/performance.md.
bench_programs = tests/bench/bench-policies tests/bench/bench-decide tests/bench/bench-huddled tests/bench/workload
bench_programs += tests/bench/bench-stall tests/bench/bench-history tests/bench/bench-verdicts
EXTRA_PROGRAMS += $(bench_programs)
tests_bench_bench_policies_SOURCES = tests/bench/bench-policies.c tests/bench/hosts.c tests/bench/hosts.h
tests_bench_bench_decide_SOURCES = tests/bench/bench-decide.c
tests_bench_bench_huddled_SOURCES = $(huddled_SOURCES) tests/bench/stand-ins.c
tests_bench_bench_huddled_LDFLAGS = -Wl,--wrap=perf_kernel,--wrap=idle_times_read
tests_bench_bench_stall_SOURCES = tests/bench/bench-stall.c
tests_bench_bench_history_SOURCES = tests/bench/bench-history.c
tests_bench_bench_verdicts_SOURCES = tests/bench/bench-verdicts.c
tests_bench_workload_SOURCES = tests/guest/workload.c
tests_bench_workload_LDADD =

.PHONY: bench bench-programs
bench-programs: $(bench_programs) tests/system/mock-runtime
bench: all
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) bench-programs
	$(AM_V_at)$(AM_TESTS_ENVIRONMENT) $(top_srcdir)/tests/bench/run $(BENCH)

EXTRA_DIST += tests/bench/daemon tests/bench/figures.sh tests/bench/history tests/bench/run tests/bench/stall
EXTRA_DIST += tests/bench/race tests/bench/race-chart.awk tests/bench/race-scores.awk tests/bench/race-table.awk
EXTRA_DIST += tests/scenarios
CLEANFILES += race.svg race.tsv tests/bench/arguments
