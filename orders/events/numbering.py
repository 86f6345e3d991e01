"""Gives committed events their sequence numbers.

Row ids are drawn before commit, so a low id may appear after a high one has been read. Numbers
are given afterwards, under one lock, so they appear in order and without gaps.
"""

import sqlalchemy as sa
from django.db import transaction

import recalc
from orders.models import Event, Feed
from recalc.sql import Statement, table_of, update_many

CHUNK_EVENTS = 2000


def lock_feed() -> Feed:
    return Feed.objects.select_for_update().get_or_create(pk=1)[0]


# Readers number events too. This chore keeps a first read after a long pause quick.
@recalc.chore("number events", every_ms=10_000)
def number_chunk() -> bool:
    """Number the oldest events that lack a number, and say whether more are waiting."""
    if not _unnumbered(count=1):
        return False
    with transaction.atomic():
        pruned = lock_feed().pruned_sequence
        waiting = _unnumbered(count=CHUNK_EVENTS)
        numbered = enumerate(waiting, start=(last_sequence() or pruned) + 1)
        update_many(Event, ["sequence"], [(pk, sequence) for sequence, (pk,) in numbered])
    return len(waiting) == CHUNK_EVENTS


def number_all() -> None:
    """Number every event committed so far, without chasing those that arrive meanwhile."""
    newest = Event.objects.order_by("-pk").values_list("pk").first()
    while newest and (first := _unnumbered(count=1)) and first[0] <= newest:
        number_chunk()


def last_sequence() -> int:
    """The highest number among the events that are kept; 0 if there is none."""
    rows = _last_sequence()
    return rows[0][0] if rows else 0


@Statement
def _unnumbered() -> sa.ClauseElement:
    event = table_of(Event).c
    waiting = sa.select(event.id).where(event.sequence.is_(None))
    return waiting.order_by(event.id).limit(sa.bindparam("count"))


@Statement
def _last_sequence() -> sa.ClauseElement:
    # Not max(): where its statistics say that no event is numbered, PostgreSQL would read them all.
    event = table_of(Event).c
    numbered = sa.select(event.sequence).where(event.sequence.is_not(None))
    return numbered.order_by(event.sequence.desc()).limit(1)
