"""What a dry run shows of the orders, and the promise that an import then does just that."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

from orders.files import limits
from orders.files.planner import Step
from orders.pricing.money import format_amount
from orders.totals.job import totals_job

# How many of each action are shown, in this order. What overwrites something comes first.
SHOWN = {"update": limits.LISTED, "unpriced": 10, "close": 10, "create": 10, "skip": 3}


class PreviewedOrder(NamedTuple):
    row: int
    reference: str | None
    customer: str
    lines: int
    action: str
    changes: list[str]
    # With their currency, or empty if not known.
    total_before: str
    total: str
    unpriced: bool


@dataclass
class Preview:
    # Of the orders that are written and have a total, in minor units by currency.
    sums: Counter[str] = field(default_factory=Counter)
    _shown: dict[str, list[PreviewedOrder]] = field(
        default_factory=lambda: {kind: [] for kind in SHOWN}
    )
    _count: int = 0

    def add(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._count += 1
            if step.writes and step.total is not None:
                self.sums[step.draft.fields["currency"]] += step.total
            kind = _kind(step)
            if len(self._shown[kind]) < SHOWN[kind]:
                self._shown[kind].append(_previewed(step))

    @property
    def orders(self) -> list[PreviewedOrder]:
        return [order for orders in self._shown.values() for order in orders]

    @property
    def not_shown(self) -> int:
        return self._count - len(self.orders)

    @property
    def totals(self) -> list[str]:
        return [_money(total, currency) for currency, total in sorted(self.sums.items())]


def promise_of(steps: Iterable[Step]) -> int:
    """Differs if the steps would write anything else, or over anything else.

    The promises of two sets of steps combine, and come apart again, by exclusive or.
    """
    promise = 0
    for step in steps:
        if step.writes:
            # A remote provider gives no total until the order is saved.
            priced = () if totals_job.remote else (step.closing, step.total)
            # A write through the ORM raises the generation only a moment later.
            facts = step.draft.row, step.order_id, step.generation, step.changes, step.edit, *priced
            promise ^= int.from_bytes(blake2b(repr(facts).encode(), digest_size=16).digest())
    return promise


def _kind(step: Step) -> str:
    if step.edit:
        return "update"
    if not step.writes:
        return "skip"
    if step.failure:
        return "unpriced"
    return "create" if step.order_id is None else "close"


def _previewed(step: Step) -> PreviewedOrder:
    fields = step.draft.fields
    actions = [
        "create" if step.order_id is None else "",
        "update" if step.edit else "",
        {"confirmed": "confirm", "cancelled": "cancel"}.get(step.closing, ""),
    ]
    return PreviewedOrder(
        step.draft.row,
        fields["reference"],
        fields["customer"],
        len(step.draft.lines),
        " and ".join(filter(None, actions)) or "skip",
        step.changes,
        _money(step.before["total"], step.before["currency"]) if step.edit and step.before else "",
        "" if step.total is None else _money(step.total, fields["currency"]),
        bool(step.failure),
    )


def _money(minor_units: int, currency: str) -> str:
    return f"{format_amount(minor_units, currency)} {currency}"
