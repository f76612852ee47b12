# shellcheck shell=bash
# The hosts that the guest can pose as, and how one is booted.

: "${guest_dir:?}"
# shellcheck disable=SC2034 # for the launcher
guest_hosts=(skylake epyc nopmu nopsi onesocket movable cgroupv1)
node_mb=1024
l3_cores=4
boot_limit=150 # seconds; several times what it takes

# QEMU emulates no topoext, through which AMD describes its L3s, yet answers those CPUID leaves if forced to. Forcing
# holds for all features, so the identity of an EPYC 7003 goes on top of a model with only those that are emulated.
epyc_cpu='max,vendor=AuthenticAMD,family=25,model=1,stepping=1,model-id=AMD EPYC-Milan Processor'
epyc_cpu+=,la57=off,topoext=on,xlevel=0x8000001e,x-force-features=on

# machine_arguments HOST JOB: sets $machine to QEMU's arguments and $cmdline to the kernel's.
machine_arguments() {
    local host=$1 job=$2 cpu=Skylake-Server sockets=2 dies=1 node size node_cpus memory
    cmdline='console=ttyS0 quiet oops=panic panic=-1 mitigations=off cryptomgr.notests no_timer_check'
    cmdline+=' init_on_alloc=0 systemd.unit=job.service'
    case $host in
    epyc) cpu=$epyc_cpu dies=2 ;;
    nopsi) cmdline+=' psi=0' ;;
    onesocket) sockets=1 ;;
    movable) cmdline+=' memhp_default_state=online_movable' ;;
    cgroupv1)
        cmdline+=' systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1'
        cmdline+=' SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1' # or systemd 256 and later ignore those
        ;;
    esac

    # With erms, the kernel and libc copy and clear memory a byte at a time, and the emulator takes that literally.
    size=$((dies * l3_cores)) memory=$((sockets * node_mb))M
    [[ $host != movable ]] || memory=${node_mb}M,slots=1,maxmem=4G
    machine=(-machine 'q35,sata=off,smbus=off,i8042=off' -accel 'tcg,thread=multi' -cpu "$cpu,erms=off"
        -m "$memory" -smp "$((sockets * size)),sockets=$sockets,dies=$dies,cores=$l3_cores")
    for ((node = 0; node < sockets; node++)); do
        node_cpus=$((node * size))-$(((node + 1) * size - 1))
        machine+=(-object "memory-backend-ram,id=m$node,size=${node_mb}M")
        if [[ $host == movable ]] && ((node == 1)); then # all its memory is a module that can be unplugged
            machine+=(-numa "node,cpus=$node_cpus" -device "pc-dimm,memdev=m$node,node=$node")
        else
            machine+=(-numa "node,memdev=m$node,cpus=$node_cpus")
        fi
    done
    if has_model "$host"; then
        truncate -s 1M "$job/model"
        machine+=(-plugin "${programs:?}/coherence.so,page=$job/model,cpu=$host,cores=$l3_cores,node_mb=$node_mb"
            -object "memory-backend-file,id=model,share=on,size=1M,mem-path=$job/model"
            -device 'ivshmem-plain,memdev=model')
    fi
}

has_model() { [[ $1 == skylake || $1 == epyc ]]; }

# take_guest_lock HOST: until this shell ends. Competing for the real cores changes what the model measures, so a guest
# with counters has the machine to itself. The others mostly wait, and run side by side.
take_guest_lock() {
    local file=/run/lock/huddle-guest mode=--shared
    has_model "$1" && mode=--exclusive
    [[ -e $file ]] || : >>"$file"
    exec {guest_lock}<"$file"
    flock -n $mode "$guest_lock" && return
    echo "guest: waiting for another guest to finish" >&2
    flock $mode "$guest_lock"
}

# start_guest HOST JOB SECONDS: boots the image that image_build chose, in the background, and sets $qemu_pid.
# Returns once the job has begun, or the guest has been given up.
# shellcheck disable=SC2034
start_guest() {
    local job=$2 end=$((SECONDS + boot_limit)) machine cmdline
    machine_arguments "$1" "$job"
    timeout -k 5 "$3" qemu-system-x86_64 "${machine[@]}" -nodefaults -display none -no-reboot \
        -serial "file:$job/console" -drive "file=${disk:?},format=raw,if=virtio,snapshot=on" \
        -virtfs "local,path=$job,mount_tag=job,security_model=none" \
        -kernel "${vmlinux:?}" -initrd "${initrd:?}" -append "$cmdline" </dev/null &>"$job/qemu.log" &
    qemu_pid=$!

    until has_booted "$job"; do
        if ((SECONDS >= end)) || ! kill -0 "$qemu_pid" 2>/dev/null; then
            kill "$qemu_pid" 2>/dev/null || true
            break
        fi
        sleep 0.3
    done
}

has_booted() { [[ -e $1/runner.log ]]; }

stop_guest() {
    [[ ${qemu_pid:-} ]] || return 0
    kill "$qemu_pid" 2>/dev/null || true
    wait "$qemu_pid" || true
    qemu_pid=
}

# emulator_crashed JOB: when Linux patches its own code, QEMU 7.2 now and then goes on running a translation of the
# breakpoint that stood there meanwhile, and the kernel dies of it. More rarely a boot hangs without a word. Neither is
# the fault of what is being tested.
emulator_crashed() { grep -qs 'int3: 0000 \[#' "$1/console" || { ! has_booted "$1" && [[ ! -s $1/console ]]; }; }
