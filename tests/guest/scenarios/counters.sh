# shellcheck shell=bash
# The counters: whether they tell the truth, and what Huddle does when they are contested or missing.

scenario calibrate kernels=6.1
test_calibrate() {
    check prints 'rung "exact".*can run Huddle' huddlectl doctor
    check huddlectl calibrate

    # What libpfm makes of DMND_RFO:L3_MISS:SNP_HITM. It opens, and counts nothing.
    configure '[Events]' RemoteRFO=0x1b7:0x1004000002
    huddlectl calibrate >"${work:?}/calibrate.out" && fail "calibrate accepted a wrong code"
    check grep -q 'RemoteRFO= counted 0.00' "$work/calibrate.out"
}

# rate_near NAME RATE: its sharing rate is within 20% of that. Counts the readings that are known in $known.
rate_near() {
    seen=$(status_field "$1" sharing_pki)
    [[ $seen == null ]] && return
    known=$((known + 1))
    is_true "$seen > 0.8 * $2 && $seen < 1.2 * $2"
}

# rival EVENTS: has perf hold counters on all CPUs, as $rival.
rival() {
    rm -f "$work/rival"
    perf stat --all-cpus --event="$1" --output=/dev/null sh -c "echo \$\$ >$work/rival; exec sleep infinity" &
    wait_for 60 test -s "$work/rival"
    read -r rival <"$work/rival"
}

scenario rival_perf kernels=6.1 long
test_rival_perf() {
    local rate known=0 rival four='{r1d3,r2d3,r4d2,r4d3}'
    annotate app.slice Policy=advise
    start_huddled
    start_workload app app.slice shared 3
    wait_for 60 status_number app.slice sharing_pki '> 0.25'
    rate=$(status_field app.slice sharing_pki)

    # The kernel lets the two take turns.
    rival "$four"
    holds_for 8 rate_near app.slice "$rate"
    check test "$known" -gt 0
    kill "$rival"

    # A pinned group gives no turns.
    rival "$four:D"
    wait_for 30 status_matches app.slice sharing_pki '^null$'
    kill "$rival"
    wait_for 30 status_number app.slice sharing_pki '> 0.25'
}

scenario trial_without_counters host=nopmu kernels=6.1
test_trial_without_counters() {
    annotate app.slice Policy=auto "ProgressFile=$work/progress"
    start_huddled
    start_workload app app.slice shared 3 --progress="$work/progress"
    wait_for 60 on_one_socket app.slice
    wait_for 150 has_state app.slice 'placed|rejected'
    check prints '"source": *"measured"' huddlectl status --json
}

scenario epyc_one_l3 host=epyc kernels=6.1
test_epyc_one_l3() {
    check huddlectl calibrate
    annotate app.slice Policy=auto
    start_huddled
    start_workload app app.slice shared 3
    wait_for 90 on_one_l3 app.slice
    check prints '"rung": *"proxy"' huddlectl status --json
}
