from decimal import Decimal

import pytest
from django.db import models

from orders.editing import lifecycle
from orders.models import Line, TaxRate
from orders.pricing.errors import ProviderUnavailableError
from orders.pricing.provider import TableProvider
from orders.totals.job import totals_job
from recalc.engine.compute import compute
from recalc.engine.report import Report
from recalc.engine.write import store
from recalc.testing import settle
from tests.support.api import LINE, at_once, problem
from tests.support.engine import registered

TAXED = LINE | {"tax_rate": 20}
BY_TABLE = LINE | {"tax_rate": None}


@pytest.mark.parametrize(("action", "status"), [("confirm", "confirmed"), ("cancel", "cancelled")])
@pytest.mark.parametrize("settled", [False, True])
def test_closing_prices_and_freezes(api, action, status, settled):
    order = api.create(TAXED)
    if settled:
        settle()
    response = api.post(f"{order}/{action}")
    closed = response.json()
    assert (response.status_code, closed["status"]) == (200, status)
    assert closed["totals"].items() >= {"state": "current", "total": "12.00"}.items()

    refusals = [api.patch(order, {"customer": "B"}), api.patch(f"{order}/lines", {"add": [LINE]})]
    refusals += [api.post(f"{order}/{each}") for each in ("recalculate", "confirm", "cancel")]
    assert all(f"is {status}" in problem(refusal, 409) for refusal in refusals)
    assert "frozen" in problem(api.get(f"{order}/totals?generation=9&wait=30"), 409)
    assert api.get(order).json() == closed
    assert api.delete(order).status_code == (409 if action == "confirm" else 204)


def test_an_order_with_no_price_can_be_cancelled_but_not_confirmed(api):
    order = api.create(BY_TABLE)
    assert "No tax rate" in problem(api.post(f"{order}/confirm"), 409)
    totals = api.post(f"{order}/cancel").json()["totals"]
    assert (totals["state"], totals["total"]) == ("failed", None)


def test_a_providers_outage_shows_and_puts_off_a_confirm(api, monkeypatch):
    def fail(*_):
        raise ProviderUnavailableError("The service is down.")

    order = api.create()
    monkeypatch.setattr(TableProvider, "price", fail)
    response = api.post(f"{order}/confirm")
    assert "The service is down." in problem(response, 503)
    assert "Retry-After" in response
    settle()
    assert (
        api.totals(order).items() >= {"state": "pending", "error": "The service is down."}.items()
    )


def test_if_match_never_confirms_a_total_that_a_rate_has_changed(api):
    rate = TaxRate.objects.create(rate=10)
    order = api.create(BY_TABLE)
    settle()
    seen = api.get(order)
    rate.rate = Decimal(20)
    rate.save()
    assert "total has changed" in problem(api.post(f"{order}/confirm", if_match=seen["ETag"]), 412)
    settle()
    confirmed = api.post(f"{order}/confirm", if_match=api.get(order)["ETag"])
    assert confirmed.json()["totals"]["total"] == "12.00"


def test_a_stated_total_guards_a_caller_who_read_pending_figures(api):
    order = api.create(TAXED)
    settle()
    api.patch(f"{order}/lines", {"add": [TAXED]})
    seen = api.get(order)
    at_seen_total = f"{order}/confirm?total={seen.json()['totals']['total']}"
    problem(api.post(at_seen_total, if_match=seen["ETag"]), 412)
    settle()
    problem(api.post(at_seen_total, if_match=seen["ETag"]), 412)
    assert problem(api.post(f"{order}/confirm?total=NaN"), 422).startswith("total: ")
    confirmed = api.post(f"{order}/confirm?total=24", if_match=seen["ETag"], idempotency_key="k")
    assert confirmed.json()["totals"]["total"] == "24.00"
    problem(api.post(at_seen_total, idempotency_key="k"), 422)


def test_a_refused_total_is_not_left_standing_as_current(api):
    order = api.create(TAXED)
    settle()
    models.QuerySet(Line).update(quantity=2)  # as plain SQL would, with no touch
    problem(api.post(f"{order}/confirm?total=12.00"), 412)
    settle()
    assert api.totals(order)["total"] == "24.00"


@pytest.mark.parametrize("edits", [1, lifecycle.UNLOCKED_TRIES])
def test_edits_that_land_while_confirm_prices_are_in_the_frozen_total(api, monkeypatch, edits):
    order, left, evaluate = api.create(TAXED), [True] * edits, totals_job.evaluate

    def price_then_edit(*arguments):
        outcomes = evaluate(*arguments)
        if left and left.pop():
            at_once(lambda: api.patch(f"{order}/lines", {"add": [TAXED]}))
        return outcomes

    monkeypatch.setattr(totals_job, "evaluate", price_then_edit)
    confirmed = api.post(f"{order}/confirm").json()
    assert len(confirmed["lines"]) == 1 + edits
    assert Decimal(confirmed["totals"]["total"]) == 12 * (1 + edits)


def test_a_batch_that_lands_after_a_confirm_changes_nothing(api):
    rate = TaxRate.objects.create(rate=10)
    order = api.create(BY_TABLE)
    key = api.get(order).json()["id"]
    in_flight = next(compute(registered, [key], Report()))
    TaxRate.objects.filter(pk=rate.pk).update(rate=20)
    confirmed = api.post(f"{order}/confirm").json()
    store(registered, in_flight, [key])
    assert api.get(order).json() == confirmed
    assert confirmed["totals"]["total"] == "12.00"
