"""Many edits and upserts in one request, each with a result of its own."""

from collections.abc import Callable
from typing import Annotated, Any, Required

import pydantic
from django.http import HttpRequest, HttpResponse
from ninja import Body
from typing_extensions import TypedDict

from orders import editing, limits
from orders.api import idempotency, problems, schemas
from orders.api.auth import requires
from orders.api.responses import json_response
from orders.api.routing import Router
from orders.editing.inputs import Id, LinesEdit, NewOrder, OrderUpdate, exact_fields
from orders.errors import InvalidEditError

router = Router(tags=["Orders"])
_may_add = requires("orders.add_order")


@exact_fields
class OrderEdit(LinesEdit, total=False):
    """Changes to one order's fields and lines, all or nothing."""

    order_id: Required[Id]
    fields: OrderUpdate
    if_generation: Annotated[int, pydantic.Field(description="Unless it is at this one: 412.")]


@exact_fields
class Upsert(TypedDict):
    """Creates the order with this `reference`, or makes the open one match it in every way."""

    order: NewOrder


_EDIT, _UPSERT = pydantic.TypeAdapter(OrderEdit), pydantic.TypeAdapter(Upsert)


def _read_item(item: Any, _: Any) -> Any:
    """An invalid item becomes its problem, so that it stops no other."""
    try:
        return (_UPSERT if isinstance(item, dict) and "order" in item else _EDIT).validate_python(
            item
        )
    except pydantic.ValidationError as error:
        return problems.invalid_fields(error.errors(include_url=False), whole="item")


@exact_fields
class Edits(TypedDict):
    edits: Annotated[
        list[Annotated[OrderEdit | Upsert, pydantic.WrapValidator(_read_item)]],
        pydantic.Field(max_length=limits.MAX_EDITS),
    ]


@router.post("/edits", response={202: schemas.Results}, auth=requires("orders.change_order"))
def apply_edits(request: HttpRequest, body: Body[Edits]) -> HttpResponse:
    """Apply up to 1,000 items in order. Each is all or nothing, and a bad one stops no other."""
    if "HTTP_IF_MATCH" in request.META:
        raise InvalidEditError("If-Match", "Give each item its own if_generation instead.")
    items: list[Any] = body["edits"]
    upserts = [isinstance(item, dict) and "order" in item for item in items]
    forbidden = any(upserts) and _caught(_may_add, request)
    prepared = [
        forbidden if upsert and isinstance(forbidden, Exception) else _caught(_change, item)
        for item, upsert in zip(items, upserts, strict=True)
    ]

    def respond(results: list[editing.Result]) -> HttpResponse:
        tried = iter(results)
        merged = (each if isinstance(each, Exception) else next(tried) for each in prepared)
        return json_response({"results": list(map(_present, merged, upserts))}, 202)

    changes = [each for each in prepared if not isinstance(each, Exception)]
    return idempotency.submit(request, body, changes, respond)


def _caught(step: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return step(argument)
    except (problems.Problem, InvalidEditError) as refusal:
        return refusal


def _change(item: Any) -> editing.Create | editing.Update:
    if isinstance(item, Exception):
        raise item
    if "order" in item:
        fields = dict(item["order"])
        if not fields.get("reference"):
            raise InvalidEditError("reference", "Is required: it says which order this is.")
        lines = fields.pop("lines", [])
        return editing.Create.checked(fields, lines, upsert=True)
    if "if_generation" in item:
        item = item | {"if_generation": [item["if_generation"]]}
    return editing.Update(**item)


def _present(result: editing.Result, upsert: bool) -> dict[str, Any]:
    if not isinstance(result, Exception):
        return {"status": 202, **result._asdict()}
    if isinstance(result, InvalidEditError):
        # As a path into the item, like those that the schema gives.
        if upsert:
            result.field = f"order.{result.field}"
        elif result.field.partition(".")[0] not in LinesEdit.__annotations__:
            result.field = f"fields.{result.field}"
    return problems.of(result).body()
