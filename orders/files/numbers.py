"""Reads numbers as people write them, and refuses those that could mean two things."""

import re
from collections.abc import Callable, Iterable
from decimal import Context, Decimal
from functools import cached_property, partial

from orders.files.options import Options
from orders.files.problems import quoted
from orders.files.signs import split_sign

MAX_LENGTH = 60

_PLAIN_SIGNS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " ", "’": "'"}
)
_ACCOUNTING_NEGATIVE = re.compile(r"\((.*)\)|(.*)-")


def _pattern(mark: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+(?![eE])"
    return re.compile(rf"([+-]?)(?=[{mark}]?\d)({whole})(?:[{mark}](\d*))?([eE][+-]?\d{{1,3}})?")


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
_SIGNS = {"point": ".", "comma": ","}
_NOT_A_DIGIT = re.compile(r"\D")
_AS_A_SPREADSHEET_SHOWS = Context(prec=15)


class NotANumberError(ValueError):
    pass


class NumberReader:
    """`1,234` is read as a fraction only if the file shows that its decimal mark is the comma.

    It is read as over a thousand only on the user's word: that mistake costs too much.
    """

    def __init__(
        self, options: Options, cells: Callable[[], Iterable[str | float]], *, comma_separated: bool
    ) -> None:
        self._chosen = options.decimal_mark
        self._option = partial(options.name, "decimal_mark")
        self._cells = cells
        self._comma_separated = comma_separated

    def read(self, cell: str | float) -> Decimal:
        if isinstance(cell, float):
            return Decimal(repr(cell))
        readings = _readings(cell)
        if not readings:
            raise NotANumberError(f"{quoted(cell)} is not a number. Write it with no unit.")
        if self._chosen:
            if self._chosen not in readings:
                raise ValueError(f"{quoted(cell)} does not fit {self._option(self._chosen)}.")
            return readings[self._chosen]
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if self._shown_mark and _SIGNS[self._shown_mark] in cell:
            return readings[self._shown_mark]
        raise ValueError(
            f"{quoted(cell)} is ambiguous: it is {readings['point']} with {self._option('point')}, "
            f"and {readings['comma']} with {self._option('comma')}."
        )

    @cached_property
    def _shown_mark(self) -> str:
        """This takes a pass over the file, so it waits for the first ambiguous number."""
        marks: set[str] = set()
        for cell in self._cells():
            if not isinstance(cell, str):
                continue
            if len(readings := _readings(cell) or _readings(split_sign(cell)[0])) == 1:
                marks.update(readings)
        if not marks and self._comma_separated:
            return "point"
        return marks.pop() if len(marks) == 1 else ""


def without_noise(number: Decimal) -> Decimal:
    """Undo a binary float's error, as in 9.949999999999999, where a run of 9s or 0s shows it."""
    shown = number.normalize(_AS_A_SPREADSHEET_SHOWS)
    return shown if len(shown.as_tuple().digits) <= 12 else number


def _readings(cell: str) -> dict[str, Decimal]:
    """The number under each decimal mark with which it can be read."""
    text = cell.strip().translate(_PLAIN_SIGNS)
    if len(text) > MAX_LENGTH:
        return {}
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(text):
        text = f"-{negative[1] or negative[2] or ''}"
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text):
            sign, whole, fraction, exponent = match.groups("")
            digits = _NOT_A_DIGIT.sub("", whole) or "0"
            readings[mark] = Decimal(f"{sign}{digits}.{fraction}{exponent}")
    return readings
