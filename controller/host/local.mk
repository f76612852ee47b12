libhuddle_a_SOURCES += controller/host/machine.c controller/host/machine.h
libhuddle_a_SOURCES += controller/host/counters.c controller/host/counters.h
libhuddle_a_SOURCES += controller/host/cpu-id.c controller/host/cpu-id.h
libhuddle_a_SOURCES += controller/host/event-table.c controller/host/event-table.h
libhuddle_a_SOURCES += controller/host/events.c controller/host/events.h
libhuddle_a_SOURCES += controller/host/perf.c controller/host/perf.h
libhuddle_a_SOURCES += controller/host/pmu.c controller/host/pmu.h
libhuddle_a_SOURCES += controller/host/bounce.c controller/host/bounce.h
libhuddle_a_SOURCES += controller/host/calibration.c controller/host/calibration.h
libhuddle_a_SOURCES += controller/host/checkup.c controller/host/checkup.h
libhuddle_a_SOURCES += controller/host/linux.h
libhuddle_a_SOURCES += controller/host/worker.c controller/host/worker.h
libhuddle_a_SOURCES += controller/host/affinity.c controller/host/affinity.h
libhuddle_a_SOURCES += controller/host/cpuset.c controller/host/cpuset.h
libhuddle_a_SOURCES += controller/host/delegation.c controller/host/delegation.h
libhuddle_a_SOURCES += controller/host/executor.c controller/host/executor.h
libhuddle_a_SOURCES += controller/host/footprint.c controller/host/footprint.h
libhuddle_a_SOURCES += controller/host/numa-maps.c controller/host/numa-maps.h
libhuddle_a_SOURCES += controller/host/override.c controller/host/override.h
libhuddle_a_SOURCES += controller/host/systemd.c controller/host/systemd.h
libhuddle_a_SOURCES += controller/host/unit-check.c controller/host/unit-check.h
libhuddle_a_SOURCES += controller/host/perform.h controller/host/control.c controller/host/inspect.c controller/host/pages.c
libhuddle_a_SOURCES += controller/host/bound-load.c controller/host/bound-load.h
libhuddle_a_SOURCES += controller/host/cgroup-name.c controller/host/cgroup-name.h
libhuddle_a_SOURCES += controller/host/discovery.c controller/host/discovery.h
libhuddle_a_SOURCES += controller/host/hardware.c controller/host/hardware.h
libhuddle_a_SOURCES += controller/host/linux.c controller/host/linux.h
libhuddle_a_SOURCES += controller/host/members.c controller/host/members.h
libhuddle_a_SOURCES += controller/host/meminfo.c controller/host/meminfo.h
libhuddle_a_SOURCES += controller/host/progress.c controller/host/progress.h
libhuddle_a_SOURCES += controller/host/sampler.c controller/host/sampler.h
libhuddle_a_SOURCES += controller/host/store.c controller/host/store.h
libhuddle_a_SOURCES += controller/host/unit-signals.c controller/host/unit-signals.h
libhuddle_a_SOURCES += controller/host/units.c controller/host/units.h
libhuddle_a_SOURCES += controller/host/watches.c controller/host/watches.h
libhuddle_a_SOURCES += controller/host/meter.c controller/host/meter.h
libhuddle_a_SOURCES += controller/host/shared-counters.c controller/host/shared-counters.h
libhuddle_a_SOURCES += controller/host/ledger.h controller/host/ledger-layout.h

EXTRA_DIST += controller/host/ledger.bpf.c
if HAVE_BPF
libhuddle_a_SOURCES += controller/host/ledger.c
controller/host/ledger.$(OBJEXT): controller/host/ledger.bpf.inc
CLEANFILES += controller/host/ledger.bpf.o controller/host/ledger.bpf.inc
else
libhuddle_a_SOURCES += controller/host/ledger-absent.c
endif

# libbpf needs the type information that comes with -g.
controller/host/ledger.bpf.o: controller/host/ledger.bpf.c controller/host/ledger-layout.h
	$(AM_V_at)$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(BPF_CLANG) $(BPF_TARGET_FLAGS) -O2 -g -fdebug-prefix-map=$(abs_top_builddir)=. \
		-Wall -Wextra -Wconversion $(filter -Werror,$(WARN_CFLAGS)) -I$(top_srcdir)/controller -c -o $@ $<

controller/host/ledger.bpf.inc: controller/host/ledger.bpf.o
	$(AM_V_GEN)od -An -v -tu1 $< | $(SED) 's/[0-9][0-9]*/&,/g' >$@
