#!/bin/bash
# huddlectl config, manage and unmanage, on a scratch root with no systemd and no bus.
# shellcheck source=tests/system/lib.sh
. "${top_srcdir:?}/tests/system/lib.sh"

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
export HUDDLE_ROOT=$root DBUS_SYSTEM_BUS_ADDRESS=unix:path=$root/no-bus

# expect STATUS PATTERN ARGUMENT...
expect() {
    local output status=0
    output=$("$top_builddir/huddlectl" "${@:3}" 2>&1) || status=$?
    [[ $status == "$1" && $output =~ $2 ]] || fail "huddlectl ${*:3}: status $status: $output"
}

count_dropins() {
    local count
    count=$(find "$root" -name 'zz-*' | wc -l)
    ((count == $1)) || fail "$count drop-ins, not $1"
}

values() { "$top_builddir/huddlectl" config --config "$1" | sed 's/ *#.*//'; }

expect 0 'no configuration files.*DwellSec=1min' config
expect 0 '"MaxTrials": \{[^}]*"value": "4",[^}]*"origin": "default"' config --json
expect 1 'absent.conf: No such file' config --config "$root/absent.conf"

# What it prints can be read back.
sample=$top_srcdir/tests/fuzz/corpus/config/full.conf
"$top_builddir/huddlectl" config --config "$sample" >"$root/printed.conf"
expect 0 'DwellSec=1min 30s +# [^ ]*printed.conf:' config --config "$root/printed.conf"
original=$(values "$sample")
[[ $original == *DwellSec=* && $original == "$(values "$root/printed.conf")" ]]

expect 0 '/jobs/a is managed\.' manage /jobs/a dwellsec=90
expect 0 '^[^:]*$' manage /jobs/a dwellsec=90
SYSTEMD_LOG_LEVEL=debug expect 0 'Cannot connect to the system bus: ' manage /jobs/a dwellsec=90
expect 0 'Match=/jobs/a.Policy=auto.*DwellSec=1min 30s' config
expect 0 'not managed until the next boot' unmanage --runtime /jobs/a
count_dropins 2
expect 0 '"managed": true' manage --json /jobs/a
count_dropins 1

# A mistake changes nothing, for any of the arguments.
expect 1 'must be below ConsolidateAbove=0.01.*Nothing was changed' manage /jobs/a /jobs/b ConsolidateAbove=0.01
expect 1 'no systemd' manage /jobs/b app
expect 2 'Did you mean Policy=' manage /jobs/b Polcy=auto
expect 2 'Name a unit' manage Policy=auto
expect 2 'unmanage' manage /jobs/b Policy=off
expect 0 'Match=/jobs/a' config
count_dropins 1

expect 0 'part of the group /jobs/a' manage /jobs/a/inner
expect 0 'still moves with it' unmanage /jobs/a/inner
expect 0 '/jobs/a is not managed\.' unmanage /jobs/a
count_dropins 0

# What something else opts in needs Policy=off.
expect 0 '/jobs is managed' manage /jobs GroupBy=children
expect 0 'Wrote.*/jobs/b is not managed' unmanage /jobs/b
expect 0 'Match=/jobs/b.Policy=off' config
