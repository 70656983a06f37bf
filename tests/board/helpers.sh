# shellcheck shell=sh
# Sourced by the scenarios, on the board.

fail() {
    echo "FAILED: $1"
    date -u
    rota status
    tail -n 40 /tmp/log .rota/last-run
    exit 1
}

# check WHAT COMMAND...
check() {
    what=$1
    shift
    "$@" || fail "$what"
}

# await WHAT COMMAND...: for about five minutes.
await() {
    what=$1
    shift
    for _ in $(seq 1500); do
        "$@" && return
        usleep 200000
    done
    fail "gave up waiting for $what"
}

logged() {
    grep -q "$1" /tmp/log
}

# shows JOB TEXT: whether the status in JSON, less its white space, holds the text.
shows() {
    rota status "$1" --json | tr -d ' \n' | grep -q "$2"
}

lines_in() {
    if [ -e "$1" ]; then wc -l <"$1"; else echo 0; fi
}

# has_lines FILE COUNT: at least so many.
has_lines() {
    [ "$(lines_in "$1")" -ge "$2" ]
}

set_clock() {
    date -u -s "$1" >/dev/null
}

start_runner() {
    : >/tmp/log
    rota run --fallback 2>>/tmp/log &
    # shellcheck disable=SC2034
    runner=$!
    await "the runner" rota reload >/dev/null 2>&1
}
