# shellcheck shell=bash
# Reads cross/targets.txt.

# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# target_table AWK_PROGRAM [NAME=VALUE...]
target_table() {
    grep -v '^#' "$repo/cross/targets.txt" | awk -F ' *[|] *' "$@"
}

# target_field TARGET COLUMN
target_field() {
    # shellcheck disable=SC2016
    target_table 'BEGIN { split("target boards zig thumb qemu debian openwrt", names, " ") }
        $1 == target { for (i in names) if (names[i] == column) print $i }' target="$1" column="$2"
}

# Prints the targets that these stand for: targets, boards, OpenWrt architectures, or `all`.
resolve_targets() {
    local name found
    for name; do
        # shellcheck disable=SC2016
        found=$(target_table 'name == "all" || index("," $1 "," $2 "," $7 ",", "," name ",") { print $1 }' name="$name")
        # shellcheck disable=SC2016
        [ -n "$found" ] || die "no target or board is called '$name'. These are:
$(target_table '{ printf "  %-32s%s\n", $1, $2 }')" 2
        echo "$found"
    done
}
