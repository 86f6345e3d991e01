"""What an import did, or would do."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from orders.files import limits
from orders.files.planner import Step
from orders.files.problems import Problem

SAMPLE_ORDERS = 10


@dataclass
class Report:
    # Of orders created, updated, skipped, confirmed, cancelled, matching, differing and
    # uncompared, and of the created orders' lines.
    counts: Counter[str] = field(default_factory=Counter)
    mismatches: list[Problem] = field(default_factory=list)
    sample: list[Step] = field(default_factory=list)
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
            if step.mismatch:
                counts["differing"] += 1
                if len(self.mismatches) < limits.LISTED:
                    message = f"Order {step.draft.name}: {step.mismatch}"
                    self.mismatches.append(Problem(message, rows=[step.draft.row]))
            elif step.draft.figures:
                counts["uncompared" if step.mismatch is None else "matching"] += 1
            if len(self.sample) < SAMPLE_ORDERS:
                self.sample.append(step)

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
            listed = f" The first {limits.LISTED} are listed." * (
                counts["differing"] > limits.LISTED
            )
            notes.append(
                f"Our totals match the file's on {counted(counts['matching'], 'order')}, "
                f"and differ on {counts['differing']:,}.{listed}"
            )
        return notes


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
