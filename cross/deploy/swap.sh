#!/bin/sh
# Run as root on a device by scripts/deploy, with the new binary on standard input.
# Arguments: its size, its MD5, the service's name, and options for a first `rota install`.

set -eu
size=$1 sum=$2 name=$3
shift 3
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
cd /

fail() {
    echo "deploy: $1" >&2
    exit 1
}

# The service's own file says which binary and config it uses, each quoted in its own way.
unit=$(systemctl cat "$name.service" 2>/dev/null | sed -n 's/^ExecStart=//p' | tail -n 1)
program='' config=''
case $unit in
    *" run --fallback -c "*)
        program=${unit%% *}
        config=$(printf '%s\n' "${unit#* -c }" | sed 's/^"\(.*\)"$/\1/; s/\\\(.\)/\1/g; s/%%/%/g; s/\$\$/$/g')
        restart="systemctl restart $name.service"
        ;;
    *)
        if grep -qs "^# rota's " "/etc/init.d/$name"; then
            eval "$(grep -E '^(program|config)=' "/etc/init.d/$name")"
            restart="/etc/init.d/$name restart"
        fi
        ;;
esac
[ -z "$program" ] || [ $# = 0 ] ||
    fail "the service exists; leave out the options after the host, or change it with rota install"

# On a first visit there is nothing to swap, and `rota install` finds the binary its place.
new=$(mktemp "${program:-/tmp/rota}.XXXXXX")
log=$(mktemp)
trap 'rm -f "$new" "$new.old" "$log"' EXIT
trap 'exit 1' HUP INT PIPE TERM
cat >"$new" || fail "the copy failed; nothing was changed"
if [ "$(wc -c <"$new")" != "$size" ] || [ "$(md5sum <"$new" | cut -c 1-32)" != "$sum" ]; then
    fail "the copy is incomplete; nothing was changed"
fi
chmod 755 "$new"
"$new" --version || fail "the new binary does not run here; nothing was changed"

# A dropped connection must not leave the service stopped.
trap '' HUP PIPE
if [ -z "$program" ]; then
    "$new" install --name "$name" "$@"
    exit
fi

"$new" check -c "$config" >/dev/null || fail "the new binary refuses the config; nothing was changed"

restart_and_wait() {
    # Through a file, so that the service holds no end of the connection.
    if ! (trap - HUP PIPE && env -i PATH="$PATH" sh -c "$restart") </dev/null >"$log" 2>&1; then
        # A runner that answers now may be the old one.
        cat "$log" >&2
        return 1
    fi
    for _ in $(seq 20); do
        "$program" status -c "$config" >/dev/null 2>&1 && return
        sleep 1
    done
    return 1
}

ln "$program" "$new.old" || fail "cannot keep the old binary; nothing was changed"
sync
mv "$new" "$program"
sync
if ! restart_and_wait; then
    mv "$new.old" "$program"
    restart_and_wait || fail "neither the new binary nor the old one started"
    fail "the new binary did not start; the old one is running again"
fi
echo "$name is running the new $program"
