# shellcheck shell=bash
# A placed group gets more CPUs while it is short of them, with PSI and without.

# begin NAME ARGUMENT...: a workload in app.slice. Returns once it is placed and bound, with its CPUs in $home.
begin() {
    annotate_always app.slice
    configure '[Controller]' CPUBudget=100% # the emulated daemon is slow enough to reach the default
    start_huddled
    start_workload "$1" app.slice "${@:2}"
    wait_for 60 is_bound app.slice
    home=${cpus:?}
}

spills_bound() { has_cpus "$1" "${all_cpus:?}" && [[ ${mems:?} == "${socket:?}" ]]; }

# add_workers N: to app.service, until they are killed. Leaves their parent's PID in $extra.
add_workers() {
    find_cgroup app.service
    (echo $BASHPID >"${cgroup:?}/cgroup.procs" && exec workload private "$1" >/dev/null) &
    extra=$!
    disown
}

burst_spills_and_returns() {
    local copier
    begin app private 1
    sleep_in app.service taskset -c "$home" && copier=${sleeper:?} # as hwloc and .NET do

    add_workers 6
    wait_for 15 spills_bound app.slice
    check has_cpus "$copier" "$all_cpus"
    check status_matches app.slice spilling true
    check has_state app.slice placed
    kill "$extra"
    wait_for 30 has_cpus app.slice "$home"
    check explains app.slice 'It has spilled onto other CPUs'
    check status_number app.slice moves '== 1'

    # A crash in the middle of a burst leaves nothing behind.
    add_workers 6
    wait_for 15 spills_bound app.slice
    systemctl kill --signal=KILL huddled.service
    kill "$extra"
    systemctl stop huddled.service
    wait_for 30 is_free app.slice
    wait_for 30 no_leftovers
}

scenario burst_spills_and_returns host=nopmu kernels=6.12
test_burst_spills_and_returns() { burst_spills_and_returns; }

scenario burst_spills_without_psi host=nopsi kernels=6.1,7 long
test_burst_spills_without_psi() {
    check refuses 'No such file|not supported' cat "${cgroup_root:?}/system.slice/cpu.pressure"
    burst_spills_and_returns
}

# The group does not fill its home, so only its threads' waiting can tell.
scenario neighbours_displace_without_psi host=nopsi kernels=6.12 long
test_neighbours_displace_without_psi() {
    begin app private 2
    drop_in rival.slice weight '[Slice]' CPUWeight=1000
    start_service rival rival.slice taskset -c "$home" workload private 6
    wait_for 15 spills_bound app.slice
    holds_for 20 spills_bound app.slice
    systemctl stop rival.service
    wait_for 40 has_cpus app.slice "$home"
}

scenario wall_holds_without_psi host=nopsi kernels=6.12 long
test_wall_holds_without_psi() {
    begin app private 1
    annotate_always app.slice Spill=no
    systemctl daemon-reload
    wait_for 30 prints '"Spill": *\{[^}]*"no"' huddlectl explain --json app.slice
    add_workers 6
    wait_for 40 is_free app.slice
    check logged 'app.slice: watching.*(too small|waited for CPUs)'
    check status_number app.slice spills '== 0'
}

# With neighbours that fill its home, a throttled group shows all the pressure of one that lacks CPUs.
scenario quota_is_no_shortage host=nopmu kernels=6.12 long
test_quota_is_no_shortage() {
    local unit
    begin app private 1
    start_service batch batch.slice --property=CPUSchedulingPolicy=idle taskset -c "$home" workload private 2
    add_workers 1
    for unit in app.service app.slice; do
        systemctl set-property --runtime $unit CPUQuota=50%
        holds_for 15 has_cpus app.slice "$home"
        check status_number app.slice pressure '> 0.3'
    done
    systemctl set-property --runtime app.service CPUQuota=
    add_workers 5
    holds_for 15 has_cpus app.slice "$home"
    check has_state app.slice placed
}

scenario allowed_cpus_and_pins_outrank_spilling host=nopmu kernels=6.12 long
test_allowed_cpus_and_pins_outrank_spilling() {
    local far
    begin app private 1
    far=$((4 * (1 - socket) + 1))

    # A thread that is pinned during a burst keeps its CPU, so the unit cannot return.
    sleep_in app.service
    add_workers 6
    wait_for 15 spills_bound app.slice
    nap 2
    taskset -pc $far "$sleeper" >/dev/null
    kill "$extra"
    wait_for 30 has_mems app.slice "${all_nodes:?}"
    check has_cpus "$sleeper" $far
    kill "$sleeper"
    wait_for 90 is_bound app.slice

    # The administrator makes the placement permanent, which changes no file.
    home=$cpus
    systemctl set-property --runtime app.service "AllowedCPUs=$home"
    add_workers 6
    holds_for 15 has_cpus app.slice "$home"
}
