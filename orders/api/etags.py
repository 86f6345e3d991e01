"""ETags and `If-Match`. An order's ETag is its generation, which settling never changes."""

import re

from django.http import HttpRequest

from orders.queries.read import read_orders

_NO_GENERATION = 0
_GENERATION = re.compile(r"0|[1-9][0-9]{0,18}")
_CODING = re.compile(r"-(gzip|deflate|br|zstd)$")


def etag(version: int | str) -> str:
    return f'"{version}"'


def expected_versions(request: HttpRequest) -> list[str] | None:
    """The versions in `If-Match`, or `None` if any will do."""
    header = request.META.get("HTTP_IF_MATCH", "*").strip()
    if header == "*":
        return None
    return [_version(tag) for tag in header.split(",")]


def _version(tag: str) -> str:
    """A proxy that compresses marks the ETag as weak (nginx), or appends the coding (Apache)."""
    return _CODING.sub("", tag.strip().removeprefix("W/").strip('"'))


def expected_generations(request: HttpRequest) -> list[int] | None:
    """Those of an order that `If-Match` allows, or `None` if any will do."""
    versions = expected_versions(request)
    if versions is None:
        return None
    return [int(version) for version in versions if _GENERATION.fullmatch(version)]


def seen_generation(request: HttpRequest, order_id: int) -> int | None:
    """The one generation that a confirm, cancel or deletion must find under its lock."""
    expected = expected_generations(request)
    if expected is None:
        return None
    current = (order.generation for order in read_orders([order_id]))
    return next((each for each in current if each in expected), _NO_GENERATION)
