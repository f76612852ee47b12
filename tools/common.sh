# shellcheck shell=bash
# What tools/run and tools/test share. They run from the top of the source tree.

# shellcheck disable=SC2034
{
    build_packages=(gcc clang libc6-dev make autoconf automake pkg-config scdoc
        libsystemd-dev libhwloc-dev libpfm4-dev libinih-dev libjansson-dev libbpf-dev
        libcurl4-openssl-dev libprotobuf-c-dev protobuf-c-compiler)
    guest_packages=(qemu-system-x86 mmdebstrap e2fsprogs fakeroot gcc-12 libelf1 xz-utils zstd)
    ((EUID == 0)) || guest_packages+=(uidmap)
    jobs=$(nproc)
}

heading() { printf '\n== %s\n' "$*"; }

as_root() {
    if ((EUID == 0)) || ! command -v sudo >/dev/null; then "$@"; else sudo "$@"; fi
}

# install_packages NAME...: installs those that are missing. Where there is no apt, it can only name them.
install_packages() {
    local name missing=()
    if ! command -v apt-get >/dev/null; then
        echo "This needs what Debian calls: $*"
        return
    fi
    for name; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] || missing+=("$name")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing ${missing[*]}"
    as_root apt-get -qq update &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs what the guest needs, if this system can run it at all. If not, tests/guest/run says why.
install_guest_packages() {
    [[ $(uname -m) == x86_64 ]] && grep -qsx VERSION_CODENAME=bookworm /etc/os-release || return 0
    install_packages "${guest_packages[@]}" || return
    [[ $(apt-get indextargets 'Origin: Debian') ]] || as_root apt-get -qq update
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    tail -n 100 <<<"$output" >&2
    return 1
}

# configure_in DIRECTORY [CONFIGURE ARGUMENT...]: does nothing if that was done before; make keeps it up to date.
configure_in() {
    local top=$PWD
    [[ -e $1/Makefile ]] && return
    [[ -e configure ]] || quietly ./autogen.sh || return
    mkdir -p "$1"
    (cd "$1" && quietly "$(realpath --relative-to=. "$top")/configure" "${@:2}")
}

# make_in DIRECTORY [MAKE ARGUMENT...]
make_in() { quietly make -s -j "$jobs" -C "$@"; }
