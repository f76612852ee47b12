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
    configure '[Group batch]' 'Match=/batch/*' Policy=always
    mkdir -p /sys/fs/cgroup/batch/one
    (echo $BASHPID >/sys/fs/cgroup/batch/one/cgroup.procs && exec workload shared 2 --hold=32 --hold-nodes=3) \
        >"${work:?}/one.out" &
    wait_for 30 test -s "$work/one.out"

    unshare --mount sh -c 'mount -t tmpfs none /run/systemd && exec huddled' &
    daemon=$!
    wait_for 60 is_bound /batch/one
    check pages_on /batch/one "${socket:?}"
    check no_leftovers

    kill $daemon
    wait $daemon
    check is_free /batch/one
}

# refuses_with PATTERN: the daemon says so, and leaves even a Policy=always group alone.
refuses_with() {
    annotate app.slice Policy=always
    start_service app app.slice sleep infinity
    start_huddled || true
    wait_for 30 logged "$1"
    holds_for 3 no_leftovers
    check not huddlectl doctor
}

scenario one_domain host=onesocket kernels=6.1
test_one_domain() {
    refuses_with '(one|single) (placement )?domain'
    check not grep -q cpuset /sys/fs/cgroup/cgroup.subtree_control
}

scenario no_cgroup_v2 host=cgroupv1 kernels=6.1
test_no_cgroup_v2() {
    refuses_with 'cgroup v2'
}
