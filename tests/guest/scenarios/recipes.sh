# shellcheck shell=bash
# The recipes of docs/recipes.md, as they are written, with the real programs.

# follow_recipe HEADING: takes each block of that section in turn, in $work. A block of sh is run. Any other is saved
# in the file that its first line names.
follow_recipe() {
    local line section='' language='' block='' file blocks=0
    cd "${work:?}" || return
    while IFS= read -r -u 3 line; do
        if [[ -z $language ]]; then
            [[ $line != '## '* ]] || section=${line#'## '}
            [[ $line != '```'?* ]] || language=${line#'```'} block=''
        elif [[ $line != '```' ]]; then
            block+=$line$'\n'
        elif [[ $section != "$1" ]]; then
            language=''
        else
            if [[ $language == sh ]]; then
                bash -exo pipefail -c "$block"
            else
                [[ $block =~ ^'# '([^[:space:]]+)$'\n' ]] || fail "a block of $language names no file"
                file=${BASH_REMATCH[1]}
                printf '%s' "$block" | install -D -m 644 /dev/stdin "$file"
            fi
            language='' blocks=$((blocks + 1))
        fi
    done 3</opt/guest/recipes.md
    ((blocks > 0)) || fail "the manual has no recipe named $1"
}

# place_now NAME...: this host has no counters, so the recipes' groups are placed by turning their Policy= to always.
place_now() {
    local name
    for name; do wait_for 90 status_matches "$name" policy '^auto$'; done
    grep -rlZx Policy=auto /etc/huddle/huddle.conf.d /etc/systemd/system | xargs -0 sed -i 's/^Policy=auto$/Policy=always/'
    systemctl daemon-reload
    systemctl reload huddled.service
    for name; do wait_for 90 has_state "$name" placed; done
}

# together GROUP...: all are on the same socket.
together() {
    on_one_socket "$1" || return
    local first=${cpus:?} group
    for group in "${@:2}"; do has_cpus "$group" "$first" || return; done
}

has_count() { read -r seen <"$1" && [[ $seen =~ ^[0-9]+$ ]]; }

scenario database host=nopmu image=applications kernels=6.1 limit=400 long
test_database() {
    ip link set lo up
    systemctl start postgresql@15-main.service
    start_huddled
    follow_recipe 'A database'
    wait_for 60 has_count /run/postgresql-progress/count
    place_now postgresql@15-main.service
    wait_for 30 on_one_socket postgresql@15-main.service
    check explains postgresql@15-main ProgressFile=/run/postgresql-progress/count
}

scenario prometheus_metrics host=nopmu image=applications kernels=6.1 limit=400 long
test_prometheus_metrics() {
    ip link set lo up
    systemctl start postgresql@15-main.service
    start_postgres_exporter
    start_huddled
    follow_recipe 'Judging by Prometheus metrics'
    wait_for 90 status_matches postgresql@15-main.service progress_problem 'has such labels'
    runuser -u postgres /usr/lib/postgresql/15/bin/createdb shop
    start_service client system.slice --uid=postgres \
        sh -c 'while sleep 1; do echo "select 1;"; done | /usr/lib/postgresql/15/bin/psql shop'
    wait_for 90 status_matches postgresql@15-main.service progress_problem '^null$'
}

scenario web_stack host=nopmu image=applications kernels=6.1 limit=400 long
test_web_stack() {
    ip link set lo up
    systemctl start nginx.service php8.2-fpm.service redis-server.service
    start_huddled
    follow_recipe 'A web stack in several units'
    place_now shop
    wait_for 30 together nginx.service php8.2-fpm.service redis-server.service
}

scenario container host=nopmu image=applications kernels=6.12 limit=400 long
test_container() {
    use runtimes
    start_docker systemd
    import_memcached
    start_huddled
    follow_recipe 'A container'
    place_now docker:cache
    find_container docker cache
    wait_for 30 on_one_socket "${group:?}"
}

scenario compose_project host=nopmu image=applications kernels=6.12 limit=500 long
test_compose_project() {
    local pages
    use runtimes
    start_docker systemd
    import_memcached
    run_box docker unlabelled
    start_huddled
    echo 'services: {pages: {network_mode: none}, sessions: {network_mode: none}}' >"$work/compose.override.yaml"
    follow_recipe 'Containers by label'
    place_now compose:shop
    check is_free "$group"
    find_container docker shop_pages_1 && pages=$group
    find_container docker shop_sessions_1
    wait_for 30 together "$pages" "$group"
}

scenario guests host=nopmu image=applications kernels=6.12 limit=500 long
test_guests() {
    local name
    use runtimes
    start_libvirt
    for name in web1 web2 router; do
        define_guest $name
        start_guest $name
    done
    start_huddled
    follow_recipe 'libvirt guests'
    place_now libvirt:web1 libvirt:web2
    check is_free "$group"
    find_guest web2
    wait_for 30 on_one_socket "$group"
}

exports() { prints "$1" busybox wget -q -O - http://127.0.0.1:9100/metrics; }

scenario kubernetes host=nopmu image=kubernetes kernels=6.12 limit=900 long
test_kubernetes() {
    use runtimes
    start_node systemd
    import_for_pods memcached:1.6 '["memcached", "--user=nobody"]' memcached
    follow_recipe 'Kubernetes'

    # Without an API server this is a static pod, whose name ends in the node's. The guest has no pod network.
    sed 's/^spec:$/&\n  hostNetwork: true/' pod.yaml >pod.new
    mv pod.new pods/cache.yaml
    wait_for 240 find_pod cache memcached
    place_now pod:shop/cache-guest
    wait_for 60 on_one_socket "$group"

    start_service exporter system.slice prometheus-node-exporter --web.listen-address=127.0.0.1:9100 \
        --collector.disable-defaults --collector.textfile --collector.textfile.directory=/var/lib/prometheus/node-exporter
    wait_for 60 exports 'huddle_group_state\{name="pod:shop/cache[^"]*",state="placed"\} 1'
    check prints HuddleStalled python3 -c \
        'import yaml; print(yaml.safe_load(open("huddle-rules.yaml"))["spec"]["groups"])'
}
