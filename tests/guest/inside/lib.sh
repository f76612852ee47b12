# shellcheck shell=bash
# What scenarios are written with. Starting a process takes the emulated host up to a second and disturbs the workers,
# so everything meant for polling uses shell builtins alone, unless it says otherwise.
#
# A GROUP is a unit name (app.slice, web.service) or a path below the cgroup root (/batch/one).
#
# A condition returns 0 if it is true, 1 if it is false, and anything else if it could not find out. So a broken probe
# satisfies neither `check CONDITION` nor `check not CONDITION`.

shopt -s globstar nullglob
began=$EPOCHREALTIME
work=/run/work
cgroup_root=/sys/fs/cgroup
model=/sys/module/emupmu/parameters
always=(Policy=always SustainSec=500ms)
read -r all_cpus </sys/devices/system/cpu/online
read -r all_nodes </sys/devices/system/node/online
[[ -p /run/never ]] || mkfifo /run/never
exec {never}<>/run/never

# The declarations in scenario files are for the launcher.
scenario() { :; }

# use NAME: loads a further library from this directory.
# shellcheck disable=SC1090
use() { . "/opt/guest/inside/$1.sh"; }

strict_mode() {
    set -Eeuo pipefail
    trap 'echo "FAILED: ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
}

## Checking and waiting

say() {
    local text=$*
    printf '[%3d s] %s\n' "$SECONDS" "${text//[^[:print:]$'\n']/?}"
}

fail() {
    say "FAILED: $*" >&2
    exit 1
}

nap() { read -rt "$1" -u "$never" || true; }

# not CONDITION...: it is false. For a program that must fail, use `refuses`, since it may fail for another reason.
not() {
    local status=0
    "$@" || status=$?
    ((status > 1)) || return $((!status))
    seen="no answer, but status $status${seen:+: $seen}"
    return 2
}

# all CONDITION GROUP...: CONDITION GROUP is true for each.
all() {
    local group status
    for group in "${@:2}"; do
        "$1" "$group" && continue
        status=$? seen="$group: ${seen:-}"
        return "$status"
    done
}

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
is_file() {
    [[ -e $1 ]] && read -r seen <"$1" || return 2
    [[ $seen == "$2" ]]
}

# are_none FILE...: a glob has matched nothing.
are_none() { seen=$* && (($# == 0)); }

# kernel_is VERSION: such as 6.1.
kernel_is() { [[ $(</proc/sys/kernel/osrelease) == "$1".* ]]; }

# is_true EXPRESSION: arithmetic with fractions, by awk.
is_true() { awk "BEGIN { exit !($1) }"; }

# prints PATTERN COMMAND...: its output or its diagnostics match the extended regular expression. A command that fails
# without saying so is a broken probe.
prints() {
    local status=0
    seen=$("${@:2}" 2>&1) || status=$?
    [[ $seen =~ $1 ]] || return $((status == 0 ? 1 : 2))
}

# exits_with STATUS COMMAND...
exits_with() {
    local status=0
    seen=$("${@:2}" 2>&1) || status=$?
    seen="status $status: $seen"
    ((status == $1))
}

# refuses PATTERN COMMAND...: it exits with 1, and what it says matches the extended regular expression.
refuses() { exits_with 1 "${@:2}" && [[ $seen =~ $1 ]]; }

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

# annotate_always UNIT [KEY=VALUE...]: has the unit placed soon after it starts, without counters or a trial.
annotate_always() { annotate "$1" "${always[@]}" "${@:2}"; }

# configure LINE...: replaces the scenario's drop-in of huddle.conf.
configure() {
    [[ -d /etc/huddle/huddle.conf.d ]] || mkdir -p /etc/huddle/huddle.conf.d
    printf '%s\n' "$@" >/etc/huddle/huddle.conf.d/scenario.conf
}

# define_service UNIT [LINE...]: a service that sleeps. With Type=exec, its settings hold by the time it has started.
define_service() {
    printf '%s\n' '[Service]' Type=exec 'ExecStart=sleep infinity' "${@:2}" >"/etc/systemd/system/$1"
}

# place_always GLOB...: configures Huddle to place these cgroups soon after they start, and to look five times a second.
place_always() {
    configure '[Controller]' IntervalSec=200ms CPUBudget=100% MaxTrials=32 \
        '[Group scenario]' "${@/#/Match=}" "${always[@]}"
}

start_huddled() { quickly systemctl start huddled.service; }

main_pid() { systemctl show --value --property=MainPID "$1"; }

daemon_pid() { main_pid huddled.service; }

as_nobody() { setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"; }

# reserve_huge_pages NODE COUNT: of 2 MB each.
reserve_huge_pages() {
    local file=/sys/devices/system/node/node$1/hugepages/hugepages-2048kB/nr_hugepages
    echo "$2" >"$file"
    check is_file "$file" "$2"
}

# keep_cpuset_on SLICE: starts a bystander there, so that an undo cannot lean on systemd switching the controller off.
keep_cpuset_on() { start_service "cpuset_in_${1%.slice}" "$1" "--property=AllowedCPUs=$all_cpus" sleep infinity; }

# start_service NAME SLICE [SYSTEMD-RUN OPTION...] COMMAND...: NAME.service, which prints to $work/NAME.out.
start_service() {
    systemd-run --quiet --collect --unit="$1" --slice="$2" --service-type=exec \
        --property="StandardOutput=truncate:$work/$1.out" --property=StandardError=journal "${@:3}"
}

# start_stand_in NAME SLICE: a service whose count in $work/progress rises three times as fast while it is confined.
start_stand_in() {
    cat >"$work/stand-in" <<'SERVICE'
. /opt/guest/inside/lib.sh
while nap 0.1; do
    if is_free $$; then total=$((total + 100)); else total=$((total + 300)); fi
    printf '%20d\n' $total 1<>"$work/progress"
done
SERVICE
    start_service "$1" "$2" bash "$work/stand-in"
}

# start_workload NAME SLICE ARGUMENT...: see workload.c. Returns once it has reported its first second.
start_workload() {
    start_service "$1" "$2" workload "${@:3}"
    wait_for 60 test -s "$work/$1.out" >/dev/null
}

# start_holder NAME ARGUMENT...: a nearly idle workload in NAME.slice.
start_holder() { start_workload "$1" "$1.slice" private 1 --rate=1000 "${@:2}"; }

# run_in GROUP COMMAND...: as one more process of that cgroup.
run_in() {
    find_cgroup "$1"
    (echo $BASHPID >"$cgroup/cgroup.procs" && exec "${@:2}")
}

# sleep_in GROUP [WRAPPER...]: adds a sleeping process, and leaves its PID in $sleeper. A path is made if need be.
sleep_in() {
    [[ $1 != /* ]] || mkdir -p "$cgroup_root$1"
    find_cgroup "$1"
    (echo $BASHPID >"$cgroup/cgroup.procs" && exec "${@:2}" sleep infinity) &
    sleeper=$!
    disown
    wait_for 30 is_file "/proc/$sleeper/comm" sleep >/dev/null
}

# vacate GROUP: moves its processes to a child named main, so that it can give controllers to its children.
vacate() {
    local pid pids
    find_cgroup "$1"
    mkdir "$cgroup/main"
    mapfile -t pids <"$cgroup/cgroup.procs"
    for pid in "${pids[@]}"; do echo "$pid" >"$cgroup/main/cgroup.procs"; done
}

sysbench_command=(sysbench memory --threads=3 --time=0 --report-interval=1 --memory-scope=global --memory-oper=write
    --memory-total-size=0 --memory-block-size=32K run)

# start_sysbench NAME SLICE
start_sysbench() { start_service "$1" "$2" "${sysbench_command[@]}"; }

# Listens on 127.0.0.1:9187.
start_postgres_exporter() {
    start_service exporter system.slice --uid=postgres '--setenv=DATA_SOURCE_NAME=host=/run/postgresql user=postgres' \
        prometheus-postgres-exporter --web.listen-address=127.0.0.1:9187 --disable-settings-metrics
}

# signal NAME SIGNAL: to all processes of NAME.service.
signal() {
    local pids
    find_cgroup "$1.service"
    mapfile -t pids <"$cgroup/cgroup.procs"
    kill "-$2" "${pids[@]}"
}

## Where a group is. These go by what its threads see, and not by which cgroup has the cpuset. They also take a PID.

# find_cgroup GROUP: sets $cgroup to its directory.
find_cgroup() {
    [[ $1 == /* ]] && cgroup=$cgroup_root$1 && [[ -d $cgroup ]] && return
    for cgroup in "$cgroup_root"/{,*/,*/*/,*/*/*/}"$1"; do [[ -d $cgroup ]] && return; done
    fail "there is no cgroup for $1"
}

# read_allowed GROUP: sets $cpus and $mems to the lists that its threads may use. Where the threads differ, these hold
# each distinct list, with spaces between them.
read_allowed() {
    local file tid tids=() text pattern='Cpus_allowed_list:.([0-9,-]+).*Mems_allowed_list:.([0-9,-]+)'
    if [[ $1 =~ ^[0-9]+$ ]]; then
        tids=("$1")
    else
        find_cgroup "$1"
        for file in "$cgroup"/**/cgroup.threads; do
            { mapfile -t -O ${#tids[@]} tids <"$file"; } 2>/dev/null || continue # the cgroup has just gone
        done
    fi

    cpus='' mems=''
    for tid in "${tids[@]}"; do
        { mapfile -d '' text <"/proc/$tid/status"; } 2>/dev/null || continue # the thread has just ended
        [[ ${text[*]} =~ $pattern ]] || continue
        [[ " $cpus " == *" ${BASH_REMATCH[1]} "* ]] || cpus+=${cpus:+ }${BASH_REMATCH[1]}
        [[ " $mems " == *" ${BASH_REMATCH[2]} "* ]] || mems+=${mems:+ }${BASH_REMATCH[2]}
    done
    seen="CPUs $cpus, nodes $mems"
    [[ $cpus ]] || { seen='no process' && return 2; }
}

has_cpus() { read_allowed "$1" && [[ $cpus == "$2" ]]; }

has_mems() { read_allowed "$1" && [[ $mems == "$2" ]]; }

# cpus_match GROUP PATTERN: the extended regular expression matches its whole list of CPUs.
cpus_match() { read_allowed "$1" && [[ $cpus =~ ^($2)$ ]]; }

has_everything() { has_cpus "$1" "$all_cpus" && [[ $mems == "$all_nodes" ]]; }

# is_free GROUP...: each has all CPUs and all nodes.
is_free() { all has_everything "$@"; }

# on_one_socket GROUP: it has exactly the CPUs of one socket, whose number, also that of its node, is left in $socket.
on_one_socket() {
    local list
    read_allowed "$1" || return 2
    for socket in 0 1; do
        read -r list <"/sys/devices/system/node/node$socket/cpulist" || return 2
        [[ $cpus == "$list" ]] && return
    done
    return 1
}

# within_one_socket GROUP: like on_one_socket, but some of its threads may have only a part of the socket.
within_one_socket() {
    local list pattern
    read_allowed "$1" || return 2
    for socket in 0 1; do
        read -r list <"/sys/devices/system/node/node$socket/cpulist" || return 2
        pattern="^([$list]([-, ]|\$))+\$" # on hosts with at most ten CPUs
        [[ $cpus =~ $pattern ]] && return
    done
    return 1
}

# on_one_l3 GROUP: it has exactly the CPUs of one L3 cache.
on_one_l3() {
    local list
    read_allowed "$1" && read -r list <"/sys/devices/system/cpu/cpu${cpus%%[-, ]*}/cache/index3/shared_cpu_list" ||
        return 2
    [[ $cpus == "$list" ]]
}

# is_bound GROUP: on one socket and bound to its node, which is the last step of a placement.
is_bound() { on_one_socket "$1" && [[ $mems == "$socket" ]]; }

# is_placed_unbound GROUP: on one socket, and free to take memory from any node.
is_placed_unbound() { on_one_socket "$1" && [[ $mems == "$all_nodes" ]]; }

# pages_on GROUP NODE [PERCENT]: at least that much (95) of its anonymous memory is there. Starts two processes.
pages_on() {
    local pids share
    find_cgroup "$1"
    mapfile -t pids < <(cat "$cgroup"/**/cgroup.procs)
    pids=("${pids[@]/#//proc/}")
    share=$(awk -v node="N$2" '!/file=/ || /file=\/dev\/zero/ {
            for (i = 3; i <= NF; i++)
                if (split($i, field, "=") == 2 && field[1] ~ /^N[0-9]+$/) { all += field[2]; on[field[1]] += field[2] }
        } END { if (!all) exit 2; print int(100 * on[node] / all) }' "${pids[@]/%//numa_maps}" </dev/null) || return 2
    seen="$share% on node $2"
    ((share >= ${3:-95}))
}

# stat_of FILE KEY: sets $value from a file of lines with a key and a number, such as memory.stat.
stat_of() {
    local lines line
    mapfile -t lines <"$1"
    for line in "${lines[@]}"; do [[ $line == "$2 "* ]] && value=${line#* } && return; done
    fail "$1 has no $2"
}

# grows_unharmed NAME MB: tells that workload to grow, and waits until it holds that much. The kernel must kill nobody
# on the host meanwhile.
grows_unharmed() {
    local kills
    stat_of /proc/vmstat oom_kill
    kills=$value
    signal "$1" USR2
    wait_for 240 has_grown "$1.service" "$2" "$kills"
}

has_grown() {
    stat_of /proc/vmstat oom_kill
    ((value == $3)) || fail "an OOM kill: $(dmesg | grep oom-kill:)"
    find_cgroup "$1"
    stat_of "$cgroup/memory.stat" anon
    seen="$((value >> 20)) MB"
    ((value >> 20 >= $2 - 4)) # the kernel updates its statistics in batches
}

## What Huddle leaves on the host

no_anchors() { are_none {"$cgroup_root"/**,/run/systemd/transient}/*huddled_cpuset.slice; }

no_records() { are_none /run/huddle/undo-*; }

# no_drop_ins: no unit has a drop-in that sets a cpuset at run time, not even one of the administrator's.
no_drop_ins() { are_none /run/systemd/{system.control,transient}/*.d/*Allowed*; }

no_leftovers() { no_anchors && no_records && no_drop_ins; }

# settings_of UNIT...: prints all that an exact undo must bring back: what threads see, properties and drop-ins.
settings_of() {
    local unit files=(/{etc,run}/systemd/system.control/*.d/* /run/systemd/transient/*.d/*)
    for unit; do read_allowed "$unit" && echo "$unit: $seen" || return 2; done
    systemctl show --property=Id,AllowedCPUs,AllowedMemoryNodes "$@" || return 2
    ((${#files[@]} == 0)) || grep -H '' "${files[@]}"
}

note_settings() { noted=$(settings_of "$@"); }

# settings_are_back UNIT...: as they were at note_settings.
settings_are_back() {
    local now
    now=$(settings_of "$@") || return 2
    seen=$(diff <(echo "$noted") <(echo "$now"))
}

## What Huddle says. These start processes, so wait for the cpuset first where that is possible.
## jq is there too, but takes seconds to start under the model.

# status_field NAME KEY: prints a field of the group of that name or cgroup, and nothing if it is not listed.
status_field() { huddlectl status --json | group_field "$@"; }

group_field() { name=$1 key=$2 awk -f /opt/guest/inside/group-field.awk; }

# status_matches NAME KEY PATTERN: the field matches the extended regular expression.
status_matches() {
    local status=1
    seen=$(status_field "$1" "$2") || status=2
    ((status == 1)) && [[ $seen =~ $3 ]] && return
    nap 1 # to poll gently
    return "$status"
}

# has_state NAME STATE: STATE may be several, as in 'trial|placed'.
has_state() { status_matches "$1" state "^($2)\$"; }

# is_skipped NAME PATTERN: with a reason that matches the extended regular expression.
is_skipped() { status_matches "$1" reason "$2" && has_state "$1" skipped; }

# status_number NAME KEY COMPARISON: the field is a number for which a comparison such as '> 0.25' holds.
status_number() { status_matches "$1" "$2" '^-?[0-9]' && is_true "$seen $3"; }

# explains NAME PATTERN: huddlectl explain says so, on lines wide enough not to be wrapped.
explains() { COLUMNS=1000 prints "$2" huddlectl explain "$1"; }

# counts_by METHOD: shared or per-cgroup.
counts_by() { prints "\"method\": *\"$1\"" huddlectl status --json; }

# journal [OPTION...]: prints the messages since this scenario began.
journal() { journalctl --quiet --all --output=cat --since="@$began" "$@"; }

# logged PATTERN [IDENTIFIER]: what huddled, or that program, has logged in this scenario matches the extended regular
# expression. An empty journal proves nothing.
logged() {
    local text
    text=$(journal --identifier="${2:-huddled}") && [[ $text ]] || return 2
    [[ $text =~ $1 ]] && seen=${BASH_REMATCH[0]}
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
    local name=${cgroup#"$cgroup_root"/}
    perf stat --all-cpus --field-separator=';' --event="{instructions,$2}" --cgroup="$name,$name" "${@:3}" 2>&1 |
        awk -F';' '$1 ~ /^[0-9]+$/ { count[n++] = $1 } END { if (n != 2) exit 1; print count[0], count[1] }'
}

# perf_pki GROUP SECONDS EVENT: the same as events per 1,000 instructions.
perf_pki() { perf_counts "$1" "$3" sleep "$2" | awk '{ print 1000 * $2 / $1 }'; }
