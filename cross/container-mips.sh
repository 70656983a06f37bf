#!/bin/sh
# Run by `cross` in its MIPS images. Rust ships no libunwind for them; gcc's has the same functions.
set -eu
ln -s "$("${CROSS_TOOLCHAIN_PREFIX}gcc" -print-file-name=libgcc_eh.a)" "$CROSS_SYSROOT/lib/libunwind.a"
