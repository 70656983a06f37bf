# shellcheck shell=bash
# Sourced by every script: where things are, and how to give up.

set -euo pipefail

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Tools and guest systems, shared by every checkout. Safe to delete.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rota
export RUSTUP_AUTO_INSTALL=0

# die MESSAGE [EXIT_CODE]
die() {
    printf '%s: %s\n' "${0##*/}" "$1" >&2
    exit "${2:-1}"
}

note() {
    printf '%s: %s\n' "${0##*/}" "$1" >&2
}

# Prints the comment at the top of the running script, and exits with the given code.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
    exit "$1"
}

has() {
    command -v "$1" >/dev/null
}

# cached NAME COMMAND...: unless $cache/NAME is complete, runs COMMAND... $cache/NAME to fill it.
cached() {
    local folder=$cache/$1
    shift
    [ ! -e "$folder/.complete" ] || return 0
    mkdir -p "${folder%/*}"
    (
        # macOS has no flock; there, do not start two first builds at once.
        if has flock; then flock 9; fi
        [ ! -e "$folder/.complete" ] || exit 0
        note "preparing $folder"
        rm -rf "$folder"
        "$@" "$folder" >&2
        touch "$folder/.complete"
    ) 9>"$folder.lock"
}

# python_tool REQUIREMENT FOLDER: a pinned package from PyPI, in an environment of its own.
python_tool() {
    python3 -m venv "$2" || die "needs python3 with venv (Debian: apt install python3-venv)"
    "$2/bin/pip" install --quiet --disable-pip-version-check "$1"
}

version() {
    sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q;}' "$repo/Cargo.toml"
}
