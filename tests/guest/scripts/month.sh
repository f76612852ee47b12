# shellcheck shell=bash
# An operator's month, in minutes: the upgrade from the last release, then docs/fleet.md step by step. tests/package
# runs this.

metrics=/var/lib/prometheus/node-exporter/huddle.prom

has_metric() { seen=$(<"$metrics") && [[ $seen =~ $1 ]]; }

journal_since() { journalctl --quiet --output=cat --since="@$1" "${@:2}"; }

# connect GROUP GROUP: leaves a process in each, with a TCP connection between them.
connect() {
    local first
    find_cgroup "$1" && first=${cgroup:?} && find_cgroup "$2"
    # shellcheck disable=SC2016 # perl expands these
    perl -MIO::Socket::INET -e '
        my $listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1, Proto => 6) or die $@;
        my $side = fork ? 1 : 0;
        my $end = $side ? $listener->accept
            : IO::Socket::INET->new(PeerAddr => "127.0.0.1", PeerPort => $listener->sockport, Proto => 6) or die $@;
        open(my $procs, ">", "$ARGV[$side]/cgroup.procs") or die $!;
        print $procs $$; close $procs; sleep' "$first" "$cgroup" &
    disown
    wait_for 30 grep -qx $! "$cgroup/cgroup.procs"
}

say "The last release proves a gain, and holds another unit free"
mkdir -p "${metrics%/*}"
quickly dpkg --install huddle_released.deb
quickly start_service batch system.slice sleep infinity
quickly huddlectl manage batch Policy=always
quickly huddlectl release batch
quickly start_sysbench db system.slice
huddlectl manage db
wait_for 300 is_bound db.service
wait_for 30 has_state db.service placed

say "The upgrade keeps the verdict and the hold"
upgraded=$EPOCHREALTIME
quickly dpkg --install huddle_new.deb
configure '[Controller]' "MetricsFile=$metrics"
quickly systemctl reload huddled.service
wait_for 90 prints db journal_since "$upgraded" HUDDLE_STATE=placed
wait_for 30 on_one_socket db.service
check prints '^$' journal_since "$upgraded" HUDDLE_STATE=trial
check has_state batch.service held
check is_free batch.service
check prints 'db.service is placed already' huddlectl survey --for 1
quickly systemctl stop db.service

say "A survey finds obstacles, and the units that belong together"
model_set running 0
start_workload front system.slice private 1
start_workload back system.slice private 1
start_service pinned system.slice --property=CPUAffinity=1 workload private 1
connect front.service back.service
huddlectl survey --for 2 | tee "${work:?}/survey"
check grep -q 'pinned.service would be skipped: thread .* is pinned' "$work/survey"
check grep -q 'huddlectl manage back.service front.service Together=' "$work/survey"
systemctl stop front.service back.service pinned.service
model_set running 1

say "Advice moves nothing, even after a second manage"
start_workload shop system.slice shared 3 --homes=$((2#00010011))
huddlectl survey | tee "$work/survey"
check grep -q 'huddlectl manage shop.service' "$work/survey"
huddlectl manage shop Policy=advise
check prints 'Policy=advise' huddlectl manage shop MemoryPlacement=migrate
wait_for 90 has_state shop.service advised
holds_for 12 is_free shop.service
check has_metric 'potential_cpus\{name="shop.service"\} [0-9.]*[1-9]'
check prints '=0.1 would try[^=]*shop.service[^=]*=1000 would try no group' \
    huddlectl replay --since=-1h --sweep ConsolidateAbove=0.1,1000

say "Going live"
huddlectl manage shop Policy=auto
wait_for 300 has_state shop.service placed
wait_for 90 has_metric 'saved_cpu_seconds_total\{name="shop.service"\} [0-9.]*[1-9]'
huddlectl status

say "A typo is pushed, and shows without a reload"
configure '[Controller]' "MetricsFile=$metrics" '[Thresholds]' ConsolidateAbov=1
wait_for 60 has_metric 'huddle_config_rejected 1'
check has_state shop.service placed

say "After a restart the service is up, places nothing, and says why"
quickly systemctl restart huddled.service
check is_free shop.service
check prints 'active \(running\).*is refused.*ConsolidateAbov' systemctl status huddled.service
wait_for 30 has_metric 'huddle_config_rejected 1'
check has_metric 'huddle_saved_cpu_seconds_total [0-9.]*[1-9]'

say "The correction brings the placement back, without a trial"
corrected=$EPOCHREALTIME
configure '[Controller]' "MetricsFile=$metrics"
wait_for 120 on_one_socket shop.service
wait_for 30 has_metric 'huddle_config_rejected 0'
check prints '^$' journal_since "$corrected" HUDDLE_STATE=trial

say "Any user can look at the past hour"
model_set running 0
as_nobody huddlectl report --since=-1h >report.html
check prints "<h1[^/]*$HOSTNAME.*Placements saved.*shop.service.*huddled has stopped" cat report.html
check not grep -q 'is cut off' report.html
as_nobody huddlectl explain shop --since=-1h | tee "$work/explain"
check prints 'advised.*trial.*placed.*huddled has stopped.*placed' cat "$work/explain"

say "Forgetting the verdict frees the group"
check prints 'without a verdict' huddlectl forget shop
wait_for 10 logged "forget' has dropped its verdict"
