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

# A second command amends the first, and says whether it has changed anything.
settings_of_db() {
    local found
    found=$(find "$root" -name "zz-$1-_db-*" -exec grep -hv -e '^[#[]' -e ^Match= {} + | paste -sd " ")
    [[ $found == "$2" ]] || fail "the $1 drop-in has '$found', not '$2'"
}
expect 0 'Wrote.*It has Policy=advise\.' manage /db Policy=advise
expect 0 'Wrote.*It has Policy=advise\.' manage /db MemoryPlacement=migrate
settings_of_db manage 'Policy=advise MemoryPlacement=migrate'
expect 0 'Policy=advise\. Nothing has changed' manage /db
expect 0 '"changed": false,[[:space:]]*"applied"' manage --json /db memoryplacement=migrate
expect 0 '"changed": true,[[:space:]]*"applied"' manage --json /db MemoryPlacement= DwellSec=5
settings_of_db manage 'Policy=advise DwellSec=5s'
expect 0 'It has Policy=advise' manage --runtime /db MinGain=5% DwellSec=6
expect 0 Wrote manage /db DwellSec=7
settings_of_db runtime MinGain=5%
expect 0 'It has Policy=auto' manage --reset /db
settings_of_db manage Policy=auto
settings_of_db runtime ''
expect 0 'not managed\.' unmanage /db
expect 0 'not managed\. Nothing has changed' unmanage /db
expect 0 'Nothing has changed' unmanage /jobs/b

# Advice that was meant to last until the next boot does not turn into moves either.
expect 0 Wrote manage --runtime /db Policy=advise
expect 0 'It has Policy=advise' manage /db DwellSec=5
echo Polcy=auto >>"$(find "$root" -name 'zz-manage-_db-*')"
expect 1 'Did you mean Policy=.*--reset.*Nothing was changed' manage /db
expect 0 Wrote manage --reset /db
