# shellcheck shell=bash
# Memory follows a group, and no group dies of it. A node has 1,024 MB.

# start_holder NAME ARGUMENT...: a nearly idle workload in NAME.slice.
start_holder() { start_workload "$1" "$1.slice" private 1 --rate=1000 "${@:2}"; }

no_oom_kill() { seen=$(grep oom_kill /proc/vmstat) && [[ $seen == 'oom_kill 0' ]]; }

has_grown() { no_oom_kill || fail "an OOM kill" && (($(</sys/fs/cgroup/app.slice/memory.current) > 1230 << 20)); }

scenario growth_past_a_node host=nopmu limit=400
test_growth_past_a_node() {
    start_holder app --hold=16 --grow-memory=1230
    place_always /app.slice
    start_huddled
    wait_for 90 is_bound app.slice

    signal app USR2
    wait_for 300 has_grown
    check no_oom_kill
    check has_mems app.slice 0-1
}

scenario neighbours_growth_unbinds host=nopmu kernels=6.1 limit=400 long
test_neighbours_growth_unbinds() {
    start_holder app --hold=16 --hold-nodes=2
    say "page cache leaves the node all but full, and counts as room"
    truncate -s 900M /var/tmp/cached
    trap 'rm /var/tmp/cached' EXIT
    numactl --membind=1 dd if=/var/tmp/cached of=/dev/null bs=1M status=none
    check is_true "$(awk '/MemFree/ { print $4 }' /sys/devices/system/node/node1/meminfo) < 200 * 1024"
    place_always /app.slice
    start_huddled
    wait_for 90 is_bound app.slice
    check has_mems app.slice 1

    start_service neighbour neighbour.slice numactl --membind=1 workload private 1 --rate=1000 --hold=780
    wait_for 90 has_mems app.slice 0-1
    holds_for 2 has_mems app.slice 0-1
    check has_cpus app.slice 4-7
    check no_oom_kill
}

# Both must answer at any moment, or the scenario fails.
moved_while_all_answer() {
    timeout 10 huddlectl status >/dev/null || fail "huddled does not answer"
    timeout 10 systemctl is-active --quiet huddled.service || fail "systemd does not answer"
    on_one_socket large.slice && pages_on large.slice "${socket:?}"
}

scenario pages_move_without_binding host=nopmu limit=400 long
test_pages_move_without_binding() {
    echo 4 >/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages
    start_holder huge --hold=8 --huge
    start_holder large --hold=200 --hold-nodes=3 --twice
    start_holder capped --hold=64 --hold-nodes=3
    configure '[Controller]' IntervalSec=200ms '[Group all]' Match=/{huge,large,capped}.slice Policy=always \
        '[Group large]' Match=/large.slice MemoryPlacement=migrate '[Group capped]' Match=/capped.slice MemoryMoveMax=8M
    start_huddled
    wait_for 240 moved_while_all_answer
    wait_for 90 has_cpus huge.slice 4-7
    wait_for 90 status_matches capped.slice reason MemoryMoveMax
    check not pages_on capped.slice 0 75
    check not pages_on capped.slice 1 75
    holds_for 2 has_mems large.slice 0-1
    check has_mems huge.slice 0-1
}
