"""Finds text as people type it: in any case or word order, with or without accents."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

from django.db.models import Q, Value
from django.db.models.functions import Upper
from django.db.models.lookups import Exact

from orders import limits

MAX_WORDS = 10
_LOOKALIKES = ("'’‘ʼ`´", '"“”„', "-‐‑–—")  # noqa: RUF001
_ACCENTS = "[\u0300-\u036f]*"
_ALPHABETS = (*range(0x41, 0x530), *range(0x1E00, 0x2000))


def parse_id(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,19}", text) and int(text) <= limits.MAX_ID else None


def parse_ids(text: str) -> list[int]:
    return [number for number in map(parse_id, text.split(",")) if number is not None]


def order_numbers(text: str) -> list[int]:
    return parse_ids(re.sub(r"^(order)?\s*#?\s*", "", text, flags=re.IGNORECASE))


def exactly(text: str) -> Q:
    """The orders with this number or reference. An index finds them, however old they are."""
    return (
        Q(pk__in=order_numbers(text))
        | Q(Exact(Upper("reference"), Upper(Value(text))), reference__isnull=False)
        # A database may know the case of ASCII alone.
        | Q(reference__in={text.upper(), text.lower(), text.title()})
    )


def containing(text: str, *names: str) -> Q:
    """Match where each word is part of one of the fields."""
    found = Q()
    for pattern in patterns(text):
        found &= Q(*((f"{name}__regex", pattern) for name in names), _connector=Q.OR)
    return found


def patterns(text: str) -> list[str]:
    """A regular expression for each word, which Python and both databases read alike."""
    composed = unicodedata.normalize("NFC", text)
    words = [word.strip(",") or word for word in composed.split()[:MAX_WORDS]]
    return [_ACCENTS.join(map(_any_form_of, word)) for word in words]


def _any_form_of(letter: str) -> str:
    forms = _forms().get(_plain(letter), "") + letter + letter.lower()[0] + letter.upper()[0]
    return f"[{re.escape(''.join(sorted(set(forms))))}]"


@cache
def _forms() -> dict[str, str]:
    forms: dict[str, str] = defaultdict(str)
    for letter in (*map(chr, _ALPHABETS), *"".join(_LOOKALIKES)):
        forms[_plain(letter)] += letter
    return forms


def _plain(letter: str) -> str:
    """Names a letter less its case and accents. Unlike decomposing, this covers ø and ł."""
    for group in _LOOKALIKES:
        if letter in group:
            return group
    return unicodedata.name(letter, letter).partition(" WITH ")[0].replace("CAPITAL", "SMALL")
