# Every docs/NAME.SECTION.scd is a man page, and every docs/NAME.md a page of the manual.
man_sources = $(wildcard $(srcdir)/docs/*.scd)
man_pages = $(man_sources:$(srcdir)/%.scd=%)
manual_pages = $(wildcard $(srcdir)/README.md $(srcdir)/CHANGELOG.md $(srcdir)/docs/*.md $(srcdir)/docs/*.svg)

dist_doc_DATA += $(manual_pages)
EXTRA_DIST += $(man_sources)

if HAVE_SCDOC
# Automake sorts these into man1, man5 and man8 by their suffixes.
man_MANS = $(man_pages)
man1_MANS =
man5_MANS =
man8_MANS =
CLEANFILES += $(man_pages)

$(man_pages): %: %.scd
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SCDOC) <$< >$@.tmp && mv $@.tmp $@
endif
