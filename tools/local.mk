EXTRA_DIST += .ci/run tools/check-includes tools/common.sh tools/run tools/test
