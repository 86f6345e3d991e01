"""Finds a file's header, and which of its columns holds which field."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

from orders.files.columns import FIGURE_COLUMNS, FIRST_COLUMNS, LINE_COLUMNS, NOT_IMPORTED
from orders.files.options import Options
from orders.files.problems import FileRefusedError, Problem, quoted
from orders.models.orders import ORDER_FIELDS

# The fields for the name and the amount of each tax.
SHOPIFY_TAXES = tuple((f"tax_{number}_name", f"tax_{number}_value") for number in range(1, 6))

# Our own export, and the same fields as the Online Retail files and spreadsheets name them.
_OWN = (*ORDER_FIELDS, "status", "order_key", *LINE_COLUMNS.values(), *FIGURE_COLUMNS.values())
_OTHER_TITLES = {
    "reference": ("InvoiceNo", "Invoice"),
    "customer": ("CustomerID",),
    "sku": ("StockCode",),
    "unit_price": ("Price",),
    "tax_rate": ("Tax %", "Tax rate %", "Tax percent", "VAT %", "VAT rate %"),
    "shipping_tax_rate": ("Shipping tax %", "Shipping tax rate %"),
    "discount_percent": ("Order discount %", "Discount percent %"),
    "line_discount_percent": ("Discount %", "Line discount %"),
}
_PLAIN = {name: (name, *_OTHER_TITLES.get(name, ())) for name in (*_OWN, "tax_by_rate")}
_SHOPIFY: dict[str, tuple[str, ...]] = {
    "reference": ("Name",),
    "customer": (),
    "currency": ("Currency",),
    "country": ("Shipping Country",),
    "region": ("Shipping Province",),
    "region_name": ("Shipping Province Name",),
    "postal_code": ("Shipping Zip",),
    "street": ("Shipping Street",),
    "city": ("Shipping City",),
    "shipping_amount": ("Shipping",),
    "discount_amount": ("Discount Amount",),
    "duties": ("Duties",),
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
    **{name: (name,) for tax in SHOPIFY_TAXES for name in tax},
}
# Each field of money that has a twin for percentages.
PERCENT_TWINS = {
    "discount": "line_discount_percent",
    "discount_amount": "discount_percent",
    "order_discount": "discount_percent",
    "tax": "tax_rate",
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
    def exported(self) -> bool:
        """Whether this is our own export, which leaves no doubt about what a column means."""
        return set(FIRST_COLUMNS) <= set(self.header)

    @property
    def unread(self) -> list[str]:
        """The columns that someone might expect to be imported, and that are not."""
        if self.shopify:
            return []
        computed = NOT_IMPORTED if self.exported else set()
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
        f"{quoted(field)}, in {options.name('column')}, is not a field. Use {', '.join(known)}."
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
                f"Choose with {options.name('column', f'{field}=HEADER')}, or rename one."
            )
        elif chosen or field in {"reference", "quantity", "unit_price"}:
            missing = f"named {quoted(chosen)}" if chosen else f"for the {field}"
            hint = options.name("column", f"{field}=HEADER")
            faults.append(f"There is no column {missing}. Name one with {hint}.")
    if faults:
        faults.append(f"The header has: {', '.join(quoted(t) for t in header[:100] if t)}.")
    faults += _missing_for(options, positions)
    as_percent = options.discounts_are in {"percentages", "fractions"} and not shopify
    if as_percent and "discount" in positions and "line_discount_percent" not in positions:
        positions["line_discount_percent"] = positions.pop("discount")
    for field in PERCENT_TWINS.keys() & positions.keys():
        if "%" in (title := header[positions[field]]):
            hint = options.name("column", f"{PERCENT_TWINS[field]}={title}")
            faults.append(f"{quoted(title)} holds percentages, and {field} is money. Use {hint}.")
    if faults:
        raise FileRefusedError(*(Problem(fault, rows=[number]) for fault in faults))
    return Layout(shopify, header, positions)


def _missing_for(options: Options, positions: dict[str, int]) -> Iterable[str]:
    if "currency" not in positions and not options.currency:
        hint = options.name("currency", "GBP")
        yield f"There is no currency column. Give the currency, as with {hint}."
    if options.confirm and "total" not in positions:
        yield (
            "To confirm orders, the file needs its own totals, and there is no total column. "
            f"Name one with {options.name('column', 'total=HEADER')}."
        )


def _plain(title: str) -> str:
    """Of the punctuation only a percent sign counts, as it changes what a column means."""
    title = normalize("NFKC", title).casefold()
    return (_NOT_A_LETTER.sub("", title) + "%" * ("%" in title)) or title.strip()
