# shellcheck shell=bash
# No one stopped, hung or killed process of Huddle's leads to an OOM kill. Each time, a bound service grows past its
# node of 1,024 MB on a host that has room for it.

grown_mb=1100

# start_bound_service [KEY=VALUE...]: sets $daemon and $guard. The watchdog is not what may save the service.
start_bound_service() {
    annotate_always app.service "$@"
    drop_in huddled.service patient '[Service]' WatchdogSec=10min
    systemctl daemon-reload
    start_holder app --hold=32 --hold-nodes=2 --grow-memory=$grown_mb
    start_huddled
    wait_for 90 is_bound app.service
    daemon=$(daemon_pid)
    check find_guard
}

# Sets $guard to the one process of huddled.service that is not the daemon.
find_guard() {
    local pid pids others=()
    find_cgroup huddled.service
    mapfile -t pids <"${cgroup:?}/cgroup.procs"
    for pid in "${pids[@]}"; do [[ $pid == "$daemon" ]] || others+=("$pid"); done
    seen="processes ${pids[*]}"
    ((${#others[@]} == 1)) && guard=${others[0]}
}

is_stopped() { read -r _ _ seen _ <"/proc/$1/stat" && [[ $seen == T ]]; }

# stop_process PID: until the scenario ends.
stop_process() {
    stopped=$1
    trap 'kill -CONT "$stopped" 2>/dev/null || true' EXIT
    kill -STOP "$1"
    wait_for 10 is_stopped "$1"
}

scenario growth_with_the_daemon_stopped host=nopmu kernels=6.12 limit=400
test_growth_with_the_daemon_stopped() {
    start_bound_service
    stop_process "$daemon"
    grows_unharmed app $grown_mb
    check is_stopped "$daemon"
}

scenario growth_with_the_guard_stopped host=nopmu kernels=6.1 limit=400 long
test_growth_with_the_guard_stopped() {
    start_bound_service
    stop_process "$guard"
    grows_unharmed app $grown_mb
}

# guard_is_replaced_or_needless OLD-PID
guard_is_replaced_or_needless() { has_mems app.service 0-1 || { find_guard && [[ $guard != "$1" ]]; }; }

scenario growth_after_the_guard_was_killed host=nopmu kernels=6.1 limit=400 long
test_growth_after_the_guard_was_killed() {
    start_bound_service
    kill -KILL "$guard"
    wait_for 10 guard_is_replaced_or_needless "$guard"
    nap 3 # in which the daemon may bind again
    stop_process "$daemon"
    grows_unharmed app $grown_mb
}

# A FUSE mount with nobody behind it stands for a file server that does not answer. Linux 6.1 has no FUSE built in.
scenario growth_with_a_hung_progress_file host=nopmu kernels=6.12 limit=400 long
test_growth_with_a_hung_progress_file() {
    mkdir -p /run/progress
    echo 1 >/run/progress/count
    start_bound_service ProgressFile=/run/progress/count
    exec {fuse}<>/dev/fuse
    mount -i -t fuse -o "fd=$fuse,rootmode=40000,user_id=0,group_id=0,allow_other" hung /run/progress
    trap 'exec {fuse}>&-; umount --lazy /run/progress; rm -r /run/progress' EXIT
    check exits_with 124 timeout 3 cat /run/progress/count

    check prints app.service timeout 10 huddlectl status
    grows_unharmed app $grown_mb
}

# As during a snapshot of the disk. A release stores its hold in /var/lib/huddle, and may wait for that.
scenario growth_with_var_frozen host=nopmu kernels=6.1 limit=400 long
test_growth_with_var_frozen() {
    annotate_always idle.service
    start_service idle system.slice sleep infinity
    start_bound_service
    wait_for 90 on_one_socket idle.service
    trap 'fsfreeze --unfreeze /' EXIT
    fsfreeze --freeze /

    huddlectl release idle.service &
    wait_for 10 is_free idle.service
    check prints app.service timeout 10 huddlectl status
    grows_unharmed app $grown_mb
}
