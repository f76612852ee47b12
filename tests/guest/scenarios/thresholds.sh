# shellcheck shell=bash
# What is measured, and how the thresholds turn it into moves.

scenario thresholds_decide kernels=6.1 limit=600 noisy long
test_thresholds_decide() {
    annotate app.slice Policy=auto
    configure '[Thresholds]' ConsolidateAbove=50
    start_huddled
    start_workload app app.slice shared 3
    wait_for 60 status_number app.slice remote_pki '> 0.25'
    holds_for 8 is_free app.slice
    check has_state app.slice watching

    configure '[Controller]' Mode=advise
    systemctl reload huddled.service
    wait_for 60 has_state app.slice advised
    check is_free app.slice

    configure '[Thresholds]' ConsolidateAbove=0.25 DwellSec=5s
    systemctl reload huddled.service
    wait_for 60 on_one_socket app.slice
    wait_for 300 is_bound app.slice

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
