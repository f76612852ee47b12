# shellcheck shell=bash
# huddled.service as a part of systemd: the journal, the bus, reloading, the sandbox, and who may do what.

scenario fits_into_systemd host=nopmu kernels=6.1 limit=360 long
test_fits_into_systemd() {
    local metrics=/var/lib/prometheus/node-exporter/huddle.prom
    install -d -o nobody "${metrics%/*}"
    configure '[Controller]' "MetricsFile=$metrics"
    annotate_always app.slice MemoryPlacement=none
    start_huddled
    check prints 'No group is opted in' systemctl status huddled.service
    as_nobody dbus-monitor --system type=signal,interface=org.huddle.Huddle1 &>"${work:?}/signals" &
    wait_for 30 grep -q NameAcquired "$work/signals"

    start_workload app app.slice shared 1
    wait_for 90 on_one_socket app.slice
    wait_for 30 prints '1 group: 1 placed' systemctl status huddled.service
    check prints 'huddled.*app\.slice' journalctl --unit=app.slice
    check prints "HUDDLE_CPUS=${cpus:?}" journalctl --output=verbose HUDDLE_GROUP=app.slice HUDDLE_STATE=placed
    check prints 'GroupChanged.*"app.slice".*"placed"' cat "$work/signals"
    wait_for 30 as_nobody grep -qxF 'huddle_group_state{name="app.slice",state="placed"} 1' $metrics

    systemctl service-log-level huddled.service notice
    check prints '^notice$' as_nobody systemctl service-log-level huddled.service
    check prints '^journal$' systemctl service-log-target huddled.service
    check refuses 'Access denied' as_nobody systemctl service-log-level huddled.service debug

    check prints 'app\.slice' as_nobody huddlectl status
    check refuses 'as root' as_nobody huddlectl release --all
    check refuses root as_nobody huddlectl restore

    configure '[Controller]' Mode=advice
    check refuses 'Job for huddled' systemctl reload huddled.service
    wait_for 10 logged 'scenario.conf:2.*Mode'
    check systemctl is-active huddled.service
    check on_one_socket app.slice

    # Restoring must not depend on the configuration, and a bad one is no reason to start over and over.
    systemctl kill --signal=KILL huddled.service
    wait_for 60 is_free app.slice
    wait_for 120 prints 'The configuration is refused.*scenario.conf:2' systemctl show -p StatusText huddled.service
    check prints 'NRestarts=1.*ActiveState=active' systemctl show huddled.service
    check no_leftovers
    rm -r /var/lib/prometheus
}
