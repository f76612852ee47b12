# shellcheck shell=bash
# Which cgroups become groups. Policy=always needs no trial, so a placement shows that a group was found.

scenario annotations_are_found host=nopmu kernels=6.1
test_annotations_are_found() {
    local unit
    define_service early.service '[X-Huddle]' "${always[@]:?}"
    define_service worker@.service
    annotate_always worker@.service
    define_service web-front.service
    annotate_always web-.service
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
    annotate_always plain.service
    annotate web-front.service Policy=off
    systemctl daemon-reload
    wait_for 30 is_bound plain.service
    wait_for 30 is_free web-front.service
    wait_for 10 is_bound early.service

    systemctl stop huddled.service
    check is_free early.service plain.service
    check no_leftovers
}

scenario globs_and_children host=nopmu kernels=6.1
test_globs_and_children() {
    local name
    configure '[Group jobs]' 'Match=/jobs.slice/*.service' 'Exclude=/jobs.slice/*realtime*' "${always[@]}"
    annotate job-refuses.service Policy=off
    annotate_always tenants.slice GroupBy=children
    annotate tenant-refuses.service Policy=off
    start_huddled
    for name in realtime refuses one; do start_service job-$name jobs.slice sleep infinity; done
    for name in refuses one two; do start_service tenant-$name tenants.slice sleep infinity; done

    for name in job-one tenant-one tenant-two; do wait_for 30 is_bound $name.service; done
    holds_for 2 is_free job-{realtime,refuses}.service tenant-refuses.service
    wait_for 30 has_state /tenants.slice/tenant-two.service placed
}
