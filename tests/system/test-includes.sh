#!/bin/bash
# tools/check-includes accepts a right include, and names each kind of wrong one.
# shellcheck source=tests/system/lib.sh
. "${top_srcdir:?}/tests/system/lib.sh"

cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

# gives STATUS TEXT FILE HEADER: the result for a tree in which FILE includes HEADER.
gives() {
    local status=0 output
    rm -rf tree
    mkdir -p tree/controller tree/policies "tree/${3%/*}"
    echo "#include \"$4\"" >"tree/$3"
    output=$("$top_srcdir/tools/check-includes" tree 2>&1) || status=$?
    [[ $status == "$1" && $output == *"$2"* ]] || fail "$3 including $4: status $status, $output"
}

gives 0 '' controller/engine/a.c policies/b.h
gives 0 '' controller/host/a.c host/cgroup/b.h
gives 1 'controller/config/a.c:1: config/ must not include host/counters/' controller/config/a.c host/counters/b.h
gives 1 'host/cgroup/ must not include host/.' controller/host/cgroup/a.h host/b.h
gives 1 'policies/ must not include engine/' policies/a.c controller/engine/b.h
gives 1 'engine/ must not include config/' controller/engine/a.c config/b.h
gives 1 'no known folder' controller/base/a.c ../engine/b.h
gives 1 'new/ is not in the order' controller/new/a.c base/b.h
