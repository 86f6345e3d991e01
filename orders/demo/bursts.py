"""Plays bursts of edits on orders of its own, which are marked as samples and carry their rates."""

import math
import random
import time
from collections.abc import Iterator
from decimal import Decimal
from secrets import token_hex

from django.db import transaction
from django.db.models import Max

from orders import editing
from orders.demo.samples import removable_samples
from orders.models import Event, EventType, Order, Sample, Totals

ACTOR = "demo"
PATIENCE_S = 60
# Over one swell the traffic rises and falls, which gives the charts something to show.
SWELL_S = 20
PEAK_EDITS_PER_S = 80


class NotSettledError(Exception):
    """The workers did not catch up in time."""


class Demo:
    def __init__(self) -> None:
        self.prefix = f"DEMO-{token_hex(3).upper()}"
        self.edits = 0
        self._lines: dict[int, int] = {}
        self._counted_through = Event.objects.aggregate(last=Max("pk"))["last"] or 0

    @transaction.atomic
    def add_order(self) -> int:
        reference = f"{self.prefix}-{len(self._lines) + 1}"
        fields = {"currency": "EUR", "reference": reference, "customer": "Sample: demo"}
        line = {"description": "Notebook", "quantity": Decimal(1)}
        line |= {"unit_price": Decimal("4.50"), "tax_rate": Decimal(20)}
        edit = editing.create_order(fields, [line], actor=ACTOR)
        Sample.objects.create(order_id=edit.id, reference=reference)
        self._lines[edit.id] = edit.added[0]
        return edit.id

    def edit(self, order_id: int) -> None:
        self.edits += 1
        # Ever higher, so that each recalculation changes the total and leaves an event to count.
        change = {"id": self._lines[order_id], "quantity": Decimal(self.edits + 1)}
        editing.edit_order(order_id, update=[change], actor=ACTOR)

    def play(self, seconds: float) -> Iterator[int]:
        """Edit a few orders at a time, each for a moment. Yields each second as it passes."""
        start, told = time.monotonic(), 0
        bursts: dict[int, int] = {}
        while (elapsed := time.monotonic() - start) < seconds:
            level = 0.55 - 0.45 * math.cos(2 * math.pi * elapsed / SWELL_S)
            if len(bursts) < 3 * level:
                bursts.setdefault(random.choice(list(self._lines)), random.randint(3, 14))
            order_id = random.choice(list(bursts))
            self.edit(order_id)
            bursts[order_id] -= 1
            if not bursts[order_id]:
                del bursts[order_id]
            time.sleep(1 / (PEAK_EDITS_PER_S * level))
            if int(elapsed) > told:
                yield (told := int(elapsed))

    def wait_until_settled(self) -> None:
        give_up_at = time.monotonic() + PATIENCE_S
        while Totals.objects.pending().filter(pk__in=self._lines).exists():
            if time.monotonic() > give_up_at:
                raise NotSettledError
            time.sleep(0.02)

    def recalculations(self) -> int:
        events = Event.objects.filter(pk__gt=self._counted_through, type=EventType.PRICED)
        return events.filter(order_id__in=self._lines).count()

    def remove(self) -> None:
        ours = removable_samples().filter(pk__in=self._lines).values_list("pk", flat=True)
        Order.objects.filter(pk__in=list(ours)).delete()
