"""Reads a job's source keys in order, each with what is stored for it."""

from functools import cache
from typing import Any

import sqlalchemy as sa
from django.db import models

from recalc.sql import Statement, TolerantStatement
from recalc.sql.constructs import where
from recalc.sql.derived import DerivedRows
from recalc.sql.statement import Row
from recalc.states import FAILED

# A row of a page is its key, whether to recompute it, its generation, and the compared fields.
WANTED, SETTLED_GENERATION = 1, 2


def keys_after(rows: DerivedRows, after: Any) -> models.QuerySet[Any, Any]:
    keys = models.QuerySet[Any](rows.source).order_by("pk").values_list("pk", flat=True)
    return keys if after is None else keys.filter(pk__gt=after)


def read_page(rows: DerivedRows, after: Any, through: Any, size: int) -> dict[Any, Row]:
    """Map each source key to its derived row, or to `()` if it has none."""
    keys = keys_after(rows, after).filter(pk__lte=through)[:size]
    page: dict[Any, Row] = dict.fromkeys(keys, ())
    if page:
        # Not a join, for which PostgreSQL may choose to scan the whole table.
        stored = _stored(rows)(first=next(iter(page)), last=next(reversed(page)))
        page.update((row[0], row) for row in stored if row[0] in page)
    return page


@cache
def _stored(rows: DerivedRows) -> Statement:
    row = rows.table.c
    # Computing these again would only kill this worker too, or yield what cannot be stored.
    hopeless = sa.and_(
        where(FAILED, rows.table),
        (row.error_code == "crashed") | (row.error_code == "unstorable"),
    )
    wanted = ~sa.or_(rows.is_pending, row.frozen, hopeless)
    writer = rows.writer
    results = (writer.results_table.c[name] for name in writer.compared_fields)
    span: tuple[Any, Any] = sa.bindparam("first"), sa.bindparam("last")
    select = sa.select(rows.key, wanted, row.settled_generation, *results)
    if writer.results_table is not rows.table:
        select = select.where(writer.results_key == rows.key, writer.results_key.between(*span))
    return TolerantStatement(lambda: select.where(rows.key.between(*span)))
