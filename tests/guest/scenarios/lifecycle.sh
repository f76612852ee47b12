# shellcheck shell=bash
# A unit's life under Huddle: it starts on the whole machine, is placed, stays so over reloads, and is freed cleanly.

# define_counting_service UNIT [LINE...]: each time that it starts, it adds the number of its CPUs to $work/nproc.
define_counting_service() {
    define_service "$1" ExecStart= "ExecStart=sh -c 'nproc >>${work:?}/nproc; exec sleep infinity'" "${@:2}"
    drop_in "$1" unlimited '[Unit]' StartLimitIntervalSec=0
}

# all_starts_saw_all_cpus COUNT: there have been that many, and each counted 8 CPUs.
all_starts_saw_all_cpus() {
    local counts
    mapfile -t counts <"$work/nproc"
    seen=${counts[*]}
    ((${#counts[@]} == $1)) && [[ $seen =~ ^8(\ 8)*$ ]]
}

both_are_placed() { is_bound app.service && cpus_match own.service '1-3|4-6'; }

# A reload resets the cpuset of a unit that has AllowedCPUs= of its own, and from Linux 7 that of any unit.
scenario place_reload_restart_release host=nopmu kernels=6.1,6.12,7
test_place_reload_restart_release() {
    local daemon
    define_counting_service app.service Slice=app.slice
    define_service own.service AllowedCPUs=1-6
    systemctl start app.service own.service
    note_settings app.service own.service
    place_always /app.slice /system.slice/own.service
    start_huddled
    daemon=$(daemon_pid)
    wait_for 90 both_are_placed
    check no_drop_ins

    say "a back-off would last 20 s by the second reload"
    for _ in 1 2 3; do
        systemctl daemon-reload
        nap 0.5
        wait_for 10 both_are_placed
    done

    say "a restart sees the whole machine, even if the daemon cannot act"
    kill -STOP "$daemon"
    systemctl restart app.service
    wait_for 10 all_starts_saw_all_cpus 2
    kill -CONT "$daemon"
    wait_for 90 both_are_placed

    huddlectl release --all
    check settings_are_back app.service own.service
    wait_for 10 no_leftovers
    check not logged 'another program'
}

scenario restarts_see_the_whole_machine host=nopmu kernels=6.12 limit=400 long
test_restarts_see_the_whole_machine() {
    local units=(app@{0..7}.service)
    define_counting_service app@.service Restart=always
    annotate app@.service Policy=always
    systemctl start "${units[@]}"
    start_huddled
    wait_for 120 all on_one_socket "${units[@]}"

    say "all restart at once, as after an upgrade"
    systemctl restart "${units[@]}"
    wait_for 30 all_starts_saw_all_cpus 16
    wait_for 120 all on_one_socket "${units[@]}"

    say "one crashes, and another is stopped and started"
    signal app@0 KILL
    systemctl stop app@1.service
    systemctl start app@1.service
    wait_for 30 all_starts_saw_all_cpus 18
    wait_for 120 all on_one_socket "${units[@]}"
}

scenario unit_joins_once_active_for_a_while host=nopmu kernels=6.1 long
test_unit_joins_once_active_for_a_while() {
    define_counting_service app.service Slice=app.slice 'ExecStartPre=sleep 7'
    annotate app.slice Policy=always
    systemctl start app.slice
    start_huddled
    wait_for 30 status_matches app.slice state .
    say "an empty slice is not placed"
    holds_for 6 no_leftovers

    say "time that a unit spends starting does not count towards SustainSec="
    systemctl start app.service
    holds_for 1 is_free app.service
    wait_for 10 all_starts_saw_all_cpus 1
    wait_for 60 is_bound app.service

    say "the anchors go with the last unit"
    check not no_anchors
    systemctl stop app.service
    wait_for 30 no_leftovers
}

needs_no_reload() { prints '^no$' systemctl show --value --property=NeedDaemonReload "$1"; }

scenario release_leaves_no_warnings host=nopmu kernels=6.12 long
test_release_leaves_no_warnings() {
    define_service a.service
    define_service b.service
    systemctl start a.service b.service
    place_always '/system.slice/?.service'
    start_huddled
    for _ in 1 2 3; do
        wait_for 90 all is_bound a.service b.service
        check needs_no_reload a.service
        huddlectl release a.service
        check is_free a.service
        check needs_no_reload a.service
        huddlectl resume
    done
    for _ in 1 2; do
        wait_for 90 is_bound a.service
        check prints '^$' systemctl restart a.service
    done
    check not logged 'No space left' systemd
}
