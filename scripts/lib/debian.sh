# shellcheck shell=bash
# Installing Debian packages on the machine that runs the tests.

# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    else
        has sudo || die "needs root or sudo to run: $*"
        sudo "$@"
    fi
}

update_package_lists() {
    [ -z "${package_lists_are_fresh-}" ] || return 0
    has apt-get || die "installs with apt-get, which is not here. Install the equivalent of: $*"
    # One unreachable repository should not matter; if it does, the install says so.
    as_root apt-get update -qq || true
    package_lists_are_fresh=yes
}

# install_packages PACKAGE...: those that are missing. None of them may bring a service.
install_packages() {
    local package missing=()
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | head -n 1)" = installed ] ||
            missing+=("$package")
    done
    [ "${#missing[@]}" != 0 ] || return 0
    update_package_lists "${missing[@]}"
    note "installing ${missing[*]}"
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# install_daemon PACKAGE PROGRAM: copies the one program to /usr/local/bin, unless it is on PATH.
# Installing its package would enable and start a service.
install_daemon() {
    local package=$1 program=$2 work source
    ! has "${program##*/}" || return 0
    update_package_lists "$package"
    note "taking ${program##*/} from $package"
    work=$(mktemp -d)
    (cd "$work" && apt-get download -qq -o APT::Sandbox::User=root "$package" && dpkg-deb -x ./*.deb .)
    source=$work$program
    # A link leads to a file of a package that it depends on.
    [ ! -L "$source" ] || source=${program%/*}/$(readlink "$source")
    as_root install -m 755 "$source" "/usr/local/bin/${program##*/}"
    rm -r "$work"
}

# Guests are made of this release, whatever the machine itself runs.
guest_release=bookworm

# unpack_for_guest ARCHITECTURE PACKAGES FOLDER [MMDEBSTRAP_OPTION...]: runs nothing, needs no root.
unpack_for_guest() {
    mmdebstrap --quiet --mode=chrootless --skip=check/qemu --skip=check/chrootless --variant=extract \
        --architectures="$1" --include="$2" "${@:4}" "$guest_release" "$3"
}
