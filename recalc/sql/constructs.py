"""The few SQL fragments that PostgreSQL and SQLite spell differently.

Lists and whole batches travel as one JSON parameter, so a statement's text, and the number of
statements, never depend on how many rows there are.
"""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from django.db.models import Q
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine

from recalc.states import terms


class _PerDialect(FunctionElement[Any]):
    """Compiles to its first argument on PostgreSQL and to its second on SQLite."""

    inherit_cache = False

    def __init__(self, *, postgresql: Any, sqlite: Any) -> None:
        super().__init__(postgresql, sqlite)
        self.type = postgresql.type

    def self_group(self, against: Any = None) -> "_PerDialect":
        # Stops "= 1" from being added to a condition, which would hide it from SQLite's planner.
        return self


@compiles(_PerDialect)
def _compile(element: _PerDialect, compiler: SQLCompiler, **options: Any) -> str:
    postgresql, sqlite = element.clauses
    return compiler.process(sqlite if compiler.dialect.name == "sqlite" else postgresql, **options)


def among(column: sa.ColumnElement[Any], parameter: str) -> sa.ColumnElement[bool]:
    """Test that a column is in the list that `parameter` holds, as made by `as_json`."""
    values = sa.bindparam(parameter, type_=sa.Text())
    kind = sa.ARRAY(column.type)
    # Subqueries hide the length, which keeps PostgreSQL on the index whatever its statistics say.
    if isinstance(column.type, sa.Integer):
        # Reading the list as an array is three times quicker than parsing it as JSON.
        numbers = sa.select(sa.cast(sa.func.translate(values, "[]", "{}"), kind))
        array = sa.cast(numbers.scalar_subquery(), kind)
    else:
        texts = sa.select(sa.func.jsonb_array_elements_text(sa.cast(values, JSONB)))
        array = sa.cast(sa.func.array(texts.scalar_subquery()), kind)
    each = sa.func.json_each(values).table_valued("value")
    return _PerDialect(
        postgresql=column == sa.any_(array), sqlite=column.in_(sa.select(each.c.value))
    )


def json_rows(parameter: str, columns: Mapping[str, TypeEngine[Any]]) -> sa.Subquery:
    """Read the list of tuples that `parameter` holds, as made by `as_json`, as a table."""
    rows = sa.bindparam(parameter, type_=sa.Text())
    each = _PerDialect(
        postgresql=sa.func.jsonb_array_elements(sa.cast(rows, JSONB)),
        sqlite=sa.func.json_each(rows),
    ).table_valued("value")
    cells = [
        _cell(each.c.value, index, kind).label(name)
        for index, (name, kind) in enumerate(columns.items())
    ]
    return sa.select(*cells).select_from(each).subquery("incoming")


def _cell(row: sa.ColumnElement[Any], index: int, kind: TypeEngine[Any]) -> _PerDialect:
    position: sa.ColumnClause[int] = sa.literal_column(str(index))
    extracted = sa.func.json_extract(row, sa.literal_column(f"'$[{index}]'"))
    if isinstance(kind, sa.JSON):
        return _PerDialect(
            postgresql=sa.func.nullif(row.op("->")(position), sa.literal_column("'null'")),
            sqlite=sa.func.nullif(sa.func.json_quote(extracted), sa.literal_column("'null'")),
        )
    return _PerDialect(postgresql=sa.cast(row.op("->>")(position), kind), sqlite=extracted)


def json_from_text(text: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    return _PerDialect(postgresql=sa.cast(text, JSONB), sqlite=text)


def differs(stored: sa.ColumnElement[Any], new: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """`IS DISTINCT FROM`, under which JSON's spacing and order of keys do not count."""
    distinct = stored.is_distinct_from(new)
    if not isinstance(stored.type, sa.JSON):
        return distinct

    def nodes(document: sa.ColumnElement[Any]) -> sa.Select[Any]:
        tree = sa.func.json_tree(document).table_valued("fullkey", "type", "atom")
        return sa.select(*tree.c).select_from(tree)

    lacking = (sa.except_(nodes(a), nodes(b)).exists() for a, b in [(stored, new), (new, stored)])
    # SQLite can hold broken JSON, and would fail the whole statement for it.
    unlike = sa.case((sa.func.json_valid(stored), sa.or_(*lacking)), else_=sa.true())
    return _PerDialect(postgresql=distinct, sqlite=sa.and_(distinct, unlike).self_group())


def fixed_point(column: sa.ColumnElement[Any], places: int) -> sa.ColumnElement[int]:
    """Read a decimal of up to 15 digits, exactly, as an integer with `places` implied decimals."""
    scaled = column.op("*")(sa.literal_column(str(10**places)))
    return _PerDialect(
        postgresql=sa.cast(scaled, sa.BigInteger()),
        sqlite=sa.cast(sa.func.round(scaled), sa.BigInteger()),
    )


def text_or_blank(column: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
    """SQLite lets a text column hold bytes, which sort after all text."""
    is_text = column < sa.literal_column("x''")
    return _PerDialect(
        postgresql=column, sqlite=sa.case((is_text, column), else_=sa.literal_column("''"))
    )


def new_uuid() -> sa.ColumnElement[Any]:
    """A random, version 4 UUID for each row."""
    return _PerDialect(
        postgresql=sa.func.gen_random_uuid(),
        sqlite=sa.literal_column(
            "lower(hex(randomblob(6)) || '4' || substr(hex(randomblob(2)), 2)"
            " || substr('89ab', 1 + (random() & 3), 1) || substr(hex(randomblob(8)), 2))"
        ),
    )


def where(condition: Q, table: sa.Table) -> sa.ColumnElement[bool]:
    """One of the conditions in `recalc.states`, spelled so that SQLite uses its partial index."""
    return sa.and_(*terms(condition, table.c, is_false))


def is_false(column: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """`NOT column`, as Django writes it. SQLAlchemy's `~` gives SQLite `column = 0`."""
    return sa.UnaryExpression(column, operator=sa.custom_op("NOT "))
