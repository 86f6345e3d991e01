"""Runs Core statements on Django's connection."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache, partial
from typing import Any, NamedTuple
from uuid import UUID

import orjson
import sqlalchemy as sa
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.compiler import SQLCompiler

from recalc.compat.django import reading_the_primary, snapshot_transaction
from recalc.sql.constructs import json_rows
from recalc.sql.tables import table_of

Row = tuple[Any, ...]
Converter = Callable[[Any], Any]

_DIALECTS: dict[str, sa.Dialect] = {
    "postgresql": postgresql.dialect(paramstyle="format"),  # type: ignore[no-untyped-call]
    "sqlite": sqlite.dialect(paramstyle="format"),
}
# The drivers take the values as Django's own queries pass them, so no casts are wanted.
_DIALECTS["postgresql"].bind_typing = sa.engine.BindTyping.NONE

# Django has both drivers return JSON as text. SQLite also lacks these other types.
_CONVERTERS: dict[str, dict[type, Converter]] = {
    "postgresql": {sa.JSON: orjson.loads},
    "sqlite": {
        sa.JSON: lambda value: orjson.loads(str(value)),
        sa.Uuid: UUID,
        sa.Boolean: bool,
        sa.Double: float,
        sa.Numeric: lambda value: Decimal(f"{value:.15g}"),
        sa.Date: lambda value: date.fromisoformat(str(value)),
        sa.DateTime: lambda value: datetime.fromisoformat(str(value)).replace(tzinfo=UTC),
    },
}


class Compiled(NamedTuple):
    sql: str
    parameters: Sequence[str]
    constants: dict[str, Any]
    converters: Mapping[int, Converter]


class Statement:
    """Decorates a function that builds a statement. Call the result with its parameters."""

    def __init__(self, build: Callable[[], sa.ClauseElement]) -> None:
        self._build = build
        self._compiled: dict[sa.Dialect, Compiled] = {}

    def __call__(self, **parameters: Any) -> list[Row]:
        return self._run(connections[DEFAULT_DB_ALIAS], parameters)

    def _run(self, connection: BaseDatabaseWrapper, parameters: dict[str, Any]) -> list[Row]:
        with connection.cursor() as cursor:
            return fetch(cursor, self.compiled_for(_DIALECTS[connection.vendor]), parameters)

    def compiled_for(self, dialect: sa.Dialect) -> Compiled:
        if dialect not in self._compiled:
            self._compiled[dialect] = self._compile(dialect)
        return self._compiled[dialect]

    def _compile(self, dialect: sa.Dialect) -> Compiled:
        return _compile(self._build(), dialect)


UNREADABLE = object()


class TolerantStatement(Statement):
    """Gives `UNREADABLE` for a cell that is not of its column's type, as SQLite allows."""

    def _compile(self, dialect: sa.Dialect) -> Compiled:
        compiled = super()._compile(dialect)
        lenient = {at: partial(_or_unreadable, each) for at, each in compiled.converters.items()}
        return compiled._replace(converters=lenient)


def _or_unreadable(convert: Converter, value: Any) -> Any:
    try:
        return convert(value)
    except (TypeError, ValueError):
        return UNREADABLE


def _compile(statement: sa.ClauseElement, dialect: sa.Dialect) -> Compiled:
    compiled = statement.compile(dialect=dialect)
    assert isinstance(compiled, SQLCompiler)  # noqa: S101
    converters: dict[int, Converter] = {}
    for index, column in enumerate(getattr(statement, "exported_columns", ())):
        for kind, converter in _CONVERTERS[dialect.name].items():
            if isinstance(column.type, kind):
                converters.setdefault(index, converter)
    constants = {
        name: bind.effective_value
        for bind, name in compiled.bind_names.items()
        if not bind.required
    }
    return Compiled(compiled.string, compiled.positiontup or (), constants, converters)


def fetch(cursor: CursorWrapper, statement: Compiled, parameters: dict[str, Any]) -> list[Row]:
    execute(cursor, statement, parameters)
    return results(cursor, statement)


def execute(cursor: CursorWrapper, statement: Compiled, parameters: dict[str, Any]) -> None:
    given = statement.constants | parameters
    values = [given[name] for name in statement.parameters]
    if cursor.db.vendor == "sqlite":
        values = [_for_sqlite(value) for value in values]
    cursor.execute(statement.sql, values)


def results(cursor: CursorWrapper, statement: Compiled) -> list[Row]:
    if cursor.db.vendor == "sqlite":
        rows: list[Row] = cursor.fetchall()
    else:
        # psycopg has the rows already. Asking it for `description` would build an object a column.
        rows = [] if cursor.cursor.rownumber is None else cursor.cursor.fetchall()
    return _convert(rows, statement.converters) if statement.converters and rows else rows


def _convert(rows: list[Row], converters: Mapping[int, Converter]) -> list[Row]:
    columns: list[Iterable[Any]] = list(zip(*rows, strict=True))
    for index, convert in converters.items():
        columns[index] = [None if value is None else convert(value) for value in columns[index]]
    return list(zip(*columns, strict=True))


def _for_sqlite(value: Any) -> Any:
    """Spell a value as Django stores it in SQLite."""
    if isinstance(value, UUID):
        return value.hex
    if isinstance(value, datetime):
        return connections[DEFAULT_DB_ALIAS].ops.adapt_datetimefield_value(value)
    return value


def _as_text(value: Any) -> str:
    if isinstance(value, Decimal):
        return str(value)
    if not isinstance(value, date | time):
        raise TypeError(f"A {type(value).__name__} cannot be stored.")
    return str(_for_sqlite(value) if connections[DEFAULT_DB_ALIAS].vendor == "sqlite" else value)


def as_json(items: Iterable[Any]) -> str:
    """Pack values for `among`, or tuples for `json_rows`, into one parameter."""
    items = list(items)
    if items and connections[DEFAULT_DB_ALIAS].vendor == "sqlite":
        items = _with_hex_uuids(items)
    return orjson.dumps(items, default=_as_text, option=orjson.OPT_PASSTHROUGH_DATETIME).decode()


def _with_hex_uuids(items: list[Any]) -> list[Any]:
    if not isinstance(items[0], tuple):
        return [item.hex for item in items] if isinstance(items[0], UUID) else items
    if not any(UUID in set(map(type, column)) for column in zip(*items, strict=True)):
        return items
    return [[cell.hex if isinstance(cell, UUID) else cell for cell in row] for row in items]


def insert_many(
    model: type[models.Model], columns: Sequence[str], rows: Iterable[Row]
) -> list[int]:
    """Insert any number of rows in one statement. Returns their new ids, in the rows' order."""
    insert = inserting(model, tuple(columns), returning=True)
    return sorted(pk for (pk,) in insert(rows=as_json(rows)))


@cache
def inserting(
    model: type[models.Model], columns: tuple[str, ...], *, returning: bool = False
) -> Statement:
    """The statement of `insert_many`, which takes `rows` from `as_json`."""
    table = table_of(model)
    incoming = json_rows("rows", {name: table.c[name].type for name in columns})
    insert = table.insert().from_select(columns, sa.select(incoming))
    key = table.c[model._meta.pk.attname]
    return Statement(lambda: insert.returning(key) if returning else insert)


def update_many(model: type[models.Model], columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Update any number of rows in one statement. Each row starts with its primary key."""
    updating(model, tuple(columns))(rows=as_json(rows))


@cache
def updating(model: type[models.Model], columns: tuple[str, ...]) -> Statement:
    """The statement of `update_many`, which takes `rows` from `as_json`."""
    table, key = table_of(model), model._meta.pk.attname
    new = json_rows("rows", {name: table.c[name].type for name in (key, *columns)}).c
    update = table.update().where(table.c[key] == new[key])
    return Statement(lambda: update.values({name: new[name] for name in columns}))


@contextmanager
def snapshot() -> Iterator[None]:
    """Make the reads inside see one moment, without taking any lock. It may be nested."""
    nested = connections[DEFAULT_DB_ALIAS].in_atomic_block
    with reading_the_primary(), nullcontext() if nested else snapshot_transaction():
        yield
