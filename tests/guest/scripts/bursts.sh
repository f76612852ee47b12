# shellcheck shell=bash
# Benchmark: how soon a placed group that bursts has its CPUs. All figures are emulated.
# `make bench BENCH=bursts` runs it with PSI and without.
# shellcheck source=tests/bench/figures.sh
. /job/figures.sh

every=12 burst=4 bursts=7

now() { msec=$((${EPOCHREALTIME/./} / 1000)); }

# await_phase MSEC: until that long after the start of a burst. Leaves that start in $start.
await_phase() {
    now
    start=$((msec - $1 - (msec - $1) % (every * 1000) + every * 1000))
    printf -v pause '%d.%03d' $(((start + $1 - msec) / 1000)) $(((start + $1 - msec) % 1000))
    nap "$pause"
}

# The workers are runnable on as many CPUs as there are workers.
each_has_a_cpu() {
    local pid fields used=()
    for pid in "${workers[@]}"; do
        read -ra fields <"/proc/$pid/stat"
        [[ ${fields[2]} != R ]] || used[fields[38]]=1
    done
    ((${#used[@]} == ${#workers[@]}))
}

is_home() { read -r seen <"${cgroup:?}/cpuset.cpus.effective" && [[ $seen != "${all_cpus:?}" ]]; }

# time_until CONDITION SINCE LIMIT: sets $took to the ms from SINCE, or to LIMIT.
time_until() {
    until "$1" || { now && ((msec - $2 >= $3)); }; do nap 0.02; done
    now
    took=$((msec - $2))
}

launch() {
    [[ $1 == unmanaged ]] || annotate_always "timed_$1.slice"
    await_phase $((burst * 1000))
    start_workload "timed_$1" "timed_$1.slice" shared 3 --burst-workers=7 --burst-sec=$burst --burst-every=$every
    [[ $1 == unmanaged ]] || wait_for 60 on_one_socket "timed_$1.slice" >/dev/null
    find_cgroup "timed_$1.service"
}

time_bursts() {
    local i relieved=() returned=()
    launch "$1"
    mapfile -t -s 1 workers < <(sort -n "$cgroup/cgroup.procs")
    chrt --fifo --reset-on-fork --pid 1 $BASHPID
    for ((i = 0; i < bursts; i++)); do
        await_phase 0
        time_until each_has_a_cpu "$start" $((burst * 1000 - 200)) && relieved+=("$took")
        [[ $1 != unmanaged ]] || continue
        await_phase $((burst * 1000))
        time_until is_home $((start + burst * 1000)) $(((every - burst) * 1000 - 200)) && returned+=("$took")
    done
    chrt --other --pid 0 $BASHPID
    figure "$1: ms until each of 7 workers has a CPU" "${relieved[@]}"
    [[ $1 == unmanaged ]] || figure "$1: ms from the end of the burst until it is home" "${returned[@]}"
    systemctl stop "timed_$1.slice"
}

start_huddled
time_bursts huddle
time_bursts unmanaged
