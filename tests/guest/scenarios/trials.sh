# shellcheck shell=bash
# Every move is proven: trials on the model.

# Verdicts are stored as they are reached, so this needs no process to find one.
has_verdict() { [[ -e /var/lib/huddle/verdicts.json && $(</var/lib/huddle/verdicts.json) == *"\"$1\""* ]]; }

# begin SLICE...
begin() {
    local slice
    for slice; do annotate "$slice" Policy=auto; done
    start_huddled
}

scenario kept_then_outgrown_and_replayed kernels=6.1 limit=240 noisy long
test_kept_then_outgrown_and_replayed() {
    local recorder
    begin app.slice
    huddlectl record "${work:?}/recording" &
    recorder=$!
    quickly start_service app app.slice workload shared 3 --grow-workers=6
    wait_for 90 has_verdict app.slice
    wait_for 30 is_bound app.slice

    signal app USR2
    wait_for 10 has_cpus app.slice "${all_cpus:?}"

    model_set running 0
    kill "$recorder"
    wait "$recorder"
    check prints '"state": "placed".*"identical": true|"identical": true.*"state": "placed"' \
        huddlectl replay --json "$work/recording"
}

scenario sharing_that_costs_nothing_is_rejected kernels=6.1 limit=1500 noisy long
test_sharing_that_costs_nothing_is_rejected() {
    set_ticks 0
    begin app.slice
    quickly start_service app app.slice workload shared 3
    wait_for 1400 has_verdict app.slice
    wait_for 10 is_free app.slice
    check quickly has_state app.slice rejected
}

on_different_sockets() {
    local first
    on_one_socket "$1" && first=${socket:?} && on_one_socket "$2" && ((socket != first))
}

# Left alone, Linux gives each group a socket here, and Huddle has nothing to do; hence the homes. Six workers that take
# turns on a few real cores meet less often than three; hence the threshold.
scenario two_groups_take_a_socket_each kernels=6.1 limit=240 noisy long
test_two_groups_take_a_socket_each() {
    annotate one.slice Policy=auto ConsolidateAbove=0.06
    annotate two.slice Policy=auto ConsolidateAbove=0.06
    start_huddled
    quickly start_service one one.slice workload shared 3 --homes=$((2#00010011))
    quickly start_service two two.slice workload shared 3 --homes=$((2#01100100))
    wait_for 180 on_different_sockets one.slice two.slice
}

scenario spinning_group_is_not_confined kernels=6.1 noisy long
test_spinning_group_is_not_confined() {
    annotate app.slice Policy=auto ConsolidateAbove=0.06
    start_huddled
    quickly start_service app app.slice workload spin 6
    wait_for 120 logged 'app.slice: (rejected|watching.*(largest domain|too small))'
    check is_free app.slice
}

# Linux seldom spreads so light a load again; hence the homes. How light it is depends on the real CPU.
scenario fixed_rate_server_is_kept_for_its_cpu_time kernels=6.1 limit=360 noisy long
test_fixed_rate_server_is_kept_for_its_cpu_time() {
    annotate app.slice Policy=auto MinBusyCPUs=0.1 "ProgressFile=${work:?}/progress"
    start_huddled
    quickly start_service app app.slice workload shared 3 --rate=1500000 --homes=$((2#00010011)) \
        "--progress=$work/progress"
    wait_for 300 has_verdict app.slice
    wait_for 30 on_one_socket app.slice
    check quickly logged 'app.slice: placed.*work per CPU second \(measured\)'
}

# The stand-in service does three times the work while it is confined, but its requests then take far longer.
scenario latency_vetoes_a_gain host=nopmu kernels=6.1 limit=400 long
test_latency_vetoes_a_gain() {
    cat >"$work/service" <<'SERVICE'
. /opt/guest/inside/lib.sh
while nap 0.1; do
    if is_free $$; then total=$((total + 100)) fast=$((fast + 100)); else total=$((total + 300)); fi
    printf '%s %20d\n' work_total $total 'time_bucket{le="1"}' $fast 'time_bucket{le="2"}' $total \
        'time_bucket{le="+Inf"}' $total 1<>"$work/metrics"
done
SERVICE
    cat >"$work/exporter" <<SERVICE
while read -r line && [[ \$line != \$'\r' ]]; do :; done
printf 'HTTP/1.0 200 OK\r\n\r\n%s\n' "\$(<$work/metrics)"
SERVICE
    start_service exporter system.slice systemd-socket-activate --accept --inetd --listen=127.0.0.1:9999 \
        bash "$work/exporter"
    annotate app.slice Policy=auto MinBusyCPUs=0.001 MetricsURL=http://127.0.0.1:9999/ ProgressMetric=work_total \
        LatencyMetric=time
    start_huddled
    start_service app app.slice bash "$work/service"
    wait_for 90 on_one_socket app.slice
    check not prints '^ *root$' ps -o user= -C huddle-scrape

    wait_for 280 has_verdict app.slice
    wait_for 10 is_free app.slice
    check explains app.slice 'measured.*raised the 99th percentile'
    systemctl stop huddled.service
    wait_for 10 not pgrep --exact huddle-scrape
}

scenario placed_group_changes_sockets_with_its_pages host=nopmu kernels=6.1 limit=600 long
test_placed_group_changes_sockets_with_its_pages() {
    local first
    annotate app.slice Policy=auto "ProgressFile=$work/progress"
    start_huddled
    start_stand_in counter app.slice
    start_workload app app.slice private 1 --hold=100
    wait_for 200 is_bound /app.slice/app.service
    first=$socket

    say "pinned work leaves that socket little to spare"
    start_service pinned system.slice numactl --cpunodebind="$first" workload private 2
    wait_for 300 has_mems /app.slice/app.service $((1 - first))
    check is_bound /app.slice/app.service
    check pages_on /app.slice/app.service $((1 - first))
    check logged 'app.slice: placed.*changes sockets'
}

# This host has no model, so a move gains nothing. A high MinGain= lets the trial say so in a few pairs.
scenario postgresql_is_judged_through_its_exporter host=nopmu image=applications kernels=6.1 limit=900 long
test_postgresql_is_judged_through_its_exporter() {
    local unit=postgresql@15-main.service pgbench=/usr/lib/postgresql/15/bin/pgbench
    ip link set lo up
    systemctl start $unit
    runuser -u postgres -- $pgbench --initialize --quiet
    start_postgres_exporter
    start_service client system.slice --uid=postgres $pgbench --select-only --protocol=prepared --client=2 --time=3600
    start_huddled
    huddlectl manage $unit MinBusyCPUs=0.2 MinGain=50% MetricsURL=http://127.0.0.1:9187/metrics \
        'ProgressMetric=pg_stat_database_xact_commit{datname="postgres"}'
    wait_for 120 on_one_socket $unit
    wait_for 600 has_verdict $unit
    wait_for 10 is_free $unit
    check explains $unit '\(measured\)'
}
