# shellcheck shell=bash
# The main job, with the installed unit and the default thresholds: a sharing group is found, moved and kept.

# A trial may go on for some minutes in a noisy guest before the pages move and the group is bound.
wait_until_placed() {
    wait_for 90 on_one_socket "$1"
    wait_for 300 is_bound "$1"
    check pages_on "$1" "${socket:?}"
    wait_for 30 has_state "$1" placed
}

placed_beside() { is_bound app.slice && is_free "$1"; }

scenario sharing_group_is_placed_and_stays kernels=6.1 limit=660 noisy long
test_sharing_group_is_placed_and_stays() {
    local two_dwells_over
    annotate app.slice Policy=auto
    annotate private.slice Policy=auto
    start_huddled
    start_workload app app.slice shared 3 --hold=64 --hold-nodes=3
    wait_until_placed app.slice
    two_dwells_over=$((SECONDS + 120))
    check logged app.slice

    systemctl daemon-reload
    wait_for 30 is_bound app.slice
    wait_for 30 status_number app.slice remote_pki '< 0.05'
    wait_for 30 status_number app.slice sharing_pki '> 0.25'

    # The wait is long enough for two groups that must never be touched.
    start_workload private private.slice private 2
    holds_for 25 placed_beside private.slice
    check has_state private.slice watching
    systemctl stop private.service
    start_workload other other.slice shared 3
    holds_for 25 placed_beside other.slice
    check status_matches other.slice state '^$'
    systemctl stop other.service

    holds_for $((two_dwells_over - SECONDS)) is_bound app.slice
    systemctl stop huddled.service
    check is_free app.slice
    check no_leftovers
}

# Cache-aware scheduling gathers the threads of one process by itself, which leaves Huddle nothing to do.
without_cache_aware_scheduling() {
    cache_aware=/sys/kernel/debug/sched/llc_balancing/enabled
    mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
    [[ -e $cache_aware ]] || return 0
    trap 'echo 1 >$cache_aware' EXIT
    echo 0 >$cache_aware
}

scenario sysbench_is_placed kernels=6.12 limit=480 noisy
test_sysbench_is_placed() {
    without_cache_aware_scheduling
    annotate app.slice Policy=auto
    start_huddled
    start_sysbench app app.slice
    wait_until_placed app.slice
}

scenario epyc_group_gets_one_l3 host=epyc kernels=6.1 limit=480 noisy
test_epyc_group_gets_one_l3() {
    check huddlectl calibrate
    annotate app.slice Policy=auto
    start_huddled
    start_workload app app.slice shared 3
    wait_for 90 on_one_l3 app.slice
    wait_for 300 not has_mems app.slice 0-1
    wait_for 30 has_state app.slice placed
    check on_one_l3 app.slice
    check prints '"rung": *"proxy"' huddlectl status --json
}
