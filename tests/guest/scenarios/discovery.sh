# shellcheck shell=bash
# Which cgroups become groups. Policy=always places at once, so a placement shows that a group was found.

scenario annotations_are_found host=nopmu kernels=6.1
test_annotations_are_found() {
    local unit
    define_service early.service '[X-Huddle]' Policy=always
    define_service worker@.service
    annotate worker@.service Policy=always
    define_service web-front.service
    annotate web-.service Policy=always
    define_service plain.service
    systemctl start early.service plain.service
    start_huddled
    systemctl start worker@one.service web-front.service
    for unit in early worker@one web-front; do wait_for 30 is_bound $unit.service; done
    check is_free plain.service

    say "a unit restarts, and another goes away"
    systemctl restart early.service
    wait_for 30 is_bound early.service
    systemctl stop worker@one.service
    wait_for 30 status_matches worker@one.service state '^$'

    say "one unit opts in, and another out"
    annotate plain.service Policy=always
    annotate web-front.service Policy=off
    systemctl daemon-reload
    wait_for 30 is_bound plain.service
    wait_for 30 is_free web-front.service
    check is_bound early.service

    systemctl stop huddled.service
    check is_free early.service plain.service
    check no_leftovers
}

scenario globs_and_children host=nopmu kernels=6.1
test_globs_and_children() {
    local name
    configure '[Group jobs]' 'Match=/jobs.slice/*.service' 'Exclude=/jobs.slice/*realtime*' Policy=always
    annotate job-refuses.service Policy=off
    annotate tenants.slice Policy=always GroupBy=children
    annotate tenant-refuses.service Policy=off
    start_huddled
    for name in realtime refuses one; do start_service job-$name jobs.slice sleep infinity; done
    for name in refuses one two; do start_service tenant-$name tenants.slice sleep infinity; done

    for name in job-one tenant-one tenant-two; do wait_for 30 is_bound $name.service; done
    holds_for 2 is_free jobs.slice job-{realtime,refuses}.service tenants.slice tenant-refuses.service
    wait_for 30 has_state /tenants.slice/tenant-two.service placed
}
