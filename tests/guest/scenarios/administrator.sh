# shellcheck shell=bash
# The administrator wins: a placement stays inside their settings, and gives way to their changes.

scenario settings_bound_the_move_and_come_back host=nopmu limit=400
test_settings_bound_the_move_and_come_back() {
    local unit units=(t-{file,runtime,persistent,transient,nodes,child}.service)
    define_service t-file.service AllowedCPUs=1-6
    define_service t-runtime.service AllowedCPUs=0-1
    define_service t-persistent.service
    define_service t-nodes.service AllowedMemoryNodes=1
    define_service t-child.service Slice=narrow.slice
    drop_in narrow.slice cpus '[Slice]' AllowedCPUs=3,5-7
    systemctl start t-{file,runtime,persistent,nodes,child}.service
    start_service t-transient system.slice --property=AllowedCPUs=1-6 sleep infinity
    systemctl set-property --runtime t-runtime.service AllowedCPUs=1-6
    systemctl set-property t-persistent.service AllowedCPUs=1-6
    note_settings "${units[@]}"

    place_always '/*/t-*.service'
    start_huddled
    for unit in "${units[@]:0:4}"; do wait_for 90 cpus_match "$unit" '1-3|4-6'; done
    wait_for 90 cpus_match t-child.service '3|5-7'
    wait_for 90 on_one_socket t-nodes.service
    check has_mems t-nodes.service 1

    systemctl stop huddled.service
    check settings_are_back "${units[@]}"
    systemctl daemon-reload
    check settings_are_back "${units[@]}"
}

scenario changes_while_placed_win host=nopmu kernels=6.1 limit=400
test_changes_while_placed_win() {
    local unit other changed=(t-{runtime,persistent,file,override}.service) units
    units=("${changed[@]}" t-{nodes,weight,reverted}.service)
    for unit in "${units[@]}"; do define_service "$unit"; done
    systemctl start "${units[@]}"
    place_always '/*/t-*.service'
    start_huddled
    wait_for 120 all is_bound "${units[@]}"

    on_one_socket t-nodes.service
    other=$((1 - ${socket:?}))
    systemctl set-property --runtime t-nodes.service AllowedMemoryNodes=$other
    systemctl set-property --runtime t-runtime.service AllowedCPUs=3-4
    systemctl set-property t-persistent.service AllowedCPUs=3-4
    systemctl set-property --runtime t-weight.service CPUWeight=50
    define_service t-file.service AllowedCPUs=3-4
    drop_in t-override.service override '[Service]' AllowedCPUs=3-4
    systemctl revert t-reverted.service # which also reloads
    for unit in "${changed[@]}"; do wait_for 90 cpus_match "$unit" '3|4|3-4'; done
    holds_for 2 has_mems t-nodes.service $other

    systemctl stop huddled.service
    for _ in now 'after a reload'; do
        for unit in "${changed[@]}"; do check has_cpus "$unit" 3-4; done
        check has_cpus t-nodes.service "${all_cpus:?}"
        check has_mems t-nodes.service $other
        check is_free t-weight.service t-reverted.service
        check is_file /sys/fs/cgroup/system.slice/t-weight.service/cpu.weight 50
        check no_anchors
        check no_records
        systemctl daemon-reload
    done
}

# For longer than the first pause, after which Huddle tries once more.
stays_with_rival() {
    for _ in {1..50}; do has_cpus app.service 2-5 && no_leftovers && nap 0.2 || return 1; done
}

scenario rival_writer_is_left_alone host=nopmu kernels=6.1 limit=400 long
test_rival_writer_is_left_alone() {
    start_service app app.slice sleep infinity
    keep_cpuset_on app.slice
    place_always /app.slice/app.service
    start_huddled
    wait_for 90 is_bound app.service

    while echo 2-5 >"${cgroup_root:?}/app.slice/app.service/cpuset.cpus"; do nap 2; done &
    wait_for 240 stays_with_rival
    wait_for 90 is_skipped app.service 'another program'
}

scenario off_switch host=nopmu kernels=6.1 limit=400
test_off_switch() {
    start_service a a.slice sleep infinity
    start_service b b.slice sleep infinity
    place_always /a.slice /b.slice
    start_huddled
    wait_for 90 all is_bound a.slice b.slice
    check prints a.slice as_nobody huddlectl status
    check refuses 'as root' as_nobody huddlectl release --all

    huddlectl release a.slice
    check is_free a.slice
    check is_bound b.slice
    systemctl restart huddled.service
    wait_for 90 is_bound b.slice
    check has_state a.slice held
    check is_free a.slice

    huddlectl release --all
    check is_free a.slice b.slice
    wait_for 10 no_leftovers
    huddlectl resume
    wait_for 90 all is_bound a.slice b.slice
}
