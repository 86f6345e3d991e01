"""ETags and `If-Match`. An order's ETag is its generation, which settling never changes."""

from django.http import HttpRequest

from orders.models import Totals

_NO_GENERATION = 0


def etag(version: int | str) -> str:
    return f'"{version}"'


def expected_versions(request: HttpRequest) -> list[str] | None:
    """The versions in `If-Match`, or `None` if any will do."""
    header = request.META.get("HTTP_IF_MATCH", "*").strip()
    if header == "*":
        return None
    # A proxy that compresses a response marks its ETag as weak.
    return [tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")]


def seen_generation(request: HttpRequest, order_id: int) -> int | None:
    """The generation that the write must still find once it holds the order's lock."""
    versions = expected_versions(request)
    if versions is None:
        return None
    generation = Totals.objects.filter(pk=order_id).values_list("generation", flat=True).first()
    return generation if generation and str(generation) in versions else _NO_GENERATION
