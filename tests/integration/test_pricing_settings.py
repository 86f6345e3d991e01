"""`start` plays a process that starts with some settings."""

import pytest
from django.utils import timezone

from orders.models import PricingSettings
from orders.pricing.provider import TableProvider
from orders.queries.read import read_order
from orders.totals import pricing_settings, providers
from recalc.testing import settle
from tests.support.orders import line, make_order, totals

LOCAL, REMOTE = f"{__name__}.PerLine", f"{__name__}.Paid"


class PerLine(TableProvider):
    def __init__(self):
        super().__init__(round_per_line=True)


class Paid(PerLine):
    remote = True


@pytest.fixture
def configure(transactional_db, settings):
    def apply(provider="tables", rounding="per_rate"):
        settings.ORDERS_PRICING_PROVIDER, settings.ORDERS_TAX_ROUNDING = provider, rounding
        providers.provider.cache_clear()

    yield apply
    providers.provider.cache_clear()


@pytest.fixture
def start(configure):
    def apply(**settings):
        configure(**settings)
        pricing_settings.adopt_at_start()

    return apply


@pytest.fixture
def order(start):
    start()
    order_id = make_order(*[line("0.05", tax_rate=10)] * 2)
    settle()
    return order_id


def standing(order_id):
    return read_order(order_id).state, totals(order_id).tax


@pytest.mark.parametrize("change", [{"rounding": "per_line"}, {"provider": LOCAL}])
def test_a_change_reprices_even_in_a_process_with_the_old_settings(order, start, configure, change):
    start(**change)
    assert standing(order) == ("pending", 1)
    configure()
    pricing_settings.keep_or_replace()
    settle()
    assert standing(order) == ("current", 2)
    start(**change)
    assert standing(order) == ("current", 2)


def test_a_change_to_a_remote_provider_makes_no_paid_call_but_one_from_it_reprices(order, start):
    start(provider=REMOTE)
    assert standing(order) == ("current", 1)
    start()
    assert standing(order) == ("pending", 1)


def test_an_old_process_leaves_a_remote_providers_orders_pending(order, start, configure):
    start(provider=REMOTE)
    configure()
    new = make_order()
    settle()
    assert read_order(new).state == "pending"
    assert "Restart it" in totals(new).error


def test_settings_that_no_worker_has_give_way(order, start, configure):
    start(rounding="per_line")
    settle()
    configure()
    PricingSettings.objects.update(seen_at=timezone.now() - pricing_settings.ABANDONED_AFTER)
    pricing_settings.keep_or_replace()
    assert standing(order) == ("pending", 2)
    settle()
    assert standing(order) == ("current", 1)
