"""Worked examples of each rule. The text is subtotal, discount, shipping, tax and total."""

import pytest

from orders.pricing.errors import PricingError
from orders.pricing.rates import Rates
from orders.pricing.tax import price
from tests.support.pricing import line, order, shown, tariff, tax_rate

GROSS = {"prices_include_tax": True}
RATES = Rates(
    [
        *(tax_rate("", 1), tax_rate("US", 2), tax_rate("US-NY", 3)),
        *(tax_rate("DE", 19), tax_rate("DE", 7, "books")),
    ],
    [
        tariff("post", "", 9),
        tariff("post", "DE", 5, free_from=50),
        tariff("freight", "", 2, per_kg="1.25"),
        tariff("book post", "", 10, tax_class="books"),
    ],
)

EXAMPLES = {
    "a percentage is rounded once": (
        order(line(25, "366.06", 0), discount_percent=10),
        "9151.50 915.15 0.00 0.00 8236.35",
    ),
    "included tax": (order(line(10, "38.23", 20), **GROSS), "382.30 0.00 0.00 63.72 382.30"),
    "included tax after a discount": (
        order(line(1, 1190, 19), discount_amount=119, **GROSS),
        "1190.00 119.00 0.00 171.00 1071.00",
    ),
    "tax follows the discount": (
        order(line(1, 5, 5), line(1, 10, 5), discount_percent=10),
        "15.00 1.50 0.00 0.68 14.18",
    ),
    "tax is rounded once per rate": (
        order(line(1, 1000, 10), line(1, 50, 10), **GROSS),
        "1050.00 0.00 0.00 95.45 1050.00",
    ),
    "a half rounds up": (order(line(1, "1.005", 0)), "1.01 0.00 0.00 0.00 1.01"),
    "a negative half rounds down": (order(line(-1, "1.005", 0)), "-1.01 0.00 0.00 0.00 -1.01"),
    "yen": (order(line("2.5", 685, 8), currency="JPY"), "1713 0 0 137 1850"),
    "dinars": (order(line(3, "1.2345", 5), currency="KWD"), "3.704 0.000 0.000 0.185 3.889"),
    "a return refunds what was paid": (
        order(line(-2, 10, 20, discount=5)),
        "-15.00 0.00 0.00 -3.00 -18.00",
    ),
    "a discount stops at zero": (
        order(line(1, 10, 20), discount_amount=25),
        "10.00 10.00 0.00 0.00 0.00",
    ),
    "a discount lessens a refund": (
        order(line(-1, 10, 20), discount_amount=4),
        "-10.00 -4.00 0.00 -1.20 -7.20",
    ),
    "an even exchange across rates": (
        order(line(1, 10, 20), line(-1, 10, 5), discount_amount=3),
        "0.00 0.00 0.00 1.50 1.50",
    ),
    "no lines": (order(), "0.00 0.00 0.00 0.00 0.00"),
    "exempt": (order(line(1, 10, 20), tax_exempt=True), "10.00 0.00 0.00 0.00 10.00"),
    "exempt needs no rate": (
        order(line(1, 10, tax_class="unknown"), tax_exempt=True),
        "10.00 0.00 0.00 0.00 10.00",
    ),
    "exempt takes included tax out": (
        order(line(1, 12, 20), tax_exempt=True, **GROSS),
        "12.00 0.00 0.00 0.00 10.00",
    ),
    "the region's rate": (
        order(line(1, 100), country="US", region="NY"),
        "100.00 0.00 0.00 3.00 103.00",
    ),
    "the country's rate": (
        order(line(1, 100), country="US", region="TX"),
        "100.00 0.00 0.00 2.00 102.00",
    ),
    "the rate for everywhere": (order(line(1, 100), country="FR"), "100.00 0.00 0.00 1.00 101.00"),
    "free shipping at the threshold": (
        order(line(1, 50, 0), country="DE", shipping_method="post"),
        "50.00 0.00 0.00 0.00 50.00",
    ),
    "a discount ends free shipping": (
        order(line(1, 50, 0), country="DE", shipping_method="post", discount_amount="0.01"),
        "50.00 0.01 5.00 0.95 55.94",
    ),
    "the order's own shipping wins": (
        order(line(1, 50, 0), shipping_method="post", shipping_amount=2, shipping_tax_rate=50),
        "50.00 0.00 2.00 1.00 53.00",
    ),
    "shipping in its method's class": (
        order(country="DE", shipping_method="book post"),
        "0.00 0.00 10.00 0.70 10.70",
    ),
    "a percentage comes off sales and returns alike": (
        order(line(1, 100, 19), line(-1, "99.99", 7), discount_percent=10),
        "0.01 0.00 0.00 10.80 10.81",
    ),
    "shipping follows what is sold, and no gift card": (
        order(
            line(1, 10, 20), line(-1, 50, 5), line(1, 90, 0, discountable=False), shipping_amount=10
        ),
        "50.00 0.00 10.00 1.50 61.50",
    ),
    "return postage follows what is returned": (
        order(line(-1, 10, 10), line(-1, 30, 20), shipping_amount=4),
        "-40.00 0.00 4.00 -6.30 -42.30",
    ),
    "half a step of cash rounds away from zero": (
        order(line(-1, "10.05", 0), cash_rounding="0.10"),
        "-10.05 0.00 0.00 0.00 -10.10",
    ),
    "returns weigh nothing": (
        order(line(3, 1, 0, grams=500), line(-1, 1, 0), shipping_method="freight"),
        "2.00 0.00 3.88 0.04 5.92",
    ),
}


@pytest.mark.parametrize(("priced", "expected"), EXAMPLES.values(), ids=list(EXAMPLES))
def test_example(priced, expected):
    assert shown(price(priced, RATES)) == expected


@pytest.mark.parametrize(
    ("region", "expected"),
    [("QC", {"GST": 500, "QST": 998}), ("ON", {"GST": 1300}), ("AB", {"GST": 500})],
)
def test_each_name_takes_its_most_specific_place_and_none_comes_from_everywhere(region, expected):
    table = [
        *(tax_rate("", 20, name="VAT"), tax_rate("CA", 5, name="GST")),
        *(tax_rate("CA-QC", "9.975", name="QST"), tax_rate("CA-ON", 13, name="GST")),
    ]
    rows = price(order(line(1, 100), country="CA", region=region), Rates(table))["tax_by_rate"]
    assert {row["name"]: row["tax"] for row in rows} == expected


def test_tax_may_be_rounded_per_line():
    priced = order(line(1, 1000, 10), line(1, 50, 10), **GROSS)
    assert price(priced, RATES, round_per_line=True)["tax"] == 9546


def test_a_tied_cent_of_discount_goes_to_the_higher_rate():
    priced = order(line(1, 10, 7), line(1, 10, 19), discount_amount="0.01")
    assert price(priced, RATES)["tax_by_rate"] == [
        {"rate": "7", "taxable": 1000, "tax": 70},
        {"rate": "19", "taxable": 999, "tax": 190},
    ]


def test_zero_shipping_needs_no_tax_rate():
    assert price(order(line(1, 10, 0), shipping_amount=0), Rates())["total"] == 1000


@pytest.mark.parametrize(
    ("priced", "advice"),
    [
        (order(line(1, 1)), "Set the country, add a rate for everywhere, or give each line"),
        (order(line(1, 1), country="FR"), "Add one, or give each line its own rate"),
        (order(country="FR", shipping_amount=1), "its own shipping tax rate"),
    ],
)
def test_a_missing_tax_rate_says_what_would_mend_it(priced, advice):
    with pytest.raises(PricingError, match=advice):
        price(priced, Rates())


@pytest.mark.parametrize(
    ("priced", "code", "named"),
    [
        (order(line(1, 1, tax_class="wine"), country="DE"), "missing_tax_rate", '"wine" in DE'),
        (order(shipping_method="post", currency="USD"), "missing_shipping_rate", '"post" in USD'),
        (order(line(1, 1), shipping_method="freight"), "missing_weight", "weight_grams"),
        (order(line(1, 1, discount="1.01")), "discount_too_large", "discount"),
        (order(line(1, 1), discount_amount="0.5", currency="JPY"), "invalid_amount", "JPY"),
        (order(line(1, 1), discount_amount=-1), "invalid_amount", "negative"),
        (order(line(10**5, 10**5)), "amount_too_large", "10,000,000,000"),
        (
            order(line(10**7, 0, grams=10**6), shipping_method="freight"),
            "amount_too_large",
            "weight",
        ),
        (order(currency="XAU"), "unknown_currency", "XAU"),
    ],
)
def test_what_cannot_be_priced_is_named(priced, code, named):
    with pytest.raises(PricingError, match=named) as caught:
        price(priced, RATES)
    assert caught.value.code == code
