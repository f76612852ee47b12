#!/bin/bash
# What must follow a cgroup or a file whatever it is called: holds, guests' names, recordings and members' progress.
# With the name of a test_* function, runs only that.
# shellcheck disable=SC2119 # the arguments of start_daemon and start_bus are optional
# shellcheck source=tests/system/lib.sh
. "${0%/*}/lib.sh"
require dbus-daemon jq
# shellcheck source=tests/system/fixture.sh
. "${0%/*}/fixture.sh"

# libvirt gives a guest another number at each start. That of an LXC guest is a process id.
test_manage_follows_a_restarted_guest() {
    local kind
    for kind in qemu lxc ch; do
        huddlectl manage "/machine.slice/machine-$kind\\x2d7\\x2ddb.scope" Policy=advise &>"$scratch/last.log"
    done

    add_cgroup /machine.slice
    for kind in qemu lxc ch; do
        add_cgroup "/machine.slice/machine-$kind\\x2d4194303\\x2ddb.scope"
        add_cgroup "/machine.slice/machine-$kind\\x2d8\\x2dold\\x2ddb.scope"
    done
    start_daemon
    eventually status_is '[.groups[].name | select(contains("db.scope"))] | length == 3 and all(contains("old") | not)'
    stop_daemon
}

test_simulate_overwrites_only_a_recording() {
    local file=$scratch/file text
    for text in '{"my": "settings"}' '{' '{"format": "other", "version": 1}' '[Host]' \
        '{"format": "huddle-recording", "version": 999}'; do
        echo "$text" >"$file"
        expect 1 'Not overwriting' huddlectl simulate --record "$file"
        [[ $(<"$file") == "$text" ]] || fail "simulate changed a file that held $text"
    done

    head -n 1 "$top_srcdir/tests/formats/1/recording" >"$file"
    expect 0 Simulated huddlectl simulate --record "$file"
    (($(wc -l <"$file") > 1)) || fail 'simulate did not overwrite a recording'
}

test_record_overwrites_nothing() {
    echo '{"my": "settings"}' >"$scratch/file"
    start_daemon
    eventually is_placed /app
    expect 1 exists huddlectl record "$scratch/file" --for 1s
    expect 0 '^\{"my": "settings"\}$' cat "$scratch/file"
    stop_daemon
}

# stays_free COUNT: once the daemon shows so many groups, it leaves /app free for several intervals.
stays_free() {
    eventually status_is ".groups | length == $1"
    rm -f "$scratch/recording"
    huddlectl record "$scratch/recording" --for 1s 2>"$scratch/last.log"
    is_free /app || fail '/app has lost its hold'
}

test_hold_survives_joining_a_group() {
    start_daemon
    eventually is_placed /app /web
    huddlectl release /app
    huddlectl manage /app /web Policy=always Together=shop >"$scratch/last.log"
    stays_free 1

    huddlectl resume /app
    eventually is_placed /app
    stop_daemon
}

test_hold_survives_leaving_a_group() {
    huddlectl manage /app /web Policy=always Together=shop &>"$scratch/last.log"
    start_daemon
    eventually is_placed /app /web
    huddlectl release /app
    huddlectl manage /app Together= >"$scratch/last.log"
    stays_free 2
    is_free /web || fail '/web has lost its hold'

    huddlectl resume /app
    eventually is_placed /app
    stop_daemon
}

# The first two are printed alike, and the third cannot go over the bus as it is.
test_release_takes_the_real_path() {
    local cgroup other odd=('/odd/a\x1b' $'/odd/a\e' $'/odd/a\xff')
    for cgroup in /odd "${odd[@]}"; do add_cgroup "$cgroup"; done
    configure '[Group odd]' 'Match=/odd/*' Policy=always MemoryPlacement=none
    start_daemon
    for cgroup in "${odd[@]}"; do
        eventually is_placed "${odd[@]}"
        huddlectl release "$cgroup" >"$scratch/last.log"
        for other in "${odd[@]}"; do
            if [[ $other == "$cgroup" ]]; then is_free "$other"; else is_placed "$other"; fi
        done
        huddlectl resume "$cgroup" >"$scratch/last.log"
    done
    stop_daemon
}

# count_work NAME RATE: updates /run/NAME for ever. Its time stamps make the rate exact.
count_work() {
    local second
    for ((second = 1; ; second++)); do
        put "run/$1.new" $((second * $2))
        touch -d "@$second" "$root/run/$1.new"
        mv "$root/run/$1.new" "$root/run/$1"
        sleep 0.1
    done
}

# The different figures that a second's recording gives for the first group's progress, as a JSON array.
recorded_progress() {
    huddlectl record --for 1s 2>"$scratch/record.log" | jq -cs '[.[].groups[0]?.sample | objects | .progress] | unique'
}

has_one_rate() { recorded_progress | tee "$scratch/rate" | jq --exit-status 'length == 1 and .[0] > 0'; }

test_no_member_stands_in_for_another() {
    local app web
    put etc/huddle/huddle.conf '[Controller]' IntervalSec=100ms \
        '[Group app]' Match=/app Policy=advise Together=shop ProgressFile=/run/app \
        '[Group web]' Match=/web Policy=advise Together=shop ProgressFile=/run/web
    count_work app 100 &
    app=$!
    count_work web 1000000 &
    web=$!
    start_daemon
    eventually status_is '.groups | length == 1'
    eventually has_one_rate

    # The file is empty, as it is in the middle of `echo N >file`.
    kill "$app"
    wait "$app" || true
    : >"$root/run/app"
    eventually status_is '[.. | .progress_problem? | strings] | any(. == "it is empty")'
    expect 0 '^\[null\]$' recorded_progress

    kill "$web"
    wait "$web" || true
    stop_daemon
}

run_tests "$@"
