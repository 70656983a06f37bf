"""Results, their targets, and the table that shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from statistics import median
from typing import NamedTuple

from .bench import MILLISECOND


class Peer(NamedTuple):
    name: str
    value: float


class Target(NamedTuple):
    words: str
    is_met: bool


@dataclass(frozen=True)
class Row:
    """rota's figure for some work. Every bound that is given must hold."""

    work: str
    value: float
    unit: str = ""
    peer: Peer | None = None
    at_most: float | None = None
    under: float | None = None
    max_ratio: float | None = None
    min_ratio: float | None = None

    def targets(self) -> list[Target]:
        found = []
        if self.at_most is not None:
            found.append(Target(f"≤ {self.amount(self.at_most)}", self.value <= self.at_most))
        if self.under is not None:
            found.append(Target(f"< {self.amount(self.under)}", self.value < self.under))
        if self.peer and self.max_ratio is not None:
            is_met = self.value <= self.max_ratio * self.peer.value
            found.append(Target(f"≤ {self.max_ratio:g}x", is_met))
        if self.peer and self.min_ratio is not None:
            is_met = self.value >= self.min_ratio * self.peer.value
            found.append(Target(f"≥ {self.min_ratio:g}x", is_met))
        return found

    def amount(self, value: float) -> str:
        return f"{figure(value)} {self.unit}".strip()

    def cells(self) -> list[str]:
        peer, targets = self.peer, self.targets()
        verdict = "yes" if all(target.is_met for target in targets) else "**no**"
        return [
            self.work,
            self.amount(self.value),
            f"{peer.name}: {self.amount(peer.value)}" if peer else "",
            f"{figure(self.value / peer.value)}x" if peer and peer.value else "",
            ", ".join(target.words for target in targets),
            verdict if targets else "",
        ]


def milliseconds(times: Sequence[int], percentile: int = 50) -> float:
    """The median of times in nanoseconds, or another percentile by nearest rank."""
    if percentile == 50:
        return median(times) / MILLISECOND
    return sorted(times)[ceil(len(times) * percentile / 100) - 1] / MILLISECOND


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def markdown(rows: list[Row]) -> str:
    lines = [["Work", "rota", "Peer or floor", "Ratio", "Target", "Met"]]
    lines += [row.cells() for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
