# shellcheck shell=sh
# Assertions for the scripted tests, on the host, in guests and on the board. The first failure ends
# the script.

fail() {
    echo "FAILED: $1"
    exit 1
}

# check WHAT COMMAND...
check() {
    what=$1
    shift
    "$@" || fail "$what"
    echo "ok: $what"
}

# same WHAT EXPECTED FOUND
same() {
    [ "$2" = "$3" ] || fail "$1: expected '$2', found '$3'"
    echo "ok: $1"
}

# Not `date`: the board's tests move that clock.
seconds_up() {
    IFS=. read -r seconds _ </proc/uptime
    echo "$seconds"
}

# within SECONDS WHAT COMMAND...: polls until it succeeds.
within() {
    deadline=$(($(seconds_up) + $1)) what=$2
    shift 2
    until "$@" >/dev/null 2>&1; do
        [ "$(seconds_up)" -le $deadline ] || fail "gave up waiting until $what"
        sleep 0.2
    done
    echo "ok: $what"
}

# await WHAT COMMAND...: the bound is for a slow emulator on a busy machine.
await() {
    within 300 "$@"
}

# throughout SECONDS WHAT COMMAND...: for what must not happen, which has no event to wait for.
throughout() {
    deadline=$(($(seconds_up) + $1)) what=$2
    shift 2
    while [ "$(seconds_up)" -le $deadline ]; do
        sleep 0.2
        "$@" || fail "$what"
    done
    echo "ok: $what"
}

# exits CODE COMMAND...
exits() {
    wanted=$1
    shift
    "$@" >/dev/null 2>&1 && code=0 || code=$?
    [ "$code" = "$wanted" ]
}

not() {
    ! "$@"
}

lines_in() {
    if [ -e "$1" ]; then wc -l <"$1"; else echo 0; fi
}

# has_lines COUNT FILE: at least that many.
has_lines() {
    [ "$(lines_in "$2")" -ge "$1" ]
}

# has_succeeded STATUS_COMMAND...: whether the last run of some job ended well.
has_succeeded() {
    # With -q, grep could break the pipe.
    "$@" | grep '"exit_code": *0' >/dev/null
}

# shows JOB PATTERN: whether the status in JSON, less its white space, matches.
shows() {
    rota status "$1" --json | tr -d ' \n' | grep -q "$2"
}

# A list of processes would also have the runner's children, which share its command line.
runner_pid() {
    rota status --json | sed -n 's/^  "pid": \([0-9]*\),/\1/p'
}

# Whether anything listens on UDP port 123. A client that is refused waits long before it asks again.
serves_time() {
    grep -qs '^ *[0-9]*: [0-9A-F]*:007B ' /proc/net/udp /proc/net/udp6
}

# As a job: a run that is in hand when its runner's stop begins, however late that is, and then
# outlasts the 5 s that init systems allow by default.
outlast_a_stop() {
    touch began
    await "the stop begins" shows "$ROTA_JOB" '^{"state":"stopping"'
    sleep 6
    touch ended
}
