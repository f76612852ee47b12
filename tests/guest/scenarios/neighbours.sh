# shellcheck shell=bash
# What a move must not destroy: other people's affinities, limits, device rules and partitions.

# write_limits GROUP: as a container runtime does, without telling systemd.
write_limits() {
    find_cgroup "$1"
    echo 67108864 >"${cgroup:?}/memory.max"
    echo 77 >"$cgroup/pids.max"
}

keeps_limits() { find_cgroup "$1" && is_file "$cgroup/memory.max" 67108864 && is_file "$cgroup/pids.max" 77; }

scenario unsafe_groups_are_skipped host=nopmu limit=400 long
test_unsafe_groups_are_skipped() {
    define_service t-pinned.service CPUAffinity=2
    define_service t-policy.service NUMAPolicy=interleave NUMAMask=0-1
    define_service t-disabled.service Slice=disabled.slice
    drop_in disabled.slice cpuset '[Slice]' DisableControllers=cpuset
    define_service child.service Slice=parent.slice AllowedCPUs=3-4
    define_service t-limited.service Slice=limited.slice
    systemctl start t-{policy,disabled,limited}.service child.service
    systemctl start t-pinned.service # last, since child.service enables cpuset, which on Linux 6.1 would wipe the pin
    write_limits limited.slice

    place_always '/*/t-*.service' /parent.slice
    start_huddled
    wait_for 90 is_skipped t-pinned.service 'pinned to CPU 2'
    wait_for 90 is_skipped t-policy.service 'memory policy'
    wait_for 90 is_skipped t-limited.service "behind systemd's back"
    wait_for 90 is_skipped t-disabled.service DisableControllers
    wait_for 90 has_state parent.slice skipped
    check explains parent.slice 'child\.service.*(cpuset|AllowedCPUs)'
    check is_free t-{policy,disabled,limited}.service
    check has_cpus t-pinned.service 2
    check has_cpus child.service 3-4
    check keeps_limits limited.slice
}

scenario limits_and_device_rules_survive host=nopmu kernels=6.12
test_limits_and_device_rules_survive() {
    local units=(t-{plain,guest}.service) guest=${cgroup_root:?}/guests.slice/t-guest.service
    define_service t-plain.service Slice=app.slice
    define_service t-guest.service Slice=guests.slice Delegate=yes DevicePolicy=closed
    systemctl start "${units[@]}"
    all write_limits "${units[@]}"
    echo '50000 100000' >"$guest/cpu.max"
    mkdir "$guest/vcpu"
    echo threaded >"$guest/vcpu/cgroup.type"
    cat "$guest/cgroup.procs" >"$guest/vcpu/cgroup.threads"

    place_always '/*/t-*.service'
    start_huddled
    wait_for 90 all is_bound "${units[@]}"
    check all keeps_limits "${units[@]}"

    say "a limit that is written on the slice meanwhile outlasts the release too"
    write_limits app.slice
    systemctl stop huddled.service
    check is_free "${units[@]}"
    check all keeps_limits "${units[@]}" app.slice
    check is_file "$guest/cpu.max" '50000 100000'
    check refuses 'not permitted' run_in t-guest.service head -c 1 /dev/vda
}

bystanders_are_untouched() { has_cpus sibling.service 1,6 && has_cpus cousin.service 5; }

scenario bystanders_keep_affinities host=nopmu kernels=6.1,6.12 limit=400
test_bystanders_keep_affinities() {
    define_service deep.service Slice=a-b-c.slice
    define_service sibling.service Slice=a-b-c.slice CPUAffinity=1,6
    define_service cousin.service CPUAffinity=5
    systemctl start deep.service sibling.service cousin.service
    configure '[Controller]' Mode=advise '[Group deep]' 'Match=/**/deep.service' "${always[@]:?}"
    start_huddled
    wait_for 90 has_state deep.service advised
    check not grep -q cpuset "$cgroup_root/cgroup.subtree_control"

    place_always '/**/deep.service'
    systemctl reload huddled.service
    wait_for 90 is_bound deep.service
    check bystanders_are_untouched
    check test -d "$cgroup_root/a.slice/a-b.slice/a-b-huddled_cpuset.slice"

    systemctl stop huddled.service
    check is_free deep.service
    check no_leftovers
    check not grep -q cpuset "$cgroup_root/cgroup.subtree_control"
    check bystanders_are_untouched
}

off_the_partition() { has_cpus app.slice 0-3 || has_cpus app.slice 4-5; }

# start_partition TYPE: gives CPUs 6-7 to realtime.slice alone, and starts app.slice on the others.
start_partition() {
    partition=$cgroup_root/realtime.slice/cpuset.cpus.partition
    drop_in realtime.slice cpus '[Slice]' AllowedCPUs=6-7
    start_service realtime realtime.slice sleep infinity
    start_service app app.slice sleep infinity
    trap 'echo member >"$partition"' EXIT
    echo "$1" >"$partition"
    check has_cpus app.slice 0-5
}

scenario partition_stays_valid host=nopmu kernels=6.1,6.12 limit=400
test_partition_stays_valid() {
    start_partition root
    place_always /app.slice /realtime.slice
    start_huddled
    wait_for 90 off_the_partition
    check is_file "$partition" root

    systemctl stop huddled.service
    check has_cpus app.slice 0-5
    check is_file "$partition" root
    check has_cpus realtime.slice 6-7
}

# A set of CPUs that a release left in a file would void the partition as soon as the two overlap.
scenario partition_can_change_after_a_release host=nopmu limit=400 long
test_partition_can_change_after_a_release() {
    start_partition isolated
    start_service bystander system.slice sleep infinity
    place_always /app.slice
    start_huddled
    wait_for 90 off_the_partition
    check has_cpus bystander.service 0-5
    systemctl stop huddled.service
    check has_cpus app.slice 0-5

    systemctl set-property --runtime realtime.slice AllowedCPUs=5-7
    wait_for 10 has_cpus bystander.service 0-4
    check is_file "$partition" isolated
    echo member >"$partition"
    wait_for 10 is_free app.slice bystander.service
}

# CPUAffinity= in system.conf keeps services off some cores of each socket, as tuned's cpu-partitioning does. When the
# cpuset controller is switched on, Linux 6.1 gives all CPUs to each process that starts, so nothing is placed there.
scenario reserved_cores_stay_reserved host=nopmu long
test_reserved_cores_stay_reserved() {
    local unit
    mkdir -p /run/systemd/system.conf.d
    printf '%s\n' '[Manager]' 'CPUAffinity=0 1 4 5' >/run/systemd/system.conf.d/cores.conf
    trap 'rm -r /run/systemd/system.conf.d; systemctl daemon-reload; taskset -pc 0-7 1 >/dev/null' EXIT
    systemctl daemon-reload
    start_service before system.slice sleep infinity
    start_service inheriting app.slice sleep infinity
    start_service everywhere system.slice --property=CPUAffinity=0-7 sleep infinity
    check has_cpus before.service 0-1,4-5

    place_always /app.slice /system.slice/everywhere.service
    start_huddled
    if kernel_is 6.1; then
        wait_for 90 is_skipped everywhere.service 'PID 1'
    else
        wait_for 90 on_one_socket everywhere.service
    fi
    wait_for 90 is_skipped app.slice 'PID 1'
    start_service later system.slice sleep infinity
    start_service inside app.slice sleep infinity
    for unit in 1 {before,inheriting,later,inside}.service; do check has_cpus "$unit" 0-1,4-5; done

    systemctl stop huddled.service
    start_service last system.slice sleep infinity
    for unit in 1 {before,inheriting,later,inside,last}.service; do check has_cpus "$unit" 0-1,4-5; done
    check is_free everywhere.service
}
