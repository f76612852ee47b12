# shellcheck shell=bash
# Gathers the files that are laid over the guest's root at boot.

: "${guest_dir:?}"

# install_product BUILD ROOT: installs Huddle as a package would, configuring BUILD first if it is new.
install_product() {
    local build=$1 root=$2 top=$guest_dir/../..
    if [[ ! -e $build/config.status ]]; then
        [[ -e $top/configure ]] || (cd "$top" && ./autogen.sh) || return
        mkdir -p "$build"
        (cd "$build" && "$top/configure" --prefix=/usr --sysconfdir=/etc --localstatedir=/var) || return
    fi
    if ! grep -qx 'prefix = /usr' "$build/Makefile" || ! grep -qx 'sysconfdir = /etc' "$build/Makefile"; then
        echo "$build must be configured with --prefix=/usr --sysconfdir=/etc"
        return 1
    fi
    nice make -s -C "$build" install DESTDIR="$root" || return
    if [[ -d $root/lib ]]; then # a symbolic link in the guest
        cp -a "$root/lib" "$root/usr" && rm -r "${root:?}/lib"
    fi
}

# pack_files ROOT ARCHIVE: adds the guest's own files to ROOT, and packs it.
pack_files() {
    local root=$1
    install -D -t "$root/usr/local/bin" "${programs:?}"/{workload,pingpong,helpers}
    install -D -m 644 -t "$root/usr/lib/systemd/system" "$guest_dir/inside/job.service"
    mkdir -p "$root/opt/guest"
    cp -r "$guest_dir"/{inside,scenarios} "$root/opt/guest"
    cp "$guest_dir/../../docs/recipes.md" "$root/opt/guest"
    tar -C "$root" --owner=0 --group=0 --mode=go=u-w -cf "$2" .
}
