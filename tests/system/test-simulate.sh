#!/bin/bash
# huddlectl simulate, as a user runs it.
# shellcheck source=tests/system/lib.sh
. "${0%/*}/lib.sh"
require jq

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

simulate() {
    "$top_builddir/huddlectl" simulate "$@"
}

# holds FILTER ARGUMENT...
holds() {
    simulate --json "${@:2}" | jq -e "$1" >/dev/null || fail "simulate ${*:2}: $1"
}

# refuses STATUS MESSAGE ARGUMENT...
refuses() {
    local status=0
    simulate "${@:3}" >out 2>err || status=$?
    [[ $status == "$1" && ! -s out && $(<err) == *"$2"* ]] || fail "simulate ${*:3}: status $status: $(<err)"
}

simulate >builtin
grep -q '^database.service  *placed ' builtin
grep -q '^analytics.service  *rejected ' builtin
simulate --example >example.ini
simulate example.ini | cmp - builtin

printf '[Host]\nDurationSec=90.5s\n[Workload db.service]\nSharing=4\n' >db.ini
holds '.gain.huddle > 0.1 and .gain.hindsight > 0.1 and .timeline[0].state == "trial"' db.ini
gain=$(simulate --json db.ini | jq -e .gain.huddle)
holds ".seed == \"2\" and .gain.huddle > 0 and .gain.huddle != $gain" db.ini --seed 2

printf '[Thresholds]\nConsolidateAbove=50\n' >strict.conf
holds '.workloads[0].moves == 0 and (.gain.huddle | fabs) < 1e-9' db.ini --config strict.conf

simulate db.ini --record db.rec >/dev/null
simulate db.ini --record db.rec >/dev/null
"$top_builddir/huddlectl" replay db.rec | grep db.service >/dev/null

refuses 1 'not a recording' --record db.ini
grep -q Sharing db.ini
refuses 1 '/dev/full' db.ini --record /dev/full
refuses 1 missing.ini missing.ini
refuses 1 missing.conf db.ini --config missing.conf
refuses 2 --seed db.ini --seed many
echo 'Sharing=0,5' >>db.ini
refuses 1 db.ini:5 db.ini
