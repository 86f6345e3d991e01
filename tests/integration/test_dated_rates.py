"""An order with no `tax_date` follows a rate that comes into force, with no write to either."""

from datetime import UTC, date, datetime

import pytest
from django.db.models import F
from django.utils import timezone

import recalc
from orders.models import TaxRate
from orders.queries.read import read_order
from orders.totals.job import totals_job
from recalc.models import Expiry
from recalc.testing import settle
from tests.support.orders import line, make_order, totals

EVE, NEW_YEAR = datetime(2098, 12, 31, 23, 59, tzinfo=UTC), datetime(2099, 1, 1, tzinfo=UTC)


@pytest.fixture
def set_clock(transactional_db, monkeypatch):
    def apply(moment):
        monkeypatch.setattr(timezone, "now", lambda: moment)

    apply(EVE)
    TaxRate.objects.create(country="DE", rate=19)
    for country in "DE", "FR":
        TaxRate.objects.create(country=country, rate=21, valid_from=NEW_YEAR.date())
    return apply


def test_only_a_result_that_the_rate_will_change_expires(set_clock):
    def result(*lines, **fields):
        return totals_job.evaluate(make_order(*lines, country="DE", **fields)).outcome

    by_table = line(100, tax_rate=None)
    assert (result(by_table)["tax"], result(by_table)[recalc.EXPIRES]) == (1900, NEW_YEAR)
    assert recalc.EXPIRES in result(line(), shipping_amount=5, shipping_tax_class="standard")
    assert recalc.EXPIRES not in result(by_table, tax_date=date(2098, 1, 1))
    assert recalc.EXPIRES not in result(line(100, tax_rate=7))
    set_clock(NEW_YEAR)
    assert result(by_table)["tax"] == 2100
    assert recalc.EXPIRES not in result(by_table)


def test_at_midnight_a_priced_order_and_a_failed_one_are_repriced(set_clock):
    orders = [make_order(line(100, tax_rate=None), country=country) for country in ("DE", "FR")]

    def standing():
        return [(read_order(each).state, totals(each).tax) for each in orders]

    settle()
    assert standing() == [("current", 1900), ("failed", None)]
    set_clock(NEW_YEAR)
    # The engine reads the real clock.
    Expiry.objects.update(at_ms=F("at_ms") - int(NEW_YEAR.timestamp() * 1000))
    assert standing() == [("pending", 1900), ("pending", None)]
    settle()
    assert standing() == [("current", 2100)] * 2
