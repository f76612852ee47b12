# shellcheck shell=bash
# The owner of a delegated unit chooses the names of its cgroups. They stay text wherever Huddle shows or stores them.

owner=/system.slice/owner.service

# start_owner NAME...: makes a cgroup with a process for each, and sets $groups to their paths.
start_owner() {
    local name
    define_service owner.service Delegate=yes
    systemctl start owner.service
    vacate owner.service
    groups=()
    for name; do
        groups+=("$owner/x/y/$name")
        sleep_in "$owner/x/y/$name"
    done
}

scenario delegated_cgroups_with_odd_names host=nopmu kernels=6.1 limit=400 long
test_delegated_cgroups_with_odd_names() {
    start_owner 'a b' "\"q'" 'back\slash' $'\e[31m\t' $'\xff\xc3' '%s%41' -rf
    start_service plain system.slice sleep infinity
    sleep_in /system.slice/plain.service/sub
    sleep_in $owner/vm
    mkdir "${cgroup_root:?}$owner/vm/vcpu"
    echo threaded >"$cgroup_root$owner/vm/vcpu/cgroup.type"

    place_always "$owner/x/y/*" $owner/vm/vcpu /system.slice/plain.service/sub
    start_huddled
    wait_for 120 all is_bound "${groups[@]}"
    wait_for 90 is_skipped /system.slice/plain.service/sub Delegate=
    wait_for 90 is_skipped $owner/vm/vcpu threaded
    check test "$(huddlectl status --json | jq '[.groups[] | select(.state == "placed")] | length')" = ${#groups[@]}

    say "the undo records name them exactly"
    systemctl kill --kill-whom=main --signal=KILL huddled.service
    systemctl stop huddled.service
    check is_free "${groups[@]}"
}

# prints_plain_text COMMAND...: it prints something, and only printable ASCII.
prints_plain_text() { prints $'^[ -~\n]+$' "$@"; }

metrics_parse() { not grep -vP '^#|^\w+(\{(\w+="([^"\\]|\\[\\"n])*",?)+\})? \S+$' "$1"; }

scenario odd_names_stay_text_and_distinct host=nopmu kernels=6.12 limit=400 long
test_odd_names_stay_text_and_distinct() {
    local group unit seen metrics=/var/lib/huddle/metrics.prom red=$'\e[31mred\e]0;title\a'
    start_owner '<script>alert(1)<\script>' '"},{"a":"' "$red" $'\xff\r\tx' '=1+1' "it's #1" 'a\x1b' $'a\e' '%s%n'
    unit=$(systemd-escape '=<b>"x" ü').service
    define_service "$unit"
    define_service bad1.service '[X-Huddle]' Policy=always $'Together=\e[31m<b>'
    define_service bad2.service '[X-Huddle]' Policy=always $'ProgressFile=/run/\e[31m<b>"'
    systemctl start "$unit" bad{1,2}.service
    configure '[Controller]' MaxTrials=32 MetricsFile=$metrics \
        '[Group odd]' "Match=$owner/x/y/*" "${always[@]:?}" MemoryPlacement=none
    start_huddled
    check prints_plain_text huddlectl manage "$unit" "${always[@]}"
    wait_for 120 all on_one_socket "$unit" "${groups[@]}"
    huddlectl record "${work:?}/recording" --for 3s
    wait_for 30 grep -q 'script.*state="placed"} 1' $metrics

    check prints_plain_text huddlectl status
    check prints_plain_text huddlectl status --json
    check prints_plain_text huddlectl top
    for group in bad1 bad2 "$owner/x/y/$red"; do check prints_plain_text huddlectl explain "$group"; done
    check refuses $'^[ -~\n]+$' huddlectl explain "/system.slice/$red"
    check prints_plain_text huddlectl survey --for 1s
    check prints_plain_text huddlectl replay "$work/recording"
    check prints_plain_text journal --identifier=huddled
    check prints_plain_text cat $metrics
    check metrics_parse $metrics
    check not prints $'<script>alert|<b>"|\e' huddlectl report "$work/recording"
    huddlectl status --json >"$work/status"
    check jq --exit-status '[.groups[].name] | length == 12 and length == (unique | length)' "$work/status"

    say "a release frees the cgroup of that name, and no other"
    while ((${#groups[@]} > 0)); do
        all on_one_socket "${groups[@]}" || fail "another cgroup was freed: ${seen@Q}"
        prints $'^[ -~\n]*$' huddlectl release "${groups[0]}" || fail "release said ${seen@Q}"
        is_free "${groups[0]}" || fail "not freed: ${seen@Q}"
        groups=("${groups[@]:1}")
    done
}
