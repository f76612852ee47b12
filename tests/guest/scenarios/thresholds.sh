# shellcheck shell=bash
# What is measured, and how the thresholds turn it into moves.

# Huddle's readings are collected by the command that perf runs, so that both cover the same seconds.
rate_agrees_with_perf() {
    local by_perf by_huddle
    # shellcheck disable=SC2016 # the inner shell expands these
    by_perf=$(perf_pki_during app.slice cpu/event=0xb7,umask=1,offcore_rsp=0x103fc00003/ \
        sh -c 'for i in 1 2 3 4 5 6 7 8; do sleep 1; huddlectl status --json; done >"$0"' "${work:?}/readings")
    by_huddle=$(group_field app.slice remote_pki <"$work/readings" | awk '{ sum += $1 } END { print sum / NR }')
    say "remote events per 1,000 instructions: $by_huddle by Huddle, $by_perf by perf"
    is_true "$by_huddle > 0.9 * $by_perf && $by_huddle < 1.1 * $by_perf"
}

scenario thresholds_decide kernels=6.1 limit=600 noisy
test_thresholds_decide() {
    annotate app.slice Policy=auto
    configure '[Thresholds]' ConsolidateAbove=50
    start_huddled
    start_workload app app.slice shared 3
    wait_for 60 status_number app.slice remote_pki '> 0.25'
    wait_for 90 rate_agrees_with_perf # many times SustainSec=
    check is_free app.slice
    check has_state app.slice watching

    configure '[Controller]' Mode=advise
    systemctl reload huddled.service
    wait_for 60 has_state app.slice advised
    check is_free app.slice

    configure '[Thresholds]' ConsolidateAbove=0.25 DwellSec=5s
    systemctl reload huddled.service
    wait_for 60 on_one_socket app.slice
    wait_for 180 is_bound app.slice

    say "the sharing ends"
    signal app USR1
    wait_for 90 is_free app.slice
    wait_for 30 no_leftovers
}

scenario reads_count_unless_told_not_to kernels=6.1 limit=240 noisy
test_reads_count_unless_told_not_to() {
    annotate app.slice Policy=auto ConsolidateAbove=0.06 CountReads=no
    start_huddled
    start_workload app app.slice readers 3
    holds_for 15 is_free app.slice
    check has_state app.slice watching

    annotate app.slice Policy=auto ConsolidateAbove=0.06
    systemctl daemon-reload
    wait_for 120 on_one_socket app.slice
}
