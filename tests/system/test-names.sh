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

start_bus
for name in ${1:-$(compgen -A function test_)}; do
    echo "== $name"
    make_host 2
    "$name"
done
