# shellcheck shell=bash
# Gathers the board's software from Debian, once: a kernel, its drivers, busybox and busybox's ntpd.

# shellcheck source=scripts/lib/debian.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/debian.sh"
# shellcheck source=scripts/lib/zig.sh
. "$repo/scripts/lib/zig.sh"

# In the order of loading.
drivers=(virtio_mmio virtio_blk crc16 mbcache jbd2 crc32c_generic ext4 overlay)

# build_ntpd SOURCE_TARBALL PROGRAM: Debian's busybox is built without this applet.
build_ntpd() {
    local source=${1%/*}/busybox option
    mkdir "$source"
    tar -xf "$1" -C "$source" --strip-components=1
    find_zig
    local make=(make -s -C "$source" -j "$(nproc)" "CC=$zig cc -target arm-linux-musleabihf -w"
        "LD=$zig ld.lld" "AR=$zig ar" SKIP_STRIP=y)
    export ZIG_GLOBAL_CACHE_DIR=$source/.zig ZIG_LOCAL_CACHE_DIR=$source/.zig
    make -s -C "$source" allnoconfig >/dev/null
    for option in STATIC LFS NTPD FEATURE_NTPD_SERVER; do
        sed -i "s/^# CONFIG_$option is not set/CONFIG_$option=y/" "$source/.config"
    done
    # zig refuses the linker options that only print a map.
    sed -i '/^[[:space:]]*echo "-Wl,--warn-common/s/echo.*/:/' "$source/scripts/trylink"
    "${make[@]}" busybox_unstripped
    cp "$source/busybox_unstripped" "$2"
}

# gather_system FOLDER: leaves FOLDER/kernel and FOLDER/root.
gather_system() {
    local folder=$1 debian=$1/debian number=10 driver
    mkdir -p "$folder"/root/{bin,data,dev,drivers,etc,proc,run,sys,tmp,var}
    # shellcheck disable=SC2016
    unpack_for_guest armhf linux-image-armmp,busybox-static "$debian" \
        --setup-hook='sed -i "p;s/^deb /deb-src /" "$1/etc/apt/sources.list"' \
        --extract-hook='cd "$1" && APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get -qq source --download-only busybox'
    cp "$debian"/boot/vmlinuz-* "$folder/kernel"
    cp "$debian/bin/busybox" "$folder/root/bin/"
    for driver in "${drivers[@]}"; do
        cp "$(find "$debian/lib/modules" -name "$driver.ko")" "$folder/root/drivers/$((number++))-$driver.ko"
    done
    build_ntpd "$debian"/busybox_*.orig.tar.bz2 "$folder/root/bin/ntpd"
    rm -r "$debian"
}

system=$cache/board-$guest_release
cached "${system##*/}" gather_system
