AM_TESTS_ENVIRONMENT = export top_srcdir='$(abs_top_srcdir)' top_builddir='$(abs_top_builddir)'; \
	export HUDDLE_EVENT_TABLE='$(abs_top_srcdir)/etc/events.ini';

include tests/unit/local.mk
include tests/system/local.mk
include tests/guest/local.mk
include tests/fuzz/local.mk

EXTRA_DIST += tests/cross
include tests/bench/local.mk
