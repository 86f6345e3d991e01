"""What must hold for any order, and agreement with an oracle that shares no code with pricing."""

from datetime import date
from decimal import ROUND_HALF_UP, Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import oracle
from orders.pricing.rates import Rates, TableRate
from orders.pricing.tax import price
from orders.pricing.values import line_terms
from tests.support import pricing
from tests.support.pricing import fixed

MINOR_UNITS = {"JPY": 1, "EUR": 100, "KWD": 1000}
AMOUNTS = oracle.Figures._fields[:-1]
TABLE = [
    oracle.TaxRate(country, region, tax_class, Decimal(rate), name, valid_from)
    for country, region, tax_class, rate, name, valid_from in [
        ("", "", "standard", 1, "", None),
        ("", "", "books", 0, "", None),
        ("CA", "", "standard", 7, "GST", None),
        ("CA", "", "standard", 5, "GST", date(2008, 1, 1)),
        ("CA", "", "Books", 5, "GST", date(2008, 1, 1)),
        ("CA", "QC", "standard", "9.975", "QST", date(2013, 1, 1)),
        ("CA", "ON", "standard", 13, "GST", date(2010, 7, 1)),
    ]
]
RATES = Rates(TableRate(*row[:3], fixed(row.rate), *row[4:]) for row in TABLE)

many = settings(max_examples=200)
rates = st.sampled_from(["0", "5", "7.25", "19", "100"])
percents = st.sampled_from([10, 50, 100]).map(Decimal) | st.decimals(0, 100, places=2)
# Small round numbers make ties and exact halves common.
quantities = st.integers(-3, 3).map(Decimal) | st.decimals(-50, 50, places=4)
prices = st.sampled_from(["0.05", "0.5", "1", "1.005", "10"]).map(Decimal) | st.decimals(
    -20, 900, places=6
)
own_taxes = st.dictionaries(st.sampled_from(["", "GST", "PST"]), rates, min_size=1).map(
    lambda taxes: [{"name": name, "rate": rate} for name, rate in taxes.items()]
)
classes = st.sampled_from(["standard", "Standard", "books"])


@st.composite
def cases(draw):
    currency = draw(st.sampled_from(list(MINOR_UNITS)))
    unit = MINOR_UNITS[currency]

    def amounts(least, most):
        return st.integers(least, most).map(lambda units: Decimal(units) / unit)

    def at_most_one(**choices):
        name = draw(st.sampled_from([None, *choices]))
        return {name: draw(choices[name])} if name else {}

    lines = []
    for quantity, unit_price in draw(st.lists(st.tuples(quantities, prices), max_size=8)):
        most = int(abs(quantity * unit_price * unit).to_integral(ROUND_HALF_UP))
        terms = at_most_one(discount=amounts(0, most), discount_percent=percents)
        terms |= at_most_one(tax_rate=rates.map(Decimal), taxes=own_taxes, tax_class=classes)
        terms["discountable"] = draw(st.sampled_from([True, True, True, False]))
        lines.append(oracle.Line(1, quantity, unit_price, **terms))
    order = oracle.Order(
        1,
        currency,
        *draw(st.sampled_from([("", ""), ("CA", ""), ("CA", "QC"), ("CA", "ON"), ("FR", "")])),
        prices_include_tax=draw(st.booleans()),
        tax_exempt=draw(st.sampled_from([False, False, False, True])),
        shipping_amount=draw(amounts(-2000, 2000)),
        **at_most_one(discount_percent=percents, discount_amount=amounts(0, 5000)),
        **at_most_one(shipping_tax_rate=rates.map(Decimal), shipping_tax_class=classes),
        **at_most_one(tax_date=st.dates(date(2006, 1, 1), date(2014, 1, 1))),
        **at_most_one(cash_rounding=amounts(0, 100)),
    )
    return order, lines


def priced(order, lines, per_line=False):
    inputs = [
        (
            *(1, fixed(x.quantity), fixed(x.unit_price, 6), fixed(x.discount), None, x.tax_class),
            *(fixed(x.tax_rate), line_terms(fixed(x.discount_percent), x.discountable, x.taxes)),
        )
        for x in lines
    ]
    fields = order._asdict()
    del fields["id"]
    figures = price(pricing.order(*inputs, **fields), RATES, round_per_line=per_line)
    rows = oracle.as_rows(figures["tax_by_rate"])
    return oracle.Figures(*(figures[name] for name in AMOUNTS), rows)


@many
@given(cases())
def test_pricing_agrees_with_the_oracle(case):
    assert priced(*case) == oracle.price(*case, oracle.Tables(TABLE))


@many
@given(cases(), st.booleans())
def test_the_parts_add_up(case, per_line):
    figures, order = priced(*case, per_line), case[0]
    assert figures.tax == sum(tax for _, _, tax, _ in figures.tax_by_rate)
    charged = figures.subtotal - figures.discount + figures.shipping + figures.rounding
    if not order.prices_include_tax:
        assert figures.total == charged + figures.tax
    elif not order.tax_exempt:
        assert figures.total == charged
    step = int((order.cash_rounding or 0) * MINOR_UNITS[order.currency]) or 1
    assert figures.total % step == 0
    assert abs(figures.rounding) * 2 <= step


@many
@given(cases(), st.booleans(), st.data())
def test_the_order_of_the_lines_changes_nothing(case, per_line, data):
    order, lines = case
    shuffled = data.draw(st.permutations(lines))
    assert priced(order, shuffled, per_line) == priced(order, lines, per_line)


@many
@given(cases(), st.booleans())
def test_a_full_refund_is_the_exact_negative_of_its_sale(case, per_line):
    order, lines = case
    sale = priced(order, lines, per_line)
    returned = [line._replace(quantity=-line.quantity) for line in lines]
    refund = priced(order._replace(shipping_amount=-order.shipping_amount), returned, per_line)
    rows = tuple((rate, -taxable, -tax, name) for rate, taxable, tax, name in sale.tax_by_rate)
    assert refund == (*(-amount for amount in sale[:-1]), rows)


@many
@given(cases(), st.integers(1, 500), st.booleans())
def test_a_discount_lowers_the_total_by_no_more_than_itself_and_its_tax(case, units, per_line):
    order = case[0]._replace(discount_percent=None, discount_amount=None, cash_rounding=None)
    lines, amount = case[1], Decimal(units) / MINOR_UNITS[order.currency]
    full = priced(order, lines, per_line)
    less = priced(order._replace(discount_amount=amount), lines, per_line)
    assert abs(less.discount) <= units
    all_rates = 0 if order.prices_include_tax else sum(row[0] for row in full.tax_by_rate)
    roundings = 3 * (len(lines) + 1)  # a line has at most three taxes
    saved = (full.total - less.total) * (-1 if less.discount < 0 else 1)
    assert -roundings <= saved <= abs(less.discount) * (1 + Decimal(all_rates) / 100) + roundings
