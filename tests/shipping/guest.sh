# shellcheck shell=bash
# x86-64 guests that boot a real init system: systemd, sysvinit, openrc or busybox.

# shellcheck source=scripts/lib/debian.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/debian.sh"
PATH=$PATH:/usr/sbin:/sbin

gather_kernel() {
    local number=10 driver
    mkdir -p "$1/network"
    unpack_for_guest amd64 linux-image-cloud-amd64 "$1/debian"
    cp "$1"/debian/boot/vmlinuz-* "$1/kernel"
    for driver in virtio_ring virtio virtio_pci_{modern,legacy}_dev virtio_pci failover net_failover virtio_net; do
        cp "$(find "$1/debian/lib/modules" -name "$driver.ko")" "$1/network/$((number++))-$driver.ko"
    done
    rm -r "$1/debian"
}

# Every guest runs /root/scenario once it has booted, with the second serial port as its output.
scenario='/bin/sh -c "sh /root/scenario >/dev/ttyS1 2>&1"'

# shellcheck disable=SC2016
build_debian() {
    local packages=busybox-static,procps,mount hook
    case $1 in
        systemd) packages+=,systemd,systemd-sysv,dbus ;;
        sysvinit) packages+=,sysvinit-core,sysv-rc ;;
        openrc) packages+=,sysvinit-core,openrc ;;
    esac
    if [ "$1" = systemd ]; then
        hook='printf "%s\n" [Unit] After=multi-user.target [Service] "ExecStart=$SCENARIO" [Install] \
            WantedBy=multi-user.target >"$1/etc/systemd/system/scenario.service"; systemctl --root="$1" enable scenario'
    else
        hook='echo "zz:2:once:$SCENARIO" >>"$1/etc/inittab"'
    fi
    mkdir -p "$2"
    SCENARIO=$scenario mmdebstrap --quiet --variant=essential --include="$packages" \
        --customize-hook="$hook" "$guest_release" "$2/root.ext2"
}

# As Buildroot lays a system out, with dropbear for its ssh server.
build_busybox() {
    local root=$1/root applet
    mkdir -p "$root"/{bin,sbin,dev,proc,sys,run,tmp,root,srv,var,etc/init.d,etc/dropbear,usr/bin}
    unpack_for_guest amd64 busybox-static,dropbear-bin "$1/debian"
    cp "$1/debian/bin/busybox" "$1/debian/usr/sbin/dropbear" "$root/bin/"
    cp -a "$1"/debian/{lib,lib64} "$root/"
    cp -a "$1/debian/usr/lib" "$root/usr/"
    cp -r "$cache/guest-$guest_release/kernel/network" "$root/lib/"
    for applet in $(qemu-x86_64 "$root/bin/busybox" --list | grep -vx busybox); do
        ln -s busybox "$root/bin/$applet"
    done
    ln -s /run "$root/var/run"
    printf '%s\n' root:x:0:0::/root:/bin/sh www-data:x:33:33::/var/www:/bin/sh >"$root/etc/passwd"
    printf '%s\n' root:x:0: www-data:x:33: >"$root/etc/group"
    printf '%s\n' ::sysinit:/etc/init.d/rcS "::once:$scenario" ::shutdown:/etc/init.d/rcK \
        '::shutdown:/bin/umount -a -r' >"$root/etc/inittab"
    cat >"$root/etc/init.d/rcS" <<'END'
#!/bin/sh
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 run /run
mount -t tmpfs tmp /tmp
for script in /etc/init.d/S??*; do [ ! -e "$script" ] || "$script" start; done
END
    cat >"$root/etc/init.d/rcK" <<'END'
#!/bin/sh
for script in $(ls -r /etc/init.d/S??*); do "$script" stop; done
END
    chmod +x "$root"/etc/init.d/*
    genext2fs --squash-uids --block-size 4096 --size-in-blocks 8192 --root "$root" "$1/root.ext2"
    rm -r "$1/debian" "$root"
}

# make_disk INIT DISK SCENARIO FILE...: a fresh system with the files in /root.
make_disk() {
    local init=$1 disk=$2 file
    cached "guest-$guest_release/kernel" gather_kernel
    if [ "$init" = busybox ]; then
        cached "guest-$guest_release/$init" build_busybox
    else
        cached "guest-$guest_release/$init" build_debian "$init"
    fi
    cp "$cache/guest-$guest_release/$init/root.ext2" "$disk"
    {
        e2fsck -fy "$disk" || true # exits 1 if it has mended something
        resize2fs "$disk" 512M && {
            echo "cd /root"
            echo "write \"$3\" scenario"
            for file in "${@:4}"; do echo "write \"$file\" ${file##*/}"; done
        } | debugfs -w -f - "$disk"
    } >"$disk.log" 2>&1 || die "cannot make the disk: $(cat "$disk.log")"
}

# boot_guest DISK OUTPUT [QEMU_OPTION...]: becomes the emulator. The console goes to OUTPUT.console.
# On a busy machine the kernel's timer check would fail, and stop the boot.
boot_guest() {
    exec timeout 900 qemu-system-x86_64 -m 256 -nic none -display none -monitor none \
        -serial "file:$2.console" -serial "file:$2" \
        -drive "if=none,id=disk,format=raw,cache=unsafe,file=$1" -device nvme,drive=disk,serial=1 \
        -kernel "$cache/guest-$guest_release/kernel/kernel" \
        -append "root=/dev/nvme0n1 rootwait rw devtmpfs.mount=1 console=ttyS0 quiet mitigations=off no_timer_check" \
        "${@:3}"
}

# run_in_guest INIT SCENARIO FILE...: passes if the scenario gets as far as to print "finished".
# shellcheck disable=SC2154
run_in_guest() {
    local output=$work/$1.output
    make_disk "$1" "$work/disk" "$2" "$repo/tests/checks.sh" "${@:3}"
    boot_guest "$work/disk" "$output" &
    wait $! || true
    tr -d '\r' <"$output"
    grep -q '^finished' "$output" || fail "the $1 guest did not finish. Its console ends:
$(tail -n 30 "$output.console" | tr -d '\0\r')"
}
