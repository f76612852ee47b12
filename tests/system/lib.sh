# shellcheck shell=bash
# Shared by the tests in this directory, which `make check` runs.
set -Eeuo pipefail
trap 'echo "FAILED: ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
export LC_ALL=C
: "${top_srcdir:?}" "${top_builddir:?}"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# skip REASON: ends the test as skipped. CI must run every test, so there it fails.
skip() {
    [[ ${CI:-} != true ]] || fail "$*"
    echo "skipped: $*"
    exit 77
}

# require PROGRAM...
require() {
    local program
    for program; do
        command -v "$program" >/dev/null || skip "$program is not installed"
    done
}
