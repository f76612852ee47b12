# shellcheck shell=bash
# Containers, guests and pods for fixture.sh's host, with mocks of their runtimes. The guest has the real ones.
: "${root:?}" "${scratch:?}" "${top_builddir:?}"
mocks=()

# start_mock RUNTIME: it answers with the file $scratch/RUNTIME, and hangs while there is none.
start_mock() {
    local -A sockets=([docker]=docker.sock [podman]=podman/podman.sock [cri]=containerd/containerd.sock)
    local socket=$root/run/${sockets[$1]}
    mkdir -p "${socket%/*}"
    "$top_builddir/tests/system/mock-runtime" "$socket" "$scratch/$1" >"$scratch/$1.log" &
    mocks+=($!)
    eventually test -S "$socket"
}

stop_mocks() {
    kill "${mocks[@]}"
    wait "${mocks[@]}" || true
    mocks=()
    rm -f "$scratch"/{docker,podman,cri} "$root"/run/{docker.sock,podman/podman.sock,containerd/containerd.sock}
}

# answer RUNTIME: sets its answer from the standard input.
answer() { cat >"$scratch/$1.new" && mv "$scratch/$1.new" "$scratch/$1"; }

id_of() { printf %064x "$1"; }

# container NUMBER NAME [LABELS [MORE]]: an element of Docker's or Podman's list. The last two are JSON members.
container() { printf '{"Id": "%s", "Names": ["%s"], "Labels": {%s}%s}\n' "$(id_of "$1")" "$2" "${3:-}" "${4:+, $4}"; }

# list_containers RUNTIME: answers with the elements on the standard input.
list_containers() { echo "[$(paste -sd,)]" | answer "$1"; }

# add_cgroups PATH...: with their parents. Each appears whole, as a real one does.
add_cgroups() {
    local path
    for path; do
        [[ ! -d $root/sys/fs/cgroup$path ]] || continue
        add_cgroups "${path%/*}"
        add_cgroup /../new
        mv "$root/sys/fs/new" "$root/sys/fs/cgroup$path"
    done
}

remove_cgroup() { mv "$root/sys/fs/cgroup$1" "$(mktemp -d "$scratch/gone.XXXXXX")"; }

# add_guest NUMBER NAME SHORT-NAME: its process id is its number.
add_guest() {
    local cgroup="/machine.slice/machine-qemu\\x2d$1\\x2d$3.scope"
    put "run/libvirt/qemu/$2.pid" "$1"
    put "run/libvirt/qemu/$2.xml" '<domstatus/>'
    put "proc/$1/cgroup" "0::$cgroup/libvirt/emulator"
    add_cgroups "$cgroup"
}

uid_of() { printf %08x-0000-4000-8000-000000000000 "$1"; }
pod_cgroup() { echo "/kubepods/burstable/pod$(uid_of "$1")"; }
pod_container() { echo "$(pod_cgroup "$1")/$(id_of "$1")"; }

# add_pod NUMBER NAMESPACE NAME: with one container, as under the cgroupfs driver.
add_pod() {
    mkdir -p "$root/var/log/pods/$2_$3_$(uid_of "$1")"
    add_cgroups "$(pod_container "$1")"
}

# Protocol buffers are built as text with printf's escapes, which takes four characters for each byte.
# field NUMBER ESCAPED-BYTES
field() {
    local size=$((${#2} / 4))
    printf '\\x%02x\\x%02x\\x%02x%s' $(($1 << 3 | 2)) $((size & 127 | 128)) $((size >> 7)) "$2"
}
text_field() { field "$1" "$(printf %s "$2" | od -An -v -tx1 | tr -d '\n' | sed 's/ /\\x/g')"; }

# sandbox NUMBER NAMESPACE NAME [LABEL=VALUE | @ANNOTATION=VALUE]...
sandbox() {
    local body pair number
    body=$(text_field 1 "$(id_of "$1")")$(field 2 "$(text_field 1 "$3")$(text_field 2 "$(uid_of "$1")")$(text_field 3 "$2")")
    for pair in "${@:4}"; do
        [[ $pair == @* ]] && number=6 pair=${pair#@} || number=5
        body+=$(field $number "$(text_field 1 "${pair%%=*}")$(text_field 2 "${pair#*=}")")
    done
    field 1 "$body"
}

list_sandboxes() { printf %b "$(cat)" | answer cri; }
