"""Measured values, their targets, and the Markdown that shows them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import truediv
from statistics import median
from typing import Literal, NamedTuple

OURS = "ours"


class Target(NamedTuple):
    """Ours against the best of `peers`, as a ratio."""

    peers: tuple[str, ...]
    relation: Literal["at least", "at most"]
    bound: float


class Verdict(NamedTuple):
    peer: str
    value: float
    by_round: list[float]
    met: bool


@dataclass
class Row:
    title: str
    targets: Sequence[Target] = ()
    # Each contestant's value in each round.
    samples: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)

    def add(self, contestant: str, value: float, remark: str = "") -> None:
        self.samples[contestant].append(value)
        print(f"  {self.title}: {contestant} {figure(value)} {remark}".rstrip(), flush=True)

    def add_parts(self, contestant: str, parts: Mapping[str, float]) -> None:
        shown = ", ".join(f"{name} {figure(value)}" for name, value in parts.items())
        self.add(contestant, sum(parts.values()), f"({shown})")

    def judge(self, target: Target) -> Verdict | None:
        """Compare medians. There is no verdict unless everyone that the target names has run."""
        if not all(name in self.samples for name in (OURS, *target.peers)):
            return None
        best = max if target.relation == "at least" else min
        peer = best(target.peers, key=lambda name: median(self.samples[name]))
        ours, theirs = self.samples[OURS], self.samples[peer]
        value = median(ours) / median(theirs)
        met = value >= target.bound if target.relation == "at least" else value <= target.bound
        return Verdict(peer, value, list(map(truediv, ours, theirs)), met)


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: Sequence[float], middle: float | None = None) -> str:
    """The median and, in brackets, the lowest and the highest."""
    shown = figure(median(values) if middle is None else middle)
    low, high = figure(min(values)), figure(max(values))
    return shown if low == high else f"{shown} ({low} to {high})"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def markdown(rows: Sequence[Row]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row.samples))
    values = (
        [row.title, *(spread(row.samples[name]) if name in row.samples else "" for name in names)]
        for row in rows
    )
    parts = [table(["Measure", *names], values)]
    if verdicts := [_verdict_cells(row, target) for row in rows for target in row.targets]:
        parts.append(table(["Measure", "Against", "Target", "Ours", "Verdict"], verdicts))
    if notes := dict.fromkeys(note for row in rows for note in row.notes):
        parts.append("\n".join(f"- {note}" for note in notes))
    return "\n\n".join(parts)


def _verdict_cells(row: Row, target: Target) -> list[str]:
    wanted = f"{target.relation} {target.bound:g}×"
    if not (verdict := row.judge(target)):
        return [row.title, ", ".join(target.peers), wanted, "", "not measured"]
    reached = spread(verdict.by_round, verdict.value) + "×"
    return [row.title, verdict.peer, wanted, reached, "met" if verdict.met else "**missed**"]
