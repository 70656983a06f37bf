"""From a job's slot to its first instruction: frequent, rare, and beside a flood of output."""

import os
import re
import signal
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from . import peers, processes
from .bench import MILLISECOND, MINUTE, SECOND, Bench, Failure, Process, Starts
from .bench import next_multiple, sleep_until, wait_for
from .rota import Site, wait_for_trusted_clock
from .table import Peer, Row, milliseconds
from .workloads import reload

CROND_COPIES = 8
MINUTES = 3
PERIOD = 50 * MILLISECOND


class Delays(NamedTuple):
    rota: list[int]
    floor: list[int]

    def row(
        self, work: str, percentile: int, max_ratio: float | None = None, under: float | None = None
    ) -> Row:
        rank = "median" if percentile == 50 else f"p{percentile}"
        return Row(
            f"Lateness, {work}, {rank} of {len(self.rota):,}",
            milliseconds(self.rota, percentile),
            "ms",
            Peer("floor", milliseconds(self.floor, percentile)),
            max_ratio=max_ratio,
            under=under,
        )


def delays(slots: Sequence[int], starts: Starts) -> list[int]:
    """A slot that was skipped is late until the next start."""
    times = starts.times()
    if not times or times[-1] < slots[-1]:
        raise Failure("a job did not run")
    return [times[bisect_left(times, slot)] - slot for slot in slots]


def race(bench: Bench, slots: range, starts: Starts, durable: bool = False) -> Delays:
    """Runs the floor halfway between rota's slots, so that both meet the same machine."""
    between = [slot + slots.step // 2 for slot in slots]
    floor_starts = bench.starts()
    peers.floor(bench, between, floor_starts.command(), durable=durable).wait()
    time.sleep(0.2)
    return Delays(delays(slots, starts), delays(between, floor_starts))


def coming_slots(count: int, period: int = SECOND, phase: int = 0) -> range:
    first = next_multiple(period, time.time_ns() + SECOND - phase) + phase
    return range(first, first + count * period, period)


def armed_deadline(runner: Process) -> int:
    """When the runner's timerfd expires, erring some microseconds early."""
    readings = []
    for number, target in processes.descriptors(runner.pid).items():
        if "timerfd" not in target:
            continue
        with open(f"/proc/{runner.pid}/fdinfo/{number}", "rb") as file:
            for _ in range(100):
                before = time.time_ns()
                text = os.pread(file.fileno(), 4096, 0)
                took = time.time_ns() - before
                seconds, nanoseconds = re.findall(rb"it_value: \((\d+), (\d+)\)", text)[0]
                if remaining := int(seconds) * SECOND + int(nanoseconds):
                    readings.append((took, before + remaining))
    if not readings:
        raise Failure("the runner has no armed timerfd")
    return min(readings)[1]


def cron_job(bench: Bench) -> Delays:
    starts = bench.starts()
    runner = Site(bench, {"job": {"cron": "* * * * * *", "run": starts.line()}}).run()
    found = race(bench, coming_slots(bench.choose(100, 4)), starts)
    runner.stop()
    return found


def rare_jobs(bench: Bench) -> Delays:
    starts = bench.starts()
    slots = coming_slots(bench.choose(30, 4))
    daily = [time.strftime("%S %M %H * * *", time.gmtime(slot // SECOND)) for slot in slots]
    jobs = {f"job-{n}": {"cron": cron, "run": starts.line()} for n, cron in enumerate(daily)}
    runner = Site(bench, jobs, timezone="UTC").run()
    found = race(bench, slots, starts, durable=True)
    runner.stop()
    return found


def every_job(bench: Bench, flooded: bool) -> Delays:
    starts = bench.starts()
    every = f"{PERIOD // MILLISECOND}ms"
    # While a run is under way the timer is set to the next tick itself, with no head start.
    site = Site(bench, {"job": {"every": every, "run": "/bin/sleep 1000"}})
    runner = site.run(log=Path(os.devnull))
    wait_for("the first run", lambda: processes.descendants(runner.pid))
    time.sleep(0.2)
    phase = armed_deadline(runner) % PERIOD
    # A reload keeps the phase.
    jobs = {"job": {"every": every, "run": starts.line()}}
    (first_run,) = processes.descendants(runner.pid)
    reload(site, jobs)
    os.kill(first_run, signal.SIGKILL)
    starts.wait_for(2)
    if flooded:
        floods = bench.starts()
        reload(site, {**jobs, "flood": {"start": "always", "run": floods.line("flood")}})
        floods.wait_for(1)
    found = race(bench, coming_slots(bench.choose(500, 40), PERIOD, phase), starts)
    runner.stop()
    return found


def whole_minutes(bench: Bench) -> Row:
    """The only slots that crond has, and those at which rota waits for the kernel's tick."""
    cronds = peers.staggered_cronds(bench, CROND_COPIES, jobs_each=1)
    starts = bench.starts()
    runner = Site(bench, {"job": {"cron": "* * * * *", "run": starts.line()}}).run()
    sleep_until(next_multiple(MINUTE, time.time_ns()) + (MINUTES - 1) * MINUTE + 2 * SECOND)
    ours = [start % MINUTE for start in starts.times()]
    theirs = [start % MINUTE for _, each in cronds for start in each.times()]
    if not ours or len(theirs) < CROND_COPIES:
        raise Failure("a job did not run")
    for process in runner, *(crond for crond, _ in cronds):
        process.stop()
    work = f"Lateness, cron job at a whole minute, median of {len(ours)}"
    return Row(work, milliseconds(ours), "ms", Peer("crond", milliseconds(theirs)))


def measure(bench: Bench) -> Iterator[Row]:
    wait_for_trusted_clock(bench)
    cron = cron_job(bench)
    yield cron.row("cron job each second", 50, max_ratio=1.5)
    yield cron.row("cron job each second", 99)
    if not bench.quick:
        yield whole_minutes(bench)

    every = every_job(bench, flooded=False)
    yield every.row("`every` job", 50, max_ratio=1.5)
    yield every.row("`every` job", 99)
    yield rare_jobs(bench).row("rare job, one durable write", 50, max_ratio=1)
    yield every_job(bench, flooded=True).row("beside a flood of output", 99, under=10)
