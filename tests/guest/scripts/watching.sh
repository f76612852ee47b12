# shellcheck shell=bash
# Benchmark: whether counting slows memcached, which switches threads all the time. Prints rounds as tests/bench/race
# does. All figures are emulated.
#
# A server's speed varies most from one start to the next, so one server runs throughout, and the daemon comes and
# goes. Under Policy=advise it moves nothing, and it never runs long enough to let the group settle.

rounds=30 seconds=3 port=21211

# Sets $served to the requests so far, and $usec to the time.
count_requests() {
    local key value
    printf 'stats\r\n' >&"$server"
    served=0
    while IFS=$' \r' read -r -u "$server" _ key value _ && [[ $key ]]; do
        [[ $key != cmd_[gs]et ]] || served=$((served + value))
    done
    usec=${EPOCHREALTIME/./}
}

# measure CONTENDER
measure() {
    local first since
    if [[ $1 == default ]]; then quickly systemctl stop huddled.service; else start_huddled; fi
    nap 2.5
    count_requests
    first=$served since=$usec
    nap $seconds
    count_requests
    printf 'memcached\t%s\t%d\n' "$1" $(((served - first) * 1000000 / (usec - since)))
}

connect() { { exec {server}<>/dev/tcp/127.0.0.1/$port; } 2>/dev/null; }

annotate cache.slice Policy=advise
drop_in huddled.service often '[Unit]' StartLimitIntervalSec=0
systemctl daemon-reload
quickly start_service cache cache.slice memcached --user=nobody --listen=127.0.0.1 --port=$port --threads=3
wait_for 60 connect >/dev/null
quickly start_service client client.slice memcaslap --servers=127.0.0.1:$port --threads=1 --concurrency=16 --time=1h
start_huddled
wait_for 60 status_matches cache.slice remote_pki '^[0-9]' >/dev/null

printf 'contenders\tdefault watching\n'
for ((round = 0; round < rounds; round++)); do
    measure default
    measure watching
done
