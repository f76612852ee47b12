# shellcheck shell=bash
# Whatever ends the daemon, what it did is undone. Where it runs outside its unit, no ExecStopPost= tidies up after it.

units=(t-{plain,runtime,transient}.service app.slice)

# The administrator's AllowedCPUs= keep the controller on, so that an undo cannot lean on its going.
start_groups() {
    define_service t-plain.service
    define_service t-runtime.service
    define_service member.service Slice=app.slice
    systemctl start t-plain.service t-runtime.service member.service
    start_service t-transient system.slice sleep infinity
    systemctl set-property --runtime t-runtime.service AllowedCPUs=0-7 AllowedMemoryNodes=0-1
    place_always '/*/t-*.service' /app.slice
    note_settings "${units[@]}"
}

run_daemon() {
    huddled &
    daemon=$!
}

kill_daemon() {
    kill -KILL "$daemon" 2>/dev/null || true
    wait "$daemon" 2>/dev/null || true
}

stop_daemon() { kill "$daemon" && wait "$daemon"; }

all_is_undone() {
    no_records && no_anchors && seen=$(find /run/huddle -type f ! -name .lock) && [[ ! $seen ]] &&
        settings_are_back "${units[@]}"
}

scenario watchdog_kill_is_undone host=nopmu kernels=6.1
test_watchdog_kill_is_undone() {
    start_service app system.slice sleep infinity
    keep_cpuset_on system.slice
    place_always /system.slice/app.service
    drop_in huddled.service once '[Service]' Restart=no WatchdogSec=10s
    start_huddled
    wait_for 90 is_bound app.service

    systemctl kill --kill-whom=main --signal=STOP huddled.service
    check on_one_socket app.service
    wait_for 90 no_leftovers
    check is_free app.service
    check prints Result=watchdog systemctl show --property=Result huddled.service
}

scenario kill_is_undone host=nopmu kernels=6.1 limit=400
test_kill_is_undone() {
    start_groups
    say "by ExecStopPost="
    drop_in huddled.service once '[Service]' Restart=no
    start_huddled
    wait_for 90 all is_bound "${units[@]}"
    check refuses 'another huddled' huddlectl restore
    check refuses 'another huddled' timeout 20 huddled
    check all is_bound "${units[@]}"
    systemctl kill --kill-whom=main --signal=KILL huddled.service
    wait_for 90 all_is_undone

    say "by hand, though a unit has restarted meanwhile"
    run_daemon
    wait_for 90 all is_bound "${units[@]}"
    kill_daemon
    systemctl restart t-plain.service
    check is_free t-plain.service
    check on_one_socket app.slice
    huddlectl restore
    check all_is_undone

    say "by the next start, which no longer wants them placed"
    run_daemon
    wait_for 90 all is_bound "${units[@]}"
    kill_daemon
    systemctl restart t-runtime.service
    configure
    run_daemon
    wait_for 90 all_is_undone
    stop_daemon
}

# The cgroup of a unit that leaves a process behind outlives a restart, and so would its cpuset.
scenario stopping_unit_is_released host=nopmu kernels=6.1 limit=400
test_stopping_unit_is_released() {
    # It prints the CPUs that it starts with.
    # shellcheck disable=SC2016
    printf '%s\n' 'while read -r key value; do' '[ "$key" = Cpus_allowed_list: ] && echo "$value"' \
        'done </proc/self/status' 'sleep infinity &' 'exec sleep infinity' >"${work:?}/server"
    define_service app.service ExecStart= "ExecStart=sh $work/server" 'ExecStop=sleep 3' KillMode=process \
        "StandardOutput=truncate:$work/cpus"
    define_service deleted.service
    annotate_always app.service
    configure '[Group deleted]' Match=/system.slice/deleted.service "${always[@]:?}"
    systemctl start app.service deleted.service
    start_huddled
    wait_for 90 all is_bound app.service deleted.service

    systemctl restart app.service
    wait_for 90 is_bound app.service
    check is_file "$work/cpus" "${all_cpus:?}"

    say "a unit whose file is gone still runs, and is freed"
    rm /etc/systemd/system/deleted.service
    systemctl daemon-reload
    systemctl stop app.service
    wait_for 10 is_free app.service
    systemctl stop huddled.service
    check is_free deleted.service
    check no_leftovers
}

scenario short_of_resources host=nopmu kernels=6.1 limit=400 long
test_short_of_resources() {
    local watches
    start_groups
    say "no room for the undo record means no move"
    mkdir -p /run/huddle
    mount -t tmpfs -o size=4k none /run/huddle
    read -r watches </proc/sys/fs/inotify/max_user_watches
    # shellcheck disable=SC2064 # expanded now, while the variable is in scope
    trap "umount --lazy /run/huddle; echo $watches >/proc/sys/fs/inotify/max_user_watches" EXIT
    echo full >/run/huddle/filler
    start_huddled
    wait_for 90 status_matches app.slice reason 'No space'
    check settings_are_back "${units[@]}"
    systemctl stop huddled.service
    rm /run/huddle/filler
    mount -o remount,size=1M /run/huddle

    say "no inotify watches, and few descriptors"
    echo 0 >/proc/sys/fs/inotify/max_user_watches
    (ulimit -n 48 && exec huddled) &>"${work:?}/log" &
    daemon=$!
    wait_for 120 all is_bound "${units[@]}"
    check prints 'inotify|watch' cat "$work/log"
    kill_daemon
    (ulimit -n 48 && huddlectl restore)
    check all_is_undone
}

# until_true COMMAND...: polls closely, and sets $took to the milliseconds that it waited.
until_true() {
    local start=${EPOCHREALTIME/./}
    until "$@"; do nap 0.02; done
    took=$(((${EPOCHREALTIME/./} - start) / 1000))
}

nap_up_to() {
    local ms=$((RANDOM % ($1 + 1)))
    nap "$((ms / 1000)).$(printf %03d $((ms % 1000)))"
}

has_begun() { not no_records; }

scenario fifty_kills host=nopmu kernels=6.1 limit=2400 long
test_fifty_kills() {
    local round placing releasing midway=0
    RANDOM=1
    start_groups
    run_daemon
    until_true has_begun
    until_true all is_bound "${units[@]}"
    placing=$took
    kill "$daemon"
    until_true not test -e "/proc/$daemon/fd/0"
    releasing=$took
    say "placing takes $placing ms, releasing $releasing ms"

    # The host's speed drifts, and a kill that comes too late tests little.
    for ((round = 0; round < 50 || midway < 20; round++)); do
        run_daemon
        if ((round % 2 == 0)); then
            until_true has_begun
            nap_up_to "$placing"
        else
            until_true all is_bound "${units[@]}"
            kill "$daemon"
            nap_up_to "$releasing"
        fi
        kill_daemon
        all on_one_socket "${units[@]}" || no_records || midway=$((midway + 1))

        if ((round % 4 < 2)); then
            huddlectl restore
        else
            run_daemon
            wait_for 90 has_state app.slice placed
            stop_daemon
        fi
        check all_is_undone
    done
    say "$midway of $round kills came midway"
}
