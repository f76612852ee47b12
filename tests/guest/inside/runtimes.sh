# shellcheck shell=bash
# Real container runtimes and libvirt, for the images applications and kubernetes. The guest has no network device and
# no registry, so each runtime is told to do without a network, and images are made from the guest's own programs.

: "${work:?}" "${cgroup_root:?}"

# A program that has been confined before it starts would report fewer than 8 CPUs.
report_and_sleep='grep Cpus_allowed_list /proc/self/status >>/out/starts; exec sleep 999999'

# pack_root ARCHIVE [PROGRAM...]: BusyBox, and these programs with their libraries.
pack_root() {
    local root=$work/root program name
    mkdir -p "$root"/{bin,etc} "$work/out"
    cp /bin/busybox "$root/bin"
    for name in sh grep sleep; do ln -sf busybox "$root/bin/$name"; done
    cp /etc/passwd /etc/group "$root/etc"
    for program in "${@:2}"; do
        program=$(command -v "$program")
        cp "$program" "$root/bin"
        ldd "$program" | grep -o '/[^ ]*' | xargs cp -L --parents -t "$root"
    done
    tar -C "$root" -cf "$1" .
    rm -r "$root"
}

# start_docker systemd|cgroupfs: with the image box. Each scenario gets an empty data directory.
start_docker() {
    ip link set lo up
    mkdir -p /etc/docker
    cat >/etc/docker/daemon.json <<END
{"bridge": "none", "iptables": false, "ip-forward": false, "ip-masq": false,
 "data-root": "$(mktemp -d /var/lib/docker.XXX)", "exec-opts": ["native.cgroupdriver=$1"]}
END
    systemctl start docker.service
    pack_root "$work/box.tar" workload
    docker import "$work/box.tar" box >/dev/null
}

# import_memcached: Docker gets an image of that name.
import_memcached() {
    pack_root "$work/memcached.tar" memcached
    docker import --change='CMD ["memcached", "--user=nobody"]' "$work/memcached.tar" memcached >/dev/null
}

# start_podman systemd|cgroupfs: with the image box.
start_podman() {
    printf '%s\n' '[containers]' 'netns = "none"' '[engine]' "cgroup_manager = \"$1\"" \
        >/etc/containers/containers.conf
    podman rm --all --force --time=0 >/dev/null
    pack_root "$work/box.tar"
    podman import --quiet "$work/box.tar" box >/dev/null
}

# run_box docker|podman NAME [OPTION...]: a container that adds a line to $work/out/starts, and sleeps.
run_box() {
    "$1" run --detach --name="$2" --stop-timeout=0 --volume="$work/out:/out" "${@:3}" box sh -c "$report_and_sleep" \
        >/dev/null
    find_container "$1" "$2"
}

# find_process PID: sets $pid, and $group to the path of its cgroup.
# shellcheck disable=SC2034
find_process() {
    pid=$1
    IFS=: read -r _ _ group <"/proc/$pid/cgroup"
}

# find_container docker|podman NAME: like find_process.
find_container() { find_process "$("$1" inspect --format='{{.State.Pid}}' "$2")"; }

# started_free COUNT: there have been that many starts, each on the whole machine.
started_free() {
    local lines line
    mapfile -t lines <"$work/out/starts" || return 2
    seen=${lines[*]}
    for line in "${lines[@]}"; do [[ $line == *$'\t'"${all_cpus:?}" ]] || return 1; done
    ((${#lines[@]} == $1))
}

# may_open GROUP DEVICE: the cgroup's device filter lets a process read it.
may_open() {
    seen=$(run_in "$1" head -c 0 "$2" 2>&1) && return
    [[ $seen == *'not permitted'* ]] || return 2
    return 1
}

# limits_of GROUP: prints its limits and those of the cgroups above it, but for the slices at the top.
limits_of() {
    local path file
    for ((path = 0; path < 3; path++)); do
        [[ $1 == /*/* ]] || break
        for file in "$cgroup_root$1"/{cpu.max,cpu.weight,memory.max,memory.swap.max,memory.oom.group,pids.max}; do
            [[ ! -e $file ]] || echo "$path ${file##*/} $(<"$file")"
        done
        set -- "${1%/*}"
    done
}

# has_limits GROUP TEXT: limits_of prints that.
has_limits() { seen=$(diff <(echo "$2") <(limits_of "$1")); }

## libvirt

start_libvirt() {
    echo 'security_driver = "none"' >/etc/libvirt/qemu.conf
    rm -f /etc/libvirt/qemu/*.xml /etc/libvirt/qemu/networks/autostart/*
    systemctl start libvirtd.service
}

# define_guest NAME [ELEMENTS] [EMULATOR]: two virtual CPUs and no disk.
define_guest() {
    virsh --quiet define /dev/stdin <<END
<domain type='qemu'>
  <name>$1</name> <memory unit='MiB'>64</memory> <vcpu>2</vcpu>
  <os><type arch='x86_64' machine='pc'>hvm</type></os>
  ${2:-}
  <devices>
    <emulator>${3:-/usr/bin/qemu-system-x86_64}</emulator>
    <controller type='usb' model='none'/> <memballoon model='none'/>
  </devices>
</domain>
END
}

# find_guest NAME: sets $pid, and $group to the path of its scope.
find_guest() {
    find_process "$(<"/run/libvirt/qemu/$1.pid")"
    group=${group%/libvirt/*}
}

# start_guest NAME: paused, since one that runs would take a whole CPU to find that it has no disk.
start_guest() {
    virsh --quiet start --paused "$1"
    find_guest "$1"
}

## Kubernetes: a kubelet that takes its pods from a directory, and so needs no API server

# start_node systemd|cgroupfs [LINE of kubelet's configuration...]: with the image box.
start_node() {
    local state systemd=false
    [[ $1 != systemd ]] || systemd=true
    state=$(mktemp -d /var/lib/node.XXX)
    ip link set lo up
    mkdir -p "$work"/{pods,image}
    rm -rf /var/log/{pods,containers} /var/lib/kubelet/*_state

    cat >"$work/containerd.toml" <<END
version = 2
root = "$state"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/box:latest"
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = $systemd }
END
    drop_in containerd.service config '[Service]' ExecStart= "ExecStart=containerd --config=$work/containerd.toml"
    cat >"$work/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: $work/pods
cgroupDriver: $1
enableServer: false
address: 127.0.0.1
healthzPort: 0
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
resolvConf: ""
evictionHard: {memory.available: 10Mi}
END
    printf '%s\n' "${@:2}" >>"$work/kubelet.yaml"
    printf '%s\n' '[Service]' Type=notify TimeoutStartSec=200 "ExecStart=kubelet --config=$work/kubelet.yaml" \
        >/etc/systemd/system/kubelet.service
    systemctl daemon-reload
    systemctl start containerd.service

    import_for_pods box:latest '["/bin/sleep", "999999"]'
    systemctl start kubelet.service
}

# import_for_pods IMAGE COMMAND [PROGRAM...]: COMMAND is a JSON array.
import_for_pods() {
    local layer
    pack_root "$work/image/layer.tar" "${@:3}"
    layer=$(sha256sum <"$work/image/layer.tar")
    cat >"$work/image/config.json" <<END
{"architecture": "amd64", "os": "linux", "config": {"Cmd": $2, "Env": ["PATH=/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:${layer%% *}"]}}
END
    cat >"$work/image/manifest.json" <<END
[{"Config": "config.json", "RepoTags": ["$1"], "Layers": ["layer.tar"]}]
END
    tar -C "$work/image" -cf "$work/box.tar" manifest.json config.json layer.tar
    ctr --namespace=k8s.io images import "$work/box.tar" >/dev/null
}

# add_pod NAME LABELS RESOURCES: in the namespace shop, where kubelet calls it NAME-guest. Both are YAML mappings. Its
# UID has the form of a real pod's. Its container, which has the same name, is like that of run_box.
add_pod() {
    cat >"$work/pod.yaml" <<END
apiVersion: v1
kind: Pod
metadata: {name: $1, namespace: shop, uid: $(</proc/sys/kernel/random/uuid), labels: $2}
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: 1
  volumes: [{name: out, hostPath: {path: $work/out}}]
  containers:
    - name: $1
      image: box
      imagePullPolicy: Never
      command: [sh, -c, "$report_and_sleep"]
      resources: $3
      volumeMounts: [{name: out, mountPath: /out}]
END
    mv "$work/pod.yaml" "$work/pods/$1.yaml"
}

# find_pod NAME [PROGRAM]: like find_process, for its container once that runs PROGRAM (sleep). A condition.
find_pod() {
    local log id procs first
    for log in /var/log/containers/"$1"-guest_*.log; do
        id=${log##*-} id=${id%.log}
        for procs in "$cgroup_root"/kubepods*/{,*/}*/*"$id"*/cgroup.procs; do
            read -r first <"$procs" && is_file "/proc/$first/comm" "${2:-sleep}" && find_process "$first" && return
        done
    done
    return 1
}
