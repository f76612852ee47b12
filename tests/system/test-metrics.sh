#!/bin/bash
# huddled reads a MetricsURL= through huddle-scrape, from an endpoint that this test runs on the loopback address.
# shellcheck source=tests/system/lib.sh
. "${top_srcdir:?}/tests/system/lib.sh"
require jq dbus-daemon systemd-socket-activate
# shellcheck source=tests/system/fixture.sh
. "$top_srcdir/tests/system/fixture.sh"

cat >"$scratch/endpoint" <<'SCRIPT'
#!/bin/bash
while read -r line && [[ $line != $'\r' ]]; do :; done
now=${EPOCHREALTIME/[.,]/}
case $(<"$1") in
redirect) printf 'HTTP/1.0 302 Found\r\nLocation: /elsewhere\r\n\r\n' ;;
endless) printf 'HTTP/1.0 200 OK\r\n\r\n' && exec yes ;;
empty) printf 'HTTP/1.0 200 OK\r\n\r\n' ;;
good) printf '%s\n' $'HTTP/1.0 200 OK\r\n\r' "work_total{db=\"a, b\"} $((now / 1000))" \
    "time_bucket{le=\"2\"} $((now / 1000))" "time_bucket{le=\"+Inf\"} $((now / 1000))" ;;
esac
SCRIPT
chmod +x "$scratch/endpoint"

# The port may be taken.
start_endpoint() {
    port=$((20000 + RANDOM % 10000))
    systemd-socket-activate --accept --inetd --listen="127.0.0.1:$port" "$scratch/endpoint" "$scratch/mode" \
        2>"$scratch/endpoint.out" &
    endpoint=$!
    eventually grep -qE 'Listening|Failed' "$scratch/endpoint.out"
    grep -q Listening "$scratch/endpoint.out"
}

# explains MODE PATTERN: a new daemon asks at once, where a running one may wait ten seconds.
explains() {
    echo "$1" >"$scratch/mode"
    start_daemon
    eventually status_is ".groups[0].latency_problem | test(\"$2\")"
    expect 0 'Its ProgressMetric= gives no reading.*Its LatencyMetric= gives no reading' huddlectl explain /app
    stop_daemon
}

test_metrics() {
    start_endpoint || start_endpoint || start_endpoint
    put etc/huddle/huddle.conf '[Controller]' IntervalSec=100ms '[Group app]' Match=/app Policy=auto MinBusyCPUs=0 \
        "MetricsURL=http://127.0.0.1:$port/metrics" 'ProgressMetric=work_total{db="a, b"}' LatencyMetric=time
    explains good 'cannot be reached'

    mkdir -p "$root/run"
    systemd-socket-activate --accept --inetd --seqpacket --listen="$root/run/huddle-scrape.socket" \
        "$top_builddir/huddle-scrape" 2>"$scratch/helper.out" &
    eventually test -S "$root/run/huddle-scrape.socket"
    explains redirect 'status 302; redirects are not followed'
    explains endless 'more than 16M'
    explains empty 'no histogram of that name'

    echo good >"$scratch/mode"
    start_daemon
    eventually status_is '.groups[0] | .progress_problem == null and .latency_problem == null and .populated'
    huddlectl record --for 500ms "$scratch/recording"
    check_recording
    stop_daemon

    kill "$endpoint"
    explains good 'cannot be fetched'
}

# The counter rises by 1,000 a second, and every observation is in the bucket from 0 to 2.
check_recording() {
    jq -es '[.[1:][].groups[0].sample] | any(.progress > 500 and .progress < 2000 and (.latency - 1.98 | fabs) < 1e-6)' \
        "$scratch/recording" >/dev/null || fail "the recording lacks the metrics"
}

test_half_a_source_is_refused() {
    put etc/huddle/huddle.conf '[Group app]' Match=/app Policy=auto ProgressMetric=work_total
    expect 1 'needs a MetricsURL=' huddlectl config
    put etc/huddle/huddle.conf '[Group app]' Match=/app Policy=auto MetricsURL=http://127.0.0.1/
    expect 1 'needs a ProgressMetric=' huddlectl config
}

run_tests "$@"
