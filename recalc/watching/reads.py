"""Catches a job reading a table that it has not declared."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from django.apps import apps
from django.db import connection

from recalc.watching.paths import Model, path_to

_TABLE = re.compile(r'\b(?:FROM|JOIN)\s+"?(\w+)', re.IGNORECASE)
# Its rows never change.
_CONSTANT = {"django_content_type"}


@contextmanager
def noting_tables(tables: set[str] | None) -> Iterator[None]:
    """Add to `tables`, if given, each table that the block's queries read."""
    if tables is None:
        yield
        return

    def note(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        tables.update(_TABLE.findall(sql))
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        yield


def undeclared(job: str, source: Model, read: set[str], declared: Collection[Model]) -> list[str]:
    """A sentence for each of the models' tables that was read and not declared."""
    models = {
        m._meta.db_table: m for m in apps.get_models(include_auto_created=True) if not m._meta.proxy
    }
    forgotten = (read & models.keys()) - {model._meta.db_table for model in declared} - _CONSTANT
    sentences = []
    for table in sorted(forgotten):
        label, path = models[table]._meta.label, path_to(source, table)
        advice = f'Add "{path}" to depends_on' if path else "Add a recalc.Lookup to depends_on"
        sentences.append(
            f"{job} reads {label}, whose changes it would miss. {advice}, or the model to ignores."
        )
    return sentences
