# shellcheck shell=sh
# Runs on the emulated board; see tests/shipping/procd.

# shellcheck source=tests/checks.sh
. /bin/checks.sh

mkdir /sbin
touch /sbin/procd
# As procd does: run the instance's command, and at a stop send it TERM and do not wait.
cat >/etc/rc.common <<'END'
procd_open_instance() { :; }
procd_close_instance() { :; }
procd_set_param() {
    [ "$1" = command ] || return 0
    shift
    rm -f /run/exit
    ("$@" & echo $! >/run/instance; wait $!; echo $? >/run/exit) >/dev/null 2>&1 &
}
. "$1"
case $2 in
    start) start_service ;;
    reload) reload_service ;;
    stop) kill "$(cat /run/instance)"; service_stopped ;;
esac
END
printf '#!/bin/sh\necho "$@" >>/run/ubus\n' >/bin/ubus
chmod +x /bin/ubus
cat >rota.yml <<'END'
jobs:
  slow:
    start: manual
    run: . /bin/checks.sh; outlast_a_stop
END

check "install" rota install --name jobs
check "reload" /etc/init.d/jobs reload
rota trigger slow >/dev/null
await "a slow run begins" [ -e began ]
check "stop" /etc/init.d/jobs stop
check "it waited for the run" [ -e ended ]
await "the instance exits" [ -s /run/exit ]

/etc/init.d/jobs start
await "it starts again" rota status
kill -KILL "$(runner_pid)"
await "a crash ends the instance" [ -s /run/exit ]
check "procd is left to respawn it" [ ! -e /run/ubus ]

/etc/init.d/jobs start
await "it starts again" rota status
touch stop
await "the stop file ends the instance" [ -s /run/exit ]
same "procd is told to forget it" 'call service delete {"name":"jobs"}' "$(cat /run/ubus)"

# The way that sysupgrade reads the list.
# shellcheck disable=SC2046
find $(cat /lib/upgrade/keep.d/jobs) -type f -o -type l 2>/dev/null >/tmp/kept
for file in /usr/bin/rota /etc/rc.d/S95jobs /etc/init.d/jobs /data/rota.yml /data/.rota/last-good.rota.yml; do
    check "sysupgrade keeps $file" grep -qx $file /tmp/kept
done

cat >/tmp/hotplug <<'END'
#!/bin/sh
export ACTION=$1
. /etc/hotplug.d/ntp/25-jobs
END
chmod +x /tmp/hotplug
stratum=16 /tmp/hotplug periodic
check "an ntpd with no server does not mark the clock" [ ! -e /var/run/rota-clock-synced ]
ntpd -n -l -w &
await "the time server listens" serves_time
ntpd -n -p 127.0.0.1 -S /tmp/hotplug &
await "one with a server does" [ -e /var/run/rota-clock-synced ]
