# shellcheck shell=bash
# Helper threads are not pins: they do not stop a placement, and have their affinities back afterwards.

has_lines() { mapfile -t lines <"$1" && ((${#lines[@]} == $2)); }

helpers_are_back() {
    has_cpus "${lines[0]}" 0 && has_cpus "${lines[1]}" 7 && has_cpus "${lines[2]}" 1,5 && has_cpus "${lines[3]}" 0-3 &&
        has_cpus "${lines[4]}" 4-7 && has_everything "$main"
}

# Linux 6.1 forgets these affinities, so there they come back only from what Huddle has noted.
scenario idle_pinned_threads_move_and_return host=nopmu kernels=6.1
test_idle_pinned_threads_move_and_return() {
    local lines main
    start_service app app.slice helpers 0 7 1,5 0,1,2,3 4,5,6,7
    wait_for 30 has_lines "${work:?}/app.out" 5
    main=$(main_pid app.service)
    place_always /app.slice/app.service
    start_huddled
    wait_for 60 within_one_socket app.service

    kill -KILL "$(daemon_pid)"
    systemctl stop huddled.service
    check helpers_are_back
    check are_none /run/huddle/affinities-*

    say "threads that start to work are pins after all"
    start_huddled
    wait_for 60 within_one_socket app.service
    kill -USR1 "$main"
    wait_for 30 helpers_are_back
    wait_for 30 is_skipped app.service 'pinned threads do more than 5%'
}

scenario idle_pinned_threads_on_later_kernels host=nopmu kernels=6.12 long
test_idle_pinned_threads_on_later_kernels() { test_idle_pinned_threads_move_and_return; }

jemalloc=(--setenv=LD_PRELOAD=/usr/lib/x86_64-linux-gnu/libjemalloc.so.2)

# These are ClickHouse's options.
scenario jemalloc_is_placed host=nopmu image=applications long
test_jemalloc_is_placed() {
    start_service app app.slice "${jemalloc[@]}" --setenv=MALLOC_CONF=percpu_arena:percpu,background_thread:true \
        sleep infinity
    wait_for 30 cpus_match app.service "${all_cpus:?}( [0-7])+"
    start_holder ballast --hold=30 --hold-nodes=2
    place_always /app.slice /ballast.slice
    start_huddled
    wait_for 60 all within_one_socket app.service ballast.service

    say "a program with an arena for each CPU can start in a placed slice"
    # shellcheck disable=SC2016 # Perl's
    check systemd-run --quiet --wait --slice=ballast.slice "${jemalloc[@]}" --setenv=MALLOC_CONF=percpu_arena:percpu \
        perl -e '@a = map { "x" x 999 } 1 .. 9999'

    systemctl stop huddled.service
    check cpus_match app.service "$all_cpus( [0-7])+"
}

write_rows() {
    mariadb -e "insert into shop.t select null, seq from shop.seq_1_to_3000; flush tables shop.t for export"
}

has_io_worker() { grep -qs '^iou-wrk' /proc/"$main"/task/*/comm; }

# The kernel decides where io_uring's next worker runs, so only MariaDB's own threads must stay free.
own_threads_are_free() {
    local thread name
    for thread in /proc/"$main"/task/*; do
        read -r name <"$thread/comm" || continue
        [[ $name == iou-wrk* ]] || has_everything "${thread##*/}" || return
    done
}

scenario mariadb_is_placed host=nopmu image=applications limit=420 long
test_mariadb_is_placed() {
    local main
    systemctl start mariadb.service
    main=$(main_pid mariadb.service)
    mariadb -e 'create or replace database shop; create table shop.t (a serial, b char(200))'
    write_rows
    check has_io_worker

    place_always /system.slice/mariadb.service
    start_huddled
    wait_for 60 within_one_socket mariadb.service
    write_rows
    wait_for 15 within_one_socket mariadb.service
    holds_for 12 on_one_socket "$main"

    huddlectl release mariadb.service
    check is_free mariadb.service
    write_rows
    check own_threads_are_free
    huddlectl resume
    wait_for 60 within_one_socket mariadb.service
}

interleaves() { grep -q ' interleave:0-1 ' "/proc/$1/numa_maps"; }

scenario mariadb_keeps_its_memory_policy host=nopmu image=applications kernels=6.12 limit=300 long
test_mariadb_keeps_its_memory_policy() {
    local main
    drop_in mariadb.service numa '[Service]' Environment=MYSQLD_OPTS=--innodb-numa-interleave=1
    systemctl daemon-reload
    systemctl start mariadb.service
    main=$(main_pid mariadb.service)
    check interleaves "$main"
    place_always /system.slice/mariadb.service
    start_huddled
    wait_for 60 explains mariadb.service 'memory policy'
    check interleaves "$main"
}
