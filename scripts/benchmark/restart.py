"""From killing a steady worker to the start of its replacement."""

import os
import signal
import time
from collections.abc import Iterator

from . import peers
from .bench import Bench, Starts
from .rota import Site
from .table import Peer, Row, milliseconds
from .workloads import workers

WORKERS = 16
# A worker that has run for less than ten seconds is not replaced at once.
STEADY_SECONDS = 10.5


def replace(starts: Starts, pid: int) -> int:
    count = starts.count()
    killed = time.time_ns()
    os.kill(pid, signal.SIGKILL)
    time.sleep(0.03)
    starts.wait_for(count + 1)
    return starts.times()[count] - killed


def measure(bench: Bench) -> Iterator[Row]:
    starts = {name: bench.starts() for name in ("rota", "runit", "bare loop")}
    Site(bench, workers(starts["rota"], WORKERS)).run()
    peers.runit(bench, starts["runit"].line("wait"), WORKERS)
    for _ in range(WORKERS):
        peers.bare_loop(bench, starts["bare loop"].command("wait"))
    for each in starts.values():
        each.wait_for(WORKERS)

    gaps: dict[str, list[int]] = {name: [] for name in starts}
    for index in range(bench.choose(4, 1) * WORKERS):
        if index % WORKERS == 0:
            time.sleep(STEADY_SECONDS)
        for name, each in starts.items():
            gaps[name].append(replace(each, each.all()[index].pid))

    for peer, max_ratio in ("runit", 0.5), ("bare loop", 1.2):
        yield Row(
            "A steady worker replaced (either target will do)",
            milliseconds(gaps["rota"]),
            "ms",
            Peer(peer, milliseconds(gaps[peer])),
            max_ratio=max_ratio,
        )
