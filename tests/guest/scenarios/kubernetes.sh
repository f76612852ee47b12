# shellcheck shell=bash
# A real kubelet with Debian's containerd.

pod_is_intact() { has_limits "${group:?}" "$limits" && may_open "$group" /dev/null && not may_open "$group" /dev/vda; }

has_restarted() { find_pod "$1" && [[ ${pid:?} != "$2" ]]; }

# pod_goes_through_its_life systemd|cgroupfs LINE...: the lines must opt in the pod db alone.
pod_goes_through_its_life() {
    local limits other
    use runtimes
    start_node "$1"
    add_pod db '{huddle: "yes"}' '{requests: {cpu: 100m}, limits: {cpu: 1500m, memory: 64Mi}}'
    add_pod other '{}' '{}'
    wait_for 240 find_pod other
    other=${pid:?}
    wait_for 120 find_pod db
    limits=$(limits_of "$group")
    check pod_is_intact
    configure '[Group scenario]' "${@:2}" Policy=always SustainSec=15s
    start_huddled
    wait_for 120 on_one_socket "$pid"
    check pod_is_intact
    check has_state pod:shop/db-guest placed

    kill -KILL "$pid"
    wait_for 180 has_restarted db "$pid"
    check started_free 3
    wait_for 120 on_one_socket "$pid"
    check pod_is_intact

    huddlectl release pod:shop/db-guest
    check is_free "${group%/*}" "$other"
    check pod_is_intact
}

scenario pod_by_label host=nopmu image=kubernetes limit=900 long
test_pod_by_label() { pod_goes_through_its_life systemd 'Match=pod:*' MatchLabel=huddle=yes; }

scenario pod_with_cgroupfs_by_name host=nopmu image=kubernetes kernels=6.12 limit=900 long
test_pod_with_cgroupfs_by_name() { pod_goes_through_its_life cgroupfs 'Match=pod:shop/db-*'; }

scenario static_policy_keeps_its_pods host=nopmu image=kubernetes kernels=6.12 limit=600 long
test_static_policy_keeps_its_pods() {
    use runtimes
    start_node systemd 'cpuManagerPolicy: static' 'reservedSystemCPUs: "0"'
    add_pod db '{}' '{}'
    wait_for 240 find_pod db
    configure '[Group scenario]' 'Match=pod:*' "${always[@]:?}"
    start_huddled
    wait_for 120 is_skipped pod:shop/db-guest "kubelet's static CPU policy"
    check is_free "$pid"
}
