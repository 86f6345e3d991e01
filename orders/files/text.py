"""Text cells: tidied on the way in, and protected by an apostrophe on the way out."""

import re
from unicodedata import normalize

# What a spreadsheet makes of a long number that it takes for a quantity.
SHORTENED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+")

_SPECIAL_STARTS = ("=", "+", "-", "@", "'")


def escape(text: str) -> str:
    """Mark text that a spreadsheet would run, or that an import would not take as it stands."""
    return f"'{text}" if _needs_mark(text) else text


def unescape(cell: str) -> str:
    """Undo `escape`. Any other leading apostrophe, as in `'90s poster`, is part of the text."""
    if cell.startswith("'") and _needs_mark(cell[1:]):
        return cell[1:]
    return _tidy(cell)


def _needs_mark(text: str) -> bool:
    return (
        text.startswith(_SPECIAL_STARTS)
        or text != _tidy(text)
        or SHORTENED_NUMBER.fullmatch(text) is not None
    )


def _tidy(text: str) -> str:
    return normalize("NFC", text.strip())
