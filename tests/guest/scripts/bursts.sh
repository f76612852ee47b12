# shellcheck shell=bash
# Benchmark: how soon a placed group that bursts has its CPUs, and what bursts do to a server's latency. All figures
# are emulated. `make bench BENCH=bursts` runs it with PSI, and its first part without too.
# shellcheck source=tests/bench/figures.sh
. /job/figures.sh

every=12 burst=4 bursts=7 rounds=3
schedule=("--burst-sec=$burst" "--burst-every=$every")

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

# launch NAME PLACEMENT ARGUMENT...
launch() {
    case $2 in
    huddle) annotate_always "$1.slice" ;;
    Spill=no) annotate_always "$1.slice" Spill=no ;;
    esac
    await_phase $((burst * 1000))
    start_workload "$1" "$1.slice" "${@:3}" "${schedule[@]}"
    [[ $2 == unmanaged ]] || wait_for 60 on_one_socket "$1.slice" >/dev/null
    find_cgroup "$1.service"
}

time_bursts() {
    local i relieved=() returned=()
    launch "timed_$1" "$1" shared 3 --burst-workers=7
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

# One worker that is half busy becomes three. Each run measures two bursts and the calm before each.
serve() {
    local lines
    launch "$1" "$2" shared 1 --burst-workers=3 --serve
    signal "$1" USR2
    await_phase $((burst * 1000 + 2000))
    await_phase $((burst * 1000 + 1900))
    signal "$1" USR2
    nap 1
    mapfile -t lines < <(grep latency "${work:?}/$1.out")
    latencies[$2]+=" ${lines[1]##* }"
    systemctl stop "$1.slice"
}

start_huddled
time_bursts huddle
time_bursts unmanaged
[[ -e /proc/pressure/cpu ]] || exit 0

# Latency means something only if each emulated CPU has a real core, so each socket keeps one.
for cpu in 1 2 3 5 6 7; do echo 0 >/sys/devices/system/cpu/cpu$cpu/online; done
declare -A latencies
for ((round = 0; round < rounds; round++)); do
    for placement in unmanaged huddle Spill=no; do serve "served_${placement//=/_}_$round" $placement; done
done
for placement in unmanaged huddle Spill=no; do
    read -ra values <<<"${latencies[$placement]}"
    figure "$placement: 99th percentile of a server's latency, ms" "${values[@]}"
done
