"""Streams the rows of an XLSX workbook, with each cell as the spreadsheet shows it."""

import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from decimal import Decimal
from functools import cache, partial
from typing import Any, BinaryIO

from orders.files import limits
from orders.files.problems import FileRefusedError, Problems

Rows = Iterator[tuple[int, list[Any]]]
# Takes the first row's number, and the places in a row of the cells that will be used.
ReadRows = Callable[[int, Collection[int]], Rows]

# A spreadsheet keeps 15 digits of a number.
_EXACT_BELOW = 10**15
# How a workbook holds what XML cannot. openpyxl leaves these, but half undoes an escaped `_x`,
# so that any other code could be the text itself.
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_LITERAL_IN_FORMAT = re.compile(r'"[^"]*"|\\.')


@contextmanager
def open_workbook(
    file: BinaryIO, sizes: limits.Sizes, problems: Problems
) -> Iterator[dict[str, ReadRows]]:
    """Give each sheet's name, and a way to read it."""
    import openpyxl  # slow to import, and most processes never need it

    def load(*, results: bool) -> Any:
        with _reading(), warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record too few rows
        return cleanup.enter_context(closing(book))

    with ExitStack() as cleanup:
        _check_unpacked_size(file, sizes)
        formulas = cache(partial(load, results=False))
        yield {
            sheet.title: partial(_rows, sheet, formulas, problems)
            for sheet in load(results=True).worksheets
        }


def _check_unpacked_size(file: BinaryIO, sizes: limits.Sizes) -> None:
    # The archive's own figures hold, as zipfile unpacks no more than they say.
    with _reading(), zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
    held = [part for part in parts if not part.filename.startswith(("xl/worksheets/", "xl/media/"))]
    for group, most in (parts, sizes.unpacked), (held, limits.UNPACKED_BESIDE_SHEETS):
        if sum(part.file_size for part in group) > most:
            megabytes = most // limits.MEGABYTE
            raise FileRefusedError(f"The workbook unpacks to over {megabytes} MB. {sizes.advice}")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except FileRefusedError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        message = f"The file is not an XLSX workbook, or is damaged ({error})."
        raise FileRefusedError(message) from error


def _rows(
    sheet: Any, formulas: Callable[[], Any], problems: Problems, first: int, used: Collection[int]
) -> Rows:
    as_written: Iterator[tuple[int, Any]] | None = None
    with _reading():
        for number, row in enumerate(sheet.iter_rows(min_row=first), first):
            if number > limits.SHEET_ROWS:
                raise FileRefusedError(f"The sheet has over {limits.SHEET_ROWS:,} rows.")
            # A formula that was never calculated reads like an empty cell with a style.
            if blank := [row[at] for at in used if at < len(row) and _is_stored_empty(row[at])]:
                as_written = as_written or enumerate(formulas()[sheet.title].iter_rows(), 1)
                written = next(cells for at, cells in as_written if at == number)
                for cell in blank:
                    if written[cell.column - 1].data_type == "f":
                        message = "The formula has no result. Save the file from a spreadsheet."
                        problems.add(number, cell.column_letter, message)
            yield number, [_shown(cell) for cell in row]


def _is_stored_empty(cell: Any) -> bool:
    return cell.value is None and hasattr(cell, "column") and cell.data_type == "n"


def _shown(cell: Any) -> str | float:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), value) if "_x" in value else value
    if type(value) not in (int, float):
        return "" if value is None else str(value)
    style = cell.number_format
    if "%" in style and "%" in _LITERAL_IN_FORMAT.sub("", style):
        return f"{Decimal(repr(value)).scaleb(2):f}%"
    if abs(value) >= _EXACT_BELOW:
        return f"{value:.14E}"
    if value != int(value):
        return float(value)
    # A format of zeros, as for postal codes, pads the number.
    return str(int(value)).zfill(0 if style.strip("0") else len(style))
