pkglibexec_PROGRAMS += huddle-runtime
huddle_runtime_SOURCES = controller/host/runtimes/reader/huddle-runtime.c
huddle_runtime_SOURCES += controller/host/runtimes/reader/answer.c controller/host/runtimes/reader/answer.h
huddle_runtime_SOURCES += controller/host/runtimes/reader/containers.c
huddle_runtime_SOURCES += controller/host/runtimes/reader/libvirt.c
huddle_runtime_SOURCES += controller/host/runtimes/reader/pods.c
huddle_runtime_SOURCES += controller/host/runtimes/reader/request.c controller/host/runtimes/reader/request.h
nodist_huddle_runtime_SOURCES = controller/host/runtimes/reader/cri.pb-c.c controller/host/runtimes/reader/cri.pb-c.h
huddle_runtime_LDADD = $(LDADD) $(CURL_LIBS) $(PROTOBUF_LIBS)
AM_CPPFLAGS += -I$(top_builddir)/controller $(CURL_CFLAGS) $(PROTOBUF_CFLAGS)
EXTRA_DIST += controller/host/runtimes/reader/cri.proto
CLEANFILES += $(nodist_huddle_runtime_SOURCES)

controller/host/runtimes/reader/cri.pb-c.c: controller/host/runtimes/reader/cri.proto
	$(AM_V_GEN)$(MKDIR_P) controller && $(PROTOC_C) --proto_path=$(top_srcdir)/controller --c_out=controller \
		$(top_srcdir)/controller/host/runtimes/reader/cri.proto
controller/host/runtimes/reader/cri.pb-c.h: controller/host/runtimes/reader/cri.pb-c.c ;
controller/host/runtimes/reader/pods.$(OBJEXT): controller/host/runtimes/reader/cri.pb-c.h
