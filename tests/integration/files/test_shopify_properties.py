"""Whatever a shop sells, and however it is taxed, the import keeps what was charged."""

import io
from random import Random

import pytest
from django.core.management import call_command
from django.db.models import F

from orders.models import Line, Order, Totals
from recalc.testing import settle
from tests.integration.files.helpers import exported, forget_orders
from tests.support.shopify_shop import export_of, make_sale

COUNT = 300


@pytest.fixture
def sales():
    random = Random(13)
    return [make_sale(f"#{number}", random) for number in range(COUNT)]


def stored_figures():
    settle()
    rows = Totals.objects.values_list("order__reference", "tax", "total")
    return {name: (tax, total) for name, tax, total in rows}


def charged(sales):
    return {sale.name: (sale.tax / sale.unit, sale.total / sale.unit) for sale in sales}


def test_orders_keep_their_figures_through_the_audit_and_an_export(load, sales):
    assert f"match the file's on {COUNT} orders, and differ on 0" in load(export_of(sales))
    assert stored_figures() == charged(sales)
    frozen = Order.objects.filter(totals__frozen=True).values_list("reference", flat=True)
    assert set(frozen) == {sale.name for sale in sales if sale.cancelled}
    call_command("recalc", "audit", stdout=(audit := io.StringIO()))
    assert f"{COUNT - len(frozen)} checked, 0 drifted" in audit.getvalue()
    assert f"{COUNT} skipped" in load(export_of(sales))

    file = exported()
    forget_orders()
    assert "differ on 0" in load(file)
    assert stored_figures() == charged(sales)


def test_the_rates_found_give_nearly_the_same_tax(load, sales):
    """Twice the order has twice the tax, less any flat fee, but for rounding."""
    sales = [sale for sale in sales if not sale.cancelled]
    load(export_of(sales))
    Line.objects.update(quantity=F("quantity") * 2, discount=F("discount") * 2)
    Order.objects.update(
        discount_amount=F("discount_amount") * 2, shipping_amount=F("shipping_amount") * 2
    )
    doubled = stored_figures()
    far = {
        sale.name: (doubled[sale.name][0], sale.rows)
        for sale in sales
        if abs(doubled[sale.name][0] * sale.unit / 2 - (sale.tax - sale.fee))
        > sale.fee + sale.tax / 100 + sale.unit * (len(sale.rows) + 3)
    }
    assert far == {}


def test_an_order_with_a_wrong_total_is_named_and_stays_open(load, sales):
    for sale in sales[:80]:
        sale.rows[0]["Total"] += 100_000 * sale.unit + sale.unit
    output = load(export_of(sales), "--confirm")
    wrong = {sale.name for sale in sales[:80]}
    assert all(f'Order "{name}": its own figures do not add up' in output for name in wrong)
    assert set(Order.objects.filter(status="open").values_list("reference", flat=True)) == wrong
