# shellcheck shell=bash
# What an ordinary user can do, and learn, through Huddle.

# start_users_service [KEY=VALUE...]: app.service, which nobody owns, with its cgroup delegated.
start_users_service() {
    define_service app.service User=nobody Delegate=yes
    annotate_always app.service "$@"
    systemctl start app.service
    start_huddled
    wait_for 90 on_one_socket app.service
}

scenario user_changes_nothing host=nopmu kernels=6.1 long
test_user_changes_nothing() {
    local call directory=${cgroup_root:?}/system.slice/app.service
    local bus=(busctl call org.huddle.Huddle1 /org/huddle/Huddle1 org.huddle.Huddle1)
    install -d -o nobody "${work:?}/home"
    cd / # which the user may enter
    start_service other system.slice sleep infinity
    start_users_service

    # shellcheck disable=SC2086 # each call is several words
    for call in Reload 'Release st app.service 1000000' 'Resume s app.service'; do
        check refuses 'Access denied' as_nobody "${bus[@]}" $call
    done
    # shellcheck disable=SC2086
    for call in 'release --all' resume "record $work/home/recording --for 1s" restore 'manage other' \
        'manage --runtime other' 'unmanage app'; do
        check refuses root as_nobody huddlectl $call
    done
    check refuses 'Access denied' as_nobody systemctl service-log-level huddled debug
    check prints '^$' as_nobody find /run/huddle /var/lib/huddle /etc/huddle -writable
    check refuses 'Permission denied' as_nobody tee "$directory/cpuset.cpus" <<<0-7
    check on_one_socket app.service

    say "a great many cgroups of the user's do not prevent a release"
    as_nobody mkdir "$directory"/c{1..1500}
    nap 3
    huddlectl release app.service
    check is_free "$(main_pid app.service)"
}

has_cgroup() { not are_none "$cgroup_root"/**/"$1"/; }

scenario users_own_units_are_ignored host=nopmu kernels=6.1 long
test_users_own_units_are_ignored() {
    local units=$work/home/.config/systemd/user
    mkdir -p "$units/default.target.wants" "$work/runtime"
    printf '%s\n' '[Service]' 'ExecStart=sleep infinity' '[X-Huddle]' "${always[@]:?}" >"$units/mine.service"
    ln -s ../mine.service "$units/default.target.wants"
    chown -R nobody "$work"/{home,runtime}
    define_service manager.service User=nobody Delegate=yes ExecStart= 'ExecStart=/lib/systemd/systemd --user' \
        "Environment=HOME=$work/home XDG_RUNTIME_DIR=$work/runtime"
    define_service parent.service User=nobody Delegate=yes
    annotate_always parent.service GroupBy=children
    systemctl start manager.service parent.service
    wait_for 60 has_cgroup mine.service
    start_users_service

    holds_for 3 is_free mine.service parent.service
    check status_matches mine.service state '^$'
}

# has_progress_problem PATTERN
has_progress_problem() { status_matches app.service progress_problem "$1"; }

scenario user_learns_no_secret host=nopmu kernels=6.1 long
test_user_learns_no_secret() {
    local unit count=$work/home/count
    install -d -o nobody "$work/home"
    install -m 600 /dev/stdin "$work/secret" <<<424242
    say "root has put secrets below the [X-Huddle] header, in files that only root may read"
    annotate typo1.service Policy=always Environment=PASSWORD=hunter2
    annotate typo2.service Policy=always 'SetCredential db:hunter2'
    chmod 600 /etc/systemd/system/typo?.service.d/huddle.conf
    for unit in typo1 typo2; do start_service $unit system.slice sleep infinity; done
    start_users_service "ProgressFile=$count"
    for unit in typo1 typo2; do
        wait_for 30 is_skipped $unit.service 'huddle\.conf:3'
        check not prints hunter2 as_nobody huddlectl explain $unit
    done
    check not prints hunter2 as_nobody huddlectl status --json

    say "the user chooses what the ProgressFile= is"
    as_nobody ln -s "$work/secret" "$count"
    wait_for 30 has_progress_problem symbolic
    rm "$count" && as_nobody mkfifo "$count"
    wait_for 30 has_progress_problem regular
    rm "$count" && as_nobody truncate -s 100G "$count"
    wait_for 30 has_progress_problem large
    echo 99999999999999999999999 >"$count"
    wait_for 30 has_progress_problem whole
    rm "$count" && cp -p "$work/secret" "$count"
    wait_for 30 not has_progress_problem whole
    check not prints 424242 as_nobody huddlectl explain app --json
}
