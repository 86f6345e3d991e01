"""How the rows of a `Touching` model lead to the keys of a job."""

from collections.abc import Collection, Iterable
from typing import Any, Literal
from weakref import WeakKeyDictionary

from django.db import models

from recalc.compat.django import open_atomic_blocks
from recalc.engine.registry import RegisteredJob, jobs
from recalc.engine.touch import touch

Done = Literal["touched", "deleted"]

# What the deletion in an atomic block has seen to: sets of keys, by job and by what was done.
# A note lasts until its block ends, however that ends.
_notes: WeakKeyDictionary[Any, dict[tuple[str, str], set[Any]]] = WeakKeyDictionary()


def note(job: str, done: Done, keys: set[Any]) -> None:
    _notes.setdefault(open_atomic_blocks()[-1], {}).setdefault((job, done), set()).update(keys)


def _not_noted(job: str, done: Done, keys: set[Any]) -> set[Any]:
    for block in open_atomic_blocks() if _notes else ():
        keys = keys - _notes.get(block, {}).get((job, done), set())
    return keys


class Link:
    """One job that reads a model, and the model's field that holds the job's key."""

    def __init__(self, model: type[Any], job_name: str, field_name: str) -> None:
        field = model._meta.pk if field_name == "pk" else model._meta.get_field(field_name)
        self.job: RegisteredJob = jobs[job_name]
        self.field = field
        self.name = field.name
        self.attname: str = field.attname
        self.nullable = field.null
        source = self.job.rows.source
        self.is_source = issubclass(model, source) and field in (model._meta.pk, source._meta.pk)

    def keys_of(self, objects: Iterable[models.Model]) -> set[Any]:
        keys = set()
        for item in objects:
            key = getattr(item, self.attname)
            if key is None and not self.is_source:
                # The related object may have been saved since it was assigned.
                key = getattr(getattr(item, self.name, None), "pk", None)
            keys.add(key)
        return self._parsed(keys)

    def keys_in(self, rows: models.QuerySet[Any], column: str | None = None) -> set[Any]:
        keys = rows.order_by().values_list(column or self.attname, flat=True).distinct()
        # PostgreSQL refuses it with DISTINCT, and the derived rows must be locked first.
        keys.query.select_for_update = False
        return self._parsed(keys)

    def touch_owners(self, rows: models.QuerySet[Any], also: Collection[Any] = ()) -> set[Any]:
        """Touch whatever owns `rows`. Once touched an owner is locked, and its rows stay put."""
        touched: set[Any] = set()
        while fresh := (self.keys_in(rows) | set(also)) - touched:
            # Django deletes a derived row before it nulls foreign keys. A touch would revive it.
            touch(self.job, _not_noted(self.job.name, "deleted", fresh))
            touched |= fresh
        return touched

    def before_delete(self, rows: models.QuerySet[Any]) -> set[Any]:
        if self.is_source:
            keys = self.keys_in(rows)
            locked = self.job.rows.lock(keys)
            frozen = [row.key for row in locked if row.frozen]
            self.job.definition.on_delete([row.key for row in locked], frozen)
        else:
            keys = self.touch_owners(rows)
        note(self.job.name, "deleted" if self.is_source else "touched", keys)
        return keys

    def is_handled(self, instance: models.Model) -> bool:
        """Whether the deletion under way has already called `before_delete` for this row's key."""
        keys = _not_noted(self.job.name, "deleted", self.keys_of([instance]))
        return not (keys if self.is_source else _not_noted(self.job.name, "touched", keys))

    def _parsed(self, keys: Iterable[Any]) -> set[Any]:
        return {self.job.rows.parse_key(key) for key in keys if key is not None}


def links_of(model: type[Any]) -> list[Link]:
    return [Link(model, job, field) for job, field in model.touches.items()]
