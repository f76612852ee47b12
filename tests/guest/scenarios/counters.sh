# shellcheck shell=bash
# The counters: whether they tell the truth, and what Huddle does when they are contested or missing.

scenario calibrate kernels=6.1 noisy
test_calibrate() {
    check prints 'rung "exact".*can run Huddle' huddlectl doctor
    check huddlectl calibrate

    # What libpfm makes of DMND_RFO:L3_MISS:SNP_HITM. It opens, and counts nothing.
    configure '[Events]' RemoteRFO=0x1b7:0x1004000002
    huddlectl calibrate >"${work:?}/calibrate.out" && fail "calibrate accepted a wrong code"
    check grep -q 'RemoteRFO= counted 0.00' "$work/calibrate.out"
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
    cat >"$work/service" <<'SERVICE'
. /opt/guest/inside/lib.sh
while nap 0.1; do
    if is_free app.slice; then total=$((total + 100)); else total=$((total + 300)); fi
    printf '%20d\n' $total 1<>"$work/progress"
done
SERVICE
    start_huddled
    start_service app app.slice bash "$work/service"
    wait_for 60 on_one_socket app.slice
    wait_for 300 is_bound app.slice
    check prints '"source": *"measured"' huddlectl status --json
}
