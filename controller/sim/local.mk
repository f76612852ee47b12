libhuddle_a_SOURCES += \
	controller/sim/demand.c controller/sim/demand.h \
	controller/sim/example.c \
	controller/sim/host.c controller/sim/host.h \
	controller/sim/layout.c controller/sim/layout.h \
	controller/sim/memory.c controller/sim/memory.h \
	controller/sim/model.c controller/sim/model.h \
	controller/sim/perform.c controller/sim/perform.h \
	controller/sim/plan.c controller/sim/plan.h \
	controller/sim/scenario-check.c controller/sim/scenario-check.h \
	controller/sim/scenario-keys.c controller/sim/scenario-keys.h \
	controller/sim/scenario.c controller/sim/scenario.h \
	controller/sim/scheduler.c controller/sim/scheduler.h \
	controller/sim/score.c controller/sim/score.h \
	controller/sim/simulation.c controller/sim/simulation.h \
	controller/sim/steps.c \
	controller/sim/units.c controller/sim/units.h \
	controller/sim/world.c controller/sim/world.h
