"""Power cuts on the emulated ARM board, and the runner's memory there."""

import subprocess
from collections.abc import Iterator

from .bench import REPO, Bench, Failure, cross_build
from .table import Row

WORK = {
    "cuts": "power cuts",
    "adds": "jobs added",
    "pushes": "messages pushed",
    "rare_runs": "rare runs",
    "messages_repeated": "messages handled again",
}
FAULTS = {
    "jobs_lost": "acknowledged jobs lost",
    "removals_undone": "acknowledged removals undone",
    "messages_lost": "acknowledged messages lost",
    "slots_run_twice": "slots run twice",
    "failed_commands": "failed commands or unreadable state",
}


def figures(script: str, *arguments: str) -> dict[str, int]:
    """What a script in tests/board prints. One that finds faults fails, and still counts them."""
    command = [str(REPO / "tests/board" / script), *arguments]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    if not lines:
        raise Failure(f"tests/board/{script} failed")
    return {name: int(number) for name, number in map(str.split, lines)}


def measure(bench: Bench) -> Iterator[Row]:
    cross_build("arm-unknown-linux-musleabihf")
    memory = figures("memory")
    yield Row("Board: private memory, 16 cron jobs and 4 workers", memory["private"], "kB")
    yield Row("Board: resident memory, the same", memory["resident"], "kB")
    counts = figures("power-cuts", str(bench.choose(200, 3)))
    for name, words in WORK.items():
        yield Row(f"Board: {words}", counts[name])
    for name, words in FAULTS.items():
        yield Row(f"Board: {words}", counts[name], at_most=0)
