# shellcheck shell=bash
# Benchmark: how soon Huddle places a sharing group, and its throughput beside numactl pinning and no placement.
# The emulated host's speed drifts, so the three take turns. All figures are emulated.
#   tests/guest/run --script tests/guest/scripts/bench.sh --limit 1800

rounds=2
measure_seconds=10

# measure PROGRAM PLACEMENT ROUND COMMAND...: prints a row. Each run has a new slice, for Huddle remembers verdicts.
measure() {
    local name=$1$2$3 row=("$1" "$2") placement=$2 start moved=- kept=-
    shift 3
    [[ $placement == huddle ]] && annotate "$name.slice" Policy=auto
    [[ $placement == numactl ]] && set -- numactl --cpunodebind=0 --membind=0 "$@"
    start_service "$name" "$name.slice" "$@"
    start=$SECONDS
    if [[ $placement == huddle ]]; then
        wait_for 120 on_one_socket "$name.slice" >/dev/null
        moved=$((SECONDS - start))
        wait_for 240 is_bound "$name.slice" >/dev/null
        kept=$((SECONDS - start))
    fi
    nap 4
    columns "${row[@]}" "$(throughput "$name" $measure_seconds)" "$moved" "$kept" | tee -a "${work:?}/rows"
    quickly systemctl stop "$name.slice"
}

columns() { printf '%-9s %-9s %12s %10s %10s\n' "$@"; }

start_huddled
columns program placement 'work a sec' 'moved, s' 'kept, s'
for ((round = 1; round <= rounds; round++)); do
    for placement in none numactl huddle; do measure workload $placement $round workload shared 3; done
    for placement in none numactl huddle; do measure sysbench $placement $round "${sysbench_command[@]:?}"; done
done

echo
awk '{ sum[$1, $2] += $3; programs[$1] }
    END {
        for (p in programs)
            printf "%s with Huddle: %.2f of its speed with no placement, %.2f of that with numactl (emulated)\n", p,
                sum[p, "huddle"] / sum[p, "none"], sum[p, "huddle"] / sum[p, "numactl"]
    }' "$work/rows"
