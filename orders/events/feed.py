"""Reads events in sequence, from a cursor."""

import re
from typing import NamedTuple, Self
from uuid import UUID

from orders.events import numbering
from orders.events.payloads import NumberedEvent, events_between
from orders.models import Feed
from recalc.sql import snapshot

MAX_PAGE = 1000


class CursorExpiredError(Exception):
    """The events that follow a cursor are gone, or are not the ones that it was given for."""


class Cursor(NamedTuple):
    """Names the last event read. A restored database reuses numbers, but never ids."""

    sequence: int
    uuid: UUID

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([0-9]{1,18})-([0-9a-f]{32})", text)
        if not match:
            raise ValueError("Use the `next` of an earlier page, or `latest`.")
        return cls(int(match[1]), UUID(match[2]))

    def __str__(self) -> str:
        return f"{self.sequence}-{self.uuid.hex}"


class Page(NamedTuple):
    events: list[NumberedEvent]
    next: Cursor


def read(after: Cursor | None, limit: int) -> Page:
    """Read on from a cursor, or from the oldest event kept. A short page reaches the end."""
    numbering.number_chunk()
    with snapshot():
        after = after or oldest()
        # The cursor's own event comes first, as proof that nothing after it is missing.
        # Numbers have no gaps, so the range can end with the page, whatever the planner guesses.
        events = events_between(after.sequence - 1, after.sequence + limit, limit + 1)
        if events and _cursor_at(events[0]) == after:
            del events[0]
        elif after != (start := oldest()):
            raise CursorExpiredError(
                "Events after this cursor have been pruned."
                if after.sequence < start.sequence
                else "This cursor is from another database, or from before a restore of this one."
            )
    return Page(events, _cursor_at(events[-1]) if events else after)


def oldest() -> Cursor:
    """The cursor just before the oldest event kept."""
    feed = Feed.objects.filter(pk=1).first() or Feed()
    return Cursor(feed.pruned_sequence, feed.pruned_uuid)


def latest() -> Cursor:
    """The cursor just after every event committed so far."""
    numbering.number_all()
    with snapshot():
        last = numbering.last_sequence()
        return _cursor_at(events_between(last - 1, last, 1)[0]) if last else oldest()


def _cursor_at(event: NumberedEvent) -> Cursor:
    return Cursor(event.sequence, event.uuid)
