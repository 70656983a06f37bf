#!/sbin/openrc-run
# rota's openrc service. `rota install` rewrites it.

program=/usr/bin/rota
config=/etc/rota/rota.yml
user=root

description="Scheduled jobs and workers"
extra_started_commands=reload
supervisor="supervise-daemon"
respawn_delay=2
respawn_max=0
retry=TERM/45/KILL/5
# The supervisor respawns even after exit 0, so a shell in between then dismisses it. The shell
# stays to be ended: the supervisor would take its zombie for alive until `retry` ran out.
watcher='trap "kill \$!; wait; exit" TERM; "$@" & wait $! && trap - TERM && kill $PPID && exec sleep 45'
command=/bin/sh
command_args='-c "$watcher" sh $program run --fallback --log syslog --user $user -c "$config"'

depend() {
	after localmount logger net netmount
}

# The KILL above reaches only that shell: wait out a longer `drain`.
stop_post() { $program stop -c "$config" 2>/dev/null || :; }
reload() { $program reload -c "$config"; }
