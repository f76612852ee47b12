# shellcheck shell=bash
# Pins, memory policies and child cpusets that come while a unit is placed. They win, and outlast the release.

# Huddle promises 10 s. The rest allows for a busy emulator.
freed_within=15

# pin PID LIST
pin() { taskset -pc "$2" "$1" >/dev/null; }

scenario new_settings_free_the_unit host=nopmu
test_new_settings_free_the_unit() {
    local pinned unpinned unchanged straddling own owner=/app.slice/owner.service
    define_service pins.service Slice=app.slice
    define_service policy.service Slice=app.slice
    define_service owner.service Slice=app.slice Delegate=yes
    define_service plain.service Slice=app.slice
    systemctl start {pins,policy,owner,plain}.service
    vacate owner.service
    sleep_in $owner/child
    echo +cpuset >"${cgroup_root:?}$owner/cgroup.subtree_control"
    sleep_in pins.service && pinned=${sleeper:?}
    sleep_in pins.service && unchanged=$sleeper
    sleep_in pins.service && straddling=$sleeper
    unpinned=$(main_pid pins.service)
    place_always /app.slice
    start_huddled
    wait_for 90 is_bound app.slice
    own=$((4 * ${socket:?} + 1))

    pin "$unchanged" "${cpus:?}" # as a runtime does that saves its mask and restores it
    pin "$pinned" $own
    pin "$straddling" 1,5
    echo $own >"$cgroup_root$owner/child/cpuset.cpus"
    sleep_in policy.service numactl --membind="$socket"
    wait_for $freed_within is_free "$unpinned" "$unchanged" policy.service $owner/main
    check has_cpus "$pinned" $own
    check has_cpus $owner/child $own
    # Linux 6.1 remembers only the part of a mask that the cpuset allowed.
    kernel_is 6.1 || check has_cpus "$straddling" 1,5
    check is_bound plain.service
    wait_for 10 explains app.slice "pins\.service[[:print:]]*thread ($pinned|$straddling) "
    check explains app.slice 'policy\.service[[:print:]]*memory policy'
    check explains app.slice 'owner\.service/child'
}

has_policy() { read -r _ seen _ <"/proc/$1/numa_maps" && [[ $seen == "$2" ]]; }

# The huge pages keep the unit unbound, so that the policy can name both nodes.
scenario release_is_whole host=nopmu long
test_release_is_whole() {
    local unchanged
    reserve_huge_pages 0 4
    reserve_huge_pages 1 4
    define_service app.service Slice=app.slice Delegate=yes
    systemctl start app.service
    sleep_in app.service && unchanged=$sleeper
    place_always /app.slice/app.service
    start_huddled
    wait_for 90 is_placed_unbound app.service

    say "a thread that sets the mask it has is not pinned, and gets all CPUs afterwards"
    pin "$unchanged" "$cpus"
    echo 77 >"$cgroup_root/app.slice/app.service/pids.max"
    echo 268435456 >"$cgroup_root/app.slice/app.service/memory.max"
    holds_for 11 is_placed_unbound app.service
    sleep_in app.service numactl --interleave=all
    huddlectl release app.service
    check is_free app.service
    check has_policy "$sleeper" interleave:0-1
    check is_file "$cgroup_root/app.slice/app.service/pids.max" 77
    check is_file "$cgroup_root/app.slice/app.service/memory.max" 268435456
}
