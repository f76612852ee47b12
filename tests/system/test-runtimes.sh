#!/bin/bash
# Containers, guests and pods go by their names, and a runtime that misbehaves costs no more than those.
# With the name of a test_* function, runs only that.
# shellcheck disable=SC2119 # the arguments of start_daemon and start_bus are optional
# shellcheck source=tests/system/lib.sh
. "${0%/*}/lib.sh"
require dbus-daemon jq
# shellcheck source=tests/system/fixture.sh
. "${0%/*}/fixture.sh"
# shellcheck source=tests/system/runtimes.sh
. "${0%/*}/runtimes.sh"

one=/docker/$(id_of 1) two=/docker/$(id_of 2) three=/docker/$(id_of 3)

# opt_in LINE...: they continue a [Group] that places at once.
opt_in() {
    put etc/huddle/huddle.conf '[Controller]' IntervalSec=100ms '[Thresholds]' SustainSec=0 DwellSec=0 MinBusyCPUs=0 \
        '[Group]' Policy=always MemoryPlacement=none "$@"
}

groups_are() { [[ $(huddlectl status --json | jq -r '[.groups[].name] | join(" ")' | tee /dev/stderr) == "$*" ]]; }

state_is() { huddlectl explain "$1" --json | jq --exit-status --arg state "$2" '.groups[0].state == $state'; }

finish() {
    stop_daemon
    ((${#mocks[@]} == 0)) || stop_mocks
}

test_every_runtime_gives_names() {
    local podman
    podman=/libpod_parent/libpod-$(id_of 2)
    add_cgroups "$one" "$podman"
    container 1 /app/link '' '"HostConfig": {}' | sed 's|"/app/link"|&, "/web"|' | list_containers docker
    start_mock docker
    put var/lib/containers/storage/overlay-containers/volatile-containers.json "[{\"id\": \"$(id_of 2)\", \"names\": [\"cache\"]}]"
    add_guest 7 $'B\xc3\xa4r [1]' Br1
    add_pod 4 shop db-0
    opt_in 'Match=docker:*' 'Match=Podman: cache' 'Match=libvirt:B*' 'Match=pod:*'
    start_daemon
    eventually groups_are docker:web 'libvirt:B\xc3\xa4r [1]' pod:shop/db-0 podman:cache
    eventually is_placed "$one" "$podman" "$(pod_container 4)"
    is_free "$(pod_cgroup 4)" || fail "the pod's own cpuset would outlive its containers"

    expect 0 'docker:web' huddlectl explain web
    expect 0 'pod:shop/db-0' huddlectl explain db-0
    expect 0 'is free' huddlectl release $'B\xc3\xa4r [1]' shop/db-0 podman:cache
    is_free "$podman" "$(pod_container 4)"
    is_placed "$one"
    state_is '/machine.slice/machine-qemu\x2d7\x2dBr1.scope' held

    huddlectl record "$scratch/recording" --for 1s 2>"$scratch/last.log"
    huddlectl report "$scratch/recording" >"$scratch/report.html"
    grep -q docker:web "$scratch/report.html"
    rm "$scratch/recording"
    finish
}

test_manage_and_explain_by_name() {
    add_cgroups "$one" "$two" "/libpod_parent/libpod-$(id_of 3)"
    { container 1 /web; container 2 /db; } | list_containers docker
    container 3 db | list_containers podman
    start_mock docker
    start_mock podman
    add_guest 7 'vm[1]' vm1
    add_guest 8 vm1 vm1
    opt_in Match=/none
    start_daemon
    eventually groups_are ''
    expect 0 '^$' cat "$scratch/docker.log"

    expect 0 'docker:web is not opted in.*huddlectl manage docker:web' huddlectl explain web
    expect 1 'docker:gone is not running' huddlectl explain docker:gone
    expect 1 'could be (docker|podman):db or (docker|podman):db' huddlectl manage db
    expect 0 'docker:web is managed' huddlectl manage web Policy=advise
    expect 0 'managed' huddlectl manage 'vm[1]' docker:db 'podman:*' Policy=advise
    expect 0 'docker:later is not running at present' huddlectl manage docker:later Policy=advise
    eventually groups_are docker:db docker:web 'libvirt:vm[1]' podman:db
    expect 1 'db could be docker:db or podman:db' huddlectl explain db
    expect 1 'db could be docker:db or podman:db' huddlectl release db

    { container 1 /web; container 2 /db; container 3 /later; } | list_containers docker
    add_cgroups "$three"
    expect 0 'not managed' huddlectl unmanage docker:web podman:db
    eventually groups_are docker:db docker:later 'libvirt:vm[1]'
    finish
}

test_labels_narrow_and_join() {
    local project='"com.docker.compose.project": "shop"' n
    for n in 1 2 3 4; do add_cgroups "/docker/$(id_of $n)" "/libpod_parent/libpod-$(id_of $n)"; done
    {
        container 1 /shop-db "$project"', "tier": "back", "a\u0000b": "\\u0000\u0000"'
        container 2 /shop-web "$project" '"HostConfig": {"Annotations": {"tier": "back"}}'
        container 3 /alone '"tier": "back"'
        container 4 /front "$project"', "tier": "front"'
    } | list_containers docker
    { container 1 a '' '"PodName": "p"'; container 2 b '' '"PodName": "p"'; container 3 c '' '"PodName": ""'; container 4 d; } |
        list_containers podman
    for n in 1 2 3; do
        put "var/lib/containers/storage/vfs-containers/$(id_of $n)/userdata/config.json" '{"annotations": {"tier": "back"}}'
    done
    add_pod 5 shop labelled
    add_pod 6 shop annotated
    add_pod 7 shop plain
    { sandbox 5 shop labelled tier=back; sandbox 6 shop annotated @tier=back; sandbox 7 shop plain tier=backs; } | list_sandboxes
    for n in docker podman cri; do start_mock $n; done
    opt_in 'Match=docker:*' 'MatchLabel=tier = back' GroupBy=compose \
        '[Group]' 'Match=podman:*' 'Match=pod:shop/*' MatchLabel=tier=back GroupBy=pod Policy=advise
    start_daemon
    eventually groups_are compose:shop docker:alone pod:shop/annotated pod:shop/labelled podman-pod:p podman:c
    status_is '[.groups[0].members[].name] == ["docker:shop-db", "docker:shop-web"]'
    eventually is_placed "$one" "$two"
    huddlectl release shop >"$scratch/last.log"
    is_free "$one" "$two"

    opt_in Match=/docker GroupBy=children MatchLabel=tier=front
    busctl call "${object[@]}" Reload
    eventually groups_are docker:front
    finish
}

test_workloads_of_pods() {
    local long n=0 row
    printf -v long %055d 0
    while read -ra row; do
        add_pod $((++n)) ns "${row[1]}"
        sandbox $n ns "${row[@]:1}" >>"$scratch/sandboxes"
        echo "ns/${row[0]}" >>"$scratch/expected"
    done <<END
my-db my-db-7d4b9c5f6-x2k4z pod-template-hash=7d4b9c5f6
$long $long-7dx2k4z pod-template-hash=7d4b9c5f6
${long}000 ${long}000x2k4z pod-template-hash=7d4b9c5f6
agent agent-x2k4z pod-template-generation=1 controller-revision-hash=5f6
backup backup-29345678-x2k4z job-name=backup-29345678
nginx-https nginx-https
impostor impostor job-name=backup
db-0 db-0 controller-revision-hash=db-5f6
END
    list_sandboxes <"$scratch/sandboxes"
    start_mock cri
    huddle-runtime pod: "$root" | jq -r '.instances | to_entries | sort_by(.key)[].value | .workload // .name' |
        diff "$scratch/expected" -
    stop_mocks
    huddle-runtime pod: "$root" | jq --exit-status '[.instances[].workload | strings] == ["ns/my-db"]'
}

test_a_label_gives_no_name() {
    local label='"com.docker.swarm.service.name": "web"'
    add_cgroups "$one" "$two"
    { container 1 /web.1.x2k4z "$label"; container 2 /webcam "$label"; } | list_containers docker
    start_mock docker
    opt_in Match=docker:web
    start_daemon
    eventually groups_are docker:web.1.x2k4z
    finish
}

test_holds_outlast_instances() {
    add_cgroups "$one"
    container 1 /web | list_containers docker
    add_pod 4 shop db-7d4b9c5f6-x2k4z
    sandbox 4 shop db-7d4b9c5f6-x2k4z pod-template-hash=7d4b9c5f6 | list_sandboxes
    start_mock docker
    start_mock cri
    opt_in 'Match=docker:*'
    expect 0 'pod:shop/db is managed' huddlectl manage db-7d4b9c5f6-x2k4z Policy=always MemoryPlacement=none
    start_daemon
    eventually is_placed "$one" "$(pod_container 4)"
    huddlectl release web db-7d4b9c5f6-x2k4z >"$scratch/last.log"

    remove_cgroup "$one"
    remove_cgroup "$(pod_cgroup 4)"
    eventually groups_are ''
    { container 2 /web; container 3 /other; } | list_containers docker
    sandbox 5 shop db-66c8b-qqqqq pod-template-hash=66c8b | list_sandboxes
    add_cgroups "$two" "$three"
    add_pod 5 shop db-66c8b-qqqqq
    eventually state_is docker:web held
    eventually state_is pod:shop/db held
    eventually is_placed "$three"
    is_free "$two" "$(pod_container 5)"
    huddlectl resume db >"$scratch/last.log"
    eventually is_placed "$(pod_container 5)"

    # Without Docker, either container may be the one that is held.
    finish
    start_daemon
    eventually status_is '[.groups[] | select(.cgroup | startswith("/docker")) | .state] == ["held", "held"]'
    huddlectl resume web >"$scratch/last.log"
    eventually is_placed "$two" "$three"
    finish
}

# The hold is that of a daemon that knew the guest only by its cgroup.
test_stored_names_carry_on() {
    local cgroup='/machine.slice/machine-qemu\x2d7\x2dweb1.scope' stored=$root/var/lib/huddle
    add_guest 7 web_1 web1
    opt_in 'Match=/machine.slice/*'
    put var/lib/huddle/holds.json "$(jq -n --arg name "$cgroup" '{version: 1, holds: {($name): null}}')"
    start_daemon
    eventually state_is web_1 held
    eventually jq --exit-status '.holds == {"libvirt:web_1": null}' "$stored/holds.json"
    huddlectl resume "$cgroup" >"$scratch/last.log"
    eventually is_placed "$cgroup"
    finish
}

test_a_failing_runtime_costs_only_names() {
    add_cgroups "$one"
    container 1 /web | list_containers docker
    start_mock docker
    opt_in 'Match=docker:*'
    start_daemon
    eventually groups_are docker:web
    eventually is_placed "$one"

    echo '{"message": "secret"}' | answer docker
    add_cgroups "$two"
    eventually groups_are "$two" docker:web
    eventually is_placed "$one" "$two"
    expect 0 'docker.sock answered' huddlectl status
    huddlectl doctor --json >"$scratch/doctor" || true
    jq --exit-status '.checks[] | select(.name == "docker-names") | .result == "warning" and
        (.detail | contains("0 of 2") and (contains("secret") | not))' "$scratch/doctor"

    # It might be the container that is excluded.
    opt_in 'Match=docker:*' Exclude=docker:realtime
    busctl call "${object[@]}" Reload
    eventually state_is "$two" skipped
    eventually is_free "$two"

    { container 1 /web; container 2 /late; } | list_containers docker
    eventually groups_are docker:late docker:web
    status_is '.discovery_problem == null'

    # While Docker hangs, the daemon answers, finds other groups and stops.
    rm "$scratch/docker"
    add_cgroups "$three"
    add_guest 7 vm vm
    huddlectl manage libvirt:vm Policy=advise >"$scratch/last.log"
    eventually status_is 'any(.groups[]; .name == "libvirt:vm")'
    is_placed "$one"
    finish
}

problem_of() { huddle-runtime "$1" "$root" | jq -r .problem; }

test_nonsense_is_refused() {
    expect 0 'cannot connect to /run/docker.sock' problem_of docker:
    start_mock docker
    start_mock cri
    head -c 17M /dev/zero | answer docker
    expect 0 'more than 16 MiB' problem_of docker:
    printf '[%.0s' {1..5000} | answer docker
    expect 0 'other than a list' problem_of docker:
    printf '\x0a\xff\xff\xff\x7f' | answer cri
    expect 0 'other than a list of pods' problem_of pod:

    add_cgroups "$one" "$two" "$three"
    { echo '7, null, {"Id": 1, "Names": {}}'; container 1 '/\u001b[2J\"<b>\n'; container 2 /twin; container 3 /twin; } |
        list_containers docker
    opt_in 'Match=docker:*' '[Controller]' "MetricsFile=$scratch/metrics"
    start_daemon
    eventually status_is '[.groups[].name] | length == 3 and index("docker:twin") and index("docker:\\x1b[2J\"<b>\\x0a")'
    eventually grep -qF '"docker:\\x1b[2J\"<b>\\x0a"' "$scratch/metrics"
    finish
}

test_a_stopped_docker_is_not_started() {
    container 1 /web | list_containers docker
    start_mock docker
    mkdir -p "$root/run/systemd/units"
    ln -s 0123 "$root/run/systemd/units/invocation:docker.socket"
    expect 0 'docker.service is stopped' problem_of docker:
    expect 0 '^$' cat "$scratch/docker.log"
    ln -s 4567 "$root/run/systemd/units/invocation:docker.service"
    expect 0 '^null$' problem_of docker:
    stop_mocks
}

test_mistakes_are_named() {
    local line message
    while IFS='|' read -r line message; do
        opt_in "$line"
        expect 1 "huddle.conf:.*$message" huddlectl config
    done <<'END'
MatchLabel=a=b|only narrows
Match=docker:|not docker:NAME
Match=docker:/web|has no slash
Match=docker:a, docker:b|not one name
Match=libvirt:a libvirt:b|not one name
Match=pod:db|NAMESPACE/NAME
Match=lxd:web|none of the prefixes docker:
MatchLabel=app|not KEY=VALUE
MatchLabel=app: db|not KEY=VALUE
MatchLabel=app==db|selector
MatchLabel=app=db,tier=back|selector
MatchLabel=app!=db|negated
END
    opt_in 'Match=docker:*' MatchLabel=app=a MatchLabel=app=b
    expect 1 'cannot be both' huddlectl config
    opt_in 'Match=libvirt:my vm' 'MatchLabel=rule="a,b=*"' MatchLabel=empty=
    huddlectl config >"$scratch/printed.conf"
    huddlectl config --config "$scratch/printed.conf" --json |
        jq --exit-status ".groups[0] | .match == [\"libvirt:my vm\"] and .match_label == [\"rule='a,b=*'\", \"empty=\"]"
}

run_tests "$@"
