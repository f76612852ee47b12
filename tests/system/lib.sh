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

# require PROGRAM...: skips the test without them, except in CI.
require() {
    local program
    for program; do
        command -v "$program" >/dev/null && continue
        [[ ${CI:-} != true ]] || fail "$program is not installed"
        echo "skipped: $program is not installed"
        exit 77
    done
}
