# One make run builds everything; each directory lists its own files in local.mk.

AM_CPPFLAGS = -include config.h -I$(top_srcdir) -I$(top_srcdir)/controller $(DEPS_CFLAGS) \
	-DSYSCONFDIR='"$(sysconfdir)"' -DPKGDATADIR='"$(pkgdatadir)"' -DPREFIX='"$(prefix)"'
# Fused multiply-add would let a recording replay differently on another machine.
AM_CFLAGS = -std=gnu17 -pthread -ffp-contract=off $(WARN_CFLAGS) $(SANITIZER_CFLAGS)
ARFLAGS = cr
LDADD = libhuddle.a $(DEPS_LIBS)

# Everything but the two main() functions, shared by the programs and the tests.
noinst_LIBRARIES = libhuddle.a
libhuddle_a_SOURCES =

bin_PROGRAMS =
sbin_PROGRAMS =
check_PROGRAMS =
check_LIBRARIES =
EXTRA_PROGRAMS =
TESTS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = LICENSE autogen.sh .clang-format .clang-tidy
dist_doc_DATA =
dist_pkgdata_DATA =

include policies/local.mk
include controller/base/local.mk
include controller/config/local.mk
include controller/recording/local.mk
include controller/history/local.mk
include controller/engine/local.mk
include controller/host/local.mk
include controller/sim/local.mk
include controller/daemon/local.mk
include controller/client/local.mk
include completion/local.mk
include etc/local.mk
include units/local.mk
include docs/local.mk
include rpm/local.mk
include tests/local.mk
include tools/local.mk
