# shellcheck shell=bash
# Debian's Docker and Podman, with containers as they come.

# place_named LINE...: like place_always. The emulated host takes many seconds to start a container's program.
place_named() {
    configure '[Controller]' IntervalSec=500ms CPUBudget=100% '[Group scenario]' "$@" Policy=always SustainSec=10s
}

is_intact() { has_limits "${group:?}" "$limits" && may_open "$group" /dev/vda && not may_open "$group" /dev/mem; }

# goes_through_its_life docker|podman: for the containers that place_named has opted in, which must be web alone.
goes_through_its_life() {
    local limits other
    run_box "$1" other
    other=${pid:?}
    run_box "$1" web --label=huddle=yes --cpus=1.5 --memory=64m --pids-limit=77 --device=/dev/vda:/dev/vda:r
    limits=$(limits_of "$group")
    check is_intact
    start_huddled
    wait_for 90 is_bound "$pid"
    check is_intact
    check has_state "$1:web" placed

    "$1" restart web
    find_container "$1" web
    wait_for 30 started_free 3
    wait_for 90 is_bound "$pid"
    check is_intact

    huddlectl release "$1:web"
    check is_free "$pid" "$other"
    check is_intact
    systemctl stop huddled.service
    check no_leftovers
    check is_intact
}

scenario docker_by_name host=nopmu image=applications limit=500 long
test_docker_by_name() {
    use runtimes
    start_docker systemd
    place_named 'Match=docker:w*'
    goes_through_its_life docker
}

scenario docker_with_cgroupfs_by_label host=nopmu image=applications limit=500 long
test_docker_with_cgroupfs_by_label() {
    use runtimes
    start_docker cgroupfs
    place_named 'Match=docker:*' MatchLabel=huddle=yes
    goes_through_its_life docker
}

scenario podman_by_label host=nopmu image=applications limit=500 long
test_podman_by_label() {
    use runtimes
    start_podman systemd
    systemctl start podman.socket
    place_named 'Match=podman:*' MatchLabel=huddle=yes
    goes_through_its_life podman
}

scenario podman_with_cgroupfs_by_name host=nopmu image=applications kernels=6.12 limit=500 long
test_podman_with_cgroupfs_by_name() {
    use runtimes
    start_podman cgroupfs
    place_named Match=podman:web
    goes_through_its_life podman
}

# survives_updates systemd|cgroupfs
survives_updates() {
    local own
    use runtimes
    start_docker "$1"
    run_box docker web --cpuset-cpus=1-6 --memory=64m --memory-swap=256m
    place_named Match=docker:web
    start_huddled
    wait_for 90 cpus_match "$pid" '1-3|4-6'

    docker update --memory=96m --cpus=2 web
    systemctl daemon-reload
    wait_for 90 cpus_match "$pid" '1-3|4-6'
    huddlectl release docker:web
    check has_cpus "$pid" 1-6
    check is_file "${cgroup_root:?}$group/memory.max" $((96 << 20))
    check is_file "$cgroup_root$group/cpu.max" '200000 100000'
    huddlectl resume

    wait_for 90 cpus_match "$pid" '1-3|4-6'
    docker update --cpuset-cpus=2-5 web
    wait_for 90 cpus_match "$pid" '2-3|4-5'

    say "the operator chooses the very CPUs that Huddle has written"
    own=${cpus:?}
    docker update --cpuset-cpus="$own" web
    holds_for 3 has_cpus "$pid" "$own"
    systemctl stop huddled.service
    check has_cpus "$pid" "$own"
}

scenario docker_update_wins host=nopmu image=applications kernels=6.1 limit=500 long
test_docker_update_wins() { survives_updates systemd; }

scenario docker_update_wins_with_cgroupfs host=nopmu image=applications kernels=6.12 limit=500 long
test_docker_update_wins_with_cgroupfs() { survives_updates cgroupfs; }

# Linux often brings the workers onto one socket by itself; hence the homes.
run_sharer() {
    docker run --detach --name=web --stop-timeout=0 box workload shared 3 --homes=$((2#00010011)) >/dev/null
    find_container docker web
}

remake_sharer() {
    docker rm --force web >/dev/null
    run_sharer
}

stored_verdict() { grep -E '"(name|outcome|gain|at_usec)"' /var/lib/huddle/verdicts.json; }

scenario container_is_tried_kept_and_made_again image=applications kernels=6.12 limit=900 noisy long
test_container_is_tried_kept_and_made_again() {
    local verdict
    use runtimes
    quickly start_docker systemd
    start_huddled
    quickly run_sharer
    quickly huddlectl manage docker:web
    wait_for 480 test -e /var/lib/huddle/verdicts.json
    wait_for 60 on_one_socket "$pid"
    check quickly has_state docker:web placed
    verdict=$(quickly stored_verdict)
    say "$verdict"

    say "its successor is placed without another trial"
    quickly remake_sharer
    wait_for 120 is_bound "$pid"
    check test "$(quickly stored_verdict)" = "$verdict"

    say "and the next one is still held"
    quickly huddlectl release docker:web
    quickly remake_sharer
    wait_for 60 quickly status_matches docker:web rule '^held$'
    holds_for 15 is_free "$pid"
}
