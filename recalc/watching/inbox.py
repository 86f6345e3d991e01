"""The inbox's tables, for code that is imported before Django has loaded its models."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connection, models, transaction
from django.db.models.functions import Cast

from recalc.clock import now_ms
from recalc.sql import Statement, insert_many, table_of
from recalc.states import Stage

# PostgreSQL's setting, local to a transaction, that names the job whose triggers are silent.
UNWATCHED_SETTING = "recalc.unwatched"
ALL_JOBS = "*"

_unwatched: ContextVar[str] = ContextVar("unwatched", default="")


def model_of(name: str) -> type[models.Model]:
    return apps.get_model("recalc", name)


def rows_of(model: type[models.Model] | str) -> models.QuerySet[Any]:
    """Every row in the primary database, whatever managers, routers and `Meta` would choose."""
    found = model_of(model) if isinstance(model, str) else model
    return models.QuerySet(found, using=DEFAULT_DB_ALIAS).order_by()


def changes(watch: str, *stages: Stage) -> models.QuerySet[Any]:
    """Always names the stages, so that a lookup by key uses the whole index."""
    return rows_of("Change").filter(watch=watch, stage__in=[s.value for s in stages or Stage])


def record(watch: str, keys: Iterable[str], at_ms: int | None = None) -> None:
    """Append changes, as a trigger would."""
    at_ms = at_ms or now_ms()
    if rows := [(watch, key, at_ms) for key in keys]:
        insert_many(model_of("Change"), ("watch", "key", "at_ms"), rows)


def expire(job: str, times: Mapping[str, datetime]) -> None:
    expiries = rows_of("Expiry")
    expiries.bulk_create(
        [
            expiries.model(job=job, key=key, at_ms=int(at.timestamp() * 1000))
            for key, at in times.items()
        ],
        update_conflicts=True,
        unique_fields=["job", "key"],
        update_fields=["at_ms"],
    )


def key_text(field: "models.Field[Any, Any]", value: Any) -> str:
    """Spell a key as a trigger does."""
    return str(field.get_db_prep_value(value, connection))


def as_key(column: str, field: "models.Field[Any, Any]") -> Cast:
    """Read a column of text as values of `field`."""
    while isinstance(field, models.ForeignKey):
        field = field.target_field
    return Cast(
        column, models.BigIntegerField() if isinstance(field, models.IntegerField) else field
    )


def is_busy() -> bool:
    """Whether any change or expiry waits. While none does, stored states are the whole truth."""
    return bool(_is_busy(now_ms=now_ms())[0][0])


def anything_waiting() -> sa.ColumnElement[bool]:
    """`is_busy` as part of a statement, which then takes the parameter `now_ms`."""
    change, expiry = (table_of(model_of(name)).c for name in ("Change", "Expiry"))
    # The end of an index, since a scan would cross all the rows that a burst left dead.
    newest = sa.select(sa.func.max(change.id)).scalar_subquery()
    soonest = sa.select(sa.func.min(expiry.at_ms)).scalar_subquery()
    due = soonest <= sa.bindparam("now_ms", type_=sa.BigInteger())
    return sa.or_(newest.is_not(None), sa.and_(soonest.is_not(None), due))


def undrained(job: str, key: sa.ColumnElement[Any]) -> sa.ScalarSelect[int]:
    """Count a row's own changes in the inbox. Each will add one to its generation."""
    change = table_of(model_of("Change")).c
    own = change.watch == job, change.stage == Stage.NEW.value, change.key == sa.cast(key, sa.Text)
    return sa.select(sa.func.count()).where(*own).scalar_subquery()


_is_busy = Statement(lambda: sa.select(anything_waiting()))


@contextmanager
def unwatched(job: str) -> Iterator[None]:
    """An `atomic` block in which a job's triggers are silent."""
    outer, nested = _unwatched.get(), connection.in_atomic_block
    with transaction.atomic():
        if job != outer:
            _silence(job)
        # Only inside the transaction, as its commit hooks are no part of it.
        token = _unwatched.set(job)
        try:
            yield
        finally:
            _unwatched.reset(token)
        # The end of a transaction resets PostgreSQL's setting.
        lasts = nested or connection.vendor == "sqlite"
        if job != outer and lasts and not transaction.get_rollback():
            _silence(outer)


def _silence(job: str) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT set_config(%s, %s, true)", [UNWATCHED_SETTING, job])
            return
        cursor.execute("DELETE FROM recalc_unwatched")
        if job:
            cursor.execute("INSERT INTO recalc_unwatched (job) VALUES (%s)", [job])
