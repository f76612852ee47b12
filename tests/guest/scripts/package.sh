# shellcheck shell=bash
# A new user's first five minutes with the Debian package, then an upgrade and removal. tests/package runs this.

journal_since() { journalctl --quiet --output=cat --since="@$1" "${@:2}"; }

check not command -v huddlectl
quickly dpkg --install huddle_old.deb
check systemctl is-enabled huddled.service
check systemctl is-active huddled.service

quickly start_sysbench sysbench system.slice
wait_for 60 grep -q MiB/sec "${work:?}/sysbench.out"
huddlectl survey | tee "$work/survey"
check is_free sysbench.service
check grep -q 'huddlectl manage sysbench' "$work/survey"

huddlectl manage sysbench
wait_for 90 on_one_socket sysbench.service
wait_for 240 is_bound sysbench.service
wait_for 30 has_state sysbench.service placed
check pgrep --exact huddle-guard
huddlectl status
huddlectl explain sysbench | tee "$work/explain"
check grep -qE '\+[0-9.]+%' "$work/explain"
check prints sysbench journal_since 0 HUDDLE_STATE=trial

echo '# A note of the administrator.' >>/etc/huddle/huddle.conf
configuration=$(find /etc/huddle -type f -exec sha256sum {} +)
daemon=$(systemctl show --property=MainPID huddled.service)
upgraded=$EPOCHREALTIME
quickly dpkg --install huddle_new.deb
check not prints "^$daemon\$" systemctl show --property=MainPID huddled.service
check sha256sum --check --quiet <<<"$configuration"
wait_for 90 is_bound sysbench.service
wait_for 30 has_state sysbench.service placed
check prints sysbench journal_since "$upgraded" HUDDLE_STATE=placed
check prints '^$' journal_since "$upgraded" HUDDLE_STATE=trial
journalctl --no-hostname --unit=sysbench.service

quickly dpkg --remove huddle
check is_free sysbench.service
check no_leftovers
check not pgrep --exact huddle-guard
check sha256sum --check --quiet <<<"$configuration"

quickly dpkg --purge huddle
check test ! -e /var/lib/huddle
check test ! -e /etc/huddle
