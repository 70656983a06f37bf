# shellcheck shell=sh
# Sourced by the scenarios, on the board: the checks, and what only the board may do.

# shellcheck source=tests/checks.sh
. /bin/checks.sh

explain_a_failure() {
    [ $? != 0 ] || return 0
    date -u
    rota status
    tail -n 40 /tmp/log .rota/last-run
}
trap explain_a_failure EXIT

set_clock() {
    date -u -s "$1" >/dev/null
}

start_runner() {
    rota run --fallback 2>/tmp/log &
    await "the runner answers" rota reload
}
