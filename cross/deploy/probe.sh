#!/bin/sh
# Run on a device by scripts/deploy: prints its OpenWrt architecture, if it has one, and its
# processor, as cross/targets.txt names them.

sed -n "s/^DISTRIB_ARCH='\(.*\)'/\1/p" /etc/openwrt_release 2>/dev/null

machine=$(uname -m)
case $machine in
    armv5*) echo armv5 ;;
    armv6*) if grep -qw vfp /proc/cpuinfo; then echo armv6; else echo armv5; fi ;;
    armv[78]*) if grep -qw vfpv3 /proc/cpuinfo; then echo armv7; else echo armv7-soft; fi ;;
    aarch64) echo arm64 ;;
    # uname hides the byte order; the sixth byte of a program has it.
    mips*) dd if=/bin/sh bs=1 skip=5 count=1 2>/dev/null | tr '\1\2' lb | sed 's/l/mipsel/; s/b/mips/' ;;
    *) echo "$machine" ;;
esac
