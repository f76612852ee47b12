#!/bin/bash
# What the operator of many hosts relies on: health, the manual's rule for a fleet, and the real Prometheus.
# shellcheck disable=SC2119 # the arguments of start_daemon are optional
# shellcheck source=tests/system/lib.sh
. "${0%/*}/lib.sh"
require dbus-daemon busctl jq
# shellcheck source=tests/system/fixture.sh
. "${0%/*}/fixture.sh"

metrics=$root/metrics/huddle.prom

has_metric() { grep -qxF "$1" "$metrics"; }

configure_with_metrics() {
    mkdir -p "${metrics%/*}"
    configure "$@" "MetricsFile=$metrics"
}

start_service() { NOTIFY_SOCKET=$scratch/notify start_daemon; }

test_a_typo_shows_and_kills_nothing() {
    configure_with_metrics
    start_and_place
    eventually has_metric 'huddle_config_rejected 0'

    configure_with_metrics 'a line that makes no sense'
    expect 1 'huddle\.conf:12' busctl call "${object[@]}" Reload
    eventually has_metric 'huddle_config_rejected 1'
    expect 0 'on disk is refused.*huddle\.conf:12' huddlectl status
    is_placed /app /web
    stop_daemon

    start_service
    eventually status_is '(.problem | test("is refused.*huddle.conf:12")) and .groups == []'
    eventually has_metric 'huddle_config_rejected 1'
    is_free /app /web

    # Anybody may ask for the status, so it must not quote a file that only root may read.
    configure_with_metrics Mode=secret
    chmod 600 "$root/etc/huddle/huddle.conf"
    expect 1 secret busctl call "${object[@]}" Reload
    status_is '.config_error != null and (tostring | test("secret") | not)'

    # No reload is needed to notice a change of the files.
    configure_with_metrics
    eventually is_placed /app /web
    eventually has_metric 'huddle_config_rejected 0'
    stop_daemon
}

test_the_rule_for_a_fleet() {
    local cgroup id
    printf -v id %064d 1
    local found=("/machine.slice/libpod-$id.scope" '/machine.slice/machine-qemu\x2d1\x2ddb.scope'
        "/system.slice/docker-$id.scope" /system.slice/nginx.service
        /system.slice/system-postgresql.slice/postgresql@15-main.service)
    for cgroup in /system.slice /system.slice/system-postgresql.slice /machine.slice "${found[@]}" /huddled.service \
        /system.slice/huddled.service "/machine.slice/libpod-conmon-$id.scope" /init.scope; do
        add_cgroup "$cgroup"
    done
    sed -n '/^\[Group fleet\]/,/^Policy=/p' "$top_srcdir/docs/monitoring.md" >"$root/etc/huddle/huddle.conf"
    start_daemon
    eventually status_is ".groups | length >= ${#found[@]}"
    diff <(huddlectl status --json | jq -r '.groups[].cgroup' | sort) <(printf '%s\n' "${found[@]}")
    stop_daemon
}

reports() { huddlectl report --since=-1h --json | jq --exit-status "$1"; }

test_history() {
    expect 1 'there is no history' huddlectl report --since=-1h
    start_and_place
    eventually reports "[.groups[].state] == [\"placed\", \"placed\"] and .host == \"$(uname -n)\" and .cut == false"
    kill -KILL "$daemon"
    wait "$daemon" || true

    start_and_place
    stop_daemon
    expect 0 'placed .*Policy=always.*cut off here.*placed .*has stopped' huddlectl explain /app --since=-1h
    expect 1 'holds nothing on' huddlectl explain other --since=-1h
    expect 0 "<h1.*$(uname -n), 20.*The history is cut off" huddlectl report --since=-1h
    expect 0 '/web +placed' huddlectl replay --since=-1h

    configure HistoryMax=0
    start_and_place
    stop_daemon
    expect 0 '^$' ls "$root/var/lib/huddle/history"
}

test_history_cannot_be_written() {
    put var/lib/huddle/history
    start_and_place
    eventually logged 'The history has a gap'
    stop_daemon
}

test_retry_and_forget() {
    start_and_place
    expect 2 'or give --all' huddlectl retry
    expect 1 'no group named absent.service.*/app has no verdict' huddlectl retry absent /app
    expect 0 '"changed": false' huddlectl forget --all --json
    is_placed /app /web
    stop_daemon
}

# address_in LOG: where a server that was given port 0 listens.
address_in() { grep -om1 'Listening on.*127.0.0.1:[0-9]*' "$1" | grep -o '127.0.0.1:[0-9]*'; }

# answers PATTERN QUERY
answers() { promtool query instant "http://$prometheus" "$2" | grep -E "$1"; }

test_prometheus() {
    local query servers=() examples=$top_srcdir/units/examples
    require prometheus promtool prometheus-node-exporter
    add_cgroup /app/inner
    configure_with_metrics
    put etc/huddle/huddle.conf.d/inner.conf '[Group]' Match=/app/inner Policy=auto
    mkdir -p "$root/var/lib/huddle"
    cp "$top_srcdir/tests/formats/2/savings.json" "$root/var/lib/huddle"
    start_daemon

    prometheus-node-exporter --web.listen-address=127.0.0.1:0 --collector.disable-defaults --collector.textfile \
        --collector.textfile.directory="${metrics%/*}" &>"$scratch/exporter.log" &
    servers+=($!)
    eventually address_in "$scratch/exporter.log"
    cat >"$scratch/prometheus.yml" <<END
global: { scrape_interval: 200ms, evaluation_interval: 200ms }
rule_files: [$examples/huddle.rules.yml]
scrape_configs: [{ job_name: node, static_configs: [{ targets: ["$(address_in "$scratch/exporter.log")"] }] }]
END
    prometheus --web.listen-address=127.0.0.1:0 --config.file="$scratch/prometheus.yml" \
        --storage.tsdb.path="$scratch/tsdb" &>"$scratch/prometheus.log" &
    servers+=($!)
    eventually address_in "$scratch/prometheus.log"
    prometheus=$(address_in "$scratch/prometheus.log")

    eventually answers '=> 7200 ' 'huddle_saved_cpu_seconds_total and count_over_time(huddle_saved_cpu_seconds_total[1m]) > 2'
    answers '=> 0 ' node_textfile_scrape_error
    eventually answers 'HuddleGroupUnmanaged.*cause="settings"' ALERTS
    answers '=> 0 ' 'count(ALERTS{alertname=~"HuddleDown|HuddleConfigRejected"}) or vector(0)'

    configure_with_metrics Mode=advice
    kill -HUP "$daemon"
    eventually answers HuddleConfigRejected ALERTS

    # Nothing is saved or to gain on this host, so the rankings are asked without their "> 0".
    jq -r '.panels[].targets[].expr' "$examples/huddle.dashboard.json" >"$scratch/queries"
    while read -r query; do
        query=${query//\$instance/.*} query=${query//\$__range/1h}
        answers '=>' "${query/ > 0)/)}" >/dev/null || fail "no answer to $query"
    done <"$scratch/queries"

    stop_daemon
    eventually answers HuddleDown ALERTS
    kill "${servers[@]}"
    wait "${servers[@]}" || true
}

run_tests "$@"
