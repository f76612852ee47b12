# shellcheck shell=bash
# What a move must not destroy: other people's affinities, limits, device rules and partitions.

top=/sys/fs/cgroup

# has_affinity SERVICE LIST
has_affinity() {
    local pid key
    find_cgroup "$1"
    read -r pid <"${cgroup:?}/cgroup.procs"
    while read -r key seen; do [[ $key == Cpus_allowed_list: ]] && break; done <"/proc/$pid/status"
    [[ $seen == "$2" ]]
}

# sleep_in DIRECTORY: makes that cgroup, with a process in it.
sleep_in() {
    mkdir -p "$1"
    sleep infinity &
    echo $! >"$1/cgroup.procs"
}

scenario unsafe_groups_are_skipped host=nopmu limit=400 long
test_unsafe_groups_are_skipped() {
    local name skipped=(t-{pinned,policy,limited,devices,disabled}.service parent.slice) base=$top/system.slice
    define_service t-pinned.service CPUAffinity=2
    define_service t-policy.service NUMAPolicy=interleave NUMAMask=0-1
    define_service t-limited.service Delegate=yes
    define_service t-devices.service Delegate=yes DevicePolicy=closed
    define_service t-disabled.service DisableControllers=cpuset
    define_service child.service Slice=parent.slice AllowedCPUs=3-4
    define_service guest.service Slice=guests.slice Delegate=yes DevicePolicy=closed
    define_service t-threads.service Delegate=yes
    systemctl start t-{policy,limited,devices,disabled,threads}.service child.service guest.service
    systemctl start t-pinned.service # last, since those enable cpuset, which on Linux 6.1 would wipe the pin
    check has_affinity t-pinned.service 2
    for name in $base/t-limited.service $top/guests.slice/guest.service; do
        echo '50000 100000' >"$name/cpu.max"
        echo 67108864 >"$name/memory.max"
        echo 77 >"$name/pids.max"
    done
    mkdir $base/t-threads.service/vcpu
    echo threaded >$base/t-threads.service/vcpu/cgroup.type
    cat $base/t-threads.service/cgroup.procs >$base/t-threads.service/vcpu/cgroup.threads

    place_always '/*/t-*.service' /parent.slice /guests.slice
    start_huddled
    wait_for 120 all is_bound guests.slice t-threads.service
    wait_for 90 is_skipped t-pinned.service 'pinned to CPU 2'
    wait_for 90 is_skipped t-policy.service 'memory policy'
    wait_for 90 is_skipped t-limited.service 'cpu\.max .* behind'
    wait_for 90 is_skipped t-devices.service 'device policy'
    wait_for 90 is_skipped t-disabled.service DisableControllers
    wait_for 90 is_skipped parent.slice 'child\.service has a cpuset of its own'
    check is_free "${skipped[@]}"

    systemctl stop huddled.service
    check is_free guests.slice t-threads.service
    check has_affinity t-pinned.service 2
    check has_cpus child.service 3-4
    for name in $base/t-limited.service $top/guests.slice/guest.service; do
        check is_file "$name/cpu.max" '50000 100000'
        check is_file "$name/memory.max" 67108864
        check is_file "$name/pids.max" 77
    done
}

bystanders_are_untouched() { has_affinity sibling.service 1,6 && has_affinity cousin.service 5; }

scenario bystanders_keep_affinities host=nopmu limit=400
test_bystanders_keep_affinities() {
    define_service deep.service Slice=a-b-c.slice
    define_service sibling.service Slice=a-b-c.slice CPUAffinity=1,6
    define_service cousin.service CPUAffinity=5
    systemctl start deep.service sibling.service cousin.service
    configure '[Controller]' Mode=advise '[Group deep]' 'Match=/**/deep.service' Policy=always
    start_huddled
    wait_for 90 has_state deep.service advised
    check not grep -q cpuset $top/cgroup.subtree_control

    place_always '/**/deep.service'
    systemctl reload huddled.service
    wait_for 90 is_bound deep.service
    check bystanders_are_untouched

    systemctl stop huddled.service
    check is_free deep.service
    check not grep -q cpuset $top/cgroup.subtree_control
    check bystanders_are_untouched
}

off_the_partition() { has_cpus app.slice 0-3 || has_cpus app.slice 4-5; }

scenario partition_stays_valid host=nopmu limit=400
test_partition_stays_valid() {
    local partition=$top/realtime.slice/cpuset.cpus.partition
    drop_in realtime.slice cpus '[Slice]' AllowedCPUs=6-7
    start_service realtime realtime.slice sleep infinity
    start_service app app.slice sleep infinity
    echo root >$partition
    check has_cpus app.slice 0-5

    place_always /app.slice /realtime.slice
    start_huddled
    wait_for 90 off_the_partition
    check is_file $partition root

    systemctl stop huddled.service
    check has_cpus app.slice 0-5
    check is_file $partition root
    check has_cpus realtime.slice 6-7
    echo member >$partition
}

scenario delegated_cgroups_with_odd_names host=nopmu kernels=6.1 limit=400 long
test_delegated_cgroups_with_odd_names() {
    local name owner=/system.slice/owner.service groups=()
    define_service owner.service Delegate=yes
    define_service plain.service
    systemctl start owner.service plain.service
    mkdir $top$owner/main
    cat $top$owner/cgroup.procs >$top$owner/main/cgroup.procs
    for name in 'a b' "\"q'" 'back\slash' $'\e[31m\t' $'\xff\xc3' '%s%41' -rf; do groups+=("$owner/x/y/$name"); done
    for name in "${groups[@]}" $owner/vm /system.slice/plain.service/sub; do sleep_in "$top$name"; done
    mkdir $top$owner/vm/vcpu
    echo threaded >$top$owner/vm/vcpu/cgroup.type

    place_always "$owner/x/y/*" $owner/vm/vcpu /system.slice/plain.service/sub
    start_huddled
    wait_for 120 all is_bound "${groups[@]}"
    wait_for 90 is_skipped /system.slice/plain.service/sub Delegate=
    wait_for 90 is_skipped $owner/vm/vcpu threaded
    check test "$(huddlectl status --json | jq '[.groups[] | select(.state == "placed")] | length')" = ${#groups[@]}
    check not prints $'[\e\xff]' huddlectl status
    check not logged $'[\e\xff]'

    say "the undo records name them exactly"
    systemctl kill --kill-whom=main --signal=KILL huddled.service
    systemctl stop huddled.service
    check is_free "${groups[@]}"
}
