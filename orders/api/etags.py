"""ETags and `If-Match`. An order's ETag is its generation, which settling never changes."""

import re

from django.http import HttpRequest

from orders.queries.read import read_orders

_NO_GENERATION = 0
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


def seen_generation(request: HttpRequest, order_id: int) -> int | None:
    """The generation that the write must still find once it holds the order's lock."""
    versions = expected_versions(request)
    if versions is None:
        return None
    current = (order.generation for order in read_orders([order_id]))
    return next((each for each in current if str(each) in versions), _NO_GENERATION)
