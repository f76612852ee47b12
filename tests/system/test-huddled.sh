#!/bin/bash
# huddled and huddlectl together, as an administrator runs them.
# shellcheck disable=SC2119 # the arguments of start_bus are optional
# shellcheck source=tests/system/lib.sh
. "${0%/*}/lib.sh"
require dbus-daemon dbus-monitor busctl jq
# shellcheck source=tests/system/fixture.sh
. "${0%/*}/fixture.sh"

test_command_line() {
    expect 0 '^huddled [0-9.]+$' huddled --version
    expect 0 '--dry-run' huddled --help
    expect 2 'unrecognized option' huddled --frobnicate
    expect 2 "Unexpected argument 'status'" huddled status
    expect 78 'absent\.conf' huddled --config "$root/absent.conf"
    configure Mode=advice
    expect 78 'huddle\.conf:12.*Mode' huddled

    expect 2 'or give --all' huddlectl release
    expect 2 'not both' huddlectl release --all /app
    expect 2 'is empty' huddlectl release ''
    expect 2 'is empty' huddlectl resume ''
    expect 2 "--for.*soon" huddlectl release --all --for soon
    expect 2 'more than 0' huddlectl release --all --for 0
    expect 3 'not running' huddlectl release --all
    expect 3 'not running' huddlectl resume
}

shows_spilling() { huddlectl status | grep -qE '^/app +placed +0-3 \(spills\)'; }

# The idle times stand still, so all CPUs seem busy. /app seems to use ten of them, until its usage stands still
# too. The file is rewritten in place, so that the daemon never finds it empty.
test_spilling() {
    local burst began
    put proc/stat cpu{0..3}' 1 0 1 100 0 0 0 0 0 0'
    configure IntervalSec=2s # or a slow machine could free /app before it has spilled
    start_and_place
    began=${EPOCHREALTIME/./}
    while sleep 0.02; do
        printf 'usage_usec %s\n' $(((${EPOCHREALTIME/./} - began) * 10)) 1<>"$root/sys/fs/cgroup/app/cpu.stat"
    done &
    burst=$!
    eventually is_free /app
    is_placed /web
    eventually shows_spilling
    kill $burst
    eventually is_placed /app
    status_is '[.groups[] | [.state, .moves, .spills > 0]] == [["placed", 1, true], ["placed", 1, false]]'
    expect 0 'It has spilled onto other CPUs' huddlectl explain /app
    stop_daemon
    is_free /app /web
}

test_bus_interface() {
    local monitor
    dbus-monitor --system type=signal,interface=org.huddle.Huddle1 &>"$scratch/signals.log" &
    monitor=$!
    eventually grep -q NameAcquired "$scratch/signals.log"
    start_and_place

    expect 0 '^a\(ssssssdd\) 2 "/app" "/app" "placed" ".+" "(0-1|2-3)" "" -?nan' busctl call "${object[@]}" ListGroups
    expect 0 'settings' busctl call "${object[@]}" DescribeGroup s /app
    expect 0 'groups\\":\[\]' busctl call "${object[@]}" DescribeGroup s /absent
    expect 0 "\"$(huddled --version | cut -d' ' -f2)\"" busctl get-property "${object[@]}" Version
    expect 1 'longer than 0' busctl call "${object[@]}" Release st /app 0

    busctl set-property "${log_control[@]}" LogLevel s debug
    expect 0 '"debug".*"console".*"huddled"' busctl get-property "${log_control[@]}" LogLevel LogTarget SyslogIdentifier
    expect 1 "not 'loud'" busctl set-property "${log_control[@]}" LogLevel s loud
    expect 1 "not 'kmsg'" busctl set-property "${log_control[@]}" LogTarget s kmsg

    eventually grep -qzP 'GroupChanged\s+string "/web"\s+string "placed"' "$scratch/signals.log"
    kill $monitor
    stop_daemon
    is_free /app /web
}

test_reload() {
    start_and_place
    configure $'Mode=\xff'
    expect 1 'huddle\.conf:12.*Mode' busctl call "${object[@]}" Reload
    configure Intervall=1s
    kill -HUP "$daemon"
    eventually logged 'Keeping the old configuration.*Intervall'
    status_is '.mode == "place" and .interval_sec == 0.1'
    is_placed /app /web

    configure Mode=advise
    busctl call "${object[@]}" Reload
    status_is '.mode == "advise"'
    eventually is_free /app /web
    configure
    kill -HUP "$daemon"
    eventually is_placed /app /web
    stop_daemon
}

test_release_and_resume() {
    start_and_place
    expect 1 'no group named absent\.service.*/app is free until' huddlectl release absent /app
    is_free /app
    is_placed /web
    expect 1 'no hold on /web' huddlectl resume /web

    stop_daemon
    start_daemon
    eventually status_is '[.groups[].state] == ["held", "placed"]'
    expect 0 'may be placed again' huddlectl resume /app
    eventually is_placed /app

    expect 0 'Every group is free' huddlectl release --all
    is_free /app /web
    status_is .held
    expect 1 'Cannot resume single groups' huddlectl resume /app
    huddlectl resume
    huddlectl resume
    eventually is_placed /app /web

    expect 0 'free for 1s' huddlectl release /web --for 1s
    eventually is_placed /web
    stop_daemon
}

# Opening a FIFO hangs as a dead disk would. The interval is so long that no step comes to notice the time.
test_release_is_answered_while_the_disk_hangs() {
    local temporary=$root/var/lib/huddle/.holds.json.new
    configure Mode=advise IntervalSec=1h
    mkdir -p "${temporary%/*}"
    mkfifo "$temporary"
    start_daemon
    eventually status_is '.groups | length == 2'
    expect 1 'unless the disk' busctl --timeout=120 call "${object[@]}" Release st /app 3600000000
    cat "$temporary" >/dev/null
    stop_daemon
}

test_record() {
    start_and_place
    # More readers come and go than can record at once.
    for _ in {1..10}; do huddlectl record --for 1ms >/dev/null; done

    huddlectl record "$scratch/recording" 2>"$scratch/record.log" &
    eventually grep -q /web "$scratch/recording"
    stop_daemon
    wait $!
    grep -q 'has ended the recording' "$scratch/record.log"
    jq empty "$scratch/recording"
}

test_one_writer() {
    start_and_place
    expect 1 "process $daemon" huddled
    expect 1 "process $daemon.*release --all" huddlectl restore

    huddled --dry-run 2>"$scratch/dry-run.log" &
    eventually grep -q /app "$scratch/dry-run.log"
    kill $!
    wait $!
    is_placed /app /web
    stop_daemon
}

test_dry_run() {
    local before
    configure "MetricsFile=$root/huddle.prom"
    before=$(fingerprint)
    start_daemon --dry-run
    eventually logged '/app.*advised'
    expect 3 'not running' huddlectl status
    [[ $(fingerprint) == "$before" ]]
    stop_daemon
}

test_restore() {
    expect 0 '^$' huddlectl restore
    start_and_place
    kill -KILL "$daemon"
    wait "$daemon" || true
    is_placed /app /web

    configure 'this is no configuration'
    expect 0 '/app' huddlectl restore
    is_free /app /web
    expect 0 '^$' ls "$root/run/huddle"
    expect 0 '^$' huddlectl restore
}

test_bus_comes_and_goes() {
    stop_bus
    start_daemon
    eventually is_placed /app /web
    for _ in 1 2; do
        start_bus
        eventually status_is '.groups | length == 2'
        stop_bus
    done
    stop_daemon
    is_free /app /web
    start_bus
}

test_bus_hangs() {
    kill -STOP "$bus"
    start_daemon
    eventually is_placed /app /web
    stop_daemon
    is_free /app /web
    kill -CONT "$bus"
}

# expect_problem PATTERN
expect_problem() {
    start_daemon
    eventually status_is ".problem | test(\"$1\")"
    busctl call "${object[@]}" Reload
    expect 0 '^1$' grep -cxF "$(huddlectl status --json | jq -r .problem)" "$scratch/huddled.log"
    is_free /app /web
    stop_daemon
}

test_unfit_hosts() {
    rm "$root/sys/fs/cgroup/cgroup.controllers"
    expect_problem 'no cgroup v2'
    make_host 4
    expect_problem 'single domain'
}

test_metrics() {
    local file=$root/metrics/huddle.prom
    add_cgroup $'/odd "na\\me\n\xff'
    configure "MetricsFile=$file" '[Group odd]' 'Match=/odd*' Policy=advise
    start_daemon
    eventually logged 'Cannot write the metrics'
    mkdir "$root/metrics"
    eventually busctl call "${object[@]}" Reload
    eventually grep -qxF 'huddle_group_state{name="/app",state="placed"} 1' "$file"
    grep -qF 'huddle_group_info{name="/odd \"na\\me\\x0a\\xff",policy="advise"} 1' "$file"
    if command -v promtool >/dev/null || [[ ${CI:-} == true ]]; then promtool check metrics <"$file"; fi
    stop_daemon
    expect 0 '^$' ls -A "$root/metrics"
}

run_tests "$@"
