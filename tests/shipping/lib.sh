# shellcheck shell=bash
# Sourced by each test here: a scratch folder, and an end to whatever the test started.

# shellcheck source=scripts/lib/targets.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/targets.sh"
# shellcheck source=tests/checks.sh
. "$repo/tests/checks.sh"

case ${1-} in -h | --help) usage 0 ;; esac
unset ROTA_CONFIG ROTA_INTERVAL TINA4_SERVICE_TIME NOTIFY_SOCKET
umask 022
# ssh would read it, and a pipe into ssh would wait for it.
exec </dev/null

# On a disk, since /tmp may be RAM, where state counts as unsaved.
work=$(mktemp -d /var/tmp/rota-test.XXXXXX)

clean_up() {
    local status=$? job
    for job in $(jobs -p); do kill "$job" 2>/dev/null || true; done
    wait
    if [ $status = 0 ]; then rm -rf "$work"; else note "its files are kept in $work"; fi
}
trap clean_up EXIT

# binary_of TARGET: builds it if need be, and prints its path.
binary_of() {
    local target
    target=$(resolve_targets "$1")
    "$repo/scripts/cross-build" "$target" >"$work/build.log" 2>&1 || die "$(cat "$work/build.log")"
    echo "$repo/dist/$target/rota"
}

# runs_the_example PROGRAM...: the README's config, in a folder of its own.
runs_the_example() {
    local folder runner
    folder=$(mktemp -d "$work/example.XXXXXX")
    cp "$repo/docs/examples/rota.yml" "$folder/"
    "$@" run -c "$folder/rota.yml" 2>"$folder/log" &
    runner=$!
    await "a job of the example succeeds" has_succeeded "$@" status --json -c "$folder/rota.yml"
    "$@" stop -c "$folder/rota.yml" >/dev/null
    wait $runner
}
