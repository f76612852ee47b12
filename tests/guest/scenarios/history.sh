# shellcheck shell=bash
# The history, inside the service's sandbox and on a real file system.

scenario history_resumes_after_a_full_disk host=nopmu kernels=6.12 limit=300 long
test_history_resumes_after_a_full_disk() {
    local history=/var/lib/huddle/history
    mkdir -p $history
    mount -t tmpfs -o size=1M,mode=755 tmpfs $history
    trap 'systemctl stop huddled.service; umount /var/lib/huddle/history' EXIT
    check not cp /dev/zero $history/filler

    annotate_always app.service
    start_service app app.slice sleep infinity
    start_huddled
    wait_for 30 logged 'The history has a gap.*No space left'
    wait_for 30 on_one_socket app.service

    rm $history/filler
    wait_for 150 prints 'placed.*Policy=always' as_nobody huddlectl explain app --since=-1h
}
