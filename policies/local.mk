libhuddle_a_SOURCES += \
	policies/decision.h \
	policies/sample.c policies/sample.h \
	policies/settings.c policies/settings.h \
	policies/snapshot.h \
	policies/topology.c policies/topology.h
