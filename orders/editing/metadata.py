"""An order's `metadata`: any small JSON object, which must come back as it was sent."""

import re
from decimal import Decimal
from functools import partial
from typing import Annotated, Any

import orjson
from pydantic import PlainValidator, WithJsonSchema
from pydantic_core import PydanticCustomError

from orders import limits

_TOO_LARGE = f"Must have at most {limits.METADATA_BYTES:,} bytes as JSON."
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_refusal = partial(PydanticCustomError, "invalid")


def _read(value: object) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise _refusal("Must be a JSON object.")
    metadata: dict[str, Any] = _storable(value or {}, limits.METADATA_DEPTH)
    if len(orjson.dumps(metadata)) > limits.METADATA_BYTES:
        raise _refusal(_TOO_LARGE)
    return metadata


def _storable(value: Any, depth: int) -> Any:
    if isinstance(value, dict | list | str) and len(value) > limits.METADATA_BYTES:
        raise _refusal(_TOO_LARGE)
    if isinstance(value, dict | list) and not depth:
        raise _refusal(f"Must be nested at most {limits.METADATA_DEPTH} deep.")
    if isinstance(value, dict):
        return {_storable(key, 0): _storable(each, depth - 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_storable(each, depth - 1) for each in value]
    if isinstance(value, str) and _UNSTORABLE.search(value):
        raise _refusal("Must not contain a NUL character or a lone surrogate.")
    return _number(Decimal(value)) if type(value) in (int, Decimal) else value


def _number(number: Decimal) -> int | float:
    """Only one that survives a float, through which most readers of JSON would pass it."""
    if number.is_finite() and -(2**53) < number < 2**53:
        if number == int(number):
            return int(number)
        if Decimal(repr(float(number))) == number:
            return float(number)
    raise _refusal("Holds a number with too many digits. Send it as a string.")


Metadata = Annotated[
    dict[str, Any],
    PlainValidator(_read),
    WithJsonSchema({"type": ["object", "null"], "description": f"Your own data. {_TOO_LARGE}"}),
]
