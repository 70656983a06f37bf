#!/bin/sh
# rota's sysv service. `rota install` rewrites it.
### BEGIN INIT INFO
# Provides: rota
# Required-Start: $remote_fs
# Required-Stop: $remote_fs
# Should-Start: $syslog $network
# Should-Stop: $syslog $network
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
# Short-Description: Scheduled jobs and workers
### END INIT INFO

service=rota
program=/usr/bin/rota
config=/etc/rota/rota.yml
user=root

PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
pidfile=/var/run/$service.pid
[ -x $program ] || exit 0
# Under systemd this hands over to the unit.
# shellcheck source=/dev/null
[ ! -r /lib/lsb/init-functions ] || . /lib/lsb/init-functions

control() { $program "$1" -c "$config"; }
running() { control status >/dev/null 2>&1; }

start() {
	running && return
	rm -f $pidfile
	cd / && start-stop-daemon -S -b -m -p $pidfile -x $program -- \
		run --fallback --log syslog --user $user -c "$config" || return
	for _ in $(seq 20); do
		sleep 1
		running && return
		[ -d "/proc/$(cat $pidfile)" ] || break
	done
	echo "$service did not start" >&2
	control check >/dev/null
	return 1
}

stop() {
	# Only 3 means that there is no runner; one that does not answer is still there.
	problem=$(control stop 2>&1) || [ $? = 3 ] || { echo "$problem" >&2; return 1; }
	rm -f $pidfile
}

case $1 in
start | stop) $1 ;;
restart) stop && start ;;
try-restart) ! running || { stop && start; } ;;
reload | force-reload) control reload ;;
status) control status ;;
*) echo "Usage: $0 start|stop|restart|try-restart|reload|status" >&2; exit 2 ;;
esac
