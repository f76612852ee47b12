libhuddle_a_SOURCES += controller/host/counters/bpf-counters.h
libhuddle_a_SOURCES += controller/host/counters/bpf-layout.h
libhuddle_a_SOURCES += controller/host/counters/counters.c controller/host/counters/counters.h
libhuddle_a_SOURCES += controller/host/counters/cpu-id.c controller/host/counters/cpu-id.h
libhuddle_a_SOURCES += controller/host/counters/event-table.c controller/host/counters/event-table.h
libhuddle_a_SOURCES += controller/host/counters/events.c controller/host/counters/events.h
libhuddle_a_SOURCES += controller/host/counters/meter.c controller/host/counters/meter.h
libhuddle_a_SOURCES += controller/host/counters/perf.c controller/host/counters/perf.h
libhuddle_a_SOURCES += controller/host/counters/pmu.c controller/host/counters/pmu.h
libhuddle_a_SOURCES += controller/host/counters/shared-counters.c controller/host/counters/shared-counters.h

EXTRA_DIST += controller/host/counters/bpf-counters.bpf.c
if HAVE_BPF
libhuddle_a_SOURCES += controller/host/counters/bpf-counters.c
controller/host/counters/bpf-counters.$(OBJEXT): controller/host/counters/bpf-counters.bpf.inc
CLEANFILES += controller/host/counters/bpf-counters.bpf.o controller/host/counters/bpf-counters.bpf.inc
else
libhuddle_a_SOURCES += controller/host/counters/bpf-counters-absent.c
endif

# libbpf needs the type information that comes with -g.
controller/host/counters/bpf-counters.bpf.o: controller/host/counters/bpf-counters.bpf.c controller/host/counters/bpf-layout.h
	$(AM_V_at)$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(BPF_CLANG) $(BPF_TARGET_FLAGS) -O2 -g -fdebug-prefix-map=$(abs_top_builddir)=. \
		-Wall -Wextra -Wconversion $(filter -Werror,$(WARN_CFLAGS)) -I$(top_srcdir)/controller -c -o $@ $<

controller/host/counters/bpf-counters.bpf.inc: controller/host/counters/bpf-counters.bpf.o
	$(AM_V_GEN)od -An -v -tu1 $< | $(SED) 's/[0-9][0-9]*/&,/g' >$@
