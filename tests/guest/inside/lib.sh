# shellcheck shell=bash
# What scenarios are written with. Starting a process takes the emulated host up to a second and disturbs the workers,
# so everything meant for polling uses shell builtins alone, unless it says otherwise.
#
# A GROUP is a unit name (app.slice, web.service) or a path below the cgroup root (/batch/one).

began=$EPOCHREALTIME
work=/run/work
model=/sys/module/emupmu/parameters
read -r all_cpus </sys/devices/system/cpu/online
read -r all_nodes </sys/devices/system/node/online
[[ -p /run/never ]] || mkfifo /run/never
exec {never}<>/run/never

# The declarations in scenario files are for the launcher.
scenario() { :; }

strict_mode() {
    set -Eeuo pipefail
    shopt -s nullglob
    trap 'echo "FAILED: ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
}

## Checking and waiting

say() { printf '[%3d s] %s\n' "$SECONDS" "$*"; }

fail() {
    say "FAILED: $*" >&2
    exit 1
}

nap() { read -rt "$1" -u "$never" || true; }

not() { ! "$@"; }

# check COMMAND...: it must succeed now. A condition may leave what it saw in $seen, for the message.
check() {
    seen=
    "$@" || fail "$*${seen:+ (saw $seen)}"
    say "ok: $*"
}

# wait_for SECONDS COMMAND...: it must succeed within that time.
wait_for() {
    local limit=$1 end=$((SECONDS + $1))
    shift
    seen=
    until "$@"; do
        ((SECONDS <= end)) || fail "not within $limit s: $*${seen:+ (saw $seen)}"
        nap 0.5
    done
    say "ok: $*"
}

# holds_for SECONDS COMMAND...: it must succeed all that time.
holds_for() {
    local limit=$1 end=$((SECONDS + $1))
    shift
    seen=
    while "$@" || fail "did not hold for $limit s: $*${seen:+ (saw $seen)}"; ((SECONDS <= end)); do nap 0.5; done
    say "held for $limit s: $*"
}

# is_file FILE TEXT: its first line is TEXT.
is_file() { [[ -e $1 ]] && read -r seen <"$1" && [[ $seen == "$2" ]]; }

# is_true EXPRESSION: arithmetic with fractions, by awk.
is_true() { awk "BEGIN { exit !($1) }"; }

# prints PATTERN COMMAND...: its output or its diagnostics match the extended regular expression.
prints() {
    seen=$("${@:2}" 2>&1) || true
    [[ $seen =~ $1 ]]
}

## Setting up

model_set() { [[ ! -d $model ]] || echo "$2" >"$model/$1"; }

# set_ticks N: how hard a modelled stall bites. Scenarios start at 10; at 0 sharing is counted but costs nothing.
set_ticks() { model_set ticks "$1"; }

# quickly COMMAND...: with the model at rest, which is three times as fast, but hides all sharing meanwhile.
quickly() {
    local status=0
    model_set running 0
    "$@" || status=$?
    model_set running 1
    return "$status"
}

# drop_in UNIT NAME LINE...: a unit that is already loaded sees it after systemctl daemon-reload.
drop_in() {
    [[ -d /etc/systemd/system/$1.d ]] || mkdir "/etc/systemd/system/$1.d"
    printf '%s\n' "${@:3}" >"/etc/systemd/system/$1.d/$2.conf"
}

# annotate UNIT KEY=VALUE...: replaces the unit's [X-Huddle] section.
annotate() { drop_in "$1" huddle '[X-Huddle]' "${@:2}"; }

# configure LINE...: replaces the scenario's drop-in of huddle.conf.
configure() {
    [[ -d /etc/huddle/huddle.conf.d ]] || mkdir -p /etc/huddle/huddle.conf.d
    printf '%s\n' "$@" >/etc/huddle/huddle.conf.d/scenario.conf
}

# define_service UNIT [LINE...]: a service that sleeps. With Type=exec, its settings hold by the time it has started.
define_service() {
    printf '%s\n' '[Service]' Type=exec 'ExecStart=sleep infinity' "${@:2}" >"/etc/systemd/system/$1"
}

# place_always GLOB...: configures Huddle to place these cgroups at once, and to look five times a second.
place_always() {
    configure '[Controller]' IntervalSec=200ms CPUBudget=100% MaxTrials=32 \
        '[Group scenario]' "${@/#/Match=}" Policy=always
}

start_huddled() { quickly systemctl start huddled.service; }

# start_service NAME SLICE [SYSTEMD-RUN OPTION...] COMMAND...: NAME.service, which prints to $work/NAME.out.
start_service() {
    systemd-run --quiet --collect --unit="$1" --slice="$2" --service-type=exec \
        --property="StandardOutput=truncate:$work/$1.out" --property=StandardError=journal "${@:3}"
}

# start_workload NAME SLICE ARGUMENT...: see workload.c. Returns once it has reported its first second.
start_workload() {
    start_service "$1" "$2" workload "${@:3}"
    wait_for 60 test -s "$work/$1.out" >/dev/null
}

sysbench_command=(sysbench memory --threads=3 --time=0 --report-interval=1 --memory-scope=global --memory-oper=write
    --memory-total-size=0 --memory-block-size=32K run)

# start_sysbench NAME SLICE
start_sysbench() { start_service "$1" "$2" "${sysbench_command[@]}"; }

# signal NAME SIGNAL: to all processes of NAME.service.
signal() {
    local pids
    find_cgroup "$1.service"
    mapfile -t pids <"$cgroup/cgroup.procs"
    kill "-$2" "${pids[@]}"
}

## Where a group is

# find_cgroup GROUP: sets $cgroup to its directory.
find_cgroup() {
    [[ $1 == /* ]] && cgroup=/sys/fs/cgroup$1 && [[ -d $cgroup ]] && return
    for cgroup in /sys/fs/cgroup/{,*/,*/*/,*/*/*/}"$1"; do [[ -d $cgroup ]] && return; done
    fail "there is no cgroup for $1"
}

# read_cpuset GROUP: sets $cpus and $mems to the effective sets, which are an ancestor's where cpuset is not enabled.
read_cpuset() {
    find_cgroup "$1"
    local dir=$cgroup
    until [[ $dir == /sys/fs/cgroup ]] ||
        { read -r cpus <"$dir/cpuset.cpus.effective" && read -r mems <"$dir/cpuset.mems.effective"; } 2>/dev/null; do
        dir=${dir%/*}
    done
    if [[ $dir == /sys/fs/cgroup ]]; then
        read -r cpus </sys/devices/system/cpu/online
        mems=$all_nodes
    fi
    seen="CPUs $cpus, nodes $mems"
}

has_cpus() { read_cpuset "$1" && [[ $cpus == "$2" ]]; }

has_mems() { read_cpuset "$1" && [[ $mems == "$2" ]]; }

# is_free GROUP...: each has all CPUs and all nodes.
is_free() {
    local group
    for group; do has_cpus "$group" "$all_cpus" && [[ $mems == "$all_nodes" ]] || return 1; done
}

# on_one_socket GROUP: it has exactly the CPUs of one socket, whose number, also that of its node, is left in $socket.
on_one_socket() {
    local list
    read_cpuset "$1"
    for socket in 0 1; do
        read -r list <"/sys/devices/system/node/node$socket/cpulist"
        [[ $cpus == "$list" ]] && return
    done
    return 1
}

# on_one_l3 GROUP: it has exactly the CPUs of one L3 cache.
on_one_l3() {
    local list
    read_cpuset "$1"
    read -r list <"/sys/devices/system/cpu/cpu${cpus%%[-,]*}/cache/index3/shared_cpu_list"
    [[ $cpus == "$list" ]]
}

# is_bound GROUP: on one socket and bound to its node, which is the last step of a placement.
is_bound() { on_one_socket "$1" && [[ $mems == "$socket" ]]; }

# pages_on GROUP NODE [PERCENT]: at least that much (95) of its anonymous memory is there. Starts two processes.
pages_on() {
    local pids share
    find_cgroup "$1"
    mapfile -t pids < <(cat "$cgroup"/{,*/,*/*/}cgroup.procs)
    pids=("${pids[@]/#//proc/}")
    share=$(awk -v node="N$2" '!/file=/ || /file=\/dev\/zero/ {
            for (i = 3; i <= NF; i++)
                if (split($i, field, "=") == 2 && field[1] ~ /^N[0-9]+$/) { all += field[2]; on[field[1]] += field[2] }
        } END { print int(100 * on[node] / all) }' "${pids[@]/%//numa_maps}")
    seen="$share% on node $2"
    ((share >= ${3:-95}))
}

# no_leftovers: no drop-in that sets a cpuset at run time exists, on any unit.
no_leftovers() {
    local files=(/run/systemd/{system.control,transient}/*.d/*Allowed*)
    seen=${files[*]}
    ((${#files[@]} == 0))
}

# all COMMAND GROUP...: COMMAND GROUP succeeds for each.
all() {
    local group
    for group in "${@:2}"; do "$1" "$group" || { seen="$group: ${seen:-}" && return 1; }; done
}

# settings_of UNIT...: prints all that an exact undo must bring back: effective sets, properties and drop-ins.
settings_of() {
    local unit
    for unit; do read_cpuset "$unit" && echo "$unit: $seen"; done
    systemctl show --property=Id,AllowedCPUs,AllowedMemoryNodes "$@"
    { grep -rs '' /{etc,run}/systemd/system.control /run/systemd/transient/*.d || true; } | sort
}

note_settings() { noted=$(settings_of "$@"); }

# settings_are_back UNIT...: as they were at note_settings.
settings_are_back() { seen=$(diff <(echo "$noted") <(settings_of "$@")); }

## What Huddle says. These start processes, so wait for the cpuset first where that is possible.
## jq is there too, but takes seconds to start under the model.

# status_field NAME KEY: prints a field of the group of that name or cgroup, and nothing if it is not listed.
status_field() { huddlectl status --json | group_field "$@"; }

group_field() { name=$1 key=$2 awk -f /opt/guest/inside/group-field.awk; }

# status_matches NAME KEY PATTERN: the field matches the extended regular expression.
status_matches() {
    seen=$(status_field "$1" "$2") && [[ $seen =~ $3 ]] && return
    nap 1 # to poll gently
    return 1
}

# has_state NAME STATE: STATE may be several, as in 'trial|placed'.
has_state() { status_matches "$1" state "^($2)\$"; }

# is_skipped NAME PATTERN: with a reason that matches the extended regular expression.
is_skipped() { status_matches "$1" reason "$2" && has_state "$1" skipped; }

# status_number NAME KEY COMPARISON: the field is a number for which a comparison such as '> 0.25' holds.
status_number() { status_matches "$1" "$2" '^-?[0-9]' && is_true "$seen $3"; }

# counts_by METHOD: shared or per-cgroup.
counts_by() { prints "\"method\": *\"$1\"" huddlectl status --json; }

# logged PATTERN: what huddled has logged since this scenario began matches the extended regular expression.
logged() {
    [[ $(journalctl --quiet --output=cat --since="@$began" --identifier=huddled) =~ $1 ]]
}

## Measuring

# throughput NAME SECONDS: prints the mean of the next reports of a workload (operations) or of sysbench (MiB) a second.
throughput() {
    local before
    mapfile -t before <"$work/$1.out"
    nap "$2"
    awk -v skip="${#before[@]}" 'NR > skip { sum += /MiB/ ? $(NF - 1) : $1; n++ } END { printf "%.0f\n", sum / n }' \
        "$work/$1.out"
}

# perf_counts GROUP EVENT COMMAND...: prints the instructions and the events that perf counts meanwhile.
perf_counts() {
    find_cgroup "$1"
    local name=${cgroup#/sys/fs/cgroup/}
    perf stat --all-cpus --field-separator=';' --event="{instructions,$2}" --cgroup="$name,$name" "${@:3}" 2>&1 |
        awk -F';' '$1 ~ /^[0-9]+$/ { count[n++] = $1 } END { if (n != 2) exit 1; print count[0], count[1] }'
}

# perf_pki GROUP SECONDS EVENT: the same as events per 1,000 instructions.
perf_pki() { perf_counts "$1" "$3" sleep "$2" | awk '{ print 1000 * $2 / $1 }'; }
