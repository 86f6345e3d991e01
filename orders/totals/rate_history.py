"""Records each write to a rate, however it is made. `migrate` installs the triggers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, transaction
from django.db.models import Max

from orders import limits
from orders.models import RateRevision, ShippingRate, TaxRate
from orders.models.rates import Rate
from recalc.sql import stored_columns

_MODELS = TaxRate, ShippingRate
# For each kind of write, the rows that a trigger has.
_ROWS = {"insert": (None, "NEW"), "update": ("OLD", "NEW"), "delete": ("OLD", None)}


@contextmanager
def written_by(actor: str, rate: Rate) -> Iterator[None]:
    """Put a name to the writes to `rate` that are made inside."""
    with transaction.atomic():
        rate_id, last = rate.pk, RateRevision.objects.aggregate(last=Max("pk", default=0))["last"]
        yield
        own = revisions_of(type(rate), rate_id or rate.pk).filter(pk__gt=last, actor="")
        own.update(actor=actor[: limits.NAME_LENGTH])


def revisions_of(model: type[Rate], rate_id: int) -> Any:
    return RateRevision.objects.filter(kind=model._meta.model_name, rate_id=rate_id)


def before_migrating(using: str, plan: Any = None, **_: Any) -> None:
    """A trigger would keep a migration from changing the tables that it names."""
    if using == DEFAULT_DB_ALIAS and plan:
        _drop()


def after_migrating(using: str, **_: Any) -> None:
    if (
        using == DEFAULT_DB_ALIAS
        and RateRevision._meta.db_table in connection.introspection.table_names()
    ):
        with transaction.atomic():
            _drop()
            for model in _MODELS:
                for event in _ROWS:
                    _create(model, event)


def _name(model: type[Rate], event: str) -> str:
    return f"{model._meta.db_table}_history_{event}"


def _drop() -> None:
    drop = (
        "TRIGGER IF EXISTS {}"
        if connection.vendor == "sqlite"
        else "FUNCTION IF EXISTS {}() CASCADE"
    )
    with connection.cursor() as cursor:
        for model in _MODELS:
            for event in _ROWS:
                cursor.execute(f"DROP {drop.format(_name(model, event))}")


def _create(model: type[Rate], event: str) -> None:
    name, table, (old_row, new_row) = _name(model, event), model._meta.db_table, _ROWS[event]
    old, new = _as_json(table, old_row), _as_json(table, new_row)
    head = f"CREATE TRIGGER {name} AFTER {event} ON {table} FOR EACH ROW"
    if old_row and new_row:
        head += f" WHEN ({old} <> {new})"
    insert = (
        f'INSERT INTO {RateRevision._meta.db_table} (kind, rate_id, "old", "new") '  # noqa: S608
        f"VALUES ('{model._meta.model_name}', {new_row or old_row}.id, {old}, {new})"
    )
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute(f"{head} BEGIN {insert}; END")
            return
        cursor.execute("SELECT quote_ident(current_schema())")
        # With its owner's rights, so that whoever may write rates needs none to their history.
        cursor.execute(
            f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER "
            f"SET search_path = {cursor.fetchone()[0]}, pg_temp "
            f"AS $$ BEGIN {insert}; RETURN NULL; END $$"
        )
        cursor.execute(f"{head} EXECUTE FUNCTION {name}()")


def _as_json(table: str, row: str | None) -> str:
    if row is None:
        return "NULL"
    if connection.vendor == "postgresql":
        return f"to_jsonb({row})"
    pairs = (f"'{name}', {row}.{connection.ops.quote_name(name)}" for name in stored_columns(table))
    return f"json_object({', '.join(pairs)})"
