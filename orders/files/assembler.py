"""Makes drafts from rows, under the same rules as any other new order.

Cells are read a column at a time over many orders, which keeps the loops out of Python.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, repeat
from typing import Any

import orjson

from orders.editing import rules
from orders.errors import InvalidEditError
from orders.files.cells import Invalid, alias_hint, column_for
from orders.files.columns import FIGURE_COLUMNS, LINE_COLUMNS
from orders.files.drafts import Draft, as_line_rows
from orders.files.layouts import Layout
from orders.files.numbers import NumberReader
from orders.files.options import Options
from orders.files.problems import Problems, quoted
from orders.files.shopify import restating
from orders.files.signs import is_sign_of, split_sign
from orders.files.stage import StagedRow
from orders.models import Status
from orders.models.orders import LINE_DEFAULTS, ORDER_DEFAULTS
from orders.pricing.basket import line_amount
from orders.pricing.errors import PricingError
from orders.queries.lines import LineRow, as_row

Columns = dict[str, list[Any]]

_EMPTY_LINE = as_row(LINE_DEFAULTS)
# Stands in for a missing currency while the rest is checked. It allows the most decimals.
_ANY_CURRENCY = "CLF"
_OF_LINE = {*LINE_COLUMNS.values(), "taxable"}
# No rule looks at these.
_FREE_TEXT = ("reference", "customer", "postal_code", "street", "city", "metadata", "stated_tax")
_TOTALS_LABELS = {"total", "totals", "grand total", "subtotal", "sum"}


class Assembler:
    def __init__(
        self, layout: Layout, options: Options, numbers: NumberReader, problems: Problems
    ) -> None:
        self._layout = layout
        self._options = options
        self._problems = problems
        # The fields at fault in each row of the chunk.
        self._faults: dict[int, set[str]] = {}
        self._left_out: dict[int, list[str]] = {}
        self._readers = {
            name: column_for(name, layout, options, numbers) for name in layout.positions
        }
        default_rate = None if layout.shopify else options.tax_rate
        self._empty_line = as_row(LINE_DEFAULTS | {"tax_rate": default_rate})
        self._alternatives = [
            pair
            for pair in rules.LINE_ALTERNATIVES
            if all(LINE_COLUMNS[name] in layout.positions for name in pair)
        ]
        self._figures = [name for name in FIGURE_COLUMNS.values() if name in layout.positions]
        self._of_line = [name for name in layout.positions if name in _OF_LINE]
        self._of_order = [name for name in layout.positions if name not in self._of_line]

        # The fields on which the file has a say. An order that is already there keeps its others.
        self.stated = {*layout.positions, "currency"}
        if options.tax_rate is not None:
            self.stated |= {"tax_rate", "shipping_tax_rate"}
        if layout.shopify:
            self.stated.update(restating.DERIVED_FIELDS)

    def drafts(self, orders: list[list[StagedRow]]) -> Iterator[Draft]:
        """Yield the orders that are sound, and report every fault of the others."""
        *cells, numbers = zip(*chain.from_iterable(orders), strict=True)
        columns = self._read(cells, numbers)
        order_values = list(zip(*(columns[name] for name in self._of_order), strict=True))
        lines = self._lines(columns)
        signed = {
            name: column
            for (name, reader), column in zip(self._readers.items(), cells, strict=True)
            if reader.saw_sign
        }
        end = 0
        for rows in orders:
            span = slice(end, end := end + len(rows))
            values = self._agree(order_values[span], numbers[span])
            try:
                self._check_is_order(values, lines[span], numbers[span.start])
                draft = self._draft(values, lines[span], numbers[span])
            except InvalidEditError as error:
                self._report(numbers[span.start], error.field, str(error))
                continue
            for name, column in signed.items():
                self._check_signs(name, column[span], numbers[span], draft.fields["currency"])
            if self._faults and not self._faults.keys().isdisjoint(numbers[span]):
                continue
            if self._layout.shopify:
                restating.restate(draft, values, self._options.tax_rate)
                left_out = (self._left_out.get(number, ()) for number in numbers[span])
                draft.left_out = tuple(chain.from_iterable(left_out))
            yield draft

    def report_doubts(self) -> None:
        """Once every row is read, report the columns whose numbers could mean two things."""
        for name, reader in self._readers.items():
            if reader.scale and (doubt := reader.scale.doubt(self._options)):
                self._problems.add(reader.scale.row, self._layout.title(name), doubt)

    def _read(self, cells: list[Any], numbers: Sequence[int]) -> Columns:
        """A cell that cannot be read counts as empty, so that the rest of its row is checked."""
        self._faults.clear()
        self._left_out.clear()
        columns = {}
        for (name, reader), column in zip(self._readers.items(), cells, strict=True):
            columns[name] = values = list(map(reader.__getitem__, column))
            if (scale := reader.scale) and scale.fraction is not None and not scale.row:
                scale.row = numbers[column.index(scale.fraction)]
            if reader.saw_invalid:
                for at, value in enumerate(values):
                    if isinstance(value, Invalid):
                        self._report(numbers[at], name, value.message)
                        values[at] = None
        return columns

    def _lines(self, columns: Columns) -> list[LineRow]:
        """One for each row. Its quantity and price may yet be missing."""
        filled: dict[str, Any] = {}
        for name, default in self._empty_line._asdict().items():
            if column := columns.get(LINE_COLUMNS[name]):
                filled[name] = [default if value is None else value for value in column]
            else:
                filled[name] = repeat(default)
        if "taxable" in columns:
            filled["tax_rate"] = [0 if taxable is False else None for taxable in columns["taxable"]]
        elif "taxes" in columns:  # these lines need no default rate
            own = columns.get("tax_rate") or repeat(None)
            rates = zip(columns["taxes"], own, filled["tax_rate"], strict=False)
            filled["tax_rate"] = [given if taxes else rate for taxes, given, rate in rates]
        return as_line_rows(zip(*filled.values(), strict=False))

    def _check_is_order(self, values: dict[str, Any], lines: list[LineRow], row: int) -> None:
        line = lines[0]
        # Our own export, known by its order_key, has no rows but orders.
        if line.sku or line.description or "order_key" in self.stated or "reference" not in values:
            return
        if values["reference"].casefold().rstrip(":") in _TOTALS_LABELS:
            raise InvalidEditError("reference", "This looks like a row of totals. Remove it.")
        alone = len(values) == len(lines) == 1 and row not in self._faults
        if alone and line.quantity is None and line.unit_price is None:
            note = quoted(values["reference"])
            raise InvalidEditError("reference", f"{note} is alone on its row. Remove any notes.")

    def _agree(self, rows: list[tuple[Any, ...]], numbers: Sequence[int]) -> dict[str, Any]:
        """An order's own fields may stand on any of its rows, but only with one value."""
        values: dict[str, Any] = {}
        for row in dict.fromkeys(rows):
            for name, value in zip(self._of_order, row, strict=True):
                if value is not None and values.setdefault(name, value) != value:
                    self._report(
                        numbers[rows.index(row)],
                        name,
                        f"{quoted(value)} differs from {quoted(values[name])} on an earlier row "
                        f"of the same order. {self._leave_out(name)}",
                    )
        return values

    def _draft(self, values: dict[str, Any], lines: list[LineRow], numbers: Sequence[int]) -> Draft:
        rules.check_line_count(len(lines), "reference")
        if "shipping_tax_class" not in values:
            values.setdefault("shipping_tax_rate", self._options.tax_rate)
        fields = self._order_fields(values, numbers)
        lines = self._checked(lines, numbers, fields["currency"])
        status = values.get("status", "")
        return Draft(
            numbers[0],
            "" if fields["reference"] else values.get("order_key", ""),
            fields,
            lines,
            "" if status == Status.OPEN else status,
            {name: values[name] for name in self._figures if name in values},
            values.get("tax_by_rate"),
        )

    def _order_fields(self, values: dict[str, Any], numbers: Sequence[int]) -> dict[str, Any]:
        """Leaves out each field that breaks a rule, to find the next."""
        given = {name: value for name, value in values.items() if name in ORDER_DEFAULTS}
        if "metadata" in given:
            given["metadata"] = orjson.loads(given["metadata"])
        if self._layout.shopify:
            given = {name: given[name] for name in given.keys() - restating.DERIVED_FIELDS}
        if not given.setdefault("currency", self._options.currency):
            hint = self._options.name("currency")
            self._report(numbers[0], "currency", f"The currency is missing. Give it with {hint}.")
            given["currency"] = _ANY_CURRENCY
        while True:
            try:
                free = {name: given[name] for name in _FREE_TEXT if name in given}
                return _merged(*(item for item in given.items() if item[0] not in free)) | free
            except InvalidEditError as error:
                message = str(error)
                del given[error.field]
                # Some of Shopify's codes are not ISO's, but its names mostly are.
                if error.field == "region" and "region_name" in values:
                    given["region"] = values.pop("region_name")
                    continue
                if error.field == "region" and "country" in given:
                    # Many regions' codes are countries' codes, which a plain alias would replace.
                    message += f" {alias_hint(self._options, 'region:' + values['region'])}"
                elif error.field == "region":
                    if any("country" in self._faults.get(number, ()) for number in numbers):
                        continue
                    message += f" Add the country. {self._leave_out('region')}"
                self._report(numbers[0], error.field, message)

    def _checked(
        self, lines: list[LineRow], numbers: Sequence[int], currency: str
    ) -> list[LineRow]:
        checked, shopify = [], self._layout.shopify
        for number, line in zip(numbers, lines, strict=True):
            quantity, unit_price = line.quantity, line.unit_price
            if quantity is not None and unit_price is not None:
                try:
                    # Restating caps the discounts of a Shopify order.
                    line_amount(quantity, unit_price, 0 if shopify else line.discount, currency)
                    checked.append(line)
                except PricingError as error:
                    self._report(number, error.details["field"], str(error))
            # A row with no line on it stands for the order alone.
            elif line.sku or line.description or line.discount or {quantity, unit_price} != {None}:
                for name in "quantity", "unit_price":
                    if getattr(line, name) is None:
                        self._report(number, name, f"The {name.replace('_', ' ')} is missing.")
        for first, second in self._alternatives:
            for number, line in zip(numbers, lines, strict=True):
                if all(
                    getattr(line, name) != getattr(_EMPTY_LINE, name) for name in (first, second)
                ):
                    column = LINE_COLUMNS[second]
                    self._report(number, column, f"Give {first} or {column}, not both.")
        return checked

    def _check_signs(
        self, field: str, cells: Sequence[Any], numbers: Sequence[int], currency: str
    ) -> None:
        for number, cell in zip(numbers, cells, strict=True):
            sign = split_sign(str(cell))[1]
            if sign and currency != _ANY_CURRENCY and not is_sign_of(currency, sign):
                message = f"{quoted(cell)} is not a number of {currency}, the order's currency."
                self._report(number, field, message)

    def _leave_out(self, field: str) -> str:
        hint = self._options.name("column", f"{field}=")
        return f"If this column is not the order's own {field}, leave it out with {hint}"

    def _report(self, row: int, field: str, message: str) -> None:
        """Only the first fault of a cell, as the others follow from it."""
        if self._layout.shopify and field in restating.DISPENSABLE:
            self._left_out.setdefault(row, []).append(f"{self._layout.title(field)}: {message}")
            return
        faulty = self._faults.setdefault(row, set())
        if field not in faulty:
            faulty.add(field)
            self._problems.add(row, self._layout.title(field), message)


@lru_cache(maxsize=1024)  # a file's orders mostly share their places and terms
def _merged(*given: tuple[str, Any]) -> dict[str, Any]:
    return rules.merge_order(ORDER_DEFAULTS, dict(given))
