#!/bin/bash
# Anybody may ask huddled what it does, and only root may change that.
# shellcheck disable=SC2119 # the arguments of start_daemon are optional
# shellcheck source=tests/system/lib.sh
. "${0%/*}/lib.sh"
require dbus-daemon busctl jq setpriv
# shellcheck source=tests/system/fixture.sh
. "${0%/*}/fixture.sh"

as_nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }

as_nobody test -x "$scratch" || skip "this test must run as root, with a TMPDIR that others can enter"

# With the installed policy the bus refuses, and with a careless one the daemon does.
test_only_root_changes() {
    local policy
    for policy in '' '<allow send_destination="*"/>'; do
        stop_bus
        start_bus "$policy"
        start_and_place
        expect 0 placed as_nobody busctl call "${object[@]}" GetStatus
        expect 0 placed as_nobody busctl call "${object[@]}" DescribeGroup s /app
        expect 0 placed as_nobody busctl call "${object[@]}" ListGroups
        expect 0 GroupChanged as_nobody busctl introspect "${object[@]}"
        expect 1 denied as_nobody busctl call "${object[@]}" Reload
        expect 1 denied as_nobody busctl call "${object[@]}" Release st '' 1000000
        expect 1 denied as_nobody busctl call "${object[@]}" Resume s ''
        expect 1 denied as_nobody busctl call "${object[@]}" Record
        expect 1 'denied|not permitted' as_nobody busctl set-property "${log_control[@]}" LogLevel s debug
        stop_daemon
    done
}

run_tests "$@"
