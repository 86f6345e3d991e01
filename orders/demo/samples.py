"""A few orders for a newcomer to try. They carry their own rates, so none can price a real one."""

from decimal import Decimal
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet

from orders import editing
from orders.models import Order, Sample, Status


def _line(sku: str, description: str, quantity: str, price: str, tax: str) -> dict[str, Any]:
    numbers = {"quantity": quantity, "unit_price": price, "tax_rate": tax}
    return {"sku": sku, "description": description} | {k: Decimal(v) for k, v in numbers.items()}


_ORDERS: list[tuple[dict[str, Any], list[dict[str, Any]]]] = [
    (
        {"customer": "Sample: two tax rates", "currency": "GBP"}
        | {"country": "GB", "discount_percent": Decimal(10)}
        | {"shipping_amount": Decimal("4.95"), "shipping_tax_rate": Decimal(20)},
        [
            _line("MUG-01", "Stoneware mug", "6", "8.50", "20"),
            _line("POT-02", "Teapot, 1 litre", "1", "32.00", "20"),
            _line("TEA-11", "Loose black tea, 250 g", "4", "6.25", "0"),
        ],
    ),
    (
        {"customer": "Sample: tax included", "currency": "EUR"}
        | {"country": "DE", "prices_include_tax": True},
        [
            _line("LMP-07", "Desk lamp", "2", "59.50", "19"),
            _line("BOK-31", "Road atlas", "1", "21.40", "7"),
        ],
    ),
    (
        {"customer": "Sample: an exchange", "currency": "USD", "country": "US", "region": "CA"},
        [
            _line("JKT-L", "Rain jacket, large", "1", "129.00", "7.25"),
            _line("JKT-M", "Rain jacket, medium (returned)", "-1", "119.00", "7.25"),
        ],
    ),
    (
        {"customer": "Sample: no decimals", "currency": "JPY", "country": "JP"},
        [
            _line("PEN-05", "Fountain pen", "3", "4800", "10"),
            _line("RCE-01", "Rice, per kg", "2.5", "685", "8"),
        ],
    ),
]


@transaction.atomic
def add_samples() -> None:
    """Add each sample whose reference is free."""
    for number, (fields, lines) in enumerate(_ORDERS, start=1):
        reference = f"SAMPLE-{number}"
        if not Order.objects.filter(reference=reference).exists():
            edit = editing.create_order({**fields, "reference": reference}, lines, actor="samples")
            Sample.objects.create(order_id=edit.id, reference=reference)


def removable_samples() -> QuerySet[Order]:
    """A sample that has been confirmed or given another reference counts as a real order."""
    marked = Sample.objects.values_list("pk", flat=True)
    samples = Order.objects.filter(pk__in=list(marked), reference=F("sample__reference"))
    return samples.exclude(status=Status.CONFIRMED)
