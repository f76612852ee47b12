# shellcheck shell=bash
# The daemon's life: starting, reloading, advising and stopping. Policy=always needs neither counters nor a trial.

# The kernel moves no page if cpuset is enabled after the processes started, and refuses to empty a cpuset while a
# sibling keeps the controller on.
scenario pages_follow_and_stop_frees host=nopmu
test_pages_follow_and_stop_frees() {
    annotate_always app.slice
    start_workload app app.slice shared 2 --hold=64 --hold-nodes=3
    check not pages_on app.slice 0 75
    check not pages_on app.slice 1 75
    start_huddled
    wait_for 60 is_bound app.slice
    check pages_on app.slice "${socket:?}"

    start_service sibling app.slice --property=AllowedCPUs=1-6 sleep infinity
    systemctl daemon-reload
    wait_for 10 is_bound app.service
    holds_for 2 is_bound app.service

    systemctl stop huddled.service
    check is_free app.service
    check has_cpus sibling.service 1-6
    check no_leftovers
    check prints '^AllowedCPUs=.AllowedMemoryNodes=$' systemctl show -p AllowedCPUs -p AllowedMemoryNodes app.service
    check prints '^success$' systemctl show --value -p Result huddled.service
}

last_ping() { systemctl show --value -p WatchdogTimestampMonotonic huddled.service; }

pinged_since() { seen=$(last_ping) && ((seen > $1)); }

scenario reload_and_advise host=nopmu kernels=6.1
test_reload_and_advise() {
    local group=('[Group app]' Match=/app.slice "${always[@]:?}") ping
    configure "${group[@]}"
    start_service app app.slice sleep infinity
    start_huddled
    check prints '^notify' systemctl show --value -p Type huddled.service
    check prints '^[1-9]' systemctl show --value -p WatchdogUSec huddled.service
    ping=$(last_ping)
    wait_for 30 is_bound app.slice

    say "a bad configuration is refused, and the old one stays in force"
    configure '[Thresholds]' ConsolidateAbove=lots
    check refuses 'scenario\.conf:2' huddlectl config
    systemctl kill --kill-whom=main --signal=HUP huddled.service
    wait_for 30 logged 'scenario\.conf:2.*ConsolidateAbove'
    holds_for 3 is_bound app.slice

    say "Mode=advise frees what is placed"
    configure "${group[@]}" '[Controller]' Mode=advise
    systemctl reload huddled.service
    wait_for 30 is_free app.slice
    wait_for 30 has_state app.slice advised
    wait_for 30 no_leftovers
    wait_for 90 pinged_since "$ping"
}

scenario dry_run_changes_nothing host=nopmu kernels=6.1
test_dry_run_changes_nothing() {
    annotate_always app.slice
    start_service app app.slice sleep infinity
    huddled --dry-run &>"${work:?}/log" &
    wait_for 30 grep -q app.slice "$work/log"
    holds_for 4 is_free app.slice
    check no_leftovers
    check not grep -q cpuset /sys/fs/cgroup/cgroup.subtree_control
    kill $!
    wait $!
}

scenario client_describes_the_host host=nopmu kernels=6.1
test_client_describes_the_host() {
    local sockets='[.domains[] | select(.kind == "socket") | .cpus + "/" + .mems] | join(" ")'
    check test "$(huddlectl topology --json | jq -r "$sockets")" = '0-3/0 4-7/1'
    check prints 4-7 huddlectl topology
    configure '[Thresholds]' ConsolidateAbove=0.375
    check prints 'ConsolidateAbove=0\.375' huddlectl config
    check prints '0\.375' huddlectl config --json
}
