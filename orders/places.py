"""Turns what people type for a country, region or currency into its ISO code."""

import unicodedata
from functools import cache, lru_cache

import pycountry
from babel import Locale

from orders import shipping_places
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


def country_names() -> dict[str, str]:
    iso = {c.alpha_2: dict(c).get("common_name", c.name) for c in pycountry.countries}
    return iso | shipping_places.COUNTRIES


def region_names(country: str) -> dict[str, str]:
    found = pycountry.subdivisions.get(country_code=country) if country else None  # type: ignore[no-untyped-call]
    iso = {region.code.partition("-")[2]: region.name for region in found or ()}
    return shipping_places.REGIONS.get(country, {}) | iso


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
    others = {
        _folded(text): code
        for code, name in country_names().items()
        for text in (code, name, everyday.get(code, name))
    }
    return others | iso


@lru_cache(maxsize=300)
def _regions(country: str) -> dict[str, list[str]]:
    by_name: dict[str, list[str]] = {}
    codes = shipping_places.region_aliases(country)
    for code, name in sorted(region_names(country).items()):
        by_name.setdefault(_folded(name), []).append(code)
        codes[code] = code
    return by_name | {
        text.casefold(): [code]
        for given, code in codes.items()
        for text in (given, f"{country}-{given}")
    }
