# shellcheck shell=bash
# Other programs that place processes. kubelet and Slurm are imitated by writing what they write.

# kubelet_state_in DIRECTORY
kubelet_state_in() {
    mkdir -p "$1"
    echo '{"policyName":"static","defaultCpuSet":"0-7","checksum":1}' >"$1/cpu_manager_state"
}

scenario static_kubelet_keeps_its_pods host=nopmu kernels=6.1 long
test_static_kubelet_keeps_its_pods() {
    local directory
    trap 'rm -rf /var/lib/{kubelet,k0s}' EXIT
    start_service shared kubepods-pod1.slice --property=AllowedCPUs=0-7 sleep infinity
    place_always /kubepods.slice
    for directory in /var/lib/kubelet /var/lib/k0s/kubelet; do
        kubelet_state_in $directory
        start_huddled
        wait_for 60 is_skipped kubepods.slice kubelet
        check is_free shared.service
        systemctl stop huddled.service
        rm -r $directory
    done

    say "without that policy, pods are placed"
    start_huddled
    wait_for 60 on_one_socket shared.service
}

scenario slurm_job_stays_inside_its_cpus host=nopmu kernels=6.12 long
test_slurm_job_stays_inside_its_cpus() {
    local path owner=/system.slice/stepd.service job=/system.slice/stepd.service/job_7
    start_service stepd system.slice --property=Delegate=yes sleep infinity
    vacate stepd.service
    sleep_in $job/step_0/user/task_0
    for path in $owner $job{,/step_0{,/user}}; do echo +cpuset >"${cgroup_root:?}$path/cgroup.subtree_control"; done
    for path in $job{,/step_0/user}; do
        echo 2-7 >"$cgroup_root$path/cpuset.cpus"
        echo 0-1 >"$cgroup_root$path/cpuset.mems"
    done

    place_always $job
    start_huddled
    wait_for 60 cpus_match $job '2-3|4-7'
    systemctl daemon-reload
    holds_for 2 cpus_match $job '2-3|4-7'
    systemctl stop huddled.service
    check has_cpus $job 2-7
    check has_mems $job 0-1
}

scenario numad_takes_over host=nopmu kernels=6.1 long
test_numad_takes_over() {
    start_service app app.slice sleep infinity
    place_always /app.slice
    start_huddled
    wait_for 60 is_bound app.slice

    systemctl start numad.service
    wait_for 15 is_free app.slice
    wait_for 10 explains app.slice numad
    check refuses 'numad is running' huddlectl doctor # which also fails for want of counters

    systemctl restart huddled.service
    wait_for 30 is_skipped app.slice numad
    check is_free app.slice
}
