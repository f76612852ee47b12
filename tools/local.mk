EXTRA_DIST += .ci/run tools/common.sh tools/run tools/test
