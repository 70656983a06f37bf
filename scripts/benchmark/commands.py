"""Start-up to the first job, and each one-shot command, with few jobs and with many."""

import time
from collections.abc import Callable, Iterator

from . import peers
from .bench import JOB, Bench
from .rota import Jobs, Site
from .table import Peer, Row, milliseconds
from .workloads import cron_jobs, workers

FEW, MANY = 16, 256
UNDER_WITH_FEW = 5
UNDER_WITH_MANY = {
    "`check`": 10,
    "`status`": 10,
    "`status --json`": 10,
    "`add`": 10,
    "`add`, no runner": 10,
    "`plan`": 20,
    "`import`": 20,
}
ON_DISK = ", fsync included"

# Does one piece of work, and returns how long it took.
Trial = Callable[[], int]


def start_up(bench: Bench, jobs: Jobs) -> dict[str, Trial]:
    """The job that is timed is the config's last."""
    starts = bench.starts()
    jobs = {**jobs, **workers(starts, 1)}
    used = Site(bench, jobs)
    used.run().stop()

    def trial(site: Site) -> int:
        site.remove_run_dir()  # As a boot does.
        count = starts.count()
        runner = bench.start(site.command("run"))
        starts.wait_for(count + 1)
        runner.stop()
        return starts.times()[count] - runner.began

    return {
        "Start-up to first job": lambda: trial(used),
        f"First ever start-up{ON_DISK}": lambda: trial(Site(bench, jobs)),
    }


def one_shots(bench: Bench, jobs: Jobs) -> dict[str, Trial]:
    def timed(site: Site, *words: str) -> Trial:
        return lambda: bench.start(site.command(*words)).wait()

    def add_and_remove(site: Site, variant: str) -> dict[str, Trial]:
        add = timed(site, "add", "added", "--cron", "@yearly", "--", str(JOB))
        return {f"`add`{variant}": add, f"`remove`{variant}": timed(site, "remove", "added")}

    def in_ram(jobs: Jobs) -> Site:
        return Site(bench, jobs, state_dir=str(bench.ram_folder()))

    first = next(iter(jobs))
    talker = {first: {**jobs[first], "run": "seq 100"}}
    running, on_disk = in_ram({**jobs, **talker}), Site(bench, jobs)
    running.run()
    on_disk.run()
    running.ask("trigger", first, "--wait")
    crontab = bench.disk_folder() / "crontab"
    crontab.write_text(peers.crontab(jobs))
    return {
        "`check`": timed(running, "check"),
        "`status`": timed(running, "status"),
        "`status --json`": timed(running, "status", "--json"),
        "`next`": timed(running, "next", first),
        "`plan`": timed(running, "plan"),
        "`import`": timed(running, "import", str(crontab), "--dialect", "busybox"),
        "`trigger`": timed(running, "trigger", first),
        "`logs`": timed(running, "logs", first),
        **add_and_remove(running, ""),
        **add_and_remove(in_ram(jobs), ", no runner"),
        **add_and_remove(on_disk, ON_DISK),
    }


def measure(bench: Bench) -> Iterator[Row]:
    trials = {("floor", 0): lambda: bench.start([JOB]).wait()}
    for count in FEW, MANY:
        # One place is left for the job that is started or added.
        jobs = cron_jobs(count - 1)
        for work, trial in {**start_up(bench, jobs), **one_shots(bench, jobs)}.items():
            trials[work, count] = trial

    times: dict[tuple[str, int], list[int]] = {key: [] for key in trials}
    for _ in range(bench.choose(31, 5)):
        for key, trial in trials.items():
            # What the last trial set off in a runner must not be billed to this one.
            time.sleep(0.02)
            times[key].append(trial())

    floor = Peer("empty program", milliseconds(times["floor", 0]))
    for work in (work for work, count in trials if count == FEW):
        few, many = milliseconds(times[work, FEW]), milliseconds(times[work, MANY])
        under = None if work.endswith(ON_DISK) else UNDER_WITH_FEW
        yield Row(f"{work}, {FEW} jobs", few, "ms", floor, under=under)
        yield Row(
            f"{work}, {MANY} jobs",
            many,
            "ms",
            Peer(f"{FEW} jobs", few),
            under=UNDER_WITH_MANY.get(work),
            max_ratio=MANY / FEW,
        )
