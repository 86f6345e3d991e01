"""Text cells: tidied on the way in, and protected by an apostrophe on the way out."""

import re
from unicodedata import normalize

# What a spreadsheet leaves in place of a code that it took for something else.
_SPOILED = re.compile(
    r"(?P<number>\d(?:[.,]\d+)?E\+\d+)"
    r"|(?P<date>\d{4}-\d\d-\d\d 00:00:00)"
    r"|(?P<error>#(?:N/A|NAME\?|(?:REF|VALUE|NUM|NULL|DIV/0)!))"
)
_CAUSES = {
    "number": "is a long number that a spreadsheet has cut short. Format the column as text.",
    "date": "looks like a code that a spreadsheet took for a date. Format the column as text.",
    "error": "is a spreadsheet's error value. Correct the cell.",
}
_SPECIAL_STARTS = ("=", "+", "-", "@", "'")


def escape(text: str) -> str:
    """Mark text that a spreadsheet would run, or that an import would not take as it stands."""
    return f"'{text}" if _needs_mark(text) else text


def unescape(cell: str) -> str:
    """Undo `escape`. Any other leading apostrophe, as in `'90s poster`, is part of the text."""
    if cell.startswith("'") and _needs_mark(cell[1:]):
        return cell[1:]
    return _tidy(cell)


def how_spoiled(cell: str) -> str:
    """Say how a spreadsheet has spoiled this code, if it has."""
    match = _SPOILED.fullmatch(cell.strip())
    return _CAUSES[str(match.lastgroup)] if match else ""


def _needs_mark(text: str) -> bool:
    return text.startswith(_SPECIAL_STARTS) or text != _tidy(text) or bool(how_spoiled(text))


def _tidy(text: str) -> str:
    return normalize("NFC", text.strip())
