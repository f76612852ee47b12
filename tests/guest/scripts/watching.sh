# shellcheck shell=bash
# Benchmark: whether counting slows memcached, which switches threads all the time. Prints rounds as tests/bench/race
# does. All figures are emulated.
#
# A server's speed varies most from one start to the next, so one server runs throughout, and the daemon comes and
# goes. Under Policy=advise it moves nothing, and it never runs long enough to let the group settle. The real machine's
# speed varies too, so the requests are also set against the instructions of the whole guest, the daemon's included.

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

# Waits for perf's next line, and adds its count to $instructions.
count_instructions() {
    local count
    IFS=, read -r -u "$perf" _ count _
    instructions=$((instructions + count))
}

# measure CONTENDER
measure() {
    local first since instructions=0 i
    if [[ $1 == default ]]; then quickly systemctl stop huddled.service; else start_huddled; fi
    nap 2
    while read -r -t 0 -u "$perf"; do count_instructions; done
    count_instructions
    count_requests
    first=$served since=$usec instructions=0
    for ((i = 0; i < seconds; i++)); do count_instructions; done
    count_requests
    printf 'requests a second\t%s\t%d\n' "$1" $(((served - first) * 1000000 / (usec - since)))
    printf 'requests per instruction\t%s\t%d\n' "$1" $(((served - first) * 10 ** 10 / instructions))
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

exec {perf}< <(exec perf stat --all-cpus --event=instructions --interval-print=1000 --field-separator=, 2>&1)
printf 'contenders\tdefault watching\n'
for ((round = 0; round < rounds; round++)); do
    measure default
    measure watching
done
