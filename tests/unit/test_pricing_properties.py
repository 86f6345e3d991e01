"""What must hold for any order, and agreement with a model that shares no code with pricing."""

from collections import defaultdict
from decimal import Decimal
from fractions import Fraction
from math import floor

from hypothesis import given, settings
from hypothesis import strategies as st

from orders.pricing.rates import Rates
from orders.pricing.tax import price
from tests.support.pricing import FIGURES, line, order

MINOR_UNITS = {"JPY": 1, "EUR": 100, "KWD": 1000}

many = settings(max_examples=300)
rates = st.sampled_from(["0", "5", "7.25", "19", "100"])
# Small round numbers make ties and exact halves common.
quantities = st.integers(-3, 3) | st.decimals(-50, 50, places=4)
prices = st.sampled_from(["0.5", "1", "1.005", "10"]) | st.decimals(-20, 900, places=6)


def rounded(value):
    return floor(abs(value) + Fraction(1, 2)) * (1 if value >= 0 else -1)


def toward_zero(value, by):
    return max(0, value - by) if value > 0 else min(0, value + by)


@st.composite
def cases(draw):
    """Lines of quantity, price, rate and discount; and the order's fields."""
    currency = draw(st.sampled_from(list(MINOR_UNITS)))
    unit = MINOR_UNITS[currency]

    def amount(most):
        return Decimal(draw(st.integers(0, most))) / unit

    lines = []
    for quantity, unit_price, rate in draw(st.lists(st.tuples(quantities, prices, rates))):
        most = abs(rounded(Fraction(quantity) * Fraction(unit_price) * unit))
        lines.append((quantity, unit_price, rate, amount(most) if draw(st.booleans()) else 0))
    fields = {
        "currency": currency,
        "prices_include_tax": draw(st.booleans()),
        "tax_exempt": draw(st.sampled_from([False, False, False, True])),
        "shipping_amount": amount(2000),
        "shipping_tax_rate": draw(rates),
    }
    if draw(st.booleans()):
        return lines, fields | {"discount_percent": draw(st.decimals(0, 100, places=2))}
    return lines, fields | {"discount_amount": amount(5000)}


def priced(lines, fields, per_line=False):
    inputs = [line(*parts, discount=discount) for *parts, discount in lines]
    return price(order(*inputs, **fields), Rates(), round_per_line=per_line)


def model(lines, fields):
    unit = MINOR_UNITS[fields["currency"]]
    charged = defaultdict(int)
    for quantity, unit_price, rate, discount in lines:
        amount = rounded(Fraction(quantity) * Fraction(unit_price) * unit)
        charged[Fraction(rate)] += toward_zero(amount, int(discount * unit))
    subtotal = sum(charged.values())
    if "discount_percent" in fields:
        discount = rounded(subtotal * Fraction(fields["discount_percent"]) / 100)
    else:
        discount = subtotal - toward_zero(subtotal, int(fields["discount_amount"] * unit))

    if discount:
        owed = {rate: Fraction(abs(discount) * part, subtotal) for rate, part in charged.items()}
        shares = {rate: floor(exact) for rate, exact in owed.items()}
        while sum(shares.values()) < abs(discount):
            shares[max(owed, key=lambda rate: (owed[rate] - shares[rate], rate))] += 1
        for rate, part in shares.items():
            charged[rate] -= part if discount > 0 else -part
    shipping = int(fields["shipping_amount"] * unit)
    charged[Fraction(fields["shipping_tax_rate"])] += shipping

    gross = fields["prices_include_tax"]
    tax = sum(rounded(part * rate / (100 + gross * rate)) for rate, part in charged.items())
    net = subtotal - discount + shipping - gross * tax
    tax = 0 if fields["tax_exempt"] else tax
    return [subtotal, discount, shipping, tax, net + tax]


@many
@given(cases())
def test_pricing_agrees_with_the_model(case):
    figures = priced(*case)
    assert [figures[name] for name in FIGURES] == model(*case)


@many
@given(cases(), st.booleans())
def test_the_parts_add_up(case, per_line):
    figures, fields = priced(*case, per_line), case[1]
    rows = figures["tax_by_rate"]
    assert figures["tax"] == sum(row["tax"] for row in rows)
    assert figures["total"] == sum(row["taxable"] + row["tax"] for row in rows)
    charged = figures["subtotal"] - figures["discount"] + figures["shipping"]
    if not fields["prices_include_tax"]:
        assert figures["total"] == charged + figures["tax"]
    elif not fields["tax_exempt"]:
        assert figures["total"] == charged


@many
@given(cases(), st.booleans(), st.data())
def test_the_order_of_the_lines_does_not_matter(case, per_line, data):
    lines, fields = case
    shuffled = data.draw(st.permutations(lines))
    assert priced(shuffled, fields, per_line) == priced(lines, fields, per_line)


@many
@given(cases(), st.booleans())
def test_a_return_mirrors_its_sale(case, per_line):
    lines, fields = case[0], case[1] | {"shipping_amount": 0}
    sale = priced(lines, fields, per_line)
    refund = priced([(-quantity, *rest) for quantity, *rest in lines], fields, per_line)
    assert [refund[name] for name in FIGURES] == [-sale[name] for name in FIGURES]
