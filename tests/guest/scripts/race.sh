# shellcheck shell=bash
# Benchmark: tests/bench/race on the emulated host, with the arguments in /job/arguments. See docs/performance.md.

read -ra options </job/arguments
mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
bash /job/race "${options[@]}" processes threads private phases pair large sysbench memcached

# Two real cores can show what a second socket's CPUs are worth only if each socket has one.
for cpu in 1 2 3 5 6 7; do echo 0 >/sys/devices/system/cpu/cpu$cpu/online; done
bash /job/race "${options[@]}" wide
