"""Marks as pending the open orders whose figures the new rules may change.

No other order is touched: a remote provider would charge for it, and its ETag would change.
"""

import time
from collections.abc import Iterable
from typing import Any

from django.db import migrations
from django.db.models import Exists, F, OuterRef, Q

BULK_LANE = 1
# Names in another case, withdrawn currencies and negative shipping were refused with these.
FAILURES_THAT_MAY_PASS = ("missing_tax_code", "unknown_currency", "invalid_amount")


def distinct(model: Any, field: str) -> set[str]:
    return set(model.objects.values_list(field, flat=True).distinct())


def spelled_otherwise(used: Iterable[str], known: Iterable[str]) -> list[str]:
    """Those of the names in use that now match a rate which they did not match before."""
    spellings: dict[str, set[str]] = {}
    for name in known:
        spellings.setdefault(name.lower(), set()).add(name)
    return [name for name in used if spellings.get(name.lower(), set()) - {name}]


def reprice(apps: Any, _schema_editor: Any) -> None:
    order, line, totals, tax_rate, shipping_rate = (
        apps.get_model("orders", name)
        for name in ("Order", "Line", "Totals", "TaxRate", "ShippingRate")
    )
    lines = line.objects.filter(order=OuterRef("pk"))

    shipping_follows_goods = Q(
        Exists(lines.exclude(tax_rate=None, tax_class="standard")),
        ~Q(tax_exempt=True, prices_include_tax=False),
        shipping_amount__gt=0,
        shipping_tax_rate=None,
    )
    sales = Q(quantity__gt=0, unit_price__gt=0) | Q(quantity__lt=0, unit_price__lt=0)
    returns = Q(quantity__gt=0, unit_price__lt=0) | Q(quantity__lt=0, unit_price__gt=0)
    discount_on_both_signs = Q(
        Q(discount_percent__gt=0) | Q(discount_amount__gt=0),
        Exists(lines.filter(sales)),
        Exists(lines.filter(returns)),
    )

    classes = spelled_otherwise(
        distinct(line, "tax_class") | distinct(shipping_rate, "tax_class") | {"standard"},
        distinct(tax_rate, "tax_class"),
    )
    methods = spelled_otherwise(
        distinct(order, "shipping_method"), distinct(shipping_rate, "method")
    )
    in_those_classes = shipping_rate.objects.filter(tax_class__in=classes).values("method")
    matches_in_any_case = (
        Q(Exists(lines.filter(tax_rate=None, tax_class__in=classes)))
        | Q(shipping_method__in=methods)
        | Q(shipping_method__in=in_those_classes)
    )
    if "standard" in classes:
        matches_in_any_case |= Q(shipping_amount__gt=0, shipping_tax_rate=None)

    affected = order.objects.filter(
        shipping_follows_goods | discount_on_both_signs | matches_in_any_case, status="open"
    )
    totals.objects.filter(
        Q(order__in=affected) | Q(error_code__in=FAILURES_THAT_MAY_PASS), frozen=False
    ).update(
        generation=F("generation") + 1,
        lane=BULK_LANE,
        stale_since_ms=time.time_ns() // 10**6,
        not_before_ms=0,
        attempts=0,
    )


class Migration(migrations.Migration):
    dependencies = [("orders", "0003_pricing_rules")]

    operations = [migrations.RunPython(reprice, migrations.RunPython.noop)]
