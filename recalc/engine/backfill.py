"""Gives a job the source rows that were there before it."""

from collections.abc import Iterator
from typing import Any

from django.db import models

from recalc.engine.flush import key_pages
from recalc.engine.registry import RegisteredJob
from recalc.engine.touch import touch
from recalc.sql.transactions import brief_transaction
from recalc.states import Lane

# Short enough a transaction that live edits do not notice it.
PAGE_ROWS = 2000


def without_derived_row(job: RegisteredJob) -> models.QuerySet[Any]:
    derived = models.QuerySet[Any](job.model).filter(pk=models.OuterRef("pk"))
    return models.QuerySet(job.rows.source).filter(~models.Exists(derived))


def backfill(job: RegisteredJob, *, everything: bool = False) -> Iterator[tuple[int, int]]:
    """Touch, behind live edits, the source rows with no derived row, or all that are not frozen.

    Yields how many rows each page held, and how many of them it touched.
    """
    for page in key_pages(models.QuerySet(job.rows.source), PAGE_ROWS):
        keys = set(page)
        if not everything:
            keys.difference_update(row.key for row in job.rows.read(page))
        touched = 0
        if keys:
            with brief_transaction():
                touched = len(touch(job, keys, lane=Lane.BULK, skip_frozen=True))
        yield len(page), touched
