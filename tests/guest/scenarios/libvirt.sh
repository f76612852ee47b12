# shellcheck shell=bash
# Debian's libvirt, with guests as they come.

guest_is_intact() {
    has_limits "${group:?}/libvirt/vcpu0" "$limits" && may_open "$group/libvirt/emulator" /dev/null &&
        not may_open "$group/libvirt/emulator" /dev/vda
}

scenario guest_by_name host=nopmu image=applications limit=500 long
test_guest_by_name() {
    local limits
    use runtimes
    start_libvirt
    define_guest web1 '<cputune><shares>300</shares><period>100000</period><quota>50000</quota></cputune>
        <memtune><hard_limit unit="MiB">900</hard_limit></memtune>'
    start_guest web1
    limits=$(limits_of "$group/libvirt/vcpu0")
    check guest_is_intact
    configure '[Group scenario]' Match=libvirt:web1 Policy=always SustainSec=10s
    start_huddled
    wait_for 90 on_one_socket "$group"
    check guest_is_intact
    check explains web1 placed

    virsh --quiet destroy web1
    start_guest web1
    check is_free "$group"
    wait_for 120 on_one_socket "$group"
    check guest_is_intact

    huddlectl release libvirt:web1
    check is_free "$group"
    check guest_is_intact
}

scenario vcpupin_frees_a_placed_guest host=nopmu image=applications limit=400 long
test_vcpupin_frees_a_placed_guest() {
    local own
    use runtimes
    start_libvirt
    define_guest web1
    start_guest web1
    place_always 'libvirt:*'
    start_huddled
    wait_for 90 on_one_socket "$group"

    say "a crash"
    kill -KILL "$(daemon_pid)"
    systemctl stop huddled.service
    check is_free "$group"
    start_huddled

    # The first is outside the domain, and the second is the domain itself.
    for own in far near; do
        wait_for 90 on_one_socket "$group"
        if [[ $own == far ]]; then own=$((4 * (1 - ${socket:?}) + 1)); else own=${cpus:?}; fi
        virsh --quiet vcpupin web1 0 "$own"
        check has_cpus "$group/libvirt/vcpu0" "$own"
        wait_for 20 is_free "$group/libvirt/"{vcpu1,emulator}
        wait_for 30 is_skipped libvirt:web1 vcpu0
        check has_cpus "$group/libvirt/vcpu0" "$own"
        virsh --quiet vcpupin web1 0 "${all_cpus:?}"
    done
}

# Its threads are pinned to both sockets, so that no placement could hold them all.
scenario pinned_guest_starts_however_slowly host=nopmu image=applications kernels=6.12 limit=500 long
test_pinned_guest_starts_however_slowly() {
    use runtimes
    start_libvirt
    # shellcheck disable=SC2016 # the wrapper's
    printf '%s\n' '#!/bin/sh' 'case "$*" in *guest=*) sleep 15 ;; esac' 'exec /usr/bin/qemu-system-x86_64 "$@"' |
        install /dev/stdin /usr/local/bin/slow-qemu
    define_guest pinned '<cputune><vcpupin vcpu="0" cpuset="1"/><vcpupin vcpu="1" cpuset="5"/></cputune>' \
        /usr/local/bin/slow-qemu
    define_guest tuned '<numatune><memory mode="interleave" nodeset="0-1"/></numatune>' /usr/local/bin/slow-qemu
    place_always 'libvirt:*'
    start_huddled

    start_guest pinned
    check has_cpus "$group/libvirt/vcpu0" 1
    check has_cpus "$group/libvirt/vcpu1" 5
    wait_for 90 is_skipped libvirt:pinned 'cpuset of its own'
    virsh --quiet destroy pinned

    start_guest tuned
    wait_for 90 is_skipped libvirt:tuned 'memory policy'
    check is_free "$group"
    check grep -q ' interleave:0-1 ' "/proc/${pid:?}/numa_maps"
    check not logged ': placed'
}
