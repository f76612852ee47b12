# shellcheck shell=bash
# A host that changes under a placed group.

# set_online 0|1 CPU...
set_online() {
    local cpu
    for cpu in "${@:2}"; do echo "$1" >"/sys/devices/system/cpu/cpu$cpu/online"; done
}

scenario hotplug host=nopmu limit=400
test_hotplug() {
    start_holder app --hold=16 --hold-nodes=2
    keep_cpuset_on app.slice
    place_always /app.slice/app.service
    set_online 0 7
    start_huddled
    wait_for 90 has_cpus app.service 4-6

    say "a CPU comes, and the placement takes it in"
    set_online 1 7
    wait_for 120 has_cpus app.service 4-7
    wait_for 90 is_bound app.service

    say "the whole socket goes, and comes back"
    set_online 0 4 5 6 7
    wait_for 120 no_leftovers
    check has_cpus app.service 0-3
    check has_mems app.service 0-1
    set_online 1 4 5 6 7
    wait_for 120 is_bound app.service

    say "a CPU that is away at the release is not lost"
    set_online 0 2 6
    systemctl stop huddled.service
    set_online 1 2 6
    wait_for 10 is_free app.service
    check no_leftovers
}

scenario systemd_and_bus_restart host=nopmu kernels=6.1 limit=400 long
test_systemd_and_bus_restart() {
    local pid
    start_service app app.slice sleep infinity
    start_service frozen frozen.slice sleep infinity
    echo 1 >/sys/fs/cgroup/frozen.slice/cgroup.freeze
    place_always /app.slice /frozen.slice
    start_huddled
    pid=$(daemon_pid)
    wait_for 90 is_bound app.slice
    wait_for 90 is_skipped frozen.slice frozen
    echo 0 >/sys/fs/cgroup/frozen.slice/cgroup.freeze
    wait_for 90 is_bound frozen.slice
    echo 1 >/sys/fs/cgroup/frozen.slice/cgroup.freeze

    systemctl daemon-reexec
    annotate_always second.slice
    start_service second second.slice sleep infinity
    wait_for 90 all is_bound app.slice second.slice

    systemctl restart dbus.service
    annotate_always third.slice
    start_service third third.slice sleep infinity
    wait_for 90 all is_bound app.slice second.slice third.slice
    wait_for 90 has_state third.slice placed

    say "the daemon sleeps through many intervals"
    kill -STOP "$pid"
    nap 2
    kill -CONT "$pid"
    holds_for 1 on_one_socket app.slice

    check test "$(daemon_pid)" = "$pid"
    systemctl stop huddled.service
    check is_free {app,second,third,frozen}.slice
    check no_leftovers
}

# measure PID: sets $rss_kb and $descriptors.
measure() {
    local fds=("/proc/$1/fd"/*)
    descriptors=${#fds[@]}
    rss_kb=$(awk '$1 == "RssAnon:" { print $2 }' "/proc/$1/status")
}

descriptors_are() { measure "$1" && ((descriptors <= $2)); }

# records_are OPERATOR NUMBER: compares the number of undo records, as in -ge 2.
records_are() {
    local files=(/run/huddle/undo-*)
    test "${#files[@]}" "$@"
}

scenario churn host=nopmu kernels=6.1 limit=1800 long
test_churn() {
    local pid round=0 units idle_descriptors idle_records warm_kb end=$((SECONDS + 600))
    define_service job@.service Slice=jobs.slice
    configure '[Controller]' IntervalSec=500ms MaxTrials=32 '[Group jobs]' 'Match=/jobs.slice/*' "${always[@]:?}"
    systemctl start job@first.service
    start_huddled
    pid=$(daemon_pid)
    wait_for 90 is_bound job@first.service
    measure "$pid"
    idle_descriptors=$descriptors idle_records=(/run/huddle/undo-*)

    while ((SECONDS < end || round < 4)); do
        round=$((round + 1))
        units=("job@$round-"{1..100}.service)
        systemctl start "${units[@]}"
        wait_for 240 records_are -ge 20 >/dev/null # so that they go at every stage of being placed
        systemctl stop "${units[@]}"
        wait_for 240 records_are -eq ${#idle_records[@]} >/dev/null
        wait_for 90 descriptors_are "$pid" "$idle_descriptors" >/dev/null
        say "round $round: $rss_kb kB, $descriptors descriptors"
        ((round != 2)) || warm_kb=$rss_kb
    done

    check test "$rss_kb" -le $((warm_kb + 512))
    check test "$(daemon_pid)" = "$pid"
    systemctl stop huddled.service
    check no_leftovers
}
