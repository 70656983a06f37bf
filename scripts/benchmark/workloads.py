"""Sets of jobs that several areas use."""

import time
from collections.abc import Callable

from .bench import JOB, Failure, Starts
from .rota import Jobs, Site

# Enough jobs at rota's shortest period to keep two cores busy.
BUSY_JOBS = 16
STALL_SECONDS = 30


def cron_jobs(count: int) -> Jobs:
    """Daily, weekly and monthly jobs, none of them due for hours."""
    hour = (time.localtime().tm_hour + 12) % 24
    days = ["* * *", "* * 1-5", "* * 0", "1 * *"]
    return {
        f"job-{n}": {
            "cron": f"{n % 60} {hour} {days[n % len(days)]}",
            "run": f"{JOB} /dev/null --task {n}",
        }
        for n in range(count)
    }


def workers(starts: Starts, count: int) -> Jobs:
    return {f"worker-{n}": {"start": "always", "run": starts.line("wait")} for n in range(count)}


def churn(
    site: Site, jobs: Jobs, runs: int, reloads: int, meddle: Callable[[], None] = lambda: None
) -> None:
    """Runs busy jobs beside these. Each reload changes them all, and replaces one."""
    starts = site.bench.starts()
    for step in range(1, reloads + 1):
        names = [*(f"busy-{n}" for n in range(1, BUSY_JOBS)), f"passing-{step}"]
        busy = {name: {"every": "10ms", "run": starts.line(f"step-{step}")} for name in names}
        reload(site, {**jobs, **busy})
        deadline = time.monotonic() + STALL_SECONDS
        while starts.count() < runs * step // reloads:
            if time.monotonic() > deadline:
                raise Failure(f"runs stalled at {starts.count()}")
            meddle()
            time.sleep(0.02)


def reload(site: Site, jobs: Jobs) -> None:
    site.write(jobs)
    site.ask("reload")


def settle() -> None:
    """Gives a contender the time to finish what it does after starting or loading."""
    time.sleep(1.5)
