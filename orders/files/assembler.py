"""Makes drafts from rows, under the same rules as any other new order.

Cells are read a column at a time over many orders, which keeps the loops out of Python.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any

from orders.editing import rules
from orders.errors import InvalidEditError
from orders.files import shopify
from orders.files.cells import Invalid, alias_hint, column_for
from orders.files.drafts import Draft
from orders.files.export import FIGURE_COLUMNS, LINE_COLUMNS
from orders.files.layouts import Layout
from orders.files.numbers import NumberReader
from orders.files.options import Options
from orders.files.problems import Problems, quoted
from orders.files.stage import StagedRow
from orders.models import Status
from orders.models.orders import LINE_DEFAULTS, ORDER_DEFAULTS, ORDER_FIELDS
from orders.pricing.errors import PricingError
from orders.pricing.money import PERCENT_PLACES, to_fixed
from orders.queries.lines import LineRow, amount_of, as_row

Columns = dict[str, list[Any]]

_EMPTY_LINE = as_row(LINE_DEFAULTS)
_TOTALS_LABELS = {"total", "totals", "grand total", "subtotal", "sum"}


class Assembler:
    def __init__(
        self, layout: Layout, options: Options, numbers: NumberReader, problems: Problems
    ) -> None:
        self._layout = layout
        self._options = options
        self._problems = problems
        self._readers = {
            name: column_for(name, layout, options, numbers) for name in layout.positions
        }
        self._of_line = [
            name for name in layout.positions if name in {*LINE_COLUMNS.values(), "taxable"}
        ]
        self._of_order = [name for name in layout.positions if name not in self._of_line]

        # The fields on which the file has a say. An order that is already there keeps its others.
        self.stated = {*layout.positions, "currency"}
        if options.tax_rate is not None:
            self.stated |= {"tax_rate", "shipping_tax_rate"}
        if layout.shopify:
            self.stated.update(shopify.DERIVED_FIELDS)

    def drafts(self, orders: list[list[StagedRow]]) -> Iterator[Draft]:
        """Yield the orders that are sound, and report the others."""
        *cells, numbers = zip(*chain.from_iterable(orders), strict=True)
        columns, invalid_rows = self._read(cells, numbers)
        order_values = list(zip(*(columns[name] for name in self._of_order), strict=True))
        lines = self._lines(columns)
        end = 0
        for rows in orders:
            span = slice(end, end := end + len(rows))
            if invalid_rows and not invalid_rows.isdisjoint(numbers[span]):
                continue
            try:
                values = self._agree(order_values[span], numbers[span])
                self._check_is_order(values, lines[span])
                yield self._draft(values, lines[span], numbers[span])
            except InvalidEditError as error:
                self._report(numbers[span.start], error.field, str(error))

    def _read(self, cells: list[Any], numbers: Sequence[int]) -> tuple[Columns, set[int]]:
        columns, invalid_rows = {}, set()
        for (name, reader), column in zip(self._readers.items(), cells, strict=True):
            columns[name] = values = list(map(reader.__getitem__, column))
            if reader.saw_invalid:
                for number, value in zip(numbers, values, strict=True):
                    if isinstance(value, Invalid):
                        self._report(number, name, value.message)
                        invalid_rows.add(number)
        return columns, invalid_rows

    def _lines(self, columns: Columns) -> list[LineRow]:
        """One for each row. Its quantity and price may yet be missing."""
        filled: list[Any] = []
        for name, default in zip(LINE_COLUMNS.values(), _EMPTY_LINE, strict=True):
            if name == "tax_rate" and "taxable" in columns:
                filled.append([0 if taxable is False else None for taxable in columns["taxable"]])
            elif name in columns:
                filled.append([default if value is None else value for value in columns[name]])
            else:
                filled.append(repeat(default))
        return list(map(LineRow, *filled))

    def _check_is_order(self, values: dict[str, Any], lines: list[LineRow]) -> None:
        line = lines[0]
        # Our own export, known by its order_key, has no rows but orders.
        if line.sku or line.description or "order_key" in self.stated:
            return
        if values["reference"].casefold().rstrip(":") in _TOTALS_LABELS:
            raise InvalidEditError("reference", "This looks like a row of totals. Remove it.")
        if len(values) == len(lines) == 1 and line.quantity is None and line.unit_price is None:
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
                        "of the same order. If this column is not the order's own "
                        f"{name}, leave it out with --column {name}=",
                    )
        return values

    def _draft(self, values: dict[str, Any], lines: list[LineRow], numbers: Sequence[int]) -> Draft:
        rules.check_line_count(len(lines), "reference")
        rate, parts = self._options.tax_rate, []
        if self._layout.shopify:
            parts = shopify.restate(values, (line.discount for line in lines), rate)
            rate = values["shipping_tax_rate"]
        if "shipping_tax_class" not in values:
            values.setdefault("shipping_tax_rate", rate)
        if not values.setdefault("currency", self._options.currency):
            raise InvalidEditError("currency", "The currency is missing. Give it with --currency.")
        fields = _order_fields(values)
        lines = self._checked(lines, numbers, fields["currency"])
        if rate is not None:
            fixed = to_fixed(rate, PERCENT_PLACES)
            lines = [
                line._replace(tax_rate=fixed) if line.tax_rate is None and not line.taxes else line
                for line in lines
            ]
        status = values.get("status", "")
        return Draft(
            numbers[0],
            "" if fields["reference"] else values["order_key"],
            fields,
            lines,
            "" if status == Status.OPEN else status,
            {name: values[name] for name in FIGURE_COLUMNS.values() if name in values},
            values.get("tax_by_rate"),
            tuple(to_fixed(part, PERCENT_PLACES) for part in parts),
        )

    def _checked(
        self, lines: list[LineRow], numbers: Sequence[int], currency: str
    ) -> list[LineRow]:
        checked = []
        for number, line in zip(numbers, lines, strict=True):
            quantity, unit_price = line.quantity, line.unit_price
            if quantity is not None and unit_price is not None:
                try:
                    amount_of(line, currency)
                    checked.append(line)
                except PricingError as error:
                    self._report(number, error.details["field"], str(error))
            # A row with no line on it stands for the order alone.
            elif line.sku or line.description or line.discount or {quantity, unit_price} != {None}:
                missing = "quantity" if quantity is None else "unit_price"
                self._report(number, missing, f"The {missing.replace('_', ' ')} is missing.")
        return checked

    def _report(self, row: int, field: str, message: str) -> None:
        self._problems.add(row, self._layout.title(field), message)


def _order_fields(values: dict[str, Any]) -> dict[str, Any]:
    given = {name: values[name] for name in ORDER_FIELDS if name in values}
    try:
        return rules.merge_order(ORDER_DEFAULTS, given)
    except InvalidEditError as error:
        if error.field == "region":
            # Many regions' codes are countries' codes too, which a plain alias would replace.
            hint = alias_hint(f"region:{given['region']}")
            raise InvalidEditError("region", f"{error} {hint}") from None
        raise
