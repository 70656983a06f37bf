"""What /proc says of the processes that the benchmark started, and ending them."""

import ctypes
import os
import re
import signal
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Keeps everything we start among our descendants, where it can be found and ended."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def read(pid: int, name: str) -> str:
    """A file of /proc/PID; empty if the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def field(pid: int, name: str, key: str) -> int:
    """The number on the line `KEY: NUMBER` of such a file."""
    return int(re.findall(rf"^{key}:\s*(\d+)", read(pid, name), re.MULTILINE)[0])


def state_and_parent(pid: int) -> list[str]:
    return read(pid, "stat").rpartition(")")[2].split()[:2]


def descendants(ancestor: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        for parent in state_and_parent(pid)[1:]:
            children.setdefault(int(parent), []).append(pid)
    found = [ancestor]
    for pid in found:
        found += children.get(pid, [])
    return found[1:]


def descriptors(pid: int) -> dict[str, str]:
    """What each open descriptor leads to."""
    found = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found[link.name] = os.readlink(link)
    return found


def is_zombie(pid: int) -> bool:
    return state_and_parent(pid)[:1] == ["Z"]


def is_running(pid: int, program: Path) -> bool:
    try:
        return program.samefile(f"/proc/{pid}/exe")
    except (FileNotFoundError, ProcessLookupError):
        return False


def end_descendants() -> None:
    while found := descendants(os.getpid()):
        for pid in found:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with suppress(ChildProcessError):
            for pid in found:
                os.waitpid(pid, 0)
