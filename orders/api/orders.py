"""Creating, reading, editing and closing orders."""

from collections.abc import Callable
from typing import Annotated, Any

from django.http import HttpRequest, HttpResponse
from ninja import Body, Path, Query
from pydantic import BaseModel, Field

from orders import editing
from orders.api import schemas
from orders.api.auth import caller, requires
from orders.api.etags import etag, expected_generations, seen_generation
from orders.api.idempotency import Remember, idempotent, once, submit
from orders.api.listing import OrderFilters, find_page
from orders.api.paging import Page, Paging
from orders.api.responses import json_response, no_content
from orders.api.routing import Router
from orders.editing import lifecycle
from orders.editing.inputs import Id, LinesEdit, NewOrder, OrderUpdate, Total
from orders.errors import OrderNotFoundError
from orders.models import Change, Order
from orders.queries.present import present_order
from orders.queries.read import read_orders, read_whole_order
from recalc.sql import snapshot

router = Router(tags=["Orders"], auth=requires("orders.view_order"))
may_change = requires("orders.change_order")
may_edit = requires("orders.change_order", with_the_edit=True)


class Seen(BaseModel):
    total: Annotated[Total | None, Field(description="Confirm at this total, or get 412.")] = None


@router.patch("/orders/{id}/lines", response={202: schemas.AcceptedLines}, auth=may_edit)
def edit_lines(request: HttpRequest, id: Path[Id], edit: Body[LinesEdit]) -> HttpResponse:
    """Add, update and remove lines, all or nothing."""
    return _update(request, {"id": id, "edit": edit}, editing.Update(id, **edit), tell_added=True)


@router.post("/orders", response={202: schemas.Order}, auth=requires("orders.add_order"))
@idempotent
def create_order(request: HttpRequest, order: Body[NewOrder]) -> HttpResponse:
    """Save an order at once. Its totals follow: wait for them at `Location`."""
    lines = order.pop("lines", [])
    done = editing.create_order(order, lines, actor=caller(request).actor)
    return _accepted(request, done, present_order(*read_whole_order(done.id)))


@router.get("/orders", response=Page[schemas.OrderSummary])
def list_orders(request: HttpRequest, filters: Query[OrderFilters]) -> HttpResponse:
    """Oldest first, without lines."""
    with snapshot():
        ids, cursor = find_page(filters)
        return json_response({"items": list(map(present_order, read_orders(ids))), "next": cursor})


@router.get("/orders/{id}", response=schemas.Order)
def get_order(request: HttpRequest, id: Path[Id]) -> HttpResponse:
    return _whole_order(id)


@router.patch("/orders/{id}", response={202: schemas.Accepted}, auth=may_edit)
def edit_order(request: HttpRequest, id: Path[Id], fields: Body[OrderUpdate]) -> HttpResponse:
    """Change the fields that are given. Null clears an optional one."""
    return _update(request, {"id": id, "fields": fields}, editing.Update(id, fields))


@router.delete("/orders/{id}", response={204: None}, auth=requires("orders.delete_order"))
@idempotent
def delete_order(request: HttpRequest, id: Path[Id]) -> HttpResponse:
    """A confirmed order cannot be deleted."""
    lifecycle.delete(id, **_terms(request, id))
    return no_content()


@router.post("/orders/{id}/recalculate", response={202: schemas.Accepted}, auth=may_edit)
def recalculate_order(request: HttpRequest, id: Path[Id]) -> HttpResponse:
    """Price the order again without waiting for quiet. This also retries a failed order."""
    return _update(request, {"id": id}, editing.Update(id, recalculate=True))


@router.post("/orders/{id}/confirm", response=schemas.Order, auth=may_change)
def confirm_order(request: HttpRequest, id: Path[Id], seen: Query[Seen]) -> HttpResponse:
    """Price the order afresh and freeze it. With `If-Match`, refuse if it or its total changed."""
    return _close(request, id, lifecycle.confirm, seen_total=seen.total)


@router.post("/orders/{id}/cancel", response=schemas.Order, auth=may_change)
def cancel_order(request: HttpRequest, id: Path[Id]) -> HttpResponse:
    """Freeze the order as cancelled."""
    return _close(request, id, lifecycle.cancel)


@router.get("/orders/{id}/history", response=Page[schemas.Change])
def get_history(request: HttpRequest, id: Path[Id], paging: Query[Paging]) -> HttpResponse:
    """Who changed what, oldest first. The history outlives a deleted order."""
    history = Change.objects.filter(order_id=id)
    changes, cursor = paging.of(history)
    if not (changes or history.exists() or Order.objects.filter(pk=id).exists()):
        raise OrderNotFoundError(id)
    shown = schemas.Change.__annotations__
    items = [{name: getattr(change, name) for name in shown} for change in changes]
    return json_response({"items": items, "next": cursor})


def _terms(request: HttpRequest, order_id: int) -> dict[str, Any]:
    return {"actor": caller(request).actor, "seen_generation": seen_generation(request, order_id)}


def _update(
    request: HttpRequest, arguments: Any, change: editing.Update, *, tell_added: bool = False
) -> HttpResponse:
    def respond(results: list[editing.Result]) -> HttpResponse:
        edit = editing.saved(results[0])
        return _accepted(request, edit, {"added": edit.added} if tell_added else {})

    change = change._replace(if_generation=expected_generations(request))
    return submit(request, arguments, [change], respond)


def _accepted(request: HttpRequest, edit: editing.Edit, more: dict[str, Any]) -> HttpResponse:
    body = {"id": edit.id, "generation": edit.generation} | more
    prefix = request.path.rpartition("/orders")[0]
    totals = f"{prefix}/orders/{edit.id}/totals?generation={edit.generation}"
    return json_response(body, 202, Location=totals, ETag=etag(body["generation"]))


def _whole_order(order_id: int) -> HttpResponse:
    order = present_order(*read_whole_order(order_id))
    return json_response(order, ETag=etag(order["generation"]))


def _close(
    request: HttpRequest, order_id: int, close: Callable[..., None], **more: Any
) -> HttpResponse:
    """Pricing must hold no transaction, so the answer is made inside the one that freezes."""

    def write(remember: Remember) -> HttpResponse:
        answers: list[HttpResponse] = []
        close(
            order_id,
            on_frozen=lambda: answers.append(remember(_whole_order(order_id))),
            **_terms(request, order_id),
            **more,
        )
        return answers[0]

    return once(request, more, write)
