#!/bin/bash
# huddlectl replay, on recordings of simulations.
# shellcheck source=tests/system/lib.sh
. "${top_srcdir:?}/tests/system/lib.sh"
require jq

released=$top_srcdir/tests/formats/1
huddlectl=${top_builddir:?}/huddlectl
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

# replays_to FILTER ARGUMENT...: the jq filter holds of the result.
replays_to() {
    "$huddlectl" replay --json "${@:2}" >result.json 2>errors
    jq -e "$1" result.json >/dev/null || fail "replay ${*:2}: not $1"
}

# refuses STATUS TEXT ARGUMENT...
refuses() {
    local status=0
    "$huddlectl" replay "${@:3}" >/dev/null 2>errors || status=$?
    if ((status != $1)) || ! grep -qF "$2" errors; then fail "replay ${*:3}: status $status, $(<errors)"; fi
}

# A released recording opens whole. The rules may have improved since, so its decisions need not recur.
replays_to '.intervals == 21 and .groups[0].recorded == {state: "placed", trials: 1, moves: 1, placed_sec: 15}' \
    "$released/recording"
cat >busy.ini <<'INI'
[Host]
Topology=pack:2 [numa] l3:2 core:6 pu:2
Processor=epyc
DurationSec=6min
Noise=10%
[Workload bursty.service]
Threads=4
Sharing=3
Burst=3
BurstSec=20s
BurstEverySec=2min
[Workload job.service]
Threads=3
Sharing=2
RunSec=20s
EverySec=50s
[Workload own.service]
Threads=2
Sharing=2
ConsolidateAbove=0.3
INI
for seed in 1 2 3; do
    "$huddlectl" simulate busy.ini --seed $seed --record $seed.rec >/dev/null
    replays_to '.identical and .cut == false and (.groups | length) == 3
        and all(.groups[]; .replayed.moves > 0 and .untold_sec == 0)' $seed.rec
done

: >same.conf
replays_to .identical 1.rec --config same.conf
sed 's/$/\r/' 1.rec | replays_to .identical -

# The annotated group keeps its own threshold.
printf '[Thresholds]\nConsolidateAbove=50\n' >high.conf
replays_to '[.groups[] | [.replayed.moves > 0, .untold_sec > 0]][:2] == [[false, true], [false, true]]
    and .groups[2].replayed.moves > 0' 1.rec --config high.conf

# Each version has its own way of saying which settings an annotation gave. Today's trials take their own course.
for recording in "$released/recording-annotated" "$released/../2/recording"; do
    replays_to '.intervals == 21 and .groups[0].recorded.moves == 2 and .timeline[0].as_recorded' "$recording"
    replays_to '.groups[0].replayed.moves > 0' "$recording" --config high.conf
    sed -E 's/"annotated":[^,]*/"annotated":[]/' "$recording" >bare.rec
    replays_to '.groups[0].replayed.moves == 0' bare.rec --config high.conf
done

# A move that was never made gets no verdict.
"$huddlectl" simulate "$released/host.ini" --config high.conf --record free.rec >/dev/null
replays_to '[.sweep[].groups[0] | [.replayed.state, .untold_sec > 0]] == [["trial", true], ["watching", false]]' \
    free.rec --sweep ConsolidateAbove=0.25,50

# Under Mode=advise nothing moves, and a sweep says which groups it would try.
printf '[Controller]\nMode=advise\n' >advise.conf
"$huddlectl" simulate "$released/host.ini" --config advise.conf --record advise.rec >/dev/null
replays_to '[.sweep[].groups[0].candidate_sec.replayed > 10] == [true, false]' advise.rec --sweep ConsolidateAbove=0.25,50
[[ $("$huddlectl" replay advise.rec --sweep ConsolidateAbove=0.25,50) == *'=0.25 would try '*'s).'*'=50 would try no group'* ]]

# The stored sample of a history. Trials end as they did, and a group that is never tried has untold time.
history=$released/../2/history
replays_to '.history and .cut == false and (.groups[0] | .replayed == .recorded and .replayed.trials == 1)' "$history"
replays_to '[.sweep[].groups[0] | [.replayed.placed_sec > 0, .untold_sec > 60]] == [[true, false], [false, true]]' \
    "$history" --sweep ConsolidateAbove=0.25,50
"$huddlectl" report --json "$history" |
    jq -e '.duration_sec == 300 and .saved.cpu_sec > 0 and .groups[0].gain.kept' >/dev/null
refuses 1 'nothing from that period' "$history" --until 2001-01-01
refuses 2 'is not a time' --since soon
refuses 2 'are for the history' 1.rec --since=-1h

{ head -n 101 1.rec && sed -n 102p 1.rec | cut -c -200 | tr -d '\n'; } >cut.rec
replays_to '.cut and .identical and .intervals == 100' cut.rec
grep -q 'cut off' errors

# Recordings that are appended read as one, even if the first was cut off.
{ printf '\xef\xbb\xbf' && cat cut.rec 2.rec; } >two.rec
replays_to '.cut and .identical and .intervals == 461 and .duration_sec == 460' two.rec
cat "$released/recording" 2.rec | replays_to '.cut == false and .intervals == 382' -
[[ $("$huddlectl" report two.rec 2>&1) == *'The recording is cut off'* ]]

gzip -c 1.rec >packed.rec
refuses 1 "gzip -dc" packed.rec
[[ $("$huddlectl" report packed.rec 2>&1 || true) == *'it is compressed'* ]]
refuses 1 'line 1 is too large' /dev/zero
{ head -n 2 1.rec && head -c 3000000 /dev/zero | tr '\0' '{'; } >large.rec
refuses 1 'line 3 is too large' large.rec

sed '50s/"groups"/groups/' 1.rec >damaged.rec
sed '1s/"version":2/"version":99/' 1.rec >later.rec
refuses 1 'line 50 is damaged' damaged.rec
refuses 1 'version 99' later.rec
refuses 1 'not a recording' busy.ini
refuses 1 'would not be below' 1.rec --sweep ConsolidateAbove=0.01
refuses 2 ConsolidateAbove 1.rec --sweep ConsolidateAbov=1
