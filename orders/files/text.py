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
# What a spreadsheet would not save as it found it: 007, 12E3, 1-2, MAR1, true, a long number.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}+"
_NOT_KEPT = re.compile(
    rf"(?![1-9]\d{{0,10}}$)(?=\D*\d)(?:[\d\s.,:/%$€£()+-]|(?<=\d)e|{_MONTH})++|true|false",
    re.IGNORECASE,
)
_SPECIAL_STARTS = ("=", "+", "-", "@", "'")


def escape(text: str) -> str:
    """Mark text that a spreadsheet would run, or that an import would not take as it stands."""
    return f"'{text}" if _needs_mark(text) else text


def escape_codes(text: str) -> str:
    """Also mark text that a spreadsheet would take for a number or a date in a CSV file."""
    return f"'{text}" if _may_be_marked(text) else text


def escape_typed(text: str) -> str:
    """A cell of the type text is safe in a spreadsheet. Only an import needs the mark."""
    return f"'{text}" if unescape(text) != text or how_spoiled(text) else text


def unescape(cell: str) -> str:
    """Undo each escape. Any other leading apostrophe, as in `'90s poster`, is part of the text."""
    if cell.startswith("'") and _may_be_marked(cell[1:]):
        return cell[1:]
    return _tidy(cell)


def how_spoiled(cell: str) -> str:
    """Say how a spreadsheet has spoiled this code, if it has."""
    match = _SPOILED.fullmatch(cell.strip())
    return _CAUSES[str(match.lastgroup)] if match else ""


def _may_be_marked(text: str) -> bool:
    return _needs_mark(text) or bool(_NOT_KEPT.fullmatch(text))


def _needs_mark(text: str) -> bool:
    return text.startswith(_SPECIAL_STARTS) or text != _tidy(text) or bool(how_spoiled(text))


def _tidy(text: str) -> str:
    return normalize("NFC", text.strip())
