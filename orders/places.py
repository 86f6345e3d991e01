"""Turns what people type for a country, region or currency into its ISO code."""

import unicodedata
from functools import cache, lru_cache

import pycountry
from babel import Locale

from orders.pricing.money import CURRENCY_PLACES


def country_code(text: str) -> str:
    """Raises `ValueError` for an unknown country. No text means no country."""
    name = _folded(text)
    if name and name not in _countries():
        raise ValueError(f'"{text}" is not a country. Use an ISO 3166 code, such as GB, or a name.')
    return _countries().get(name, "")


def region_code(country: str, text: str) -> str:
    """Return the part of an ISO 3166-2 code that follows the country, such as `CA`."""
    name = _folded(text)
    if not name:
        return ""
    if not country:
        raise ValueError("A region needs a country.")
    matches = _regions(country).get(name, [])
    if len(matches) > 1:
        raise ValueError(f'"{text}" could be {" or ".join(matches)} in {country}. Use the code.')
    if not matches:
        raise ValueError(f'"{text}" is not a region of {country}. Use its ISO 3166-2 code or name.')
    return matches[0]


def currency_code(text: str) -> str:
    code = text.strip().upper()
    if code not in CURRENCY_PLACES:
        raise ValueError(f'"{text}" is not a currency. Use an ISO 4217 code, such as EUR.')
    return code


def _folded(text: str) -> str:
    """Without case or accents, so that Sao Paulo is São Paulo."""
    text = text.strip().casefold()
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFD", text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def _countries() -> dict[str, str]:
    iso = {
        _folded(getattr(country, spelling)): country.alpha_2
        for country in pycountry.countries
        for spelling in ("alpha_2", "alpha_3", "name", "official_name", "common_name")
        if spelling in dict(country)
    }
    # ISO has only "Russian Federation" and "Brunei Darussalam".
    everyday = Locale("en").territories
    return {_folded(everyday[code]): code for code in set(iso.values())} | iso


@lru_cache(maxsize=300)
def _regions(country: str) -> dict[str, list[str]]:
    by_name: dict[str, list[str]] = {}
    by_code: dict[str, list[str]] = {}
    regions = pycountry.subdivisions.get(country_code=country) or ()  # type: ignore[no-untyped-call]
    for region in sorted(regions, key=lambda region: region.code):
        code = region.code.partition("-")[2]
        by_name.setdefault(_folded(region.name), []).append(code)
        by_code[code.casefold()] = by_code[region.code.casefold()] = [code]
    return by_name | by_code
