"""Finds a file's header, and which of its columns holds which field."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

from orders.files.export import FIGURE_COLUMNS, HEADER, LINE_COLUMNS
from orders.files.options import Options
from orders.files.problems import FileRefusedError, Problem, quoted
from orders.models.orders import ORDER_FIELDS

TAX_NAMES = tuple(f"tax_{number}_name" for number in range(1, 6))

# Our own export, and the same fields under the names that the Online Retail files give them.
_OWN = (
    *ORDER_FIELDS,
    "status",
    "order_key",
    *LINE_COLUMNS.values(),
    *FIGURE_COLUMNS.values(),
    "tax_by_rate",
)
_PLAIN: dict[str, tuple[str, ...]] = {name: (name,) for name in _OWN} | {
    "reference": ("reference", "InvoiceNo", "Invoice"),
    "customer": ("customer", "CustomerID"),
    "sku": ("sku", "StockCode"),
    "unit_price": ("unit_price", "Price"),
}
_SHOPIFY: dict[str, tuple[str, ...]] = {
    "reference": ("Name",),
    "customer": (),
    "currency": ("Currency",),
    "country": ("Shipping Country",),
    "region": ("Shipping Province",),
    "postal_code": ("Shipping Zip",),
    "shipping_amount": ("Shipping",),
    "discount_amount": ("Discount Amount",),
    "financial_status": ("Financial Status",),
    "cancelled_at": ("Cancelled at",),
    "sku": ("Lineitem sku",),
    "description": ("Lineitem name",),
    "quantity": ("Lineitem quantity",),
    "unit_price": ("Lineitem price",),
    "discount": ("Lineitem discount",),
    "taxable": ("Lineitem taxable",),
    "subtotal": ("Subtotal",),
    "tax": ("Taxes",),
    "total": ("Total",),
    **{name: (name,) for name in TAX_NAMES},
}
_NOT_A_LETTER = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class Layout:
    shopify: bool
    header: list[str]
    # Each field that the file has, with its place in a row.
    positions: dict[str, int]

    def title(self, field: str) -> str:
        return self.header[self.positions[field]] if field in self.positions else ""

    def is_titled(self, field: str, title: str) -> bool:
        return _plain(self.title(field)) == _plain(title)

    @property
    def unread(self) -> list[str]:
        """The columns that someone might expect to be imported, and that are not."""
        if self.shopify:
            return []
        computed = {"state", "amount", "error"} if set(HEADER) <= set(self.header) else set()
        read = set(self.positions.values())
        titles = (title for index, title in enumerate(self.header) if index not in read)
        return [title for title in titles if title and title not in computed]


def likeness(row: Iterable[Any], options: Options) -> int:
    """How many of a row's cells are names of columns."""
    names = {_plain(str(cell)) for cell in row} - {""}
    chosen = {_plain(title) for title in options.column.values()}
    return max(
        len(names & (chosen | {_plain(title) for titles in known.values() for title in titles}))
        for known in (_PLAIN, _SHOPIFY)
    )


def read_header(number: int, row: Sequence[Any], options: Options) -> Layout:
    header = [str(cell).strip() for cell in row]
    names = [_plain(title) for title in header]
    shopify = not {"lineitemquantity", "lineitemprice"}.isdisjoint(names)
    known = _SHOPIFY if shopify else _PLAIN
    faults = [
        f"--column names {quoted(field)}, which is not a field. The fields: {', '.join(known)}."
        for field in options.column.keys() - known.keys()
    ]
    taken = {_plain(title) for title in options.column.values()}
    positions = {}
    for field, titles in known.items():
        chosen = options.column.get(field)
        wanted = set(map(_plain, titles)) - taken if chosen is None else {_plain(chosen)}
        found = [index for index, name in enumerate(names) if name and name in wanted]
        found = [index for index in found if header[index] == chosen] or found
        if len(found) == 1:
            positions[field] = found[0]
        elif found:
            rivals = " and ".join(quoted(header[index]) for index in found)
            faults.append(
                f"Each of the columns {rivals} could be the {field}. "
                f"Choose with --column {field}=HEADER, or rename one."
            )
        elif chosen or field in {"reference", "quantity", "unit_price"}:
            missing = f"named {quoted(chosen)}" if chosen else f"for the {field}"
            faults.append(f"There is no column {missing}. Name one with --column {field}=HEADER.")
    if faults:
        faults.append(f"The header has: {', '.join(quoted(t) for t in header[:100] if t)}.")
    faults += _missing_for(options, positions)
    if faults:
        raise FileRefusedError(*(Problem(fault, rows=[number]) for fault in faults))
    return Layout(shopify, header, positions)


def _missing_for(options: Options, positions: dict[str, int]) -> Iterable[str]:
    if "currency" not in positions and not options.currency:
        yield "There is no currency column. Give the currency, such as --currency GBP."
    if options.confirm and "total" not in positions:
        yield (
            "--confirm needs the file's own totals to compare with, and there is no total column. "
            "Name one with --column total=HEADER."
        )


def _plain(title: str) -> str:
    return _NOT_A_LETTER.sub("", normalize("NFKC", title).casefold()) or title.strip()
