"""Private and resident memory: idle, after heavy use, and for each further job."""

import time
from collections.abc import Callable, Iterator
from statistics import median

from . import peers
from .bench import JOB, MINUTE, Bench, Process
from .rota import Site
from .table import Peer, Row
from .workloads import churn, cron_jobs, reload, settle, workers

FEW, MANY, WORKERS = 16, 256, 4
# Where the stack happens to start moves a figure by a page.
COPIES = 5


def measure(bench: Bench) -> Iterator[Row]:
    def copies(start: Callable[[], Process]) -> list[Process]:
        return [start() for _ in range(COPIES)]

    def private(group: list[Process]) -> float:
        return median(process.private_kb() for process in group)

    def resident(group: list[Process]) -> float:
        return median(process.resident_kb() for process in group)

    starts = bench.starts()
    jobs = {**cron_jobs(FEW), **workers(starts, WORKERS)}
    sites = [Site(bench, jobs) for _ in range(COPIES)]
    runners = [site.run() for site in sites]
    few = copies(lambda: Site(bench, cron_jobs(FEW)).run())
    many = copies(lambda: Site(bench, cron_jobs(MANY)).run())
    cronds = copies(lambda: peers.crond(bench, cron_jobs(FEW)))
    full_cronds = copies(lambda: peers.crond(bench, cron_jobs(MANY)))
    floors = copies(lambda: peers.floor(bench, [time.time_ns() + 60 * MINUTE], [JOB]))
    starts.wait_for(COPIES * WORKERS)
    settle()

    crond_private = Peer(f"crond, {FEW} jobs", private(cronds))
    crond_resident = Peer(f"crond, {FEW} jobs", resident(cronds))
    work = f"{FEW} cron jobs and {WORKERS} workers"
    yield Row(f"Private memory, {work}", private(runners), "kB", crond_private, max_ratio=1)
    yield Row(f"Private memory, {work}", private(runners), "kB", Peer("floor", private(floors)))
    yield Row(f"Resident memory, {work}", resident(runners), "kB", crond_resident, max_ratio=0.5)
    yield Row(
        f"Private memory for each job from {FEW} to {MANY}",
        (private(many) - private(few)) / (MANY - FEW),
        "kB",
        Peer("crond", (private(full_cronds) - private(cronds)) / (MANY - FEW)),
        at_most=0.5,
    )

    # The median copy, so that the two figures can be compared.
    site, runner = sorted(zip(sites, runners), key=lambda pair: pair[1].private_kb())[COPIES // 2]
    runs, reloads = bench.choose((10_000, 100), (1_000, 10))
    churn(site, jobs, runs, reloads)
    reload(site, jobs)
    settle()
    work = f"after {runs:,} runs and {reloads} reloads"
    yield Row(f"Private memory {work}", runner.private_kb(), "kB", crond_private, max_ratio=1)
    yield Row(f"Resident memory {work}", runner.resident_kb(), "kB", crond_resident, max_ratio=0.5)
