"""The other contenders: busybox crond, runit and the floor."""

import os
import pwd
import struct
import time
from collections.abc import Iterable
from functools import cache

from .bench import PROGRAMS, SECOND, Bench, Command, Failure, Process, Starts
from .bench import next_multiple, sleep_until
from .rota import Jobs

FLOOR = PROGRAMS / "floor"


def crontab(jobs: Jobs) -> str:
    return "".join(f"{job['cron']} {job['run']}\n" for job in jobs.values())


@cache
def with_private_run_folder(bench: Bench) -> Command:
    """A prefix for commands. crond writes /run/crond.pid, which may be the host's own."""
    if os.geteuid() != 0:
        raise Failure("busybox crond needs root")
    starts = bench.starts()
    script = f"mount -t tmpfs run /run && exec {starts.line('wait')}"
    holder = bench.start(["unshare", "--mount", "sh", "-c", script])
    holder.wait_for("a mount namespace", starts.count)
    return ["nsenter", "--mount", "--target", str(holder.pid)]


def crond(bench: Bench, jobs: Jobs) -> Process:
    spool = bench.disk_folder()
    (spool / pwd.getpwuid(0).pw_name).write_text(crontab(jobs))
    command: Command = ["busybox", "crond", "-f", "-c", spool, "-L", bench.ram_folder() / "log"]
    return bench.start([*with_private_run_folder(bench), *command])


def staggered_cronds(bench: Bench, count: int, jobs_each: int) -> list[tuple[Process, Starts]]:
    """Copies with jobs due each minute. crond wakes at the fraction of a second it started at."""
    with_private_run_folder(bench)  # Its first call takes time.
    second = next_multiple(SECOND, time.time_ns())
    copies = []
    for index in range(count):
        starts = bench.starts()
        jobs = {f"job{n}": {"cron": "* * * * *", "run": starts.line()} for n in range(jobs_each)}
        sleep_until(second + SECOND * (2 * index + 1) // (2 * count))
        copies.append((crond(bench, jobs), starts))
    return copies


def runit(bench: Bench, line: str, count: int) -> Process:
    """Its status files are in RAM, as distributions arrange."""
    services = bench.ram_folder()
    script = bench.disk_folder() / "run"
    script.write_text(f"#!/bin/sh\nexec {line}\n")
    script.chmod(0o700)
    for index in range(count):
        (services / str(index)).mkdir()
        (services / str(index) / "run").symlink_to(script)
    return bench.start(["runsvdir", services])


def floor(
    bench: Bench, slots: Iterable[int], command: Command, copies: int = 1, durable: bool = False
) -> Process:
    """Runs a command at these times, and exits after the last."""
    stdin = bench.ram_folder() / "slots"
    stdin.write_bytes(b"".join(struct.pack("q", slot) for slot in slots))
    mode = ["durable", str(bench.disk_folder())] if durable else ["timer", str(copies)]
    return bench.start([FLOOR, *mode, *command], stdin)


def bare_loop(bench: Bench, command: Command) -> Process:
    return bench.start([FLOOR, "keep", "-", *command])
