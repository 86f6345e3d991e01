"""Gives committed events their sequence numbers.

Row ids are drawn before commit, so a low id may appear after a high one has been read. Numbers
are given afterwards, under one lock, so they appear in order and without gaps.
"""

import sqlalchemy as sa
from django.db import transaction

import recalc
from orders.models import Event, Feed
from recalc.sql import Statement, table_of

CHUNK_EVENTS = 2000


def lock_feed() -> Feed:
    return Feed.objects.select_for_update().get_or_create(pk=1)[0]


# Readers number what they need. This keeps their share small when nobody has read for a while.
@recalc.chore("number events", every_ms=10_000)
def number_chunk() -> bool:
    """Number the oldest events that lack a number, and say whether more are waiting."""
    if _first_unnumbered()[0][0] is None:
        return False
    with transaction.atomic():
        pruned = lock_feed().pruned_sequence
        _number(last=last_sequence() or pruned, count=CHUNK_EVENTS)
    return _first_unnumbered()[0][0] is not None


def number_all() -> None:
    """Number every event committed so far, without chasing those that arrive meanwhile."""
    [(last_id,)] = _last_id()
    while last_id and (_first_unnumbered()[0][0] or last_id + 1) <= last_id:
        number_chunk()


def last_sequence() -> int:
    """The highest number among the events that are kept; 0 if there is none."""
    return _last_sequence()[0][0] or 0


@Statement
def _first_unnumbered() -> sa.ClauseElement:
    event = table_of(Event).c
    return sa.select(sa.func.min(event.id)).where(event.sequence.is_(None))


@Statement
def _last_id() -> sa.ClauseElement:
    return sa.select(sa.func.max(table_of(Event).c.id))


@Statement
def _last_sequence() -> sa.ClauseElement:
    event = table_of(Event).c
    return sa.select(sa.func.max(event.sequence)).where(event.sequence.is_not(None))


@Statement
def _number() -> sa.ClauseElement:
    table = table_of(Event)
    waiting = sa.select(table.c.id).where(table.c.sequence.is_(None)).order_by(table.c.id)
    chunk = waiting.limit(sa.bindparam("count")).subquery()
    rank = sa.func.row_number().over(order_by=chunk.c.id).label("place")
    ranked = sa.select(chunk.c.id, rank).subquery()
    numbered = table.update().where(table.c.id == ranked.c.id)
    return numbered.values(sequence=ranked.c.place + sa.bindparam("last"))
