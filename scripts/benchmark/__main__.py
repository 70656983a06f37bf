"""Runs the areas that were asked for, and prints their table."""

import argparse
import signal
import sys
import time
from importlib import import_module
from pathlib import Path

from . import processes
from .bench import Bench, Failure, cross_build, note
from .table import Row, markdown

# Each is a module with a one-line docstring and `measure(bench: Bench) -> Iterator[Row]`.
AREAS = [
    "memory",
    "idle",
    "lateness",
    "launch",
    "restart",
    "queues",
    "commands",
    "soak",
    "size",
]
# These run only when named.
SLOW_AREAS = ["power"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", add_help=False, allow_abbrev=False)
    parser.add_argument("--binary", type=Path, metavar="PATH")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("areas", nargs="*", metavar="AREA")
    arguments = parser.parse_intermixed_args()
    for area in arguments.areas:
        if area not in AREAS + SLOW_AREAS:
            parser.error(f"no area is called '{area}'; --list names them")
    if arguments.binary and not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is not a file")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    modules = {area: import_module(f".{area}", __package__) for area in AREAS + SLOW_AREAS}
    if arguments.list:
        for area, module in modules.items():
            print(f"{area:10}{module.__doc__}{' Only when named.' * (area in SLOW_AREAS)}")
        return 0

    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    processes.adopt_orphans()
    binary = arguments.binary or cross_build("x86_64-unknown-linux-musl")
    rows: list[Row] = []
    failed = False
    for area in arguments.areas or AREAS:
        began = time.monotonic()
        try:
            with Bench(binary, arguments.quick) as bench:
                rows.extend(modules[area].measure(bench))
            note(f"{area} took {time.monotonic() - began:.0f} s")
        except Failure as failure:
            note(f"{area} failed: {failure}")
            failed = True
    print(markdown(rows))
    return int(failed)


try:
    sys.exit(main())
except Failure as failure:
    sys.exit(f"bench: {failure}")
