"""Short ways to make orders and to play a worker's part, in this process."""

from decimal import Decimal

from orders import editing
from orders.models import Event, Line, Totals
from recalc.worker.execute import run_batch
from tests.support.engine import registered

DECIMAL_FIELDS = {
    *("quantity", "unit_price", "discount", "tax_rate"),
    *("discount_percent", "discount_amount", "shipping_amount", "shipping_tax_rate"),
}


def typed(values):
    return {
        name: Decimal(str(value)) if name in DECIMAL_FIELDS and value is not None else value
        for name, value in values.items()
    }


def line(unit_price="10.00", quantity=1, tax_rate=0, **fields):
    return typed({"unit_price": unit_price, "quantity": quantity, "tax_rate": tax_rate, **fields})


def make_order(*lines, currency="EUR", **fields):
    """Create an order through the write path, with one line of 10.00 unless given others."""
    order = typed({"currency": currency, **fields})
    return editing.create_order(order, lines or [line()], actor="test").id


def add_line(order_id, *args, **fields):
    return editing.edit_order(order_id, add=[line(*args, **fields)], actor="test")


def totals(order_id):
    return Totals.objects.get(pk=order_id)


def quantities(order_id):
    lines = Line.objects.filter(order_id=order_id).order_by("pk")
    return list(lines.values_list("quantity", flat=True))


def event_types(order_id):
    return list(
        Event.objects.filter(order_id=order_id).order_by("id").values_list("type", flat=True)
    )


def run_due(job=registered):
    """Claim and run whatever Redis has due, as a dispatcher and a worker would."""
    summaries = []
    while not isinstance(claim := job.backlog.claim(4, 4), int):
        summaries.append(run_batch(job, claim.lease))
    return summaries
