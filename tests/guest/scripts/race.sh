# shellcheck shell=bash
# Benchmark: tests/bench/race on the emulated host, with the arguments in /job/arguments. See docs/performance.md.

read -ra names </job/arguments
options=()
while [[ ${names[0]:-} == -* ]]; do options+=("${names[@]:0:2}") names=("${names[@]:2}"); done
((${#names[@]} > 0)) || names=(processes threads private phases pair large sysbench memcached postgresql bursts swap wide)
narrow=()
for name in "${names[@]}"; do [[ $name == wide ]] || narrow+=("$name"); done

mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
((${#narrow[@]} == 0)) || bash /job/race "${options[@]}" "${narrow[@]}"

# Two real cores can show what a second socket's CPUs are worth only if each socket has one.
if ((${#narrow[@]} < ${#names[@]})); then
    for cpu in 1 2 3 5 6 7; do echo 0 >/sys/devices/system/cpu/cpu$cpu/online; done
    bash /job/race "${options[@]}" wide
fi
