# shellcheck shell=bash
# shellcheck disable=SC2119,SC2120 # the arguments of start_daemon and start_bus are optional
# A host made of plain files, with a bus of its own, for the real huddled and huddlectl to run on.

PATH=${top_builddir:?}:$PATH
scratch=$(mktemp -d -t huddle-system.XXXXXX)
chmod 755 "$scratch"
root=$scratch/root
export HUDDLE_ROOT=$root DBUS_SYSTEM_BUS_ADDRESS=unix:path=$scratch/bus
unset NOTIFY_SOCKET WATCHDOG_USEC JOURNAL_STREAM
bus='' daemon=''
stopped='' # a process that the test has stopped, and that would otherwise outlive a failure

# The arguments with which busctl reaches the daemon's two interfaces.
# shellcheck disable=SC2034
object=(org.huddle.Huddle1 /org/huddle/Huddle1 org.huddle.Huddle1)
# shellcheck disable=SC2034
log_control=(org.huddle.Huddle1 /org/freedesktop/LogControl1 org.freedesktop.LogControl1)

clean_up() {
    local status=$? pid
    for pid in $(jobs -p) $stopped; do kill -KILL "$pid" 2>/dev/null || true; done
    wait 2>/dev/null
    ((status == 0)) || tail -n 40 "$scratch"/*.log >&2
    rm -rf "$scratch"
}
trap clean_up EXIT

# put PATH LINE...: below the root.
put() {
    [[ -d $root/${1%/*} ]] || mkdir -p "$root/${1%/*}"
    printf '%s\n' "${@:2}" >"$root/$1"
}

# add_cgroup PATH [CPUS]: it lists no process, so nothing can reach a real one. What is written to its cpuset is at once
# in effect.
add_cgroup() {
    local dir=sys/fs/cgroup$1
    put "$dir/cgroup.controllers" 'cpuset cpu memory'
    put "$dir/cgroup.subtree_control" 'cpuset'
    put "$dir/cgroup.events" 'populated 1' 'frozen 0'
    put "$dir/cgroup.type" domain
    put "$dir/cgroup.procs"
    put "$dir/cgroup.threads"
    put "$dir/cpu.stat" 'usage_usec 0'
    put "$dir/cpu.pressure" 'some avg10=0.00 avg60=0.00 avg300=0.00 total=0'
    put "$dir/cpuset.cpus" "${2:-0-3}"
    put "$dir/cpuset.mems" 0-1
    ln -s cpuset.cpus "$root/$dir/cpuset.cpus.effective"
    ln -s cpuset.mems "$root/$dir/cpuset.mems.effective"
}

# set_free_memory NODE KIB: overwrites the file in place with text of the same length, since a reader that found it empty
# would take the node for full.
set_free_memory() {
    printf "Node $1 %s: %8d kB\n" MemTotal 8000000 MemFree "$2" 'Inactive(file)' 0 |
        dd of="$root/sys/devices/system/node/node$1/meminfo" conv=notrunc iflag=fullblock status=none
}

# make_host CPUS-PER-SOCKET: four CPUs, and the cgroups /app and /web.
make_host() {
    local system=sys/devices/system cpu socket mask file
    rm -rf "$root"
    for cpu in 0 1 2 3; do
        socket=$((cpu / $1))
        printf -v mask %x $((((1 << $1) - 1) << (socket * $1)))
        put $system/cpu/cpu$cpu/topology/physical_package_id $socket
        put $system/cpu/cpu$cpu/topology/core_id $cpu
        for file in core_cpus thread_siblings; do put $system/cpu/cpu$cpu/topology/$file $((1 << cpu)); done
        for file in package_cpus core_siblings; do put $system/cpu/cpu$cpu/topology/$file "$mask"; done
        put $system/node/node$socket/cpumap "$mask"
        set_free_memory $socket 7000000
    done
    for file in online possible; do put $system/cpu/$file 0-3; done
    for file in online possible has_memory has_cpu; do put $system/node/$file 0-$socket; done
    put proc/cpuinfo
    for file in '' /app /web; do add_cgroup "$file"; done
    configure Mode=place
}

# configure [LINE...]: places /app and /web at once. The lines continue [Controller].
configure() {
    put etc/huddle/huddle.conf '[Thresholds]' SustainSec=0 DwellSec=0 MinBusyCPUs=0 \
        '[Group all]' Match=/app Match=/web Policy=always MemoryPlacement=none '[Controller]' IntervalSec=100ms "$@"
}

# start_bus [POLICY]: by default Huddle's own, with whoever runs the test in root's place.
start_bus() {
    sed "s/user=\"root\"/user=\"$EUID\"/" "${top_srcdir:?}/units/org.huddle.Huddle1.conf" >"$scratch/policy.conf"
    cat >"$scratch/bus.conf" <<EOF
<busconfig>
  <listen>$DBUS_SYSTEM_BUS_ADDRESS</listen>
  <policy context="default">
    <allow user="*"/>
    <allow send_destination="org.freedesktop.DBus"/>
    <allow send_type="signal"/>
    <allow send_type="method_return" send_requested_reply="true"/>
    <allow send_type="error" send_requested_reply="true"/>
    <allow receive_sender="*"/>
    ${1:-}
  </policy>
  <include>$scratch/policy.conf</include>
</busconfig>
EOF
    dbus-daemon --nofork --nosyslog --config-file="$scratch/bus.conf" 2>>"$scratch/bus.log" &
    bus=$!
    eventually test -S "$scratch/bus"
}

stop_bus() {
    kill "$bus"
    wait "$bus" || true
    rm -f "$scratch/bus"
}

start_daemon() {
    huddled "$@" 2>"$scratch/huddled.log" &
    daemon=$!
}

# The sanitizers' findings show in its exit status.
stop_daemon() {
    kill "$daemon"
    wait "$daemon" || fail "huddled exited with $?"
    stopped=''
}

start_and_place() {
    start_daemon
    eventually status_is '[.groups[].state] == ["placed", "placed"]'
    eventually is_placed /app /web
}

eventually() {
    local end=$((SECONDS + 60))
    until "$@" &>"$scratch/last.log"; do
        ((SECONDS < end)) || fail "never came true: $*"
        sleep 0.1
    done
}

# expect STATUS PATTERN COMMAND...: its output, diagnostics included, matches the extended regular expression.
expect() {
    local output status=0
    output=$("${@:3}" 2>&1) || status=$?
    [[ $status == "$1" && $output =~ $2 ]] || fail "${*:3}: expected $1 and /$2/, but got $status and: $output"
}

logged() { grep -qE "$1" "$scratch/huddled.log"; }

status_is() { huddlectl status --json | jq --exit-status "$1" >/dev/null; }

is_free() {
    local cgroup
    for cgroup; do [[ $(<"$root/sys/fs/cgroup$cgroup/cpuset.cpus") == 0-3 ]] || return 1; done
}

is_placed() {
    local cgroup
    for cgroup; do [[ $(<"$root/sys/fs/cgroup$cgroup/cpuset.cpus") == @(0-1|2-3) ]] || return 1; done
}

# Every name and content below the root.
fingerprint() { (cd "$root" && find . | sort && find . -type f -exec cksum {} + | sort); }

# run_tests [NAME]: runs every test_* function, or only the named one, each on a new host.
run_tests() {
    local names name
    names=${1:-$(compgen -A function test_)}
    start_bus
    for name in $names; do
        echo "== $name"
        make_host 2
        "$name"
    done
}
