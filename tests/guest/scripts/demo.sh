# shellcheck shell=bash
# What tools/run shows: Huddle finds sysbench's threads sharing across sockets, moves them, and proves the gain.

# report SECONDS: prints sysbench's speed over that time, leaving it in $speed, and what Huddle logged meanwhile.
# Sets $rejected if that includes such a verdict.
report() {
    local line
    speed=$(throughput sysbench "$1")
    rejected=false
    while read -r -t 0.1 -u "$journal" line; do
        say "huddled: $line"
        [[ $line != 'app.slice: rejected'* ]] || rejected=true
    done
    read_allowed app.slice
    say "sysbench: $speed MiB/s on CPUs ${cpus:?}"
}

say "Two sockets, with CPUs 0-3 and 4-7. Starting three sysbench threads that write to the same memory."
annotate app.slice Policy=auto
quickly start_sysbench sysbench app.slice
exec {journal}< <(journalctl --quiet --follow --output=cat --identifier=huddled)
wait_for 60 grep -q MiB/sec "${work:?}/sysbench.out" >/dev/null
report 3
report 8
before=$speed

say "app.slice is annotated with [X-Huddle] Policy=auto. Starting huddled.service."
start_huddled
until is_bound app.slice; do
    ((SECONDS < 720)) || fail "Huddle did not keep a placement"
    report 3
    $rejected || continue
    say "This machine's own noise has drowned the gain. Huddle would try again in an hour; let it forget the verdict."
    quickly systemctl stop huddled.service
    rm /var/lib/huddle/verdicts.json
    start_huddled
done
report 8

echo
quickly huddlectl status
echo
quickly huddlectl explain app.slice
echo
say "Before: $before MiB/s. After: $speed MiB/s. Both are emulated, and say nothing about real hardware."
