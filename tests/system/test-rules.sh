#!/bin/bash
# The example Prometheus rules parse, and fire when they should.
# shellcheck source=tests/system/lib.sh
. "${0%/*}/lib.sh"
require promtool

promtool check rules "$top_srcdir/units/examples/huddle.rules.yml"
promtool test rules "$top_srcdir/tests/system/rules.yml"

# A metric that is renamed would leave the rules and the manual silently empty. A grep that finds nothing fails the test.
used=$(grep -ohP '(?<!:)\bhuddle_\w+' "$top_srcdir"/{units/examples/huddle.rules.yml,docs/monitoring.md})
written=$(grep -oP '(?<=")huddle_\w+' "$top_srcdir/controller/daemon/metrics.c")
for metric in $used; do
    grep -qx "$metric" <<<"$written" || fail "huddled writes no $metric"
done
for metric in $written; do
    grep -q "\`$metric\`" "$top_srcdir/docs/monitoring.md" || fail "docs/monitoring.md lacks $metric"
done
