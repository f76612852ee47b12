#!/bin/bash
# The example Prometheus rules parse, and fire when they should.
# shellcheck source=tests/system/lib.sh
. "${0%/*}/lib.sh"
require promtool

promtool check rules "$top_srcdir/units/examples/huddle.rules.yml"
promtool test rules "$top_srcdir/tests/system/rules.yml"

while read -r alert; do
    grep -q "alertname=\"$alert\"" "$top_srcdir/tests/system/rules.yml" || fail "$alert has no test"
    grep -q "\`$alert\`" "$top_srcdir/docs/monitoring.md" || fail "docs/monitoring.md lacks $alert"
done < <(sed -n 's/.*- alert: //p' "$top_srcdir/units/examples/huddle.rules.yml")

# An obstacle that is reworded would lose its cause. The program holds each phrase once in the table, and once in use.
causes=$(sed -n 's/^    { "\(.*\)", "\(.*\)" },$/\2 \1/p' "$top_srcdir/controller/engine/cause.c")
while read -r cause phrase; do
    (($(grep -aoF -- "$phrase" "$top_builddir/huddled" | wc -l) >= 2)) || fail "no obstacle says '$phrase'"
    grep -q "\`$cause\`" "$top_srcdir/docs/monitoring.md" || fail "docs/monitoring.md lacks the cause $cause"
done <<<"$causes"

# A metric that is renamed would leave the rules and the manual silently empty. A grep that finds nothing fails the test.
used=$(grep -ohP '(?<!:)\bhuddle_\w+' "$top_srcdir"/{units/examples/huddle.*.*,docs/monitoring.md})
written=$(grep -oP '(?<=")huddle_\w+' "$top_srcdir/controller/daemon/metrics.c")
for metric in $used; do
    grep -qx "$metric" <<<"$written" || fail "huddled writes no $metric"
done
for metric in $written; do
    grep -q "\`$metric\`" "$top_srcdir/docs/monitoring.md" || fail "docs/monitoring.md lacks $metric"
done
