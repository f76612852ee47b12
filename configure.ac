AC_PREREQ([2.69])
AC_INIT([Huddle], [0.1.0], [], [huddle])
AC_CONFIG_SRCDIR([policies/settings.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_PROG_RANLIB
AM_PROG_AR
AC_PROG_SED
AC_PROG_MKDIR_P

PKG_CHECK_MODULES([DEPS], [libsystemd >= 249 hwloc >= 2.4 inih >= 49 jansson >= 2.13])
PKG_CHECK_MODULES([CURL], [libcurl >= 7.61])
PKG_CHECK_MODULES([PROTOBUF], [libprotobuf-c >= 1.3])
AC_CHECK_PROGS([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is missing])])
AC_CHECK_HEADER([perfmon/pfmlib_perf_event.h], [], [AC_MSG_ERROR([libpfm4's headers are missing])])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([log], [m])

AC_ARG_ENABLE([bpf], [AS_HELP_STRING([--disable-bpf], [leave out shared counters, which need clang and libbpf])],
    [], [enable_bpf=auto])
AC_ARG_VAR([BPF_CLANG], [the clang that compiles the BPF program])
have_bpf=no
AS_IF([test "$enable_bpf" != no], [
    AC_CHECK_PROGS([BPF_CLANG], [clang])
    PKG_CHECK_MODULES([LIBBPF], [libbpf >= 0.5], [test -z "$BPF_CLANG" || have_bpf=yes], [:])])
AS_IF([test "$enable_bpf" = yes && test "$have_bpf" = no], [AC_MSG_ERROR([--enable-bpf needs clang and libbpf])])
AS_IF([test "$have_bpf" = yes], [
    DEPS_CFLAGS="$DEPS_CFLAGS $LIBBPF_CFLAGS"
    DEPS_LIBS="$DEPS_LIBS $LIBBPF_LIBS"
    AC_C_BIGENDIAN([bpf_target=bpfeb], [bpf_target=bpfel])
    dnl Debian keeps asm/types.h where clang does not look when it compiles for BPF.
    BPF_TARGET_FLAGS="-target $bpf_target $LIBBPF_CFLAGS -idirafter /usr/include/$($CC -print-multiarch)"])
AC_SUBST([BPF_TARGET_FLAGS])
AM_CONDITIONAL([HAVE_BPF], [test "$have_bpf" = yes])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_PATH_PROG([SCDOC], [scdoc])
AM_CONDITIONAL([HAVE_SCDOC], [test -n "$SCDOC"])

AC_ARG_WITH([systemdsystemunitdir],
    [AS_HELP_STRING([--with-systemdsystemunitdir=DIR], [where units go @<:@PREFIX/lib/systemd/system@:>@])],
    [], [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
AC_SUBST([systemdsystemunitdir], [$with_systemdsystemunitdir])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])], [], [enable_werror=no])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])],
    [], [enable_sanitizers=no])

WARN_CFLAGS=
saved_CFLAGS=$CFLAGS
for flag in -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wpointer-arith \
    -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough -Wlogical-op -Wduplicated-cond; do
    CFLAGS="-Werror $flag"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[extern int probe;]])], [WARN_CFLAGS="$WARN_CFLAGS $flag"])
done
CFLAGS=$saved_CFLAGS
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

AS_IF([test "$enable_sanitizers" = yes],
    [SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_RESULT([
    $PACKAGE_NAME $VERSION

    prefix:      $prefix
    sysconfdir:  $sysconfdir
    units:       $systemdsystemunitdir
    man pages:   ${SCDOC:-no, scdoc is missing}
    BPF:         $have_bpf
    unit tests:  $have_cmocka
    sanitizers:  $enable_sanitizers
])
