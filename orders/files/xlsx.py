"""Writes the export's rows to a workbook, with a type for each cell so that codes stay text."""

from collections.abc import Callable, Iterable
from datetime import datetime
from decimal import Decimal
from functools import cache
from tempfile import TemporaryDirectory
from typing import IO, Any

from django.db import models

from orders.files import limits
from orders.files.columns import FIGURE_COLUMNS, HEADER, MODEL_FIELDS
from orders.files.rows import Rows

# A spreadsheet changes a longer number, and has no date before this one that all agree on.
_MOST_DIGITS = 15
_FIRST_DATE = "1900-03-01"
_WIDTHS = {"reference": 20, "customer": 24, "sku": 18, "description": 36, "created_at": 19}

# Takes the sheet, row, column and text.
_Write = Callable[[Any, int, int, str], object]


def write_workbook(file: IO[bytes], orders: Iterable[Rows]) -> None:
    """An order that does not fit on a sheet starts the next."""
    import xlsxwriter  # most processes never need it

    with TemporaryDirectory() as scratch:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch})
        book.use_zip64()
        cells = _Cells(book)
        writers = [cells.writer_for(name) for name in HEADER]
        sheet, filled = cells.new_sheet(), 1
        for rows in orders:
            if filled + len(rows) > limits.SHEET_ROWS:
                sheet, filled = cells.new_sheet(), 1
            for number, row in enumerate(rows, filled):
                for place, cell in enumerate(row):
                    if cell:
                        writers[place](sheet, number, place, cell)
            filled += len(rows)
        book.close()


class _Cells:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._format = cache(lambda pattern: book.add_format({"num_format": pattern}))

    def new_sheet(self) -> Any:
        earlier = len(self._book.worksheets())
        sheet = self._book.add_worksheet(f"Orders {earlier + 1}" if earlier else "Orders")
        for place, name in enumerate(HEADER):
            # So that a code typed into an empty cell stays text too.
            style = self._format("@") if self.writer_for(name) == self._text else None
            sheet.set_column(place, place, _WIDTHS.get(name, max(len(name) + 2, 11)), style)
        sheet.write_row(0, 0, HEADER, self._book.add_format({"bold": True}))
        sheet.freeze_panes(1, 1)
        return sheet

    def writer_for(self, column: str) -> _Write:
        field = MODEL_FIELDS.get(column)
        computed = column in {"amount", *FIGURE_COLUMNS.values()}
        if computed or isinstance(field, models.DecimalField | models.IntegerField):
            return self._number
        if isinstance(field, models.DateField):
            return self._date
        return self._truth if isinstance(field, models.BooleanField) else self._text

    def _text(self, sheet: Any, row: int, place: int, text: str) -> None:
        sheet.write_string(row, place, text, self._format("@"))

    def _truth(self, sheet: Any, row: int, place: int, text: str) -> None:
        sheet.write_boolean(row, place, text == "true")

    def _number(self, sheet: Any, row: int, place: int, text: str) -> None:
        whole, point, decimals = text.lstrip("-").partition(".")
        if len(whole) + len(decimals) > _MOST_DIGITS:
            self._text(sheet, row, place, text)
        else:
            # With no fixed decimals where there are none, or a typed 1.5 would show as 2.
            style = self._format(f"0.{'0' * len(decimals)}####") if point else None
            sheet.write_number(row, place, Decimal(text), style)

    def _date(self, sheet: Any, row: int, place: int, text: str) -> None:
        if text < _FIRST_DATE:
            self._text(sheet, row, place, text)
        else:
            style = self._format("yyyy-mm-dd hh:mm:ss" if " " in text else "yyyy-mm-dd")
            sheet.write_datetime(row, place, datetime.fromisoformat(text), style)
