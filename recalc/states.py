"""Where a derived row stands. Each condition is stated once, for the ORM, SQLAlchemy and Python."""

import operator
from collections.abc import Callable, Iterator
from enum import IntEnum, StrEnum
from typing import Any

from django.db.models import F, Q

# The key under which a result may give the time, an aware datetime, at which it expires.
EXPIRES = "recalc_expires"

# What a run does with a row, in this order.
STEPS = ("load", "compute", "write")

CURRENT = Q(generation=F("settled_generation"))
# A failure counts only while its generation is the latest.
FAILED = Q(generation=F("parked_generation"))
# Users' migrations hold this and FAILED as the conditions of indexes, so keep the terms' order.
PENDING = Q(generation__gt=F("settled_generation")) & Q(
    frozen=False, generation__gt=F("parked_generation")
)


class Lane(IntEnum):
    LIVE = 0
    BULK = 1


class Stage(IntEnum):
    """Of a change in the inbox. One that reaches many rows queues for a walk over the source."""

    NEW = 0
    QUEUED = 1
    WALKING = 2


class State(StrEnum):
    CURRENT = "current"
    PENDING = "pending"
    FAILED = "failed"

    @classmethod
    def of(cls, row: Any) -> "State":
        """`row` has the generations of a derived row as attributes."""
        if holds(CURRENT, row):
            return cls.CURRENT
        return cls.FAILED if holds(FAILED, row) else cls.PENDING

    def where(self, relation: str) -> Q:
        """Match the source rows whose derived row, at `relation`, is in this state."""
        condition = {"current": CURRENT, "pending": PENDING, "failed": FAILED}[self]
        return Q(
            *(
                (f"{relation}__{lookup}", value and F(f"{relation}__{value.name}"))
                for lookup, value in _children(condition)
            )
        )


def holds(condition: Q, row: Any) -> bool:
    return all(terms(condition, row, operator.not_))


def terms(condition: Q, row: Any, negate: Callable[[Any], Any]) -> Iterator[Any]:
    """Apply a condition's terms to the attributes of `row`, which may be values or columns."""
    for lookup, value in _children(condition):
        name, _, comparison = lookup.partition("__")
        if value is False:
            yield negate(getattr(row, name))
        else:
            compare = operator.gt if comparison == "gt" else operator.eq
            yield compare(getattr(row, name), getattr(row, value.name))


def _children(condition: Q) -> list[Any]:
    return condition.children
