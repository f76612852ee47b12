# shellcheck shell=bash
# A slice is placed unit by unit, so that what starts in it, or has settings of its own, is not affected.

# in_slice [SYSTEMD-RUN OPTION...] COMMAND...: as a new service in app.slice.
in_slice() { systemd-run --quiet --wait --pipe --collect --slice=app.slice "$@"; }

scenario newcomers_see_the_whole_machine host=nopmu kernels=6.12 long
test_newcomers_see_the_whole_machine() {
    start_holder app --hold=32 --hold-nodes=2
    annotate app.slice Policy=always
    systemctl daemon-reload
    start_huddled
    wait_for 90 is_bound app.service
    check has_cpus app.service 4-7

    check prints '^8$' in_slice nproc
    check in_slice --property=CPUAffinity=1 true
    check in_slice taskset -c 1 true
    check in_slice --property=NUMAPolicy=bind --property=NUMAMask=0 true
    check prints 'list:.0-1$' in_slice --property=AllowedCPUs=0-1 grep Cpus_allowed_list /proc/self/status
    check is_bound app.service

    say "a newcomer takes more huge pages than one node has"
    reserve_huge_pages 0 20
    reserve_huge_pages 1 20
    start_workload huge app.slice private 1 --rate=1000 --huge --hold=60
}

others_keep_their_settings() {
    has_cpus narrow.service 0-1 && has_cpus pinned.service 2 && is_free policy.service && is_bound app.service
}

scenario units_with_settings_are_left_out host=nopmu kernels=6.12
test_units_with_settings_are_left_out() {
    start_holder app --hold=32 --hold-nodes=2
    start_service member app.slice sleep infinity
    place_always /app.slice
    start_huddled
    wait_for 90 is_bound app.slice
    check has_cpus app.slice 4-7

    start_service narrow app.slice --property=AllowedCPUs=0-1 sleep infinity
    start_service pinned app.slice --property=CPUAffinity=2 sleep infinity
    start_service policy app.slice --property=NUMAPolicy=interleave --property=NUMAMask=0-1 sleep infinity
    wait_for 30 explains app.slice 'narrow\.service[[:print:]]*(cpuset|AllowedCPUs)'
    wait_for 30 explains app.slice 'pinned\.service[[:print:]]*pinned to CPU 2'
    wait_for 30 explains app.slice 'policy\.service[[:print:]]*memory policy'
    holds_for 1 others_keep_their_settings
    check has_state app.slice placed

    say "the administrator moves a placed unit to the other socket"
    systemctl set-property --runtime member.service AllowedCPUs=0-1
    wait_for 15 has_mems member.service 0-1
    holds_for 2 has_cpus member.service 0-1
    check others_keep_their_settings

    say "the group is skipped once all its units are left out"
    systemctl stop app.service
    wait_for 30 has_state app.slice skipped
}

# A drop-in for all units named user-*.slice gives StopWhenUnneeded=yes to an anchor there too.
scenario scope_in_a_user_slice host=nopmu kernels=6.1
test_scope_in_a_user_slice() {
    local scope=/user.slice/user-1000.slice/job.scope
    systemd-run --quiet --scope --unit=job --slice=user-1000.slice sleep infinity &
    wait_for 30 test -d "${cgroup_root:?}$scope"
    check prints '^yes$' systemctl show --value --property=StopWhenUnneeded user-1000.slice
    place_always $scope
    start_huddled
    wait_for 90 is_bound $scope
    holds_for 2 is_bound $scope
    systemctl daemon-reload
    wait_for 10 is_bound $scope
    check test -d "$cgroup_root/user.slice/user-huddled_cpuset.slice"
    check test -d "$cgroup_root/user.slice/user-1000.slice/user-1000-huddled_cpuset.slice"

    say "the anchor does not keep the slice alive after the scope"
    systemctl stop job.scope
    wait_for 30 no_leftovers
    wait_for 30 test ! -d "$cgroup_root/user.slice/user-1000.slice"
}
