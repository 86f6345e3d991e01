"""The SQL of the triggers, and what the database's catalogue says of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

from django.db import connection

from recalc.states import Lane
from recalc.watching.inbox import ALL_JOBS, UNWATCHED_SETTING
from recalc.watching.paths import Model
from recalc.watching.watches import Watch

# A row that a trigger creates is left to the drain for this long, before the sweep would take it.
NEW_ROW_GRACE_MS = 5000

_NAME = re.compile(r"recalc_(?P<job>[0-9a-f]{12})_(?P<signature>[0-9a-f]{12})_\w+")
_NOW_MS = {
    "postgresql": "(date_part('epoch', clock_timestamp()) * 1000)::bigint",
    "sqlite": "CAST((julianday('now') - 2440587.5) * 86400000 AS integer)",
}
_CATALOGUE = {
    "postgresql": """SELECT tgname, relname, tgenabled <> 'D' FROM pg_trigger
        JOIN pg_class ON pg_class.oid = tgrelid
        WHERE tgparentid = 0 AND pg_table_is_visible(tgrelid)""",
    "sqlite": "SELECT name, tbl_name, 1 FROM sqlite_master WHERE type = 'trigger'",
}


@dataclass(frozen=True)
class Trigger:
    table: str
    event: str
    conditions: tuple[str, ...]
    statements: tuple[str, ...]
    each: str = "ROW"
    # Runs first. It holds the columns' defaults, which need not be the same in every process.
    creation: str = field(default="", repr=False)


class Installed(NamedTuple):
    name: str
    table: str
    enabled: bool
    # Digests of the job's name, and of all that its triggers were made from.
    job: str
    signature: str


def digest(value: Any) -> str:
    return sha256(repr(value).encode()).hexdigest()[:12]


def everything(job: str) -> str:
    """The name under which a change reaches all of a job's rows."""
    return f"{job} *"


def for_watch(
    job: str, watch: Watch, *, creates: Model | None, guards: Model | None
) -> Iterator[Trigger]:
    """`creates` gets a row for each new source row. `guards` refuses writes to its frozen rows."""
    table, key = watch.model._meta.db_table, [_quoted(column.column) for column in watch.key]
    watched = sorted({*key, *(_quoted(column.column) for column in watch.inputs | watch.results)})
    changed = () if watch.every_write else (_differs(watched),)
    for event, row, conditions in (
        ("INSERT", "NEW", ()),
        ("DELETE", "OLD", ()),
        ("UPDATE", "OLD", changed),
        *([("UPDATE", "NEW", (_differs(key),))] if key else []),
    ):
        value = (
            _json_array([f"{row}.{name}" for name in key]) if watch.lookup else f"{row}.{key[0]}"
        )
        guard = (_guard(guards, value),) if guards else ()
        yield Trigger(
            table,
            event,
            (_is_watched(job), *(() if watch.lookup else (f"{value} IS NOT NULL",)), *conditions),
            (*guard, _append(watch.name, value)),
            creation=_creation(creates, value) if creates and event == "INSERT" else "",
        )
    if connection.vendor == "postgresql":
        guard = (_guard(guards, None),) if guards else ()
        yield Trigger(
            table, "TRUNCATE", (_is_watched(job),), (*guard, _append_everything(job)), "STATEMENT"
        )


def for_migration(job: str, table: str) -> list[Trigger]:
    """These name no column, so any migration can run. A write meanwhile reaches every row."""
    conditions, statements = (_is_watched(job),), (_append_everything(job),)
    if connection.vendor == "postgresql":
        events = "INSERT OR UPDATE OR DELETE OR TRUNCATE"
        return [Trigger(table, events, conditions, statements, "STATEMENT")]
    return [Trigger(table, each, conditions, statements) for each in ("INSERT", "UPDATE", "DELETE")]


def prepare() -> None:
    """SQLite has no settings for `unwatched` to use. A row here never outlives its transaction."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("CREATE TABLE IF NOT EXISTS recalc_unwatched (job text NOT NULL)")


def installed() -> list[Installed]:
    with connection.cursor() as cursor:
        cursor.execute(_CATALOGUE[connection.vendor])
        found = [(row, _NAME.fullmatch(row[0])) for row in cursor.fetchall()]
    return [Installed(*row, *parts.groups()) for row, parts in found if parts]


def create(name: str, trigger: Trigger) -> None:
    body = "".join(f"{each};\n" for each in (trigger.creation, *trigger.statements) if each)
    head = (
        f"CREATE TRIGGER {name} AFTER {trigger.event} ON {_quoted(trigger.table)} "
        f"FOR EACH {trigger.each} WHEN ({' AND '.join(trigger.conditions)})"
    )
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute(f"{head} BEGIN\n{body}END")
            return
        cursor.execute(
            "SELECT string_agg(quote_ident(s), ', ') FROM unnest(current_schemas(false)) s"
        )
        # With its owner's rights, so that a writer needs none to the inbox.
        cursor.execute(
            f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql "
            f"SECURITY DEFINER SET search_path = {cursor.fetchone()[0]}, pg_temp "
            f"AS $recalc$ BEGIN\n{body}RETURN NULL; END $recalc$"
        )
        cursor.execute(f"{head} EXECUTE FUNCTION {name}()")


def drop(name: str) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute(f"DROP TRIGGER IF EXISTS {name}")
        else:
            cursor.execute(f"DROP FUNCTION IF EXISTS {name}() CASCADE")


def _quoted(name: Any) -> str:
    return connection.ops.quote_name(name)


def _literal(value: Any) -> str:
    return str(connection.schema_editor().quote_value(value))


def _json_array(values: Sequence[str]) -> str:
    function = "json_array" if connection.vendor == "sqlite" else "jsonb_build_array"
    return f"{function}({', '.join(values)})"


def _differs(columns: Sequence[str]) -> str:
    operator = "IS NOT" if connection.vendor == "sqlite" else "IS DISTINCT FROM"
    return f"({' OR '.join(f'OLD.{name} {operator} NEW.{name}' for name in columns)})"


def _is_watched(job: str) -> str:
    names = f"({_literal(job)}, '{ALL_JOBS}')"
    if connection.vendor == "sqlite":
        return f"NOT EXISTS (SELECT 1 FROM recalc_unwatched WHERE job IN {names})"
    return f"coalesce(current_setting('{UNWATCHED_SETTING}', true), '') NOT IN {names}"


def _append(watch: str, key: str) -> str:
    values = f"{_literal(watch)}, CAST({key} AS text), {_NOW_MS[connection.vendor]}"
    return f'INSERT INTO recalc_change (watch, "key", at_ms) SELECT {values}'


def _append_everything(job: str) -> str:
    append = _append(everything(job), "''")
    if connection.vendor == "postgresql":
        return append
    # SQLite's triggers run for each row. It has one writer, so none can be taking the last record.
    waiting = f"SELECT 1 FROM recalc_change WHERE watch = {_literal(everything(job))} AND stage = 0"
    return f"{append} WHERE NOT EXISTS ({waiting})"


def _guard(derived: Any, key: str | None) -> str:
    """Refuse a write to the inputs of the frozen row `key`, or of any frozen row."""
    options = derived._meta
    source = options.pk.related_model._meta.verbose_name
    message = _literal(f"A frozen {source} cannot be changed.")
    frozen = f"SELECT frozen FROM {_quoted(options.db_table)} WHERE "
    frozen += f"{_quoted(options.pk.column)} = {key}" if key else "frozen LIMIT 1"
    if connection.vendor == "sqlite":
        return f"SELECT RAISE(ABORT, {message}) WHERE ({frozen})"
    # The weakest lock: only a freeze or a deletion conflicts with it.
    refuse = f"RAISE integrity_constraint_violation USING MESSAGE = {message}"
    return f"IF ({frozen} FOR KEY SHARE) THEN {refuse}; END IF"


def _creation(derived: Model, key: str) -> str:
    editor, now = connection.schema_editor(), _NOW_MS[connection.vendor]
    values = {
        column.column: _literal(editor.effective_default(column))
        for column in derived._meta.concrete_fields
        if not column.has_db_default()
    }
    values |= {derived._meta.pk.column: key, "lane": str(Lane.BULK.value), "stale_since_ms": now}
    values["not_before_ms"] = f"{now} + {NEW_ROW_GRACE_MS}"
    return (
        f"INSERT INTO {_quoted(derived._meta.db_table)} ({', '.join(map(_quoted, values))}) "
        f"VALUES ({', '.join(values.values())}) ON CONFLICT DO NOTHING"
    )
