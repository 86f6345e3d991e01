"""How amounts, places and stored values are written for people."""

import json
import unicodedata
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from babel.numbers import format_currency, get_currency_name, get_currency_symbol

from orders import places
from orders.pricing.currencies import WITHDRAWN_CURRENCIES
from orders.pricing.money import CURRENCY_PLACES, currency_of, plain, to_decimal

LOCALE = "en_US"
NOTHING = "—"
EVERYWHERE = "Everywhere"
WHOLE_COUNTRY = "Whole country"

_PERCENT_FIELDS = {"tax_rate", "shipping_tax_rate", "discount_percent", "rate"}


def money(minor_units: int | None, currency: str) -> str:
    if minor_units is None:
        return NOTHING
    return price(to_decimal(minor_units, CURRENCY_PLACES[currency]), currency)


def result(value: Any, currency: str) -> str:
    """Write any of the totals' fields. An audit's finding may hold one that makes no sense."""
    if currency in CURRENCY_PLACES and isinstance(value, int | None):
        return money(value, currency)
    if isinstance(value, list):
        return " and ".join(result(each, currency) for each in value) or NOTHING
    if isinstance(value, dict) and value.keys() >= {"rate", "taxable", "tax"}:
        tax, taxable = result(value["tax"], currency), result(value["taxable"], currency)
        return f"{tax} ({value['rate']}% of {taxable})"
    return str(value)


def price(amount: Decimal, currency: str) -> str:
    """Write ISO 4217's decimals, which are not always CLDR's, and more if the amount has them."""
    decimals = len(plain(amount, currency).partition(".")[2])
    gap = "\N{NO-BREAK SPACE}" if get_currency_symbol(currency, LOCALE)[-1:].isalpha() else ""
    pattern = f"¤{gap}#,##0.{'0' * decimals}".rstrip(".")
    return format_currency(amount, currency, pattern, LOCALE, currency_digits=False)


def taxes(stored: list[dict[str, str]]) -> str:
    return ", ".join(f"{tax['name']} {tax['rate']}%".strip() for tax in stored)


def describe(name: str, value: Any, currency: str = "", country: str = "") -> str:
    """Write the value of an order's, a line's or a rate's field."""
    if value is None or value == "":
        return NOTHING
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False) if value else NOTHING
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if name == "taxes":
        return taxes(value)
    if isinstance(value, Decimal) and currency_of(name, currency):
        return price(value, currency)
    text = plain(value) if isinstance(value, Decimal) else str(value)
    if name in _PERCENT_FIELDS:
        return f"{text}%"
    names = {"currency": currencies(), "country": countries(), "region": regions(country)}
    return names.get(name, {}).get(text, text)


def of_rate(rate: Any, name: str) -> str:
    value = getattr(rate, name)
    if name == "country" and not value:
        return EVERYWHERE
    if name == "region" and rate.country and not value:
        return WHOLE_COUNTRY
    if name == "tax_class" and not value:
        return "As the goods"
    return describe(name, value, getattr(rate, "currency", ""), rate.country)


@cache
def currencies() -> dict[str, str]:
    """Withdrawn ones come last."""
    names = _by_name({c: f"{get_currency_name(c, locale=LOCALE)} ({c})" for c in CURRENCY_PLACES})
    return dict(sorted(names.items(), key=lambda item: item[0] in WITHDRAWN_CURRENCIES))


@cache
def countries() -> dict[str, str]:
    return _by_name(places.country_names())


@lru_cache(maxsize=300)
def regions(country: str) -> dict[str, str]:
    """The code is part of each name, as a country can have two regions of one name."""
    names = places.region_names(country)
    return _by_name({code: f"{name} ({code})" for code, name in names.items()})


def _by_name(names: dict[str, str]) -> dict[str, str]:
    # Decomposed, so that Åland sorts among the As.
    return dict(sorted(names.items(), key=lambda i: unicodedata.normalize("NFD", i[1].casefold())))
