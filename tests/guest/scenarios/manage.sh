# shellcheck shell=bash
# huddlectl manage and unmanage, against the real systemd and daemon.

scenario manage_takes_effect_at_once host=nopmu kernels=6.1
test_manage_takes_effect_at_once() {
    printf '%s\n' '[Service]' 'ExecStart=true' 'RemainAfterExit=yes' >/etc/systemd/system/store.service
    printf '%s\n' '[Service]' 'ExecStart=sleep infinity' >/etc/systemd/system/store@.service
    annotate stubborn.service Policy=off
    systemctl start store.service
    start_service app app.slice sleep infinity
    start_service stubborn app.slice sleep infinity

    say "a unit that is not running yet, and no daemon either"
    check prints 'huddled is not running' huddlectl manage store@main "${always[@]:?}"
    start_huddled
    systemctl start store@main.service
    wait_for 30 on_one_socket store@main.service

    say "a transient unit"
    huddlectl manage --runtime app "${always[@]}"
    wait_for 30 on_one_socket app.service
    huddlectl unmanage app store@main
    wait_for 30 is_free app.service store@main.service

    say "mistakes"
    check prints 'holds no processes.*Did you mean store@main.service' huddlectl manage store
    check refuses 'does not exist. Did you mean stubborn.service' huddlectl manage stuborn
    check prints 'Policy=off from /etc/systemd/system/stubborn.service.d/huddle.conf:2' huddlectl manage stubborn
    check refuses 'as root' as_nobody huddlectl manage app

    systemctl stop stubborn.service
    huddlectl unmanage store stubborn
    check are_none /{etc,run}/huddle/huddle.conf.d/zz-*
}
