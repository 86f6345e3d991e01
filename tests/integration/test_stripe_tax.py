"""The Stripe provider, through the real client, against a stand-in."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from threading import Event

import pytest
from django.core.exceptions import ImproperlyConfigured

from orders.pricing.errors import PricingError, ProviderUnavailableError
from orders.pricing.rates import Rates
from orders.pricing.stripe_tax import client
from orders.totals import providers
from recalc.schedule import connection
from recalc.schedule.gate import Gate
from tests.support.pricing import FIGURES, line, order, shown
from tests.support.stripe_stand_in import BOOKS, StripeStandIn

GROSS = {"prices_include_tax": True}
NEW_YORK = {"currency": "USD", "country": "US", "region": "NY", "postal_code": "10001"}


@pytest.fixture
def configure(settings):
    def apply(**values):
        for name, value in values.items():
            setattr(settings, name, value)
        providers.provider.cache_clear()

    yield apply
    providers.provider.cache_clear()


@pytest.fixture
def stripe(configure, redis_server, monkeypatch):
    monkeypatch.setattr(connection.breaker, "rest_until", 0)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with StripeStandIn() as stand_in:
        configure(**stand_in.env, ORDERS_STRIPE_RATE_LIMIT="1000")
        yield stand_in


def price(*lines, **fields):
    return providers.provider().price(order(*lines, **{"country": "DE", **fields}), Rates())


def end_the_pause(redis_server):
    redis_server.client.hset("recalc:gate:Stripe", "until", 0)


EXAMPLES = {
    "the discount is shared out first": (
        [line(1, 60), line(1, 40, tax_class="books")],
        {"discount_percent": 10, "shipping_amount": 5},
        ("100.00 10.00 5.00 13.73 108.73", 1),
    ),
    "included tax": ([line(1, 1190)], GROSS, ("1190.00 0.00 0.00 190.00 1190.00", 1)),
    "exempt": ([line(1, 100)], {"tax_exempt": True}, ("100.00 0.00 0.00 0.00 100.00", 0)),
    "exempt takes included tax out": (
        [line(1, 119)],
        {"tax_exempt": True, **GROSS},
        ("119.00 0.00 0.00 0.00 100.00", 1),
    ),
    "own rates alone": (
        [line(1, 100, 5)],
        {"country": "", "shipping_amount": 10, "shipping_tax_rate": 20},
        ("100.00 0.00 10.00 7.00 117.00", 0),
    ),
    "own rates beside Stripe's": (
        [line(1, 100, 5), line(1, 100)],
        {"discount_amount": 20},
        ("200.00 20.00 0.00 21.60 201.60", 1),
    ),
    "shipping alone": (
        [line(1, 10, 0)],
        {"shipping_amount": 10, "shipping_tax_class": "standard"},
        ("10.00 0.00 10.00 1.90 21.90", 1),
    ),
    "shipping follows goods with rates of their own": (
        [line(1, 10, 7), line(1, 20)],
        {"shipping_amount": 6},
        ("30.00 0.00 6.00 5.40 41.40", 1),
    ),
    "refunded shipping": (
        [line(-1, 40)],
        {"shipping_amount": -10},
        ("-40.00 0.00 -10.00 -9.50 -59.50", 1),
    ),
    "a small discount on an exchange": (
        [line(1, 100), line(-1, 99, tax_class="Books")],
        {"discount_amount": 1},
        ("1.00 1.00 0.00 11.88 11.88", 2),
    ),
    "a percentage off an even exchange": (
        [line(1, 100), line(-1, 100, 7)],
        {"discount_percent": 10},
        ("0.00 0.00 0.00 10.80 10.80", 1),
    ),
    "a gift card takes no discount": (
        [line(1, 200), line(1, 100, tax_class="exempt", discountable=False)],
        {"discount_percent": 10},
        ("300.00 20.00 0.00 34.20 314.20", 1),
    ),
    "a line's percentage, own taxes and cash rounding": (
        [line(1, 10, percent_off=10), line(1, "38.48", {"GST": 5, "PST": 7})],
        {"cash_rounding": 1},
        ("47.48 0.00 0.00 6.32 54.00", 1),
    ),
    "a return": ([line(-2, 50)], {}, ("-100.00 0.00 0.00 -19.00 -119.00", 1)),
    "a part returned": ([line(3, 50), line(-1, 50)], {}, ("100.00 0.00 0.00 19.00 119.00", 1)),
    "an exchange": (
        [line(1, 100), line(-1, 100, tax_class="books")],
        {},
        ("0.00 0.00 0.00 12.00 12.00", 2),
    ),
    "a negative price": ([line(1, 110), line(1, -10)], {}, ("100.00 0.00 0.00 19.00 119.00", 2)),
    "all discounted": ([line(1, 50)], {"discount_percent": 100}, ("50.00 50.00 0.00 0.00 0.00", 0)),
    "two taxes on one base": (
        [line(1, 100)],
        {"country": "CA"},
        ("100.00 0.00 0.00 12.00 112.00", 1),
    ),
    "a limit on the price of one piece": (
        [line(2, 60, tax_class="clothes"), line(1, 400, tax_class="clothes")],
        NEW_YORK,
        ("520.00 0.00 0.00 35.50 555.50", 1),
    ),
}


@pytest.mark.parametrize(("lines", "fields", "expected"), EXAMPLES.values(), ids=list(EXAMPLES))
def test_figures_and_number_of_calls(stripe, lines, fields, expected):
    assert (shown(price(*lines, **fields)), len(stripe.calls)) == expected


@pytest.mark.parametrize(
    ("currency", "country", "unit_price", "sent", "expected"),
    [
        ("JPY", "JP", 1005, 1005, "1005 0 0 101 1106"),
        ("KWD", "KW", "1.234", 1234, "1.234 0.000 0.000 0.062 1.296"),
        ("ISK", "IS", 1003, 100_300, "1003 0 0 241 1244"),
        ("MGA", "MG", "500.40", 500, "500.40 0.00 0.00 100.00 600.40"),
    ],
)
def test_amounts_travel_in_stripes_units(stripe, currency, country, unit_price, sent, expected):
    assert shown(price(line(1, unit_price), currency=currency, country=country)) == expected
    assert stripe.calls[0]["line_items"][0]["amount"] == sent


def test_stripe_is_told_the_street_city_and_date(stripe):
    price(line(1, 10), **NEW_YORK, street="350 5th Ave", city="New York", tax_date=date(2027, 1, 1))
    [call] = stripe.calls
    address = call["customer_details"]["address"]
    assert (address["line1"], address["city"]) == ("350 5th Ave", "New York")
    assert call["tax_date"] == "1798804800"


def test_each_of_stripes_taxes_has_its_name(stripe):
    rows = price(line(1, 100), country="CA")["tax_by_rate"]
    assert [(row["name"], row["tax"]) for row in rows] == [("GST", 500), ("PST", 700)]


def test_a_long_order_is_merged_by_tax_code(stripe):
    lines = [line(1, n, tax_class=name) for n in range(1, 551) for name in ("standard", "books")]
    assert price(*lines)["tax"] == 151_525 * (19 + 7)
    [call] = stripe.calls
    sent = [(item.get("tax_code"), item["amount"], item["quantity"]) for item in call["line_items"]]
    assert sent == [(None, 15_152_500, 550), (BOOKS, 15_152_500, 550)]


def test_a_return_mirrors_its_sale(stripe):
    sale, refund = (
        price(line(sign, "9.99"), line(3 * sign, "3.33", tax_class="books"), discount_amount="0.05")
        for sign in (1, -1)
    )
    assert [refund[name] for name in FIGURES] == [-sale[name] for name in FIGURES]


def test_zero_tax_keeps_its_reason(stripe):
    [row] = price(line(1, 10), country="FR")["tax_by_rate"]
    assert (row["rate"], row["tax"], row["reason"]) == ("0", 0, "not_collecting")


def test_an_answer_is_reused_while_the_question_is_the_same(stripe):
    first = price(line(2, 10), line(1, 5))
    again = price(line(1, 5, grams=9), line(1, 10), line(1, 10), memo=first["memo"])
    assert (again, len(stripe.calls)) == (first, 1)
    assert price(line(2, 10), line(1, 5), country="JP", memo=first["memo"])["tax"] == 250


def test_an_old_answer_is_not_reused(stripe):
    memo = price(line(1, 10))["memo"]
    for answer in memo.values():
        answer["at"] -= 24 * 3600
    price(line(1, 10), memo=memo)
    assert len(stripe.calls) == 2


def test_another_accounts_answer_is_not_reused(stripe, configure):
    memo = price(line(1, 10))["memo"]
    configure(ORDERS_STRIPE_KEY="sk_test_another")
    with pytest.raises(ProviderUnavailableError, match="does not accept the key"):
        price(line(1, 10), memo=memo)


@pytest.mark.parametrize(
    ("tax_class", "fields", "code"),
    [
        ("standard", {"country": "US"}, "customer_tax_location_invalid"),
        ("standard", {"country": ""}, "missing_country"),
        ("wine", {}, "missing_tax_code"),
    ],
)
def test_the_orders_own_fault_stops_no_other(stripe, tax_class, fields, code):
    for _ in range(4):
        with pytest.raises(PricingError) as caught:
            price(line(1, 10, tax_class=tax_class), **fields)
    assert caught.value.code == code
    assert "req_" not in str(caught.value)
    assert price(line(1, 100))["tax"] == 1900


@pytest.mark.parametrize(
    ("status", "code", "calls", "cause"),
    [
        (401, None, 1, "does not accept the key"),
        (403, None, 1, "may not calculate tax"),
        (400, "stripe_tax_inactive", 1, "not been activated"),
        (404, None, 3, "status 404"),
        (500, None, 3, "status 500"),
    ],
)
def test_anyone_elses_fault_pauses_calls(stripe, redis_server, status, code, calls, cause):
    stripe.failure, stripe.failure_code = status, code
    for _ in range(6):
        with pytest.raises(ProviderUnavailableError, match=cause):
            price(line(1, 100))
    assert len({call["id"] for call in stripe.calls}) == len(stripe.calls) == calls
    assert cause in providers.tax_gate().paused_by()

    stripe.failure = None
    end_the_pause(redis_server)
    assert price(line(1, 100))["tax"] == 1900
    assert providers.tax_gate().paused_by() == ""


def test_too_many_requests_pause_calls(stripe):
    stripe.failure = 429
    with pytest.raises(ProviderUnavailableError, match="ORDERS_STRIPE_RATE_LIMIT"):
        price(line(1, 100))
    assert "fewer calls" in providers.tax_gate().paused_by()


@pytest.mark.parametrize(
    "answer",
    [
        {"object": "tax.calculation"},
        {"tax_breakdown": [], "tax_amount_exclusive": 19, "tax_amount_inclusive": 0},
    ],
)
def test_an_unreadable_answer_is_never_zero_tax(stripe, answer):
    stripe.intercept = lambda _: answer
    with pytest.raises(ProviderUnavailableError, match="could not be read"):
        price(line(1, 100))


def test_a_call_has_a_deadline(stripe, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_S", 0.1)
    released = Event()
    stripe.intercept = lambda _: released.wait(30) and None
    with pytest.raises(ProviderUnavailableError, match="does not answer in time"):
        price(line(1, 100))
    released.set()


def test_one_probe_follows_a_pause(stripe, redis_server):
    gate, elsewhere = Gate("Stripe", 1000), Gate("Stripe", 1000)
    gate.failed("Down.", 60_000, 1)
    elsewhere.passed()  # a call from before the pause
    assert elsewhere.enter() == "Down."
    end_the_pause(redis_server)
    assert [gate.enter(), elsewhere.enter()] == ["", "Down."]
    gate.failed("Still down.", 60_000, 3)
    assert elsewhere.enter() == "Still down."


@pytest.mark.parametrize("redis_up", [True, False])
def test_calls_keep_to_the_rate_limit(stripe, redis_server, redis_up):
    gates = [Gate("Stripe", 20) for _ in range(11)] if redis_up else [Gate("Stripe", 20)] * 11
    if not redis_up:
        redis_server.stop()
    start = time.monotonic()
    with ThreadPoolExecutor(11) as pool:
        assert set(pool.map(Gate.enter, gates)) == {""}
    assert time.monotonic() - start >= 0.49


def test_the_queue_for_a_turn_is_bounded(stripe, redis_server):
    redis_server.client.hset("recalc:gate:Stripe", "next", int(time.time() + 60) * 1000)
    assert "Too many calls" in Gate("Stripe", 20).enter()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ORDERS_STRIPE_KEY", ""),
        ("ORDERS_STRIPE_KEY", "pk_test_public"),
        ("ORDERS_STRIPE_API_BASE", "ftp://127.0.0.1"),
        ("ORDERS_STRIPE_API_BASE", "http://stand-in.invalid"),
        ("ORDERS_STRIPE_TAX_CODES", "books"),
        ("ORDERS_STRIPE_TAX_CODES", f"books={BOOKS},books={BOOKS}"),
        ("ORDERS_STRIPE_RATE_LIMIT", "0"),
        ("ORDERS_STRIPE_REUSE_HOURS", "a day"),
        ("ORDERS_TAX_ROUNDING", "never"),
        ("ORDERS_PRICING_PROVIDER", "strip"),
        ("ORDERS_PRICING_PROVIDER", "decimal.Decimal"),
    ],
)
def test_a_bad_setting_is_named(stripe, configure, name, value):
    configure(**{name: value})
    with pytest.raises(ImproperlyConfigured, match=name) as caught:
        providers.provider()
    assert "pk_test_public" not in str(caught.value)


def test_the_missing_package_is_named(stripe, monkeypatch):
    monkeypatch.setitem(sys.modules, "stripe", None)
    monkeypatch.delitem(sys.modules, client.__name__)
    with pytest.raises(ImproperlyConfigured, match="pip install stripe"):
        providers.provider()
