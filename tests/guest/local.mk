# The guest compiles its own programs, into its cache. See docs/testing.md.
EXTRA_DIST += \
	tests/guest/helpers.c \
	tests/guest/inside \
	tests/guest/model \
	tests/guest/outside \
	tests/guest/pingpong.c \
	tests/guest/run \
	tests/guest/scenarios \
	tests/guest/scripts \
	tests/guest/workload.c
