# shellcheck shell=bash
# How the benchmarks print a figure.

# figure LABEL VALUE...: their median and range.
figure() {
    printf '%s\n' "${@:2}" | sort -g | awk -v label="$1" '{ v[NR] = $1 }
        END { median = (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2
              printf "%-66s %8.5g  (%.5g to %.5g, n = %d)\n", label, median, v[1], v[NR], NR }'
}

describe_machine() {
    echo "$(sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo), $(nproc) CPUs, Linux $(uname -r)"
}
