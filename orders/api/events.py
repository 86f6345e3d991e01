"""The event feed."""

from typing import Annotated

from django.http import HttpRequest, HttpResponse
from ninja import Query
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from orders.api.auth import requires
from orders.api.problems import Problem
from orders.api.responses import json_response
from orders.api.routing import Router
from orders.errors import InvalidEditError
from orders.events import feed
from orders.events.payloads import OrderEvent, present

router = Router(tags=["Events"], auth=requires("orders.view_event"))


class FeedPosition(BaseModel):
    after: Annotated[
        str,
        Field(description="An earlier page's `next`, or `latest`. Leave out for the oldest kept."),
    ] = ""
    limit: Annotated[int, Field(ge=1, le=feed.MAX_PAGE)] = 100


class EventPage(TypedDict):
    items: list[OrderEvent]
    next: str


@router.get("/events", response={200: EventPage, 410: None})
def list_events(request: HttpRequest, position: Query[FeedPosition]) -> HttpResponse:
    """Every change once, in sequence. Poll with `next`; a cursor that has expired gets 410."""
    if position.after == "latest":
        return json_response({"items": [], "next": str(feed.latest())})
    try:
        after = feed.Cursor.parse(position.after) if position.after else None
    except ValueError as error:
        raise InvalidEditError("after", str(error)) from None
    try:
        events, cursor = feed.read(after, position.limit)
    except feed.CursorExpiredError as error:
        advice = "Get a new one with after=latest, then read the orders again."
        raise Problem(410, f"{error} {advice}") from None
    return json_response({"items": list(map(present, events)), "next": str(cursor)})
