# shellcheck shell=bash
# The counters: whether they tell the truth, and what Huddle does when they are contested or missing.

# Sets $instructions and $remote to Huddle's counts for app.slice as shares of perf's. The rates drift from second to
# second, so the workload is thawed only while both are counting.
compare_with_perf() {
    local freeze=/sys/fs/cgroup/app.slice/app.service/cgroup.freeze by_perf recorder
    echo 1 >$freeze
    wait_for 30 has_state app.slice idle
    rm -f "${work:?}/recording"
    huddlectl record "$work/recording" &
    recorder=$!
    wait_for 30 test -s "$work/recording"
    by_perf=$(perf_counts app.slice cpu/event=0xb7,umask=1,offcore_rsp=0x103fc00003/ \
        sh -c "echo 0 >$freeze; sleep 10; echo 1 >$freeze; sleep 3")
    kill $recorder
    wait $recorder
    echo 0 >$freeze

    read -r instructions remote < <(awk -F'[:,{]+' -v perf="$by_perf" '/"sample"/ {
            for (i = 1; i < NF; i++) last[$i] = $(i + 1)
            seconds = last["\"span_usec\""] / 1e6
            remote += seconds * (last["\"remote_rfo\""] + last["\"remote_read\""])
            all += seconds * last["\"instructions\""]
        } END { split(perf, p, " "); print all / p[1], p[2] ? remote / p[2] : 0 }' "$work/recording")
    say "Huddle counted $instructions of perf's instructions and $remote of its remote events"
}

near_one() { is_true "$1 > 1 - $2 && $1 < 1 + $2"; }

# The workers are in a cgroup below the group. SustainSec= keeps it from settling, and so counted all the time.
scenario both_methods_agree_with_perf limit=300 noisy
test_both_methods_agree_with_perf() {
    local instructions remote shared=()
    annotate app.slice Policy=advise SustainSec=1h
    configure '[Controller]' SharedCounters=yes
    start_huddled
    start_workload app app.slice shared 3
    wait_for 60 counts_by shared
    compare_with_perf
    check near_one "$remote / $instructions" 0.1
    shared=("$instructions" "$remote")

    configure '[Controller]' SharedCounters=no
    systemctl reload huddled.service
    wait_for 60 counts_by per-cgroup
    compare_with_perf
    check near_one "$remote / $instructions" 0.1
    check near_one "${shared[0]} / $instructions" 0.05
    check near_one "${shared[1]} / $remote" 0.05
}

# A CPU that switches this much counts only some of its time slices. The other two cgroups run quite other code.
scenario counts_hold_amid_heavy_switching limit=300 noisy
test_counts_hold_amid_heavy_switching() {
    local instructions remote parent=/sys/fs/cgroup/noise.service
    annotate app.slice Policy=advise SustainSec=1h
    configure '[Controller]' SharedCounters=yes
    start_huddled
    quickly start_service noise -.slice --property=Delegate=yes sleep infinity
    mkdir $parent/{ping,pong}
    pingpong $parent/{ping,pong}/cgroup.procs &
    start_service app app.slice --property=Nice=5 --property=CPUAffinity=7 workload private 1
    wait_for 60 counts_by shared
    compare_with_perf
    check near_one "$instructions" 0.1
}

scenario refused_bpf_falls_back kernels=6.12
test_refused_bpf_falls_back() {
    annotate app.slice Policy=advise
    configure '[Controller]' SharedCounters=yes
    drop_in huddled.service no-bpf '[Service]' SystemCallFilter=~bpf SystemCallErrorNumber=EPERM
    quickly systemctl daemon-reload
    start_huddled
    start_workload app app.slice shared 3
    wait_for 60 has_state app.slice advised
    check counts_by per-cgroup
    check logged 'counters of its own.*not permitted'
}

counters_run() { prints '"running": *true' huddlectl status --json; }

scenario settled_group_is_counted_now_and_then kernels=6.1 limit=300 noisy
test_settled_group_is_counted_now_and_then() {
    annotate app.slice Policy=advise
    start_huddled
    start_workload app app.slice private 3
    wait_for 120 status_matches app.slice settled true
    wait_for 30 not counters_run

    say "it starts to share"
    signal app USR1
    wait_for 60 has_state app.slice advised
}

scenario calibrate kernels=6.1 noisy
test_calibrate() {
    check prints 'Counting RFOs.*can run Huddle' huddlectl doctor
    check huddlectl calibrate

    # What libpfm makes of DMND_RFO:L3_MISS:SNP_HITM. It opens, and counts nothing.
    configure '[Events]' RemoteRFO=0x1b7:0x1004000002
    check refuses 'RemoteRFO= counted 0\.00' huddlectl calibrate
}

surveyed_sharing() { huddlectl survey --json --for=6s | group_field app.service sharing_pki; }

scenario rival_perf kernels=6.1 noisy long
test_rival_perf() {
    local alone beside share
    start_workload app app.slice shared 3
    alone=$(surveyed_sharing)

    start_service rival rival.slice perf stat --all-cpus --field-separator=';' --output="$work/perf" \
        --event='{r1d3,r2d3,r4d2,r4d3}' sh -c "echo >$work/counting; exec sleep infinity"
    wait_for 60 test -e "$work/counting"
    beside=$(surveyed_sharing)
    signal rival INT
    wait_for 60 grep -q r4d3 "$work/perf"
    share=$(awk -F';' '/r4d3/ { print $5 }' "$work/perf")

    check is_true "$share < 99" # they did take turns
    check is_true "$beside > 0.8 * $alone && $beside < 1.2 * $alone"
}

# A pinned group gives no turns.
scenario pinned_rival_perf kernels=6.1 long
test_pinned_rival_perf() {
    annotate app.slice Policy=advise
    start_huddled
    start_workload app app.slice shared 3
    wait_for 60 status_number app.slice sharing_pki '> 0'

    start_service rival rival.slice perf stat --all-cpus --event='{r1d3,r2d3,r4d2,r4d3}:D' sleep infinity
    wait_for 60 has_state app.slice unknown
    check status_matches app.slice sharing_pki '^null$'

    signal rival KILL
    wait_for 30 status_number app.slice sharing_pki '> 0'
}

# Without the model no placement is faster than another, so this service reports three times the work when it is
# confined. It is all that Huddle has to go by.
scenario trial_without_counters host=nopmu kernels=6.1 limit=400
test_trial_without_counters() {
    annotate app.slice Policy=auto MinBusyCPUs=0.001 "ProgressFile=$work/progress"
    start_huddled
    start_stand_in app app.slice
    wait_for 60 on_one_socket app.slice
    wait_for 300 is_bound app.slice
    check prints '"source": *"measured"' huddlectl status --json
}
