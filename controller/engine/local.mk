libhuddle_a_SOURCES += \
	controller/engine/claim.c controller/engine/claim.h \
	controller/engine/codec.c controller/engine/codec.h \
	controller/engine/engine.c controller/engine/engine.h \
	controller/engine/errand.c controller/engine/errand.h \
	controller/engine/group.c controller/engine/group.h \
	controller/engine/operation.c controller/engine/operation.h \
	controller/engine/recording.c controller/engine/recording.h \
	controller/engine/replay.c controller/engine/replay.h \
	controller/engine/shelf.c controller/engine/shelf.h \
	controller/engine/undo.c controller/engine/undo.h \
	controller/engine/announce.c \
	controller/engine/guard.c \
	controller/engine/holds.c \
	controller/engine/host.h \
	controller/engine/recorder.c \
	controller/engine/roster.c \
	controller/engine/state.h \
	controller/engine/status.c \
	controller/engine/verdicts.c
