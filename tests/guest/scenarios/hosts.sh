# shellcheck shell=bash
# Hosts that lack something. Huddle does what it can there, and says what it cannot.

scenario no_counters host=nopmu kernels=6.1
test_no_counters() {
    annotate app.slice Policy=auto
    start_huddled
    start_workload app app.slice shared 3
    holds_for 8 is_free app.slice
    check has_state app.slice unknown
    check status_matches app.slice remote_pki '^null$'
}

scenario no_systemd host=nopmu
test_no_systemd() {
    local daemon
    configure '[Group batch]' 'Match=/batch/*' "${always[@]:?}"
    mkdir -p /sys/fs/cgroup/batch/one
    run_in /batch/one workload shared 2 --hold=32 --hold-nodes=3 >"${work:?}/one.out" &
    wait_for 30 test -s "$work/one.out"

    unshare --mount sh -c 'mount -t tmpfs none /run/systemd && exec huddled' &
    daemon=$!
    wait_for 60 is_bound /batch/one
    check pages_on /batch/one "${socket:?}"
    check no_anchors

    kill $daemon
    wait $daemon
    check is_free /batch/one
    check no_leftovers
}

# places_nothing PATTERN CHECK: the daemon says why, that check of the doctor fails, and even a Policy=always
# group is left alone.
places_nothing() {
    annotate_always app.slice
    start_service app app.slice sleep infinity
    start_huddled || true
    wait_for 30 logged "$1"
    holds_for 3 no_leftovers
    check refuses "$2 +failure" huddlectl doctor
}

scenario one_domain host=onesocket kernels=6.1
test_one_domain() {
    places_nothing '(one|single) (placement )?domain' topology
    check not grep -q cpuset /sys/fs/cgroup/cgroup.subtree_control
}

# The kernel cannot take its own memory, such as a pipe's buffers, from a node that has only movable memory.
scenario movable_node_is_not_bound host=movable kernels=6.12 long
test_movable_node_is_not_bound() {
    check is_file /sys/devices/system/node/has_memory 0-1
    check is_file /sys/devices/system/node/has_normal_memory 0
    start_holder app --hold=60 --hold-nodes=2
    place_always /app.slice
    start_huddled
    wait_for 90 has_cpus app.slice 4-7
    wait_for 30 has_state app.slice placed
    holds_for 6 is_placed_unbound app.slice
    check prints '^works$' run_in app.service sh -c 'echo works | grep works'
}

scenario no_cgroup_v2 host=cgroupv1 kernels=6.1
test_no_cgroup_v2() {
    places_nothing 'cgroup v2' cgroup
}
