"""Streams the export's rows as a workbook, with a type for each cell so that codes stay text.

The libraries that write XLSX give no byte until they have every row, which outlasts a proxy's
patience. So the sheets come first here, and the parts that list them last.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache, partial
from io import BytesIO
from itertools import chain, groupby, product, repeat
from operator import call, itemgetter
from string import ascii_uppercase
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

from django.db import models

from orders.files import limits, xlsx_parts
from orders.files.columns import FIGURE_COLUMNS, HEADER, MODEL_FIELDS
from orders.files.rows import Rows
from orders.files.xlsx_parts import Styles

# A spreadsheet changes a longer number, and has no date before this one that all agree on.
_MOST_DIGITS = 15
_FIRST_DATE = "1900-03-01"
_MOST_CHARACTERS = 32_767  # in a cell, or Excel calls the file damaged
_DAY_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001 - a workbook has no time zones
# A larger part of the archive would need ZIP64, which some spreadsheets cannot open.
_SHEET_BYTES = 2 * 10**9
_WIDTHS = {"reference": 20, "customer": 24, "sku": 18, "description": 36, "created_at": 19}
_LETTERS = [*ascii_uppercase, *map("".join, product(ascii_uppercase, repeat=2))]
# What XML cannot hold or would change, and text that looks like the code for such a character.
_NEEDS_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
# Stands for the row's number, so that a cell can be kept for later rows. No text has it uncoded.
_ROW = "\0"

# Gives a cell's XML from its address onwards.
_Write = Callable[[str], str]


class _Outlet(BytesIO):
    """Collects an archive's bytes, which cannot be gone back to once they are taken."""

    def tell(self) -> int:
        raise OSError  # which tells `ZipFile` to put each part's size after it

    def take(self) -> bytes:
        piece = self.getvalue()
        self.seek(0)
        self.truncate()
        return piece


def stream_workbook(orders: Iterable[Rows]) -> Iterator[bytes]:
    outlet, cells, sheets = _Outlet(), _Cells(), 0
    with ZipFile(outlet, "w", ZIP_DEFLATED, compresslevel=3) as archive:
        for name, text in xlsx_parts.FIRST.items():
            archive.writestr(name, text)
        for sheets, pieces in groupby(_by_sheet(orders, cells), itemgetter(0)):
            with archive.open(xlsx_parts.sheet_name(sheets), "w") as sheet:
                for _, xml in pieces:
                    sheet.write(xml)
                    if piece := outlet.take():
                        yield piece
                sheet.write(xlsx_parts.SHEET_END.encode())
        for name, text in xlsx_parts.last(sheets, cells.styles).items():
            archive.writestr(name, text)
    yield outlet.take()


def _by_sheet(orders: Iterable[Rows], cells: "_Cells") -> Iterator[tuple[int, bytes]]:
    """Pieces of XML, each with its sheet's number. An order that does not fit starts the next."""
    sheet, filled, size = 0, 0, 0
    for rows in chain([[]], orders):
        if not sheet or filled + len(rows) > limits.SHEET_ROWS or size > _SHEET_BYTES:
            sheet, filled, size = sheet + 1, 1, 0
            yield sheet, cells.sheet_start().encode()
        xml = cells.rows(rows, filled + 1).encode()
        filled, size = filled + len(rows), size + len(xml)
        yield sheet, xml


class _Cells:
    def __init__(self) -> None:
        self.styles = Styles()
        self._kinds = [self._writer_for(name) for name in HEADER]
        # An order's own cells repeat on each of its lines.
        self._writers = [
            lru_cache(maxsize=1000)(partial(_cell, letter, kind))
            for letter, kind in zip(_LETTERS, self._kinds, strict=False)
        ]

    def sheet_start(self) -> str:
        # So that a code typed into an empty cell stays text too.
        styles = (self.styles["@"] if kind == self._text else 0 for kind in self._kinds)
        widths = (_WIDTHS.get(name, max(len(name) + 2, 11)) for name in HEADER)
        titles = map(_cell, _LETTERS, repeat(_title), HEADER)
        return xlsx_parts.sheet_start(zip(widths, styles, strict=True)) + _row(1, titles)

    def rows(self, rows: Rows, first: int) -> str:
        return "".join(
            _row(number, map(call, self._writers, row)) for number, row in enumerate(rows, first)
        )

    def _writer_for(self, column: str) -> _Write:
        field = MODEL_FIELDS.get(column)
        computed = column in {"amount", *FIGURE_COLUMNS.values()}
        if computed or isinstance(field, models.DecimalField | models.IntegerField):
            return self._number
        if isinstance(field, models.DateField):
            return self._date
        return self._truth if isinstance(field, models.BooleanField) else self._text

    def _text(self, text: str) -> str:
        # Only `tax_by_rate` for hundreds of rates comes to this.
        text = text.encode("utf-16-le")[: 2 * _MOST_CHARACTERS].decode("utf-16-le", "ignore")
        coded = escape(_NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
        spaces = "" if text == text.strip() else ' xml:space="preserve"'
        return f' s="{self.styles["@"]}" t="inlineStr"><is><t{spaces}>{coded}</t></is></c>'

    def _truth(self, text: str) -> str:
        return f' t="b"><v>{int(text == "true")}</v></c>'

    def _number(self, text: str) -> str:
        whole, point, decimals = text.lstrip("-").partition(".")
        if len(whole) + len(decimals) > _MOST_DIGITS:
            return self._text(text)
        # With no fixed decimals where there are none, or a typed 1.5 would show as 2.
        style = self.styles[f"0.{'0' * len(decimals)}####"] if point else 0
        return f' s="{style}"><v>{text}</v></c>'

    def _date(self, text: str) -> str:
        if text < _FIRST_DATE:
            return self._text(text)
        style = self.styles["yyyy-mm-dd hh:mm:ss" if " " in text else "yyyy-mm-dd"]
        days = (datetime.fromisoformat(text) - _DAY_ZERO) / timedelta(days=1)
        return f' s="{style}"><v>{days}</v></c>'


def _title(name: str) -> str:
    return f' s="{Styles.BOLD}" t="inlineStr"><is><t>{name}</t></is></c>'


def _cell(letter: str, write: _Write, text: str | None) -> str:
    return f'<c r="{letter}{_ROW}"{write(text)}' if text else ""


def _row(number: int, cells: Iterable[str]) -> str:
    return f'<row r="{_ROW}">{"".join(cells)}</row>'.replace(_ROW, str(number))
