"""Wakeups and system calls while nothing is due."""

import time
from collections.abc import Callable, Iterator

from . import peers, processes
from .bench import Bench, Process
from .rota import Site, wait_for_trusted_clock
from .table import Peer, Row
from .workloads import cron_jobs, settle, workers

CRON_JOBS, WORKERS = 16, 10


class Twins:
    """Two copies of a contender, since tracing one changes how often it is woken."""

    def __init__(self, start: Callable[[], Process]) -> None:
        self.plain, self.traced = start(), start()

    def trace(self, bench: Bench) -> None:
        pids = self.traced.own_pids()
        self.calls = bench.ram_folder() / "calls"
        tracer = bench.start(["strace", "-o", self.calls, *(f"--attach={pid}" for pid in pids)])
        tracer.wait_for(
            "strace", lambda: all(processes.field(pid, "status", "TracerPid") for pid in pids)
        )

    def counts(self) -> tuple[int, int]:
        """Wakeups, and system calls that have returned."""
        lines = self.calls.read_text().split("\n")[:-1]
        return self.plain.wakeups(), sum(not line.endswith("<unfinished ...>") for line in lines)


def measure(bench: Bench) -> Iterator[Row]:
    wait_for_trusted_clock(bench)
    starts = bench.starts()
    contenders = {
        "cron": Twins(lambda: Site(bench, cron_jobs(CRON_JOBS)).run()),
        "crond": Twins(lambda: peers.crond(bench, cron_jobs(CRON_JOBS))),
        "workers": Twins(lambda: Site(bench, workers(starts, WORKERS)).run()),
        "runit": Twins(lambda: peers.runit(bench, starts.line("wait"), WORKERS)),
    }
    starts.wait_for(4 * WORKERS)
    for twins in contenders.values():
        twins.trace(bench)
    settle()

    seconds = bench.choose(180, 6)
    before = {name: twins.counts() for name, twins in contenders.items()}
    time.sleep(seconds)
    after = {name: twins.counts() for name, twins in contenders.items()}

    for ours, peer, work in (
        ("cron", "crond", f"{CRON_JOBS} cron jobs"),
        ("workers", "runit", f"{WORKERS} workers"),
    ):
        for index, events in enumerate(["wakeups", "system calls"]):
            yield Row(
                f"Idle {events} in {seconds} s, {work}",
                after[ours][index] - before[ours][index],
                peer=Peer(peer, after[peer][index] - before[peer][index]),
                at_most=0,
            )
