#!/bin/bash
# The statistics of the race, on figures that are worked out by hand.
# shellcheck source=tests/system/lib.sh
. "${top_srcdir:?}/tests/system/lib.sh"

table() { awk -f "$top_srcdir/tests/bench/race-scores.awk" -f "$top_srcdir/tests/bench/race-table.awk"; }

# round WORKLOAD DEFAULT NUMACTL HUDDLE
round() { printf '%s\t%s\t%s\n' "$1" huddle "$4" "$1" default "$2" "$1" numactl "$3"; }

# The machine's speed doubles from round to round, which must not widen any interval. The last round is incomplete.
result=$({
    printf 'contenders\tdefault numactl huddle\n'
    round steady 100 200 150 && round steady 200 400 300 && round steady 400 800 600
    round noisy 100 100 100 && round noisy 200 200 220 && round noisy 400 400 484
    printf 'noisy\thuddle\t9999\n'
} | table)

shows() { grep -qE "$1" <<<"$result" || fail "no /$1/ in: $result"; }
shows '^\| steady \| 1.00 \| 2.00[^|]*\| 1.50[^|]*\| 75%[^|]* of numactl: \*\*missed\*\* \| met \|$'
# The ratios 1, 1.1 and 1.21 leave a residual variance of ln(1.1)^2 / 3. It has four degrees of freedom, so t is 2.78.
shows '^\| noisy \| 1.00 \| 1.00 \(0.88 to 1.13\) \| 1.10 \(0.97 to 1.25\) \|.*met, within noise \|$'
shows '^\| geometric mean \| 1.00 \| 1.41[^|]*\| 1.28 '

if printf 'contenders\tdefault huddle\nx\thuddle\t1\n' | table &>/dev/null; then fail "a table without a round"; fi
