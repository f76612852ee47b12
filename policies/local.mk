libhuddle_a_SOURCES += \
	policies/admit.c policies/admit.h \
	policies/compare.c policies/compare.h \
	policies/decide.c policies/decide.h \
	policies/decision.c policies/decision.h \
	policies/memory.c policies/memory.h \
	policies/proof.c policies/proof.h \
	policies/reason.c policies/reason.h \
	policies/room.c policies/room.h \
	policies/sample.c policies/sample.h \
	policies/settings.c policies/settings.h \
	policies/settle.c policies/settle.h \
	policies/stay.c policies/stay.h \
	policies/topology.c policies/topology.h \
	policies/trial.c policies/trial.h \
	policies/verdict.c policies/verdict.h \
	policies/watch.c policies/watch.h \
	policies/snapshot.h policies/subject.h
