# Any fuzz-NAME.c here is a target. "make check" links it with main.c; tests/fuzz/run puts libFuzzer in its place.
fuzz_sources = $(wildcard $(srcdir)/tests/fuzz/fuzz-*.c)
fuzz_programs = $(fuzz_sources:$(srcdir)/%.c=%)
FUZZ_MAIN = $(srcdir)/tests/fuzz/main.c

$(fuzz_programs): %: $(srcdir)/%.c $(srcdir)/tests/fuzz/fuzz.h $(FUZZ_MAIN) libhuddle.a
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(COMPILE) $(LDFLAGS) $(FUZZ_LDFLAGS) -o $@ $< $(FUZZ_MAIN) $(LDADD) $(LIBS)

check_DATA = $(fuzz_programs)
TESTS += tests/fuzz/test-seeds
CLEANFILES += $(fuzz_programs)
EXTRA_DIST += $(fuzz_sources) tests/fuzz/corpus tests/fuzz/fuzz.h tests/fuzz/main.c tests/fuzz/run tests/fuzz/test-seeds
