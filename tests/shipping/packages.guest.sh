# shellcheck shell=sh
# Runs in a Debian guest at each boot: the life of the .deb.

cd /root || exit
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
trap poweroff EXIT
# shellcheck source=tests/checks.sh
. ./checks.sh

package() {
    dpkg "$@" >dpkg.log 2>&1 || { cat dpkg.log && return 1; }
}

if [ -e old.deb ]; then
    # Or the commands would take it for the config.
    mv rota.yml example
    check "install" package --install old.deb
    await "the service runs" rota status
    cp example /etc/rota/rota.yml
    await "a job of the example succeeds" has_succeeded rota status --json
    rota add kept --start manual -- true >/dev/null
    rm old.deb
    trap reboot EXIT
    exit
fi

await "it starts at boot" rota status
before=$(runner_pid)
check "upgrade" package --install new.deb
await "the service runs" rota status
check "it was restarted" [ "$(runner_pid)" != "$before" ]
check "the config is kept" cmp example /etc/rota/rota.yml
check "the state is kept" exits 0 rota status kept
check "remove" package --remove rota
check "it stopped the service" not pgrep -f '^/usr/bin/rota run'
check "config and state are kept" ls /etc/rota/rota.yml /var/lib/rota/registry.yml
check "install again" package --install new.deb
await "the service runs" rota status
check "rota uninstall" rota uninstall
check "an upgrade after that" package --install new.deb
check "leaves the service off" exits 3 rota status
check "purge" package --purge rota
same "it leaves nothing" "" "$(find /etc /usr /var/lib -name '*rota' -o -name 'rota.*' | grep -vx /etc/rota)"
echo finished
