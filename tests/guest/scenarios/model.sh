# shellcheck shell=bash
# The emulated hosts themselves, seen through perf and without Huddle. The other scenarios rest on these facts.

scenario skylake_counts_sharing kernels=6.1 long
test_skylake_counts_sharing() {
    local remote=cpu/event=0xb7,umask=1,offcore_rsp=0x103fc00002/ near=cpu/event=0xb7,umask=1,offcore_rsp=0x10003c0002/
    start_workload app app.slice shared 3
    check is_true "$(perf_pki app.slice 2 $remote) > 0.25"

    systemctl set-property --runtime app.slice AllowedCPUs=4-7
    check on_one_socket app.slice
    check is_true "$(perf_pki app.slice 1 $remote) < 0.05"
    check is_true "$(perf_pki app.slice 1 $near) > 0.25"

    signal app USR1
    check is_true "$(perf_pki app.slice 1 $near) < 0.05"
}

scenario epyc_counts_fills host=epyc kernels=6.1 long
test_epyc_counts_fills() {
    check is_file /sys/devices/system/cpu/cpu12/cache/index3/shared_cpu_list 12-15
    check is_file /sys/devices/system/cpu/cpu12/topology/package_cpus_list 8-15
    start_workload app app.slice shared 3
    check is_true "$(perf_pki app.slice 2 r1443) > 0.25"

    systemctl set-property --runtime app.slice AllowedCPUs=4-7
    check on_one_l3 app.slice
    check is_true "$(perf_pki app.slice 1 r1443) < 0.05"
}
