# shellcheck shell=bash
# What is measured, and how the thresholds turn it into moves.

# The rate drifts from second to second, so the workload is thawed only while both Huddle and perf are counting.
rate_agrees_with_perf() {
    local freeze=/sys/fs/cgroup/app.slice/app.service/cgroup.freeze by_perf by_huddle recorder
    echo 1 >$freeze
    wait_for 30 has_state app.slice idle
    huddlectl record "${work:?}/recording" &
    recorder=$!
    wait_for 30 test -s "$work/recording"
    by_perf=$(perf_pki_during app.slice cpu/event=0xb7,umask=1,offcore_rsp=0x103fc00003/ \
        sh -c "echo 0 >$freeze; sleep 6; echo 1 >$freeze; sleep 3")
    kill $recorder
    wait $recorder
    echo 0 >$freeze

    by_huddle=$(awk -F'[:,{]+' '/"sample"/ {
            for (i = 1; i < NF; i++) last[$i] = $(i + 1)
            remote += last["\"span_usec\""] * (last["\"remote_rfo\""] + last["\"remote_read\""])
            all += last["\"span_usec\""] * last["\"instructions\""]
        } END { print 1000 * remote / all }' "$work/recording")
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
    holds_for 8 is_free app.slice
    check has_state app.slice watching
    rate_agrees_with_perf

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
