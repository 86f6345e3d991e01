"""The cells that hold JSON."""

import json
from decimal import Decimal
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, TypeAdapter

from orders import limits
from orders.editing import history
from orders.editing.inputs import Taxes
from orders.editing.metadata import Metadata
from orders.files.problems import quoted
from orders.pricing.money import MAX_AMOUNT
from orders.pricing.stated import StatedTax


def _storable(stated: StatedTax) -> str:
    text = orjson.dumps(stated).decode()
    amounts = sum(abs(row["taxable"]) + abs(row["tax"]) for row in stated["rows"])
    if amounts >= MAX_AMOUNT * 10**8 or "\\u0000" in text:
        raise ValueError
    return text


def _as_text(metadata: Metadata) -> str:
    return history.canonical(metadata).decode()


# With what each cell should be.
READERS: dict[str, tuple[TypeAdapter[Any], str]] = {
    "taxes": (TypeAdapter(Taxes), 'a list such as [{"name": "GST", "rate": "5"}]'),
    # As text, since an order's rows are told apart by hashing their values.
    "metadata": (
        TypeAdapter(Annotated[Metadata, AfterValidator(_as_text)]),
        f"a JSON object of at most {limits.METADATA_BYTES:,} bytes",
    ),
    "stated_tax": (
        TypeAdapter(Annotated[StatedTax, AfterValidator(_storable)]),
        "as it was exported. Empty it to have the tax worked out afresh",
    ),
}


def read(field: str, cell: str | float) -> Any:
    reader, wanted = READERS[field]
    try:
        return reader.validate_python(json.loads(str(cell), parse_float=Decimal))
    except (ValueError, RecursionError):
        raise ValueError(f"{quoted(cell)} is not {wanted}.") from None
