"""The size of the ARMv6 binary, which is always built afresh, and of the x86-64 one."""

from collections.abc import Iterator

from .bench import Bench, cross_build
from .table import Row


def measure(bench: Bench) -> Iterator[Row]:
    armv6 = cross_build("arm-unknown-linux-musleabihf")
    yield Row("Binary, ARMv6", armv6.stat().st_size / 1024, "KiB", at_most=512)
    yield Row("Binary, x86-64", bench.rota.stat().st_size / 1024, "KiB")
