# shellcheck shell=bash
# Benchmark: what counting costs the programs that are counted. See docs/performance.md. All figures are emulated.
# shellcheck source=tests/bench/figures.sh
. /job/figures.sh

parent=/sys/fs/cgroup/cost.service

# manage SHARED-COUNTERS KEY=VALUE...: starts the daemon on the cgroups below $parent.
manage() {
    configure '[Controller]' "SharedCounters=$1" CPUBudget=100% '[Group cost]' 'Match=/cost.service/*' Policy=auto "${@:2}"
    quickly systemctl reset-failed
    start_huddled
}

unmanage() { quickly systemctl stop huddled.service; }

daemon_proc() { echo "/proc/$(systemctl show --property=MainPID --value huddled.service)"; }

# all_counted GROUPS
all_counted() { huddlectl status --json | prints "^$1\$" grep -c '"counters_problem": *null' && counts_by '[a-z-]+'; }

# MinBusyCPUs=0 has sleeping groups counted like busy ones.
descriptors() {
    local n=0 groups shared sleepers=()
    model_set running 0
    for groups in 2 200; do
        for (( ; n < groups; n++)); do
            mkdir -p $parent/$n
            nap 3600 &
            sleepers+=($!)
            echo $! >$parent/$n/cgroup.procs
        done
        for shared in yes no; do
            manage $shared MinBusyCPUs=0 SustainSec=1h
            wait_for 120 all_counted $groups >/dev/null
            figure "Counter descriptors, $groups groups, SharedCounters=$shared" \
                "$(find "$(daemon_proc)/fd" -lname '*perf_event*' | wc -l)"
            [[ $shared == no ]] || figure "BPF maps and programs, $groups groups, kB" \
                "$(cat "$(daemon_proc)"/fdinfo/* | awk '$1 == "memlock:" { sum += $2 } END { print sum / 1024 }')"
            unmanage
        done
    done
    kill "${sleepers[@]}"
    wait
    rmdir $parent/*/
}

# trip SECONDS: prints the instructions per round trip over that time.
trip() {
    local answer
    kill -USR1 "$pingpong"
    read -r -u "$answers" answer
    nap "$1"
    kill -USR1 "$pingpong"
    read -r -u "$answers" answer
    echo "$answer"
}

# Twenty seconds hold two of a settled group's turns.
ping_pong() {
    local round pingpong answers bare own shared settled
    local -a bares=() owns=() shareds=() settleds=() shared_shares=() settled_shares=()
    mkdir $parent/{ping,pong}
    exec {answers}< <(exec pingpong $parent/{ping,pong}/cgroup.procs)
    pingpong=$!
    nap 2
    for round in 1 2 3; do
        bare=$(trip 4)
        manage no
        wait_for 60 all_counted 2 >/dev/null
        own=$(($(trip 4) - bare))
        unmanage
        manage yes
        wait_for 60 all_counted 2 >/dev/null
        shared=$(($(trip 4) - bare))
        nap 24
        wait_for 120 status_matches /cost.service/ping settled true >/dev/null
        settled=$(($(trip 20) - bare))
        unmanage

        bares+=("$bare") owns+=("$own") shareds+=("$shared") settleds+=("$settled")
        shared_shares+=($((1000 * shared / own))e-1) settled_shares+=($((1000 * settled / own))e-1)
    done
    echo 1 >$parent/cgroup.kill
    figure 'Ping-pong, instructions per round trip, unmanaged' "${bares[@]}"
    figure '  added by per-cgroup events' "${owns[@]}"
    figure '  added by shared counters' "${shareds[@]}"
    figure '    as % of per-cgroup events' "${shared_shares[@]}"
    figure '  added by shared counters once the groups have settled' "${settleds[@]}"
    figure '    as % of per-cgroup events' "${settled_shares[@]}"
}

# Each managed period has a new daemon, so the group is counted all the time. A second unmanaged one shows the noise.
bystander() {
    local round before managed after ratios=() noise=()
    annotate app.slice Policy=auto
    start_workload app app.slice private 3
    before=$(throughput app 5)
    for ((round = 0; round < 8; round++)); do
        manage yes
        nap 2
        managed=$(throughput app 5)
        unmanage
        nap 1
        after=$(throughput app 5)
        ratios+=($((2000 * managed / (before + after)))e-1) noise+=($((1000 * after / before))e-1)
        before=$after
    done
    figure 'Work that shares nothing: managed, as % of unmanaged' "${ratios[@]}"
    figure '  unmanaged, as % of the unmanaged period before' "${noise[@]}"
}

describe_machine
start_service cost -.slice --property=Delegate=yes sleep infinity
descriptors
ping_pong
bystander
