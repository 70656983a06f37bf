"""Zombies, descriptors and memory after many runs mixed with kills, timeouts and reloads."""

import os
import signal
from collections.abc import Iterator
from contextlib import suppress

from . import processes
from .bench import JOB, Bench, Failure
from .rota import Site
from .table import Peer, Row
from .workloads import churn, cron_jobs, reload, settle, workers

RUNS_PER_RELOAD = 500


def measure(bench: Bench) -> Iterator[Row]:
    victims, overruns = bench.starts(), bench.starts()
    idle = {**cron_jobs(16), **workers(bench.starts(), 4)}
    troubled = {
        **idle,
        "killed-run": {"every": "20ms", "run": victims.line("wait")},
        "killed-worker": {"start": "always", "backoff": "100ms", "run": victims.line("wait")},
        "timed-out": {"every": "50ms", "timeout": "20ms", "run": overruns.line("wait")},
    }
    site = Site(bench, idle)
    runner = site.run()
    killed = 0

    def kill_victims() -> None:
        nonlocal killed
        for victim in victims.all(skip=killed):
            killed += 1
            with suppress(ProcessLookupError):
                if processes.is_running(victim.pid, JOB):
                    os.kill(victim.pid, signal.SIGKILL)

    def soak(runs: int) -> tuple[int, int]:
        """Returns to the idle config, and then counts descriptors and private memory."""
        churn(site, troubled, runs, runs // RUNS_PER_RELOAD, kill_victims)
        reload(site, idle)
        settle()
        kill_victims()
        settle()
        return len(processes.descriptors(runner.pid)), runner.private_kb()

    # A page that is touched once is no leak, so every path is taken before the first count.
    warm_up, runs = bench.choose((2_000, 100_000), (1_000, 3_000))
    descriptors, memory = soak(warm_up)
    killed_before, overruns_before = killed, overruns.count()
    descriptors_after, memory_after = soak(runs)
    kills, timeouts = killed - killed_before, overruns.count() - overruns_before
    if not kills or not timeouts:
        raise Failure("no job was killed, or none timed out")

    mix = f"{kills:,} kills, {timeouts:,} timeouts, {runs // RUNS_PER_RELOAD} reloads"
    zombies = sum(map(processes.is_zombie, processes.descendants(runner.pid)))
    yield Row(f"Zombies after {runs:,} runs, {mix}", zombies, at_most=0)
    before = Peer("before", descriptors)
    yield Row("Descriptors after that", descriptors_after, peer=before, max_ratio=1)
    yield Row("Private memory after that", memory_after, "kB", Peer("before", memory), max_ratio=1)
