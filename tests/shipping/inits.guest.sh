# shellcheck shell=sh
# Runs in a guest at each boot. The first installs two services; the second puts them through
# what an init system must get right.

cd /root || exit
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
trap '[ $? = 0 ] || { tail service.log; busybox ps; }; poweroff' EXIT
# shellcheck source=tests/checks.sh
. ./checks.sh
init=$(cat init)
# Every character that a unit file or a shell could take for its own.
# shellcheck disable=SC2016
app='/srv/it'\''s $HOME "%n" `id` \x;/rota.yml'

# service ACTION [NAME]
service() {
    case $init in
        systemd) systemctl "$1" "${2-rota}" ;;
        openrc) rc-service "${2-rota}" "$1" ;;
        *) "/etc/init.d/${2-rota}" "$1" ;;
    esac >>service.log 2>&1
}

# Prints the pids of the live processes whose command line starts with that pattern.
pids_of() {
    busybox ps -o pid,args | sed -n "s|^ *\([0-9]*\) $1.*|\1|p"
}

# The runner, its forks, and the shell that OpenRC has beside it.
runners() { pids_of '/.*/rota run .*-c /etc/rota/'; }
applications_pid() (export ROTA_CONFIG="$app" && runner_pid)
workers() { pids_of 'sleep 86401'; }
has_one_worker() { [ "$(workers | wc -l)" = 1 ]; }
has_a_new_worker() { workers | grep -qvx "$worker"; }
is_gone() { [ -z "$(runners)$(workers)" ]; }
is_logged() { { journalctl -u rota || cat /run/messages; } 2>/dev/null | grep -q "$1"; }

start_a_slow_run() {
    rm -f /etc/rota/began /etc/rota/ended
    rota trigger slow >/dev/null
    await "a slow run begins" [ -e /etc/rota/began ]
}

first_boot() {
    mkdir -p /etc/rota "${app%/*}"
    cat >/etc/rota/rota.yml <<'END'
jobs:
  worker:
    start: always
    run: echo "at work in $HOME"; exec sleep 86401
  slow:
    start: manual
    run: . /root/checks.sh; PATH=$PATH:/usr/local/bin; outlast_a_stop
END
    cat >"$app" <<'END'
jobs:
  who:
    start: boot
    run: echo "$(id -u) $HOME" > /tmp/who
END
    cp /etc/rota/rota.yml config-as-written
    check "install" ./rota install
    check "it runs at once" exits 0 rota status
    check "install again" ./rota install
    check "the config is untouched" cmp /etc/rota/rota.yml config-as-written
    await "one worker runs" has_one_worker
    rm rota

    chown www-data "$app"
    check "root is refused another user's config" exits 2 rota install --name app -c "$app"
    check "install for an application" rota install --name app --user www-data --after rota -c "$app"
    check "install it again, with no option repeated" rota install --name app
    await "its job runs" has_lines 1 /tmp/who
    rm /tmp/who
    rota add kept --start manual -- true >/dev/null
    start_a_slow_run
    trap reboot EXIT
}

second_boot() {
    [ "$init" = systemd ] || busybox syslogd -O /run/messages
    check "the shutdown let the run finish" [ -e /etc/rota/ended ]
    await "it starts at boot" rota status
    await "one worker runs" has_one_worker
    check "the added job is still there" exits 0 rota status kept
    await "the init system reports it running" service status
    await "the application starts at boot" has_lines 1 /tmp/who
    same "as its user" "33 /var/www" "$(cat /tmp/who)"
    worker=$(workers)
    check "the runner is among the processes" [ -n "$(runners)" ]
    check "a second start is harmless" service start

    printf '  added:\n    start: manual\n    run: "true"\n' >>/etc/rota/rota.yml
    check "reload" service reload
    check "it brings the new job" exits 0 rota status added
    same "and keeps the worker" "$worker" "$(workers)"

    start_a_slow_run
    check "stop" service stop
    check "it let the run finish" [ -e /etc/rota/ended ]
    check "and left nothing" is_gone
    check "the init system reports it stopped" exits 3 service status
    check "a second stop is harmless" service stop
    check "the application runs on" exits 0 rota status -c "$app"

    echo 'broken: [' >>/etc/rota/rota.yml
    check "start with a broken config" service start
    await "the last good one runs" has_one_worker
    await "the log has a job's output" is_logged 'at work in /root'
    check "a reload of it fails" not service reload
    cp config-as-written /etc/rota/rota.yml

    # Held up, as on a busy board, OpenRC's supervisor gets all its signals at once.
    busybox killall -q -STOP supervise-daemon
    touch /etc/rota/stop
    await "the stop file stops it" is_gone
    busybox killall -q -CONT supervise-daemon
    # Well short of the 45 s after which OpenRC would know anyway.
    within 25 "the init system knows" exits 3 service status
    # Three times the delay of a respawn.
    throughout 6 "it stays stopped" is_gone
    check "start" service start
    await "one worker runs" has_one_worker

    crashed=$(runner_pid) worker=$(workers)
    check "the runner is killed" kill -KILL "$crashed"
    case $init in sysvinit | busybox) check "start after a crash" service start ;; esac
    await "a new runner is up" rota status
    check "with a new pid" [ "$(runner_pid)" != "$crashed" ]
    await "the worker is replaced" has_a_new_worker
    throughout 3 "and not doubled" has_one_worker

    if [ "$init" = systemd ]; then
        check "the unit has a status line" [ -n "$(systemctl show --value -p StatusText rota)" ]
        same "systemd-analyze verify" "" "$(systemd-analyze verify rota.service app.service 2>&1 || echo failed)"
        mkdir /etc/systemd/system/rota.service.d
        printf '[Service]\nWatchdogSec=8\n' >/etc/systemd/system/rota.service.d/watchdog.conf
        systemctl daemon-reload && service restart
        fed=$(runner_pid)
        throughout 12 "the watchdog is fed" kill -0 "$fed"
        rm -r /etc/systemd/system/rota.service.d
    fi

    # The device's half of scripts/deploy, which reads each init's file and restarts through it.
    program=$(command -v rota) before=$(applications_pid)
    size=$(wc -c <"$program") sum=$(md5sum <"$program" | cut -c 1-32)
    check "a deploy to the application" sh swap.sh "$size" "$sum" app <"$program"
    check "restarts it" [ "$(applications_pid)" != "$before" ]

    check "uninstall" rota uninstall
    check "it stopped the service" is_gone
    check "uninstall the application" rota uninstall --name app
    check "it stopped too" exits 3 rota status -c "$app"
    same "no service file is left" "" "$(find /etc ! -path '/etc/rota*' | grep -E '/([KS][0-9]+)?(rota|app)(.service)?$')"
    check "config and state are kept" ls /etc/rota/rota.yml /var/lib/rota/registry.yml
    echo finished
}

if [ -e rota ]; then first_boot; else second_boot; fi
