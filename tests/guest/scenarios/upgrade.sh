# shellcheck shell=bash
# Earlier releases placed a group by setting its unit's properties. What a crash of one has left is still undone.

units=(app.slice app.service admin.service)

# old_record_name UNIT: prints the name of its undo record, which holds the FNV-1a hash of its name and a NUL.
old_record_name() {
    local i byte hash=$((0xcbf29ce484222325))
    for ((i = 0; i <= ${#1}; i++)); do
        printf -v byte %d "'${1:i:1}"
        hash=$(((hash ^ byte) * 0x100000001b3))
    done
    printf 'undo-%016x.json\n' $hash
}

# old_entry ORIGINAL DROP-IN VALUE: prints one resource of a record. DROP-IN is the administrator's, and need not exist.
old_entry() {
    local text override=null
    if [[ -e $2 ]]; then
        text=$(<"$2")$'\n' text=${text//\"/\\\"}
        override=\"${text//$'\n'/%0A}\"
    fi
    printf '{"original": "%s", "declared": "%s", "override": %s, "value": "%s", "pending": null}' \
        "$1" "$1" "$override" "$3"
}

# stamp DROP-IN SECTION PROPERTY VALUE: marks it as Huddle's, and keeps its time.
stamp() {
    printf '%s\n' '# Written by huddled, which will remove it again.' "[$2]" "$3=" "$3=$4" >"${work:?}/stamped"
    touch --reference="$1" "$work/stamped"
    mv "$work/stamped" "$1"
}

# place_the_old_way UNIT SECTION ORIGINAL-CPUS CPUS: also binds it to node 1.
place_the_old_way() {
    local cgroup prefix=/run/systemd/system.control/$1.d/50-Allowed
    find_cgroup "$1"
    mkdir -p /run/huddle
    printf '{"version": 1, "cgroup": "%s", "unit": "%s", "id": %d, "cpus": %s, "mems": %s}\n' \
        "${cgroup#"${cgroup_root:?}"}" "$1" "$(stat --format=%i "$cgroup")" \
        "$(old_entry "$3" "${prefix}CPUs.conf" "$4")" \
        "$(old_entry '' "${prefix}MemoryNodes.conf" 1)" >"/run/huddle/$(old_record_name "$1")"
    systemctl set-property --runtime "$1" "AllowedCPUs=$4" AllowedMemoryNodes=1
    stamp "${prefix}CPUs.conf" "$2" AllowedCPUs "$4"
    stamp "${prefix}MemoryNodes.conf" "$2" AllowedMemoryNodes 1
}

leave_old_placements() {
    place_the_old_way app.slice Slice '' 4-7
    place_the_old_way admin.service Service 1-6 4-6
    check is_bound app.service
    check has_cpus admin.service 4-6
}

old_placements_are_undone() { no_records && settings_are_back "${units[@]}"; }

# reloads_were COUNT: systemd has reloaded that often in this scenario.
reloads_were() { seen=$(journal --identifier=systemd | grep -c '^Reloading\.') && ((seen == $1)); }

scenario old_placements_are_undone host=nopmu kernels=6.1
test_old_placements_are_undone() {
    check test "$(old_record_name app.service)" = undo-b4ace0c249415107.json # as in tests/formats/1
    define_service admin.service
    systemctl start admin.service
    systemctl set-property --runtime admin.service AllowedCPUs=1-6
    start_service app app.slice sleep infinity
    note_settings "${units[@]}"

    say "by hand"
    leave_old_placements
    huddlectl restore
    check old_placements_are_undone
    wait_for 10 reloads_were 1

    say "by the next start"
    leave_old_placements
    start_huddled
    wait_for 60 old_placements_are_undone
    wait_for 10 reloads_were 2
    check no_anchors
}
