#!/bin/sh /etc/rc.common
# rota's procd service. `rota install` rewrites it.

service=rota
program=/usr/bin/rota
config=/etc/rota/rota.yml
user=root

USE_PROCD=1
START=95
STOP=10

# procd respawns even after exit 0, so a shell in between then has it forget the service.
watcher='trap "kill \$!; wait; exit" TERM; "$@" & wait $! && exec ubus call service delete "{\"name\":\"$0\"}"'

start_service() {
	procd_open_instance
	procd_set_param command /bin/sh -c "$watcher" $service \
		$program run --fallback --log syslog --user $user -c "$config"
	# After 2 s, and never give up.
	procd_set_param respawn 3600 2 0
	procd_set_param term_timeout 45
	procd_set_param stderr 1
	procd_close_instance
}

# procd does not wait, and its KILL reaches only that shell.
service_stopped() { $program stop -c "$config" 2>/dev/null || :; }
reload_service() { $program reload -c "$config"; }
