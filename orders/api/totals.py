"""Reading an order's totals, and waiting for them."""

from typing import Annotated

from django.http import HttpRequest, HttpResponse
from ninja import Path, Query
from pydantic import BaseModel, Field

from orders import limits
from orders.api.auth import requires
from orders.api.problems import Problem
from orders.api.responses import json_response
from orders.api.routing import Router
from orders.editing.inputs import Id
from orders.queries.present import OrderTotals, present_totals
from orders.queries.read import OrderRecord, read_order
from orders.totals.job import totals_job
from recalc import State

router = Router(tags=["Orders"], auth=requires("orders.view_order"))


class Wanted(BaseModel):
    generation: Annotated[Id | None, Field(description="By default, the latest.")] = None
    wait: Annotated[float, Field(ge=0, le=limits.MAX_WAIT_S, description="Seconds.")] = 0


@router.get("/orders/{id}/totals", response={200: OrderTotals, 202: OrderTotals})
def get_totals(request: HttpRequest, id: Path[Id], wanted: Query[Wanted]) -> HttpResponse:
    """200 once the generation, or a later one, is settled; 202 until then; 409 if it failed."""
    order = read_order(id)
    # Fixed now, so that later edits cannot keep this request waiting. A reprice adds one.
    awaits_reprice = order.is_outdated and order.generation == order.totals.generation
    generation = wanted.generation or order.generation + awaits_reprice

    def is_settled(order: OrderRecord) -> bool:
        is_latest = not wanted.generation and order.state is State.CURRENT
        return is_latest or (order.totals.settled_generation >= generation and not order.is_drifted)

    def is_final(order: OrderRecord) -> bool:
        return is_settled(order) or order.state is State.FAILED or order.totals.frozen

    def read_again() -> bool:
        nonlocal order
        order = read_order(id)
        return is_final(order)

    if wanted.wait and not is_final(order):
        totals_job.wait_until(id, read_again, wanted.wait)
    if is_settled(order):
        return json_response(_totals(order))
    if is_final(order):
        raise _never_settles(order)
    response = json_response(_totals(order), 202)
    response["Retry-After"] = "1"
    return response


def _never_settles(order: OrderRecord) -> Problem:
    if order.state is not State.FAILED:
        detail = f"The order was frozen at generation {order.generation}."
        return Problem(409, detail, totals=_totals(order))
    cause = {"code": order.totals.error_code, **(order.totals.error_details or {})}
    return Problem(409, order.totals.error, cause=cause, totals=_totals(order))


def _totals(order: OrderRecord) -> OrderTotals:
    return present_totals(order.totals, order.state)
