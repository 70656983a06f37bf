"""Many jobs due together: from the first start to the last, and CPU time for each."""

import time
from collections.abc import Iterator
from statistics import median

from . import peers, processes
from .bench import MILLISECOND, MINUTE, SECOND, Bench, Process, Starts
from .bench import next_multiple, sleep_until, wait_for
from .rota import Site
from .table import Peer, Row, milliseconds

JOBS = 64
# Few enough that one's burst is over before the next one's begins.
CROND_COPIES = 4
# The seconds of a minute that are rota's and the floor's; crond has the rest to itself.
OUR_SECONDS = range(2, 60)
FLOOR_PHASE = SECOND // 2


class Contender:
    def __init__(self, process: Process, starts: Starts) -> None:
        self.process, self.starts = process, starts
        self.cpu_to_start = process.own_cpu()

    def rounds(self) -> list[tuple[int, int]]:
        """The first and last start of each."""
        times = self.starts.times()
        return list(zip(times[::JOBS], times[JOBS - 1 :: JOBS]))

    def spreads(self) -> list[int]:
        return [last - first for first, last in self.rounds()]

    def last_delay(self, phase: int) -> float:
        """Milliseconds from the slot, which shows time that is spent before the first start."""
        return milliseconds([(last - phase) % SECOND for _, last in self.rounds()])

    def finish(self) -> float:
        """Returns milliseconds of CPU for each launch. A job's time counts once it is reaped."""
        self.starts.wait_for(JOBS)
        wait_for("jobs to be reaped", lambda: not processes.descendants(self.process.pid))
        return (self.process.stop() - self.cpu_to_start) / self.starts.count() / MILLISECOND


def measure(bench: Bench) -> Iterator[Row]:
    # No crond's minute may end while the others are being set up.
    wait_for("a minute to begin", lambda: time.time_ns() % MINUTE < 55 * SECOND)
    copies = [] if bench.quick else peers.staggered_cronds(bench, CROND_COPIES, JOBS)
    starts, floor_starts = bench.starts(), bench.starts()
    cron = f"{OUR_SECONDS[0]}-{OUR_SECONDS[-1]} * * * * *"
    site = Site(bench, {f"job-{n}": {"cron": cron, "run": starts.line()} for n in range(JOBS)})

    first = next_multiple(SECOND, time.time_ns()) + SECOND
    seconds = range(first, first + bench.choose(120, 6) * SECOND, SECOND)
    slots = [second + FLOOR_PHASE for second in seconds if second % MINUTE // SECOND in OUR_SECONDS]
    floor_process = peers.floor(bench, slots, floor_starts.command(), copies=JOBS)
    sleep_until(first - SECOND * 9 // 10)
    rota = Contender(site.run(), starts)
    floor = Contender(floor_process, floor_starts)
    cronds = [Contender(*copy) for copy in copies]
    sleep_until(slots[-1] + SECOND * 3 // 10)
    cpu, floor_cpu = rota.finish(), floor.finish()

    work, spread = f"{JOBS} jobs due together, first start to last", milliseconds(rota.spreads())
    cpu_work = "CPU for each launch, job included"
    yield Row(work, spread, "ms", Peer("floor", milliseconds(floor.spreads())), max_ratio=1.2)
    peer = Peer("floor", floor.last_delay(FLOOR_PHASE))
    yield Row(f"{JOBS} jobs due together, slot to last start", rota.last_delay(0), "ms", peer)
    yield Row(cpu_work, cpu, "ms", Peer("floor", floor_cpu))
    if cronds:
        crond_cpu = median(crond.finish() for crond in cronds)
        crond_spread = milliseconds([each for crond in cronds for each in crond.spreads()])
        yield Row(work, spread, "ms", Peer("crond", crond_spread), max_ratio=0.5)
        yield Row(cpu_work, cpu, "ms", Peer("crond", crond_cpu), max_ratio=0.5)
