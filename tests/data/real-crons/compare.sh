#!/bin/sh
# Usage: compare.sh ROTA
#
# Runs the crontabs in this folder as rota imports them, and then under the real crons, and prints
# what each job was given as lines of "rota|cron JOB FACT". It must be process 1 of its own
# namespaces: it covers /etc, /run and /var/spool, so that no cron sees this machine's jobs.
set -eu
[ $$ = 1 ] || { echo "run this under: unshare --mount --pid --net --fork" >&2; exit 2; }
cron=$(command -v cron)
rota=$1
cd "$(dirname "$0")"

for folder in /etc /run /var/spool; do
    mount -t tmpfs -o mode=755 private "$folder"
done
mkdir -p /etc/pam.d /etc/crontabs /var/spool/cron/crontabs /run/root /run/pi /run/site /run/seen
chmod 777 /run/seen
chown 1000:1000 /run/pi
printf '%s\n' root:x:0:0::/run/root:/bin/sh pi:x:1000:1000::/run/pi:/bin/false >/etc/passwd
printf '%s\n' root:x:0: pi:x:1000: video:x:44:pi >/etc/group
printf '%s required pam_permit.so\n' auth account session >/etc/pam.d/cron
install -m 755 record /run/record
install -m 600 busybox.crontab /etc/crontabs/root
install -m 600 -o 1000 vixie.crontab /var/spool/cron/crontabs/pi
install -m 644 system.crontab /etc/crontab
cd /run/site

# As an init system starts a service.
service() {
    env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$@" >&2 &
}

# await COMMAND...: gives up after two minute boundaries.
await() {
    tries=0
    until "$@"; do
        [ $((tries += 1)) -lt 1300 ] || { echo "gave up waiting for: $*" >&2; exit 1; }
        sleep 0.1
    done
}

is_up() {
    "$rota" status >/dev/null 2>&1
}

under_rota() {
    # With their schedules, the jobs would race the triggers at the turn of a minute.
    "$rota" import --dialect "$1" "$2" | sed 's/^    cron: .*/    start: manual/' >rota.yml
    service "$rota" run
    await is_up
    for job in $("$rota" check --json | sed -n 's/^{"name":"\([^"]*\)".*/\1/p'); do
        "$rota" trigger "$job" --wait >&2
    done
    "$rota" stop >&2
}

report() {
    for file in /run/seen/*; do
        sed "s/^/$1 ${file##*/} /" "$file"
    done
}

has_all() {
    [ "$(echo /run/seen/*)" = "$1" ]
}

under_rota busybox /etc/crontabs/root
under_rota vixie /var/spool/cron/crontabs/pi
under_rota system /etc/crontab
report rota
jobs=$(echo /run/seen/*)
rm /run/seen/*

service busybox crond -f -L /dev/stderr -c /etc/crontabs
service "$cron" -f -L 0
await has_all "$jobs"
report cron
