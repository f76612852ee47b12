# shellcheck shell=bash
# What Huddle sees of a host that it leaves alone.

scenario survey_ranks_services kernels=6.1 long
test_survey_ranks_services() {
    # The model sees sharing only while the emulator runs two CPUs at once, so a busy machine lowers the rate.
    configure '[Thresholds]' ConsolidateAbove=0.02 ReleaseBelow=0.005
    start_workload alone app.slice private 1
    start_workload sharing app.slice shared 3
    start_service asleep app.slice sleep infinity

    huddlectl survey --for 4 >"${work:?}/survey"
    cat "$work/survey"
    check prints '^SERVICE[^.]*sharing\.service.*alone\.service.*huddlectl manage sharing\.service$' cat "$work/survey"
    check not grep -E 'asleep|manage alone' "$work/survey"
    check not grep -q cpuset /sys/fs/cgroup/cgroup.subtree_control

    check prints 'sharing\.service.*could not be measured' as_nobody huddlectl survey --for 1
    say "${seen:?}"
}

scenario systemd_and_the_bus_come_back host=nopmu kernels=6.1 long
test_systemd_and_the_bus_come_back() {
    local event
    annotate_always app.slice
    start_service app app.slice sleep infinity
    start_huddled
    wait_for 30 is_bound app.slice

    for event in daemon-reexec 'restart dbus.service'; do
        say "systemctl $event"
        # shellcheck disable=SC2086 # two words
        systemctl $event
        wait_for 10 is_bound app.slice
        annotate app.slice Policy=off
        systemctl daemon-reload
        wait_for 60 is_free app.slice
        annotate_always app.slice
        systemctl daemon-reload
        wait_for 60 is_bound app.slice
    done
}
