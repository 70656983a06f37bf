# shellcheck shell=bash
# For the tests on the emulated board: a fresh flash, and a way to boot it.

# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/common.sh"

here=$repo/tests/board
work=$(mktemp -d)
board=
trap '[ -z "$board" ] || kill -KILL "$board" 2>/dev/null; rm -rf "$work"' EXIT
# Programs that the scenarios need on the board.
programs=("$repo/tests/checks.sh" "$here/helpers.sh")
"$repo/cross/board/boot" --prepare

# power_on SCENARIO PART [OPTION...]: $board is the emulator, and $work/console what it prints.
power_on() {
    local scenario=$1 part=$2
    shift 2
    : >"$work/console"
    "$repo/cross/board/boot" --env "PART=$part" "$@" "$work/flash" "$here/$scenario.guest.sh" \
        "${programs[@]}" >>"$work/console" 2>&1 &
    board=$!
}

# await_line PATTERN: gives up, showing the console, if the board goes down first or hangs.
await_line() {
    local until=$((SECONDS + 600))
    until grep -qa "$1" "$work/console"; do
        if ! kill -0 "$board" 2>/dev/null || [ "$SECONDS" -gt "$until" ]; then
            grep -qa "$1" "$work/console" || die "no \"$1\" from the board:"$'\n'"$(cat "$work/console")"
        fi
        sleep 0.05
    done
}

await_power_off() {
    wait "$board" 2>/dev/null || true
    board=
}

# run_part SCENARIO PART [OPTION...]: one boot that must end well. Prints what it found.
run_part() {
    power_on "$@"
    await_line '^board: exit 0'
    await_power_off
    sed -n 's/^found: //p' "$work/console"
}
