#!/bin/bash
# huddled.service is valid, protects its memory, and has an exposure of 3.0 or less. huddle-scrape has far less.
# shellcheck source=tests/system/lib.sh
. "${0%/*}/lib.sh"
require systemd-analyze
help=$(systemd-analyze --help)
[[ $help == *--offline* ]] || skip "this systemd-analyze cannot rate a unit offline"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
sed -E 's#^(Exec[A-Za-z]*=)[^ ]*#\1/bin/true#' "$top_builddir/units/huddled.service" >"$scratch/huddled.service"

cp "$top_srcdir/units/huddle-scrape.socket" "$scratch"
sed -E 's#^(ExecStart=).*#\1/bin/true#' "$top_builddir/units/huddle-scrape@.service" >"$scratch/huddle-scrape@.service"

complaints=$(systemd-analyze verify --man=no "$scratch"/{huddled.service,huddle-scrape.socket} 2>&1)
[[ $complaints != *@(huddled.service|huddle-scrape)* ]] || fail "$complaints"

# Neither huddled nor huddle-guard may have to wait for its own pages when memory is short.
for setting in Slice=-.slice "MemoryMin=[1-9].*" MemorySwapMax=0 "LimitMEMLOCK=[1-9].*" OOMScoreAdjust=-1000; do
    grep -qx "$setting" "$scratch/huddled.service" || fail "huddled.service lacks $setting"
done

systemd-analyze security --offline=true --threshold=30 --no-pager "$scratch/huddled.service"
cp "$scratch"/huddle-scrape{@,}.service
systemd-analyze security --offline=true --threshold=15 --no-pager "$scratch/huddle-scrape.service"
