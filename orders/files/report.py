"""What an import did, or would do."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from orders.files import limits
from orders.files.planner import Step
from orders.files.preview import Preview, promise_of
from orders.files.problems import Problem


@dataclass
class Report:
    # Of orders created, updated, skipped, confirmed, cancelled, matching, differing,
    # uncompared, unpriced and incomplete, and of the created orders' lines.
    counts: Counter[str] = field(default_factory=Counter)
    # The first orders whose totals differ from the file's, or that cannot be priced.
    problems: list[Problem] = field(default_factory=list)
    # Set if nothing was saved: by a dry run, or as the promise of an earlier one no longer holds.
    preview: Preview | None = None
    # Stands for what is left to save. See `promise_of`.
    promise: int = 0
    # Each header that was read, with its field.
    columns: list[tuple[str, str]] = field(default_factory=list)
    unread_columns: list[str] = field(default_factory=list)
    # Why an import ended before its last order.
    stopped: str = ""

    def add(self, steps: Iterable[Step]) -> None:
        counts = self.counts
        for step in steps:
            if step.order_id is None:
                counts["created"] += 1
                counts["lines"] += len(step.draft.lines)
            elif step.edit:
                counts["updated"] += 1
            elif not step.closing:
                counts["skipped"] += 1
            if step.closing:
                counts[step.closing] += 1
            if step.draft.left_out and step.writes:
                self._name(step, "incomplete", f"left out {' '.join(step.draft.left_out)}")
            if step.mismatch:
                self._name(step, "differing", step.mismatch)
            elif step.draft.figures:
                counts["uncompared" if step.mismatch is None else "matching"] += 1
            elif step.failure and step.writes:
                self._name(step, "unpriced", f"it cannot be priced. {step.failure}")

    def foresee(self, steps: list[Step]) -> None:
        self.add(steps)
        self.promise ^= promise_of(steps)
        if self.preview:
            self.preview.add(steps)

    def _name(self, step: Step, kind: str, message: str) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= limits.LISTED:
            problem = Problem(f"Order {step.draft.name}: {message}", rows=[step.draft.row])
            self.problems.append(problem)

    def summary(self) -> str:
        counts = self.counts
        parts = [
            f"{counted(counts['created'], 'order')} created with {counted(counts['lines'], 'line')}"
        ]
        parts += [
            f"{counts[name]:,} {name}" + " as already there" * (name == "skipped")
            for name in ("updated", "skipped", "confirmed", "cancelled")
            if counts[name]
        ]
        return ", ".join(parts)

    def notes(self) -> list[str]:
        counts, notes = self.counts, []
        if self.unread_columns:
            notes.append(f"Columns not read: {', '.join(self.unread_columns)}.")
        if counts["uncompared"]:
            orders = counted(counts["uncompared"], "order")
            notes.append(
                f"Totals are not compared for {orders}, which the rate tables do not price."
            )
        if counts["matching"] or counts["differing"]:
            notes.append(
                f"Our totals match the file's on {counted(counts['matching'], 'order')}, "
                f"and differ on {counts['differing']:,}.{self._listed('differing')}"
            )
        if counts["unpriced"]:
            orders = counted(counts["unpriced"], "order")
            notes.append(f"{orders} cannot be priced as things stand.{self._listed('unpriced')}")
        if counts["incomplete"]:
            orders = counted(counts["incomplete"], "order")
            notes.append(f"An unreadable cell is left out of {orders}.{self._listed('incomplete')}")
        return notes

    def _listed(self, kind: str) -> str:
        return f" The first {limits.LISTED} are listed." * (self.counts[kind] > limits.LISTED)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
