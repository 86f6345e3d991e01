"""Reads, locks and touches the rows of one derived model."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import sqlalchemy as sa
from django.db import connection, models
from sqlalchemy.dialects.postgresql import insert

from recalc.clock import now_ms
from recalc.sql.constructs import among, is_false, json_rows, where
from recalc.sql.outcomes import OutcomeWriter
from recalc.sql.pipeline import Pipeline
from recalc.sql.prepared import PreparedStatement
from recalc.sql.statement import Row, Statement, as_json
from recalc.sql.tables import table_of
from recalc.sql.transactions import making_brief
from recalc.states import CURRENT, PENDING, Lane, holds

if TYPE_CHECKING:
    from recalc.models import Derived


class RowState(NamedTuple):
    key: Any
    generation: int
    settled_generation: int
    parked_generation: int
    frozen: bool
    lane: int
    stale_since_ms: int
    attempts: int
    # Whether the inputs were written since the last outcome. Only an `Edited` model knows.
    edited: bool

    @property
    def pending(self) -> bool:
        return holds(PENDING, self)


class DerivedRows:
    """Every writer locks these rows first and in key order, so writers cannot deadlock."""

    def __init__(
        self, model: type["Derived"], source: type[models.Model], writer: OutcomeWriter
    ) -> None:
        self.model = model
        self.source = source
        self.writer = writer
        self.parse_key = source._meta.pk.to_python
        self.table = table_of(model)
        self.key = self.table.c[model._meta.pk.attname]

        columns = self.table.c
        self.is_pending = where(PENDING, self.table)
        listed = among(self.key, "keys")
        self._notes_edits = "edited_generation" in {*columns.keys()} - {*writer.result_fields}
        edited: sa.ColumnElement[bool] = sa.false()
        if self._notes_edits:
            last = columns.edited_generation
            edited = (last > columns.settled_generation) & (last > columns.parked_generation)
        state = sa.select(self.key, *(columns[name] for name in RowState._fields[1:-1]), edited)
        state = state.where(listed).order_by(self.key)
        # FOR NO KEY UPDATE, which does not block the checks of foreign keys.
        locking = sa.select(self.key).where(listed).order_by(self.key)
        self._read = Statement(lambda: state)
        # As a CASE, or the planner may walk the whole index of pending rows.
        pending = sa.case((self.is_pending, 1), else_=0) == 1
        self._read_pending = Statement(lambda: state.add_columns(_other_trigger()).where(pending))
        self._lock = Statement(lambda: state.with_for_update(key_share=True))
        unlocked = locking.with_for_update(key_share=True, skip_locked=True)
        self._try_lock = Statement(lambda: unlocked)
        self._try_lock_briefly = Statement(lambda: unlocked.where(making_brief()))
        self._raise_one = PreparedStatement(lambda: self._raise(self.key == sa.bindparam("key")))
        self._raise_many = Statement(lambda: self._raise(listed))
        free = unlocked.correlate(None)
        self._raise_free = Statement(lambda: self._raise(self.key.in_(free)))
        self._raise_by = Statement(self._build_raise_by)
        self._note_edits = Statement(
            lambda: self.table.update().where(listed).values(edited_generation=columns.generation)
        )
        self._add_generations = Statement(self._build_add_generations)
        done = listed, where(CURRENT, self.table)
        self._delete_current = Statement(lambda: self.table.delete().where(*done))
        self._delete = Statement(lambda: self.table.delete().where(listed))
        self._create = Statement(self._build_create)
        self._pending_page = Statement(self._build_pending_page)
        self._count_crash = Statement(self._build_count_crash)
        self._freeze = Statement(lambda: self.table.update().where(listed).values(frozen=True))

    def read(self, keys: Collection[Any]) -> list[RowState]:
        return list(map(RowState._make, self._read(keys=as_json(keys))))

    def read_pending(
        self, keys: Collection[Any], like: str, unlike: str
    ) -> tuple[list[RowState], bool]:
        """Also tells whether any trigger's name is `like` one pattern and `unlike` the other."""
        rows = self._read_pending(keys=as_json(keys), like=like, unlike=unlike)
        return [RowState._make(row[:-1]) for row in rows], bool(rows and rows[0][-1])

    def lock(self, keys: Collection[Any]) -> list[RowState]:
        return list(map(RowState._make, self._lock(keys=as_json(keys))))

    def try_lock(self, keys: Collection[Any], *, briefly: bool = False) -> set[Any]:
        """Lock the rows that no one else holds, and return their keys."""
        lock = self._try_lock_briefly if briefly else self._try_lock
        return {key for (key,) in lock(keys=as_json(keys))}

    def raise_generations(
        self, keys: set[Any], lane: Lane, quiet_ms: int, max_wait_ms: int
    ) -> tuple[dict[Any, int], list[Any]]:
        """Return the new generations, and the keys that are frozen."""
        timing = _timing(lane, quiet_ms, max_wait_ms)
        generations: dict[Any, int]
        if len(keys) == 1:
            generations = dict(self._raise_one(key=next(iter(keys)), **timing))
            if generations:
                return generations, []
        locked = self.lock(keys)
        frozen = [row.key for row in locked if row.frozen]
        generations = dict(self._raise_many(keys=as_json(row.key for row in locked), **timing))
        if missing := keys.difference(row.key for row in locked):
            generations |= self.create(missing, lane, quiet_ms, max_wait_ms)
        return generations, frozen

    def raise_free_generations(
        self, keys: set[Any], lane: Lane, quiet_ms: int, max_wait_ms: int
    ) -> tuple[dict[Any, int], set[Any]]:
        """Return the new generations, and the keys that someone else has locked."""
        timing = _timing(lane, quiet_ms, max_wait_ms)
        generations: dict[Any, int] = dict(self._raise_free(keys=as_json(keys), **timing))
        rest = keys - generations.keys()
        found = self.read(rest) if rest else []
        if missing := rest.difference(row.key for row in found):
            generations |= self.create(missing, lane, quiet_ms, max_wait_ms)
        return generations, {row.key for row in found if not row.frozen}

    def raise_by(
        self, pipeline: Pipeline, rows: list[Row], lane: Lane, quiet_ms: int, max_wait_ms: int
    ) -> list[Row]:
        """Takes rows of key, amount and whether it was edited. Gives keys and new generations."""
        timing = _timing(lane, quiet_ms, max_wait_ms)
        return pipeline.send(self._raise_by, rows=as_json(rows), **timing)

    def note_edits(self, keys: Collection[Any]) -> None:
        """For rows that this transaction has touched."""
        if keys and self._notes_edits:
            self._note_edits(keys=as_json(keys))

    def add_generations(self, amounts: Mapping[Any, int]) -> None:
        if rows := [row for row in amounts.items() if row[1]]:
            self._add_generations(rows=as_json(rows))

    def delete(self, keys: Collection[Any], *, only_current: bool = False) -> None:
        (self._delete_current if only_current else self._delete)(keys=as_json(keys))

    def create(
        self, keys: Collection[Any], lane: Lane, quiet_ms: int, max_wait_ms: int
    ) -> dict[Any, int]:
        """Give each source row its derived row, or touch the one that it has."""
        listed = as_json((key,) for key in keys) if self.source is self.model else as_json(keys)
        return dict(self._create(keys=listed, **_timing(lane, quiet_ms, max_wait_ms)))

    def pending_page(
        self, lane: Lane, after: tuple[int, Any], due_ms: int, limit: int
    ) -> list[tuple[int, Any]]:
        """Return the `(not_before_ms, key)` of pending rows, oldest first."""
        return self._pending_page(
            lane=lane.value, after_ms=after[0], after_key=after[1], due_ms=due_ms, limit=limit
        )

    def count_crash(self, key: Any) -> tuple[int, int] | None:
        """Count a run of a pending row as a crash until it ends. Returns generation and count."""
        return next(iter(self._count_crash(key=key)), None)

    def freeze(self, keys: Collection[Any]) -> None:
        self._freeze(keys=as_json(keys))

    def _touched(self) -> dict[str, Any]:
        """The same window as Redis keeps, so that the sweeper never runs a row sooner."""
        row = self.table.c
        names = "new_lane", "now_ms", "due_ms"
        lane, now, due = (sa.bindparam(name, type_=sa.BigInteger()) for name in names)
        keeps_place = self.is_pending & (row.lane <= lane)
        deadline = row.stale_since_ms + sa.bindparam("max_wait_ms")
        return {
            "generation": row.generation + 1,
            "lane": sa.case((keeps_place, row.lane), else_=lane),
            "stale_since_ms": sa.case((keeps_place, row.stale_since_ms), else_=now),
            "not_before_ms": sa.case((keeps_place & (deadline < due), deadline), else_=due),
            "attempts": 0,
            "crashes": 0,
        }

    def _raise(self, which: sa.ColumnElement[bool]) -> sa.ClauseElement:
        update = (
            self.table.update().where(which, is_false(self.table.c.frozen)).values(self._touched())
        )
        return update.returning(self.key, self.table.c.generation)

    def _build_create(self) -> sa.ClauseElement:
        if self.source is self.model:  # Any key will do: there is no source row to look for.
            source_key = json_rows("keys", {"key": self.key.type}).c.key
            wanted: sa.ColumnElement[bool] = sa.true()
        else:
            source_key = table_of(self.source).c[self.source._meta.pk.attname]
            wanted = among(source_key, "keys")
        values = self._new_row(source_key)
        if self.model._meta.pk.remote_field is None:
            # Such rows come and go. Starting from the clock keeps a late write out of a new one.
            values["generation"] = sa.bindparam("now_ms", type_=sa.BigInteger()) * 1000
        rows = sa.select(*values.values()).where(wanted).order_by(source_key)
        return self._upsert(list(values), rows, self._touched())

    def _build_raise_by(self) -> sa.ClauseElement:
        kinds = {"key": self.key.type, "amount": sa.BigInteger(), "edited": sa.Boolean()}
        new, row, given = json_rows("rows", kinds).c, self.table.c, insert(self.table).excluded
        values = self._new_row(new.key) | {"generation": new.amount}
        touched = self._touched() | {"generation": row.generation + given.generation}
        if self._notes_edits:
            values["edited_generation"] = sa.case((new.edited, new.amount), else_=0)
            touched["edited_generation"] = sa.case(
                (given.edited_generation > 0, touched["generation"]), else_=row.edited_generation
            )
        # Without a WHERE, SQLite cannot parse an upsert.
        return self._upsert(list(values), sa.select(*values.values()).where(sa.true()), touched)

    def _new_row(self, key: sa.ColumnElement[Any]) -> dict[str, Any]:
        fields = self.model._meta.concrete_fields
        return {field.attname: self.writer.default_of(field) for field in fields} | {
            self.key.key: key,
            "lane": sa.bindparam("new_lane"),
            "stale_since_ms": sa.bindparam("now_ms"),
            "not_before_ms": sa.bindparam("due_ms"),
        }

    def _upsert(
        self, names: list[str], rows: sa.Select[Any], touched: dict[str, Any]
    ) -> sa.ClauseElement:
        # SQLite spells this as PostgreSQL does.
        upsert = (
            insert(self.table)
            .from_select(names, rows)
            .on_conflict_do_update(
                index_elements=[self.key], set_=touched, where=~self.table.c.frozen
            )
        )
        return upsert.returning(self.key, self.table.c.generation)

    def _build_add_generations(self) -> sa.ClauseElement:
        new = json_rows("rows", {"_key": self.key.type, "amount": sa.BigInteger()}).c
        row = self.table.c
        update = self.table.update().where(self.key == new["_key"], is_false(row.frozen))
        return update.values(generation=row.generation + new.amount)

    def _build_pending_page(self) -> sa.ClauseElement:
        row = self.table.c
        position = row.not_before_ms, self.key
        after = sa.tuple_(sa.bindparam("after_ms"), sa.bindparam("after_key"))
        return (
            sa.select(*position)
            .where(self.is_pending, row.lane == sa.bindparam("lane"))
            .where(sa.tuple_(*position) > after, row.not_before_ms <= sa.bindparam("due_ms"))
            .order_by(*position)
            .limit(sa.bindparam("limit"))
        )

    def _build_count_crash(self) -> sa.ClauseElement:
        row = self.table.c
        update = self.table.update().where(self.key == sa.bindparam("key"), self.is_pending)
        return update.values(crashes=row.crashes + 1).returning(row.generation, row.crashes)


def _other_trigger() -> sa.Exists:
    if connection.vendor == "sqlite":
        catalogue, name, wanted = "sqlite_master", "name", "type = 'trigger'"
    else:
        catalogue, name, wanted = "pg_trigger", "tgname", "pg_table_is_visible(tgrelid)"
    named = sa.table(catalogue, sa.column(name)).c[name]
    return sa.exists().where(
        named.like(sa.bindparam("like")), named.not_like(sa.bindparam("unlike")), sa.text(wanted)
    )


def _timing(lane: Lane, quiet_ms: int, max_wait_ms: int) -> dict[str, int]:
    now = now_ms()
    return {
        "new_lane": lane.value,
        "now_ms": now,
        "due_ms": now + quiet_ms,
        "max_wait_ms": max_wait_ms,
    }
