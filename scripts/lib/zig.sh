# shellcheck shell=bash
# The C cross-compiler, which brings musl's source with it.

# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# The last zig with musl's own malloc. Later ones keep a slab per size class and never return it.
zig_version=0.15.2

# Sets $zig to the program, fetching it once.
find_zig() {
    cached "zig-$zig_version" python_tool "ziglang==$zig_version"
    # shellcheck disable=SC2034
    zig=$(echo "$cache/zig-$zig_version"/lib/python*/site-packages/ziglang/zig)
}
