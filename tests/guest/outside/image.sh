# shellcheck shell=bash
# Builds what a guest boots from. Each stage is a directory in the cache, named after a hash of its inputs, so all
# checkouts share the slow stages and a change to the model or the workload rebuilds in seconds.

: "${guest_dir:?}"
cache=${HUDDLE_GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/huddle-guest}

host_suite=bookworm
guest_packages=(
    systemd systemd-sysv dbus procps util-linux kmod
    linux-perf numactl numad hwloc-nox sysbench jq strace
    libhwloc15 libpfm4 libinih1 libjansson4 libbpf1 libcurl4 libprotobuf-c1
)
race_packages=(memcached libmemcached-tools postgresql)
application_packages=(
    docker.io docker-compose apparmor podman crun containernetworking-plugins containerd iproute2 busybox-static
    libvirt-daemon-system libvirt-clients qemu-system-x86 systemd-container
    mariadb-server libjemalloc2 postgresql nginx php-fpm redis-server memcached
    prometheus-node-exporter prometheus-postgres-exporter
)
kubelet_package=kubernetes-node=1.34
# shellcheck disable=SC2034 # for the launcher
guest_images=(base applications kubernetes)
declare -A kernel_packages=([6.1]=linux-image-amd64 [6.12]=linux-image-6.12-amd64)

# Prints why this host cannot build or run the guest, or nothing if it can.
image_obstacle() {
    local tool
    # The guest runs programs compiled here, and its module must come from the compiler that built its kernel.
    if [[ $(uname -m) != x86_64 ]] || ! grep -qsx "VERSION_CODENAME=$host_suite" /etc/os-release; then
        echo "the guest runs programs compiled on this host, which must therefore be Debian 12 on x86-64"
        return
    fi
    for tool in qemu-system-x86_64 mmdebstrap mke2fs gcc-12 make xz zstd fakeroot; do
        if ! PATH=$PATH:/usr/sbin command -v "$tool" >/dev/null; then
            echo "$tool is not installed"
            return
        fi
    done
    if ((EUID != 0)) && ! { command -v newuidmap && unshare --user --map-auto true; } &>/dev/null; then
        echo "without root, the image needs user namespaces, the uidmap package and a range in /etc/subuid"
    fi
}

# stage NAME INPUTS BUILDER [ARGUMENT...]: sets $stage to the directory that BUILDER filled, building it if need be.
# BUILDER's own text counts among the inputs.
stage() {
    local name=$1 hash pid start=$SECONDS lock
    hash=$({ echo "$2" && declare -f "$3"; } | sha256sum)
    shift 2
    stage=$cache/$name-${hash:0:12}
    [[ -d $stage ]] && return

    mkdir -p "$cache"
    exec {lock}>"$stage.log.lock"
    flock "$lock"
    if [[ ! -d $stage ]]; then
        rm -rf "$stage.new" && mkdir "$stage.new"
        echo "guest: building $name, once, in $cache" >&2
        (cd "$stage.new" && "$@") &>"$stage.log" </dev/null &
        pid=$!
        while ! timeout 10 tail --pid="$pid" -s 0.1 -f /dev/null; do
            printf 'guest:   %3d s  %.90s\n' $((SECONDS - start)) "$(tail -n 1 "$stage.log")" >&2
        done
        if ! wait "$pid"; then
            tail -n 20 "$stage.log" >&2
            echo "guest: could not build $name; the whole log is $stage.log" >&2
            exit 77
        fi
        mv "$stage.new" "$stage"
    fi
    exec {lock}>&-
}

# write_sources SUITE: sources.list and apt.conf, for the archive from which this host gets its own Debian.
write_sources() {
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' 'Origin: Debian' |
        awk -v suite="^$host_suite(-updates|-security)?\$" '$2 ~ suite && $3 == "main" { print "deb", $0 }' |
        sort -u | sed "s/ $host_suite/ $1/" >sources.list
    if [[ ! -s sources.list ]]; then
        echo "apt knows no Debian $host_suite archive; run apt-get update"
        return 1
    fi
    apt-config dump | grep '^Acquire::\(Check-\|https\?::Proxy\)' >apt.conf || true
}

# build_bootstrap SUITE PACKAGE...
build_bootstrap() {
    local IFS=,
    write_sources "$1"
    mmdebstrap --verbose --variant=minbase --include="${*:2}" --aptopt="$PWD/apt.conf" \
        --dpkgopt='path-exclude=/usr/share/locale/*' "$1" root.tar - <sources.list
}

# Every unit and generator left in makes each boot and each daemon-reload slower.
build_disk() {
    # shellcheck disable=SC2016 # the inner shell expands these
    PATH=$PATH:/usr/sbin fakeroot bash -ec '
        mkdir root && tar -C root -xf "$1/root.tar"
        rm -rf root/etc/systemd/system/* root/etc/init.d/* root/usr/lib/systemd/system-generators/*
        cd root/usr/lib/systemd/system
        rm -rf {sysinit,sockets,timers,local-fs,multi-user}.target.wants/*
        ln -s ../systemd-journald.service sysinit.target.wants/
        ln -s ../{dbus,systemd-journald,systemd-journald-dev-log}.socket sockets.target.wants/
        cd "$OLDPWD"
        echo guest >root/etc/hostname
        echo 0123456789abcdef0123456789abcdef >root/etc/machine-id
        mkdir root/job
        mke2fs -q -t ext4 -O ^has_journal,^metadata_csum -E lazy_itable_init=0 -d root root.img 2G
        rm -rf root' - "$1"
}

# Debian has no kubelet.
build_kubelet() {
    micromamba create --yes --root-prefix "$PWD/mamba" --prefix "$PWD/env" --override-channels --channel conda-forge "$1"
    cp -L env/bin/kubelet .
    rm -rf mamba env
}

# build_application_disk BOOTSTRAP [PROGRAM...]: nothing is enabled in it, so a scenario starts what it needs.
build_application_disk() {
    # shellcheck disable=SC2016 # the inner shell expands these
    PATH=$PATH:/usr/sbin fakeroot bash -ec '
        mkdir root && tar -C root --numeric-owner -xf "$1/root.tar"
        for program in "${@:2}"; do install "$program" root/usr/local/bin; done
        rm -rf root/etc/systemd/system/* root/etc/init.d/* root/usr/lib/systemd/system-generators/*
        cd root/usr/lib/systemd/system
        rm -rf {sysinit,sockets,timers,local-fs,multi-user}.target.wants/*
        ln -s ../systemd-{journald,tmpfiles-setup}.service sysinit.target.wants/
        ln -s ../{dbus,systemd-journald,systemd-journald-dev-log}.socket sockets.target.wants/
        cd "$OLDPWD"
        echo guest >root/etc/hostname
        echo 127.0.0.1 localhost guest >root/etc/hosts
        : >root/etc/resolv.conf
        echo 0123456789abcdef0123456789abcdef >root/etc/machine-id
        mkdir root/job
        mke2fs -q -t ext4 -O ^has_journal,^metadata_csum -E lazy_itable_init=0 -d root root.img 5G
        rm -rf root' - "$@"
}

depends_on() {
    apt-cache depends "$1" | awk -v pattern="$2" '$1 == "Depends:" && $2 ~ pattern { print $2 }'
}

# add_module NAME: copies a module, after those it needs, to modules/. Built-in ones have no file and are passed over.
add_module() {
    local name=${1//-/_} file needs need
    file=$(find . -path '*/lib/modules/*' -name "${name//_/[-_]}.ko*")
    [[ -n $file && ! -e modules/$name.ko ]] || return 0
    xz -dcf "$file" >"modules/$name.ko"
    needs=$(tr '\0' '\n' <"modules/$name.ko" | sed -n 's/^depends=//p')
    for need in ${needs//,/ }; do add_module "$need"; done
    echo "$name" >>modules/order
}

# Leaves of a kernel's unpacked packages the plain kernel, and the modules for the root, the job and containers.
extract_kernel() {
    local file sectors offset length unpack=xz
    mkdir modules
    for file in virtio_pci virtio_blk crc32c_generic ext4 9pnet_virtio 9p overlay; do add_module "$file"; done

    # Unpacking itself takes an emulated kernel seconds. The x86 boot protocol says where the plain one lies.
    file=$(find . -type f -name 'vmlinuz*' -print -quit)
    sectors=$(od -An -tu1 -j $((0x1f1)) -N 1 "$file")
    read -r offset length < <(od -An -tu4 -j $((0x248)) -N 8 "$file")
    offset=$(((sectors + 1) * 512 + offset))
    [[ $(od -An -tx4 -j $offset -N 4 "$file") == ' fd2fb528' ]] && unpack=zstd
    dd if="$file" iflag=skip_bytes,count_bytes skip=$offset count=$((length - 4)) bs=1M | "$unpack" -dc >vmlinux
    rm -rf ./*.deb boot lib/modules usr/lib/modules usr/share
}

# The packages are unpacked, never installed: that would put a kernel on this machine.
build_kernel() {
    local image headers file
    image=$(depends_on "$1" ^linux-image)
    headers=${image/image/headers}
    depends_on "$headers" '^linux-(headers|kbuild)' | xargs apt-get download "$image" "$headers" busybox-static
    for file in *.deb; do dpkg -x "$file" .; done
    ln -s "usr/src/$headers" headers
    # shellcheck disable=SC2016 # make expands this
    sed -i 's#/usr/src#$(realpath $(CURDIR)/..)#' headers/Makefile
    cp bin/busybox .
    extract_kernel
}

copy_driver_source() {
    mkdir pmu
    cp "$guest_dir"/model/{emupmu.c,unstick.c,counters.h} pmu
    echo 'obj-m := emupmu.o unstick.o' >pmu/Kbuild
}

# This kernel's modules need a newer compiler than the host has, so the driver is built in a throwaway Debian 13.
build_backported_kernel() {
    local file
    write_sources trixie
    awk '$3 == "trixie" { $3 = "trixie-backports"; print }' sources.list >backports.list
    copy_driver_source
    cat >pmu/build <<'SCRIPT'
set -e
cd /pmu
apt-get -y install --no-install-recommends make binutils linux-headers-amd64/trixie-backports -t trixie-backports
version=$(basename /usr/src/linux-headers-*-amd64 | sed s/linux-headers-//)
make -C "/usr/src/linux-headers-$version" M=/pmu CONFIG_DEBUG_INFO_BTF_MODULES= modules
apt-get download "linux-binary-$version" "linux-modules-$version" busybox-static
SCRIPT
    # shellcheck disable=SC2016 # mmdebstrap's shell expands this
    cat sources.list backports.list | mmdebstrap --verbose --variant=apt --aptopt="$PWD/apt.conf" \
        --customize-hook='copy-in pmu /' --customize-hook='chroot "$1" sh /pmu/build' \
        --customize-hook='copy-out /pmu .' trixie /dev/null -
    for file in pmu/*.deb; do dpkg -x "$file" .; done
    cp usr/bin/busybox pmu/*.ko .
    rm -r pmu
    extract_kernel
}

build_initrd() {
    local kernel=$1
    mkdir -p initrd/{dev,root}
    copy_driver_source
    if [[ -e $kernel/emupmu.ko ]]; then
        cp "$kernel"/*.ko pmu
    else
        MAKEFLAGS='' make -C "$kernel/headers" M="$PWD/pmu" CONFIG_DEBUG_INFO_BTF_MODULES= modules
    fi
    strip --strip-debug pmu/*.ko
    cp -r "$kernel"/{busybox,modules} pmu/*.ko "$guest_dir/inside/init" initrd
    (cd initrd && find . | ./busybox cpio -o -H newc -R 0:0) >initrd.img
    rm -rf pmu initrd
}

build_programs() {
    gcc-12 -O2 -Wall -Wextra -Werror -shared -fPIC -o coherence.so "$guest_dir/model/coherence.c"
    gcc-12 -O2 -Wall -Wextra -Werror -pthread -o workload "$guest_dir/workload.c"
    gcc-12 -O2 -Wall -Wextra -Werror -o pingpong "$guest_dir/pingpong.c"
    gcc-12 -O2 -Wall -Wextra -Werror -pthread -o helpers "$guest_dir/helpers.c"
}

# choose_disk KERNEL IMAGE: sets $stage.
choose_disk() {
    local system=("$host_suite" "${guest_packages[@]}") bootstrap
    [[ $1 != 7 ]] || system=(trixie "${guest_packages[@]}" "${race_packages[@]}")
    [[ $2 == base ]] || system+=("${application_packages[@]}")
    stage "bootstrap-${system[0]}" "${system[*]}" build_bootstrap "${system[@]}"
    bootstrap=$stage
    case $2 in
    base) stage disk "${bootstrap##*/}" build_disk "$bootstrap" ;;
    applications) stage "disk-$2" "${bootstrap##*/}" build_application_disk "$bootstrap" ;;
    kubernetes)
        stage kubelet "$kubelet_package" build_kubelet "$kubelet_package"
        stage "disk-$2" "${bootstrap##*/} ${stage##*/}" build_application_disk "$bootstrap" "$stage/kubelet"
        ;;
    esac
}

# Linux 6.1 and 6.12 come with Debian 12. Linux 7 is whichever kernel Debian 13 has in its backports.
# image_build KERNEL IMAGE: sets $disk, $vmlinux, $initrd and $programs. Exits with 77 if a stage cannot be built.
# shellcheck disable=SC2034
image_build() {
    local driver
    driver=$(cat "$guest_dir"/model/{emupmu.c,unstick.c,counters.h})
    choose_disk "$1" "$2"
    disk=$stage/root.img
    if [[ $1 == 7 ]]; then
        stage linux-7 "$driver $(declare -f add_module extract_kernel)" build_backported_kernel
    else
        stage "linux-$1" "$(declare -f add_module extract_kernel)" build_kernel "${kernel_packages[$1]}"
    fi
    vmlinux=$stage/vmlinux
    stage "initrd-$1" "${stage##*/} $driver $(cat "$guest_dir/inside/init")" build_initrd "$stage"
    initrd=$stage/initrd.img
    stage programs "$(cat "$guest_dir"/{model/{coherence.c,counters.h},workload.c,pingpong.c,helpers.c})" build_programs
    programs=$stage
}
