"""Opens a CSV file or a workbook as a header and a stream of numbered rows."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

from orders.files import limits
from orders.files.layouts import Layout, likeness, read_header
from orders.files.options import Options
from orders.files.problems import FileRefusedError, Problem, Problems, quoted
from orders.files.workbooks import ReadRows, open_workbook

SEPARATORS = ",;\t|"

_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"

# A cell is text, or a float where a workbook holds a number with a fraction.
Row = tuple[int, list[Any]]


class Sheet(NamedTuple):
    layout: Layout
    rows: Iterator[Row]
    # A comma between cells suggests a decimal point in them.
    comma_separated: bool = False


@contextmanager
def open_sheet(
    file: BinaryIO, options: Options, sizes: limits.Sizes, problems: Problems
) -> Iterator[Sheet]:
    check_size(file.seek(0, io.SEEK_END), sizes)
    file.seek(0)
    start = file.read(len(_ZIP))
    file.seek(0)
    if start == _OLD_EXCEL:
        raise FileRefusedError("This is an XLS or a locked workbook. Save it as XLSX or CSV.")
    if start == _ZIP:
        with open_workbook(file, sizes, problems) as sheets:
            yield _choose_sheet(sheets, options)
        return
    text = io.TextIOWrapper(file, options.encoding or "utf-8-sig", newline="")
    try:
        yield _read_csv(_lines(text), options, problems)
    except UnicodeError:
        raise FileRefusedError(
            f"The file's encoding is not {options.encoding or 'UTF-8'}. "
            f"Name it with {options.name('encoding')}: "
            'Excel uses cp1252 for "CSV" in Western countries, and utf-16 for "Unicode Text".'
        ) from None
    finally:
        text.detach()


def check_size(size: int, sizes: limits.Sizes) -> None:
    if size > sizes.file:
        most = sizes.file // limits.MEGABYTE
        raise FileRefusedError(f"The file is larger than {most:,} MB. {sizes.advice}")


def _choose_sheet(sheets: dict[str, ReadRows], options: Options) -> Sheet:
    names = ", ".join(map(quoted, sheets))
    if options.sheet:
        if options.sheet not in sheets:
            raise FileRefusedError(f"There is no sheet {quoted(options.sheet)}, only {names}.")
        sheets = {options.sheet: sheets[options.sheet]}
    headers = {name: _best_row(rows(1, ()), options) for name, rows in sheets.items()}
    # A reference, a quantity and a price are the least that a table of orders has.
    if sum(header.likeness >= 3 for header in headers.values()) > 1:
        hint = options.name("sheet")
        raise FileRefusedError(f"Several sheets hold orders. Choose with {hint}, from {names}.")
    name = max(headers, key=headers.__getitem__, default="")
    layout = _layout(headers.get(name, _NO_ROW), options)
    width = len(layout.header)
    rows = sheets[name](headers[name].number + 1, layout.positions.values())
    return Sheet(layout, ((number, row + [""] * (width - len(row))) for number, row in rows))


def _read_csv(lines: Iterator[str], options: Options, problems: Problems) -> Sheet:
    head = list(islice(lines, limits.ROWS_ABOVE_HEADER + 1))
    headers = {}
    for separator in SEPARATORS:
        with suppress(csv.Error):
            rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
            headers[separator] = _best_row(enumerate(rows, 1), options)
    if not headers:
        raise FileRefusedError(f"A cell is longer than {csv.field_size_limit():,} characters.")
    separator = max(headers, key=headers.__getitem__)
    layout = _layout(headers[separator], options)
    rows = csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=True, strict=True)
    below = _rows_below(headers[separator].number, rows, layout, problems)
    return Sheet(layout, below, comma_separated=separator == ",")


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(limits.ROW_LENGTH):
        if len(line) == limits.ROW_LENGTH:
            raise FileRefusedError(f"A row is longer than {limits.ROW_LENGTH:,} characters.")
        yield line


def _rows_below(
    number: int, rows: Iterator[list[str]], layout: Layout, problems: Problems
) -> Iterator[Row]:
    least, most = max(layout.positions.values()) + 1, len(layout.header)
    below = enumerate(islice(rows, number, None), number + 1)
    try:
        for number, row in below:
            if least <= len(row) <= most:
                yield number, row
            elif "".join(row).strip():
                hint = " Put quotes around a value that holds the separator." * (len(row) > most)
                problems.add(
                    number, "", f"The header has {most} cells, and this row {len(row)}.{hint}"
                )
    except csv.Error as error:
        message = f"This is not valid CSV ({error}). Look for a quote that is not closed."
        problems.stop(Problem(message, rows=[number + 1]))


class _Candidate(NamedTuple):
    """A row that may be the header. The greatest is the likeliest."""

    likeness: int
    filled: int
    earliness: int
    cells: Sequence[Any]

    @property
    def number(self) -> int:
        return -self.earliness


_NO_ROW = _Candidate(0, 0, 0, [])


def _best_row(rows: Iterable[Row], options: Options) -> _Candidate:
    candidates = (
        _Candidate(likeness(cells, options), sum(map(bool, cells)), -number, cells)
        for number, row in islice(rows, limits.ROWS_ABOVE_HEADER + 1)
        if any(cells := [str(cell).strip() for cell in row])
    )
    return max(candidates, default=_NO_ROW)


def _layout(header: _Candidate, options: Options) -> Layout:
    if not header.cells:
        raise FileRefusedError("The file is empty.")
    if "\0" in "".join(header.cells):
        hint = options.name("encoding", "utf-16-le")
        raise FileRefusedError(f"The file is not UTF-8 text. Try {hint}.")
    return read_header(header.number, header.cells, options)
