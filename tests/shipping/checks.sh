# shellcheck shell=sh
# Assertions for the scripted tests, here and inside guests. The first failure ends the script.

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

# await WHAT COMMAND...: polls until it succeeds. The bound is for a slow emulator on a busy machine.
await() {
    what=$1
    shift
    deadline=$(($(date +%s) + 180))
    until "$@" >/dev/null 2>&1; do
        [ "$(date +%s)" -lt $deadline ] || fail "gave up waiting until $what"
        sleep 0.2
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

# has_lines COUNT FILE: at least that many.
has_lines() {
    [ -e "$2" ] && [ "$(wc -l <"$2")" -ge "$1" ]
}

# has_succeeded STATUS_COMMAND...: whether the last run of some job ended well.
has_succeeded() {
    "$@" | grep -q '"exit_code": *0'
}
