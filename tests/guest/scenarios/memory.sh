# shellcheck shell=bash
# Memory follows a group, and no group dies of it. A node has 1,024 MB.

table=/var/tmp/table

# free_mb NODE
free_mb() { awk '/MemFree/ { print int($4 / 1024) }' "/sys/devices/system/node/node$1/meminfo"; }

# make_table MB: a file that takes page cache, and no room on the disk.
make_table() {
    truncate -s "$1M" $table
    trap 'rm $table' EXIT
}

# is_cached MB: at least that much of the table is in the page cache.
is_cached() { seen=$(fincore --bytes --noheadings --output=RES $table) && ((seen >> 20 >= $1)); }

scenario growth_past_a_node host=nopmu kernels=6.1 limit=400
test_growth_past_a_node() {
    start_holder app --hold=16 --grow-memory=1230
    place_always /app.slice
    start_huddled
    wait_for 90 is_bound app.slice

    grows_unharmed app 1230
    check has_mems app.slice 0-1
}

scenario neighbours_growth_unbinds host=nopmu kernels=6.1 limit=400 long
test_neighbours_growth_unbinds() {
    start_holder app --hold=16 --hold-nodes=2
    place_always /app.slice
    start_huddled
    wait_for 90 is_bound app.slice
    check has_mems app.slice 1

    say "the node is left with a sixth of its memory free"
    start_service neighbour neighbour.slice numactl --membind=1 workload private 1 --rate=1000 \
        --hold=$(($(free_mb 1) - 170))
    wait_for 90 has_mems app.slice 0-1
    holds_for 3 is_placed_unbound app.slice
    check has_cpus app.slice 4-7
    check systemctl is-active neighbour.service
}

scenario page_cache_is_no_room_to_bind host=nopmu kernels=6.1 limit=400 long
test_page_cache_is_no_room_to_bind() {
    make_table 1450
    start_holder app --hold=64 --hold-nodes=3
    numactl --interleave=all dd if=$table of=/dev/null bs=1M status=none
    check test "$(free_mb 0)" -lt 300 -a "$(free_mb 1)" -lt 300
    check not pages_on app.slice 0 75
    check not pages_on app.slice 1 75

    place_always /app.slice
    start_huddled
    wait_for 90 on_one_socket app.slice
    say "pages still move, since nobody uses that cache"
    wait_for 90 pages_on app.slice "${socket:?}"
    holds_for 5 is_placed_unbound app.slice
}

# The table fits the host, but not one node.
scenario page_cache_is_kept host=nopmu kernels=6.12 limit=400 long
test_page_cache_is_kept() {
    local before
    make_table 1200
    start_service db db.slice sleep infinity
    place_always /db.slice
    start_huddled
    wait_for 90 is_bound db.slice

    run_in db.service dd if=$table of=/dev/null bs=1M status=none
    stat_of "${cgroup_root:?}/db.slice/memory.stat" workingset_refault_file
    before=${value:?}
    run_in db.service dd if=$table of=/dev/null bs=1M status=none
    stat_of "$cgroup_root/db.slice/memory.stat" workingset_refault_file
    check test $(((value - before) / 256)) -lt 50 # MB read again
    check is_cached 1150
    check is_placed_unbound db.slice
}

# The kernel cannot reclaim what MemoryMin= protects. Slow growth gives no warning by its rate.
scenario growth_beside_protected_cache host=nopmu kernels=6.12 limit=400 long
test_growth_beside_protected_cache() {
    make_table 400
    drop_in db.slice min '[Slice]' MemoryMin=600M
    start_service db db.slice --property=MemoryMin=600M sleep infinity
    run_in db.service numactl --membind=1 dd if=$table of=/dev/null bs=1M status=none
    start_holder app --hold=32 --hold-nodes=2 --grow-memory=680 --grow-rate=50
    annotate_always app.service
    systemctl daemon-reload
    start_huddled
    wait_for 90 is_bound app.service
    check has_mems app.service 1

    grows_unharmed app 680
    check is_cached 390
}

scenario huge_page_pool_prevents_binding host=nopmu kernels=6.1 long
test_huge_page_pool_prevents_binding() {
    reserve_huge_pages 0 20
    reserve_huge_pages 1 20
    start_service app app.slice sleep infinity
    place_always /app.slice
    start_huddled
    wait_for 90 on_one_socket app.slice
    holds_for 4 is_placed_unbound app.slice
    check run_in app.service numactl --membind=$((1 - socket)) true

    say "a process takes more huge pages than one node has"
    run_in app.service workload private 1 --rate=1000 --huge --hold=60 >"${work:?}/huge.out" &
    wait_for 30 test -s "$work/huge.out"
}

# The kernel moves pages only to nodes that the mover's own cpuset allows.
scenario pages_move_though_system_slice_is_bound host=nopmu kernels=6.12 long
test_pages_move_though_system_slice_is_bound() {
    trap 'systemctl set-property --runtime system.slice AllowedMemoryNodes=0-1' EXIT
    systemctl set-property --runtime system.slice AllowedMemoryNodes=0
    start_holder app --hold=80 --hold-nodes=2
    start_workload stray app.slice private 1 --rate=1000 --hold=40 --hold-nodes=1
    check not pages_on app.slice 1 75
    place_always /app.slice
    start_huddled
    wait_for 90 has_cpus app.slice 4-7
    wait_for 90 pages_on app.slice 1
}

# Both must answer at any moment, or the scenario fails.
moved_while_all_answer() {
    timeout 10 huddlectl status >/dev/null || fail "huddled does not answer"
    timeout 10 systemctl is-active --quiet huddled.service || fail "systemd does not answer"
    on_one_socket large.slice && pages_on large.slice "$socket"
}

scenario pages_move_without_binding host=nopmu limit=400 long
test_pages_move_without_binding() {
    reserve_huge_pages 1 4
    start_holder huge --hold=8 --huge
    start_holder large --hold=200 --hold-nodes=3 --twice
    start_holder capped --hold=64 --hold-nodes=3
    configure '[Controller]' IntervalSec=200ms '[Group all]' Match=/{huge,large,capped}.slice "${always[@]:?}" \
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
