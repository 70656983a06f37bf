"""What every area is given: scratch folders, and processes that are ended when it is over."""

import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TypeVar

from . import processes

REPO = Path(__file__).resolve().parents[2]
PROGRAMS = REPO / "target/bench"
JOB = PROGRAMS / "job"
# The same for every contender, and as small as an init system's.
ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/",
    "SHELL": "/bin/sh",
}
# Times are nanoseconds.
MILLISECOND = 10**6
SECOND = 10**9
MINUTE = 60 * SECOND

Command = Sequence[str | Path]
T = TypeVar("T")


class Failure(Exception):
    """An area cannot be measured."""


def note(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr)


def run_script(name: str, *arguments: str) -> None:
    if subprocess.run([REPO / "scripts" / name, *arguments], stdout=sys.stderr).returncode != 0:
        raise Failure(f"scripts/{name} failed")


def cross_build(target: str) -> Path:
    run_script("cross-build", target)
    return REPO / "dist" / target / "rota"


def wait_for(what: str, has_happened: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not has_happened():
        if time.monotonic() > deadline:
            raise Failure(f"waited {seconds:g} s for {what}")
        time.sleep(0.02)


def sleep_until(unix_time: int) -> None:
    time.sleep(max(0, unix_time - time.time_ns()) / SECOND)


def next_multiple(period: int, after: int) -> int:
    return (after // period + 1) * period


class Start(NamedTuple):
    time: int
    pid: int


class Starts:
    """The file in which copies of job.c record themselves."""

    RECORD = struct.Struct("qq")

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()

    def command(self, *mode: str) -> list[str]:
        return [str(JOB), str(self.path), *mode]

    def line(self, *mode: str) -> str:
        return " ".join(self.command(*mode))

    def count(self) -> int:
        return self.path.stat().st_size // self.RECORD.size

    def all(self, skip: int = 0) -> list[Start]:
        records = self.path.read_bytes()[skip * self.RECORD.size :]
        return sorted(map(Start._make, self.RECORD.iter_unpack(records)))

    def times(self) -> list[int]:
        return [start.time for start in self.all()]

    def wait_for(self, count: int) -> None:
        wait_for(f"{count} jobs to start", lambda: self.count() >= count)


class Process:
    """A contender. Its figures cover all of its own processes, and none of its jobs."""

    def __init__(self, command: Command, stdin: Path, log: Path) -> None:
        self.log = log
        words = list(map(str, command))
        self.began = time.time_ns()
        self.pid = os.posix_spawnp(
            words[0],
            words,
            ENVIRONMENT,
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_OPEN, 1, log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
                (os.POSIX_SPAWN_DUP2, 1, 2),
            ],
            setsid=True,
            setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
        )

    def check_alive(self) -> None:
        if processes.is_zombie(self.pid):
            raise Failure(f"a contender has ended: {self.log.read_text()[-1000:]}")

    def wait_for(self, what: str, has_happened: Callable[[], object]) -> None:
        wait_for(what, lambda: has_happened() or processes.is_zombie(self.pid))
        self.check_alive()

    def own_pids(self) -> list[int]:
        self.check_alive()
        family = [self.pid, *processes.descendants(self.pid)]
        return [pid for pid in family if not processes.is_running(pid, JOB)]

    def total(self, name: str, *keys: str) -> int:
        return sum(processes.field(pid, name, key) for pid in self.own_pids() for key in keys)

    def private_kb(self) -> int:
        return self.total("smaps_rollup", "Anonymous")

    def resident_kb(self) -> int:
        return self.total("smaps_rollup", "Rss")

    def wakeups(self) -> int:
        return self.total("status", "voluntary_ctxt_switches")

    def own_cpu(self) -> int:
        """CPU time of the first process alone."""
        return int(processes.read(self.pid, "schedstat").split()[0])

    def wait(self) -> int:
        """Waits for it to succeed, and returns how long it ran."""
        if os.waitpid(self.pid, 0)[1] != 0:
            raise Failure(f"a command failed: {self.log.read_text()[-1000:]}")
        return time.time_ns() - self.began

    def stop(self) -> int:
        """Ends it, and returns the CPU time of it and of all that it reaped."""
        os.kill(self.pid, signal.SIGTERM)
        wait_for("a contender to stop", lambda: processes.is_zombie(self.pid), 60)
        usage = os.wait4(self.pid, 0)[2]
        return round((usage.ru_utime + usage.ru_stime) * SECOND)


class Bench(ExitStack):
    """On exit, ends every process, then runs the callbacks and removes the folders."""

    def __init__(self, binary: Path, quick: bool) -> None:
        super().__init__()
        self.quick = quick
        # Unlike /tmp, /var/tmp is on a disk.
        self._disk = self.enter_context(tempfile.TemporaryDirectory(None, "bench-", "/var/tmp"))
        self._ram = self.enter_context(tempfile.TemporaryDirectory(None, "bench-", "/dev/shm"))
        # A copy, so that building again disturbs nothing.
        self.rota = Path(shutil.copy(binary, self.disk_folder() / "rota"))

    def __exit__(self, *_: object) -> bool:
        processes.end_descendants()
        return bool(super().__exit__(None, None, None))

    def choose(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def disk_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._disk))

    def ram_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._ram))

    def starts(self) -> Starts:
        return Starts(self.ram_folder() / "starts")

    def start(
        self, command: Command, stdin: Path = Path(os.devnull), log: Path | None = None
    ) -> Process:
        return Process(command, stdin, log or self.ram_folder() / "log")
