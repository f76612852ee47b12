# shellcheck shell=bash
# Benchmark: what bursts do to a fixed-rate server's latency. All figures are emulated.
#
# Latency means something only if each emulated CPU has a real core, so each socket keeps one. Such a socket holds no
# two workers that could share. So that a trial has a gain to find, a request takes a fifth longer while the server is
# free, under every placement.
# shellcheck source=tests/bench/figures.sh
. /job/figures.sh

every=12 burst=4 rounds=3

# One worker that is half busy becomes three.
start_server() {
    start_workload "$1" "$1.slice" shared 1 --burst-workers=3 --burst-sec=$burst --burst-every=$every --serve \
        --free-msec=24 "--progress=/run/$1"
}

# measure NAME BURSTS LABEL: prints the percentile of each round, and stops the server.
measure() {
    local round values
    signal "$1" USR2
    for ((round = 0; round < rounds; round++)); do
        nap $(($2 * every))
        signal "$1" USR2
    done
    nap 1
    mapfile -t -s 1 values < <(sed -n 's/^latency.* //p' "${work:?}/$1.out")
    figure "$3: 99th percentile of latency, ms" "${values[@]}"
    systemctl stop "$1.slice"
}

for cpu in 1 2 3 5 6 7; do echo 0 >/sys/devices/system/cpu/cpu$cpu/online; done
start_huddled

start_server before
measure before 2 'unmanaged, before'

# A round is as long as a placement and the cool-down after it, so that none leaves out the bursts that had to wait.
annotate tried.slice Policy=auto MinBusyCPUs=0.2 ProgressFile=/run/tried
start_server tried
wait_for 900 has_state tried.slice 'placed|rejected' >/dev/null
measure tried 18 Policy=auto
journalctl --unit=huddled --output=cat | grep -E '^tried.slice: (placed|rejected|watching), CPUs'

start_server after
measure after 2 'unmanaged, after'

annotate_always forced.slice
start_server forced
wait_for 120 on_one_socket forced.slice >/dev/null
measure forced 2 Policy=always
