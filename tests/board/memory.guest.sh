# shellcheck shell=sh
# On the board: the memory of an idle runner.

# shellcheck source=tests/board/helpers.sh
. /bin/helpers.sh

measure() {
    {
        echo 'jobs:'
        for job in $(seq 16); do echo "  job$job: {cron: '$job 3 1 1 *', run: /bin/true $job}"; done
        echo '  worker: {start: always, workers: 4, run: [sleep, "9999"]}'
    } >rota.yml
    start_runner
    await "the workers run" shows worker '"runs":4'
    awk '$1 == "Anonymous:" { print "found: private", $2 } $1 == "Rss:" { print "found: resident", $2 }' \
        "/proc/$(runner_pid)/smaps_rollup"
}

"$PART"
