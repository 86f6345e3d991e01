"""Currency signs beside amounts, as in `$32.75` and `4,20 €`."""

import re
from contextlib import suppress
from functools import cache
from string import ascii_uppercase
from unicodedata import normalize

from babel import Locale, UnknownLocaleError
from babel.core import get_global
from babel.numbers import get_currency_symbol

_SIGN = r"[^\d\s.,()+\-\N{MINUS SIGN}'’%]{1,4}\.?"
_BEFORE = re.compile(rf"([(+\-\N{{MINUS SIGN}}]?)\s*({_SIGN})\s*(.*\d.*)")
_AFTER = re.compile(rf"(.*\d)\s*({_SIGN})(\)?)")


def split_sign(cell: str) -> tuple[str, str]:
    """The cell without what may be a currency's sign, and that sign."""
    if match := _BEFORE.fullmatch(cell.strip()) or _AFTER.fullmatch(cell.strip()):
        return match[1] + match[3], match[2]
    return cell, ""


def is_sign_of(currency: str, sign: str) -> bool:
    return _plain(sign) in _signs(currency)


@cache
def _signs(currency: str) -> set[str]:
    """The code, the international sign with and without its country, and those used at home."""
    abroad = get_currency_symbol(currency, "en")
    signs = {currency, abroad, abroad.lstrip(ascii_uppercase)}
    for country, used in get_global("territory_currencies").items():
        if any(code == currency for code, *_ in used):
            with suppress(UnknownLocaleError):
                signs.add(get_currency_symbol(currency, Locale.parse(f"und_{country}")))
    # As in US$, A$ and AU$.
    signs |= {f"{currency[:n]}$" for n in (1, 2) if "$" in signs}
    return set(map(_plain, signs))


def _plain(sign: str) -> str:
    return normalize("NFKC", sign).casefold().rstrip(".")
