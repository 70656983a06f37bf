# shellcheck shell=sh
# On the board: says on the console what has been acknowledged, for the host to hold it to that.

# shellcheck source=tests/board/helpers.sh
. /bin/helpers.sh

set_up() {
    # 24 slots a day is still rare, and these come a second apart.
    cat >rota.yml <<'END'
defaults: {clock: any}
jobs:
  one: &rare
    cron: "0-23 0 3 * * *"
    run: echo ran $ROTA_JOB $ROTA_SCHEDULED >/dev/console; usleep 300000
    on_failure: echo $ROTA_OUTCOME >/dev/console
  two: *rare
  three: *rare
  inbox:
    queue: local
    retries: 1000
    run: echo handled $(cat) >/dev/console
END
}

check_state() {
    status=$(rota status --json | tr -d ' \n')
    case $status in *'"problems":[]'*) ;; *) fail "the state is unreadable" ;; esac
    [ ! -e .rota/last-run.damaged-1 ] || fail "the last-run record was damaged"
    jobs=$(echo "$status" | grep -o '"name":"job[^"]*' | cut -c9- | tr '\n' ' ')
    echo "has $jobs"
}

# shellcheck disable=SC2086
work() {
    check_state
    # Three boots in a row read the same time, so each is offered the slots of the one before.
    day=$((BOOT / 3))
    set_clock "@$((1803870000 + day * 86400))"
    rota run 2>/tmp/log &
    (
        for number in $(seq 999); do
            rota push inbox "$BOOT-$number" >/dev/null || fail "push"
            echo "pushed $BOOT-$number"
        done
    ) &
    set -- $jobs
    for number in $(seq 200); do
        rota add "job$BOOT-$number" --start manual -- true >/dev/null || fail "add"
        echo "added job$BOOT-$number"
        # The newest twenty stay, so that each has to outlast a few cuts.
        set -- "$@" "job$BOOT-$number"
        while [ $# -gt 20 ]; do
            echo "removing $1"
            rota remove "$1" >/dev/null || fail "remove"
            echo "removed $1"
            shift
        done
    done
}

drain() {
    check_state
    start_runner
    await "the queue is empty" shows inbox '"waiting":0,"held":0,"dead":0'
}

"$PART"
