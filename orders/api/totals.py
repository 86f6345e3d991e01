"""Reading an order's totals, and waiting for them."""

from typing import Annotated

from django.http import HttpRequest, HttpResponse
from ninja import Path, Query, Router
from pydantic import BaseModel, Field

from orders import limits
from orders.api.auth import requires
from orders.api.problems import Problem
from orders.api.reading import Reading, read_totals
from orders.api.responses import json_response
from orders.editing.inputs import Id
from orders.queries.present import OrderTotals
from orders.totals.job import totals_job
from recalc import State

router = Router(tags=["Orders"], auth=requires("orders.view_order"))


class Wanted(BaseModel):
    generation: Annotated[Id | None, Field(description="By default, the latest.")] = None
    wait: Annotated[float, Field(ge=0, le=limits.MAX_WAIT_S, description="Seconds.")] = 0


@router.get("/orders/{id}/totals", response={200: OrderTotals, 202: OrderTotals})
def get_totals(request: HttpRequest, id: Path[Id], wanted: Query[Wanted]) -> HttpResponse:
    """200 once the generation, or a later one, is settled; 202 until then; 409 if it failed."""
    reading = read_totals(id)
    # Fixed now, so that later edits cannot keep this request waiting. A reprice adds one.
    generation = wanted.generation or reading.stored.generation + reading.awaits_reprice

    def is_settled(reading: Reading) -> bool:
        is_latest = not wanted.generation and reading.state is State.CURRENT
        return is_latest or reading.stored.settled_generation >= generation

    def is_final(reading: Reading) -> bool:
        return is_settled(reading) or reading.state is State.FAILED or reading.stored.frozen

    def read_again() -> bool:
        nonlocal reading
        reading = read_totals(id)
        return is_final(reading)

    if wanted.wait and not is_final(reading):
        totals_job.wait_until(id, read_again, wanted.wait)
    if is_settled(reading):
        return json_response(reading.totals)
    if is_final(reading):
        raise _never_settles(reading)
    response = json_response(reading.totals, 202)
    response["Retry-After"] = "1"
    return response


def _never_settles(reading: Reading) -> Problem:
    stored = reading.stored
    if reading.state is not State.FAILED:
        detail = f"The order was frozen at generation {stored.generation}."
        return Problem(409, detail, totals=reading.totals)
    cause = {"code": stored.error_code, **(stored.error_details or {})}
    return Problem(409, stored.error, cause=cause, totals=reading.totals)
