"""Reads JSON bodies exactly: no number passes through a float, and no key hides another."""

import json
import re
from collections import Counter
from decimal import Decimal, InvalidOperation
from typing import Any

from django.http import HttpRequest
from ninja.parser import Parser

from orders import limits
from orders.api.problems import Problem

# The closing quote is optional, so that an open string cannot make the search quadratic.
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def _check_size(text: str) -> None:
    """Parsed, millions of tiny values would take seconds, and many times the body's memory."""

    def has_too_many(text: str) -> bool:
        return sum(map(text.count, ",[{")) > limits.MAX_VALUES

    if has_too_many(text) and has_too_many(_STRING.sub("", text)):
        raise Problem(413, f"The body holds more than {limits.MAX_VALUES:,} values.")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(pairs) > limits.MAX_KEYS:
        raise Problem(400, f"An object in the body has more than {limits.MAX_KEYS} keys.")
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Problem(400, f"The key {json.dumps(key[: limits.CODE_LENGTH])} is given twice.")
    return members


# NaN and Infinity get as far as their field, so that the error can name it.
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_object)


class ExactParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        try:
            text = request.body.decode("utf-8-sig")
            _check_size(text)
            return _DECODER.decode(text)
        except UnicodeDecodeError as error:
            fault = f"is not UTF-8 at byte {error.start}"
        except json.JSONDecodeError as error:
            fault = f"is not valid JSON: {error}"
        except RecursionError:
            fault = "is nested too deeply"
        except (InvalidOperation, ValueError):
            fault = "holds a number with too many digits"
        raise Problem(400, f"The body {fault}.")
