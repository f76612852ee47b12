#!/bin/bash
# Either huddled or huddle-guard alone unbinds a cgroup whose node fills up.
# shellcheck disable=SC2119 # the arguments of start_daemon and start_bus are optional
# shellcheck source=tests/system/lib.sh
. "${0%/*}/lib.sh"
require dbus-daemon busctl jq
# shellcheck source=tests/system/fixture.sh
. "${0%/*}/fixture.sh"

mems_match() { [[ $(<"$root/sys/fs/cgroup/app/cpuset.mems") =~ ^($1)$ ]]; }

is_stopped() { [[ $(<"/proc/$1/stat") == *') T '* ]]; }

# stop_process PID
stop_process() {
    stopped=$1
    kill -STOP "$stopped"
    eventually is_stopped "$stopped"
}

# Binds /app, and then makes the interval so long that no ordinary step can be what unbinds it.
start_and_bind() {
    local group=('[Group bound]' Match=/app Policy=always MemoryPlacement=auto)
    configure "${group[@]}"
    start_daemon
    eventually mems_match '0|1'

    configure IntervalSec=1h "${group[@]}"
    busctl call "${object[@]}" Reload
    status_is '.actual_interval_sec == 3600'
    mems_match '0|1'
}

fill_node() { set_free_memory "$(<"$root/sys/fs/cgroup/app/cpuset.mems")" 1000000; }

test_daemon_alone() {
    local child
    start_and_bind
    child=$(grep -sl "^$(printf 'PPid:\t%d' "$daemon")\$" /proc/[0-9]*/status || true) # some processes end meanwhile
    expect 0 huddle-guard grep ^Name: "$child"
    stop_process "${child//[^0-9]/}"
    fill_node
    eventually mems_match 0-1
    eventually logged '/app.*its nodes are filling up'
    is_stopped "$stopped"
    is_placed /app
    stop_daemon
}

test_guard_alone() {
    start_and_bind
    stop_process "$daemon"
    fill_node
    eventually mems_match 0-1
    is_stopped "$stopped"
    is_placed /app

    kill -CONT "$daemon"
    eventually logged '/app: placed, nodes [01] -> all'
    stop_daemon
    is_free /app
}

run_tests "$@"
