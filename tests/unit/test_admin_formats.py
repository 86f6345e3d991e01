import re
from decimal import Decimal

import pytest

from orders.admin import formats
from orders.pricing.money import CURRENCY_PLACES, format_amount


@pytest.mark.parametrize(
    ("minor_units", "currency", "shown"),
    [
        (123450, "EUR", "€1,234.50"),
        (-5, "GBP", "-£0.05"),
        (1235, "JPY", "¥1,235"),
        (1250, "KWD", "KWD\xa01.250"),
        (1250, "IQD", "IQD\xa01.250"),  # CLDR would show no decimals
        (2**63 - 1, "USD", "$92,233,720,368,547,758.07"),
        (None, "", "—"),
    ],
)
def test_money(minor_units, currency, shown):
    assert formats.money(minor_units, currency) == shown


def test_every_currency_shows_the_digits_that_the_api_gives():
    for currency in CURRENCY_PLACES:
        digits = re.search(r"\d[\d,.]*$", formats.money(1234500, currency))[0]
        assert digits.replace(",", "") == format_amount(1234500, currency)


def test_a_unit_price_keeps_its_extra_decimals():
    assert formats.price(Decimal("0.001250"), "EUR") == "€0.00125"
    assert formats.price(Decimal("1000.000000"), "JPY") == "¥1,000"
