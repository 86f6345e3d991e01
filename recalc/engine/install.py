"""Keeps the triggers, and the state tables of jobs with no model, as the declarations want them.

While migrations run, triggers that name no column stand in. A job's rows are all recalculated if
those saw a write or were lost, or if what it watches has changed.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, transaction

from recalc.engine.registry import RegisteredJob, jobs
from recalc.engine.state import far_watches
from recalc.sql import stored_columns
from recalc.watching import triggers
from recalc.watching.inbox import record, rows_of
from recalc.watching.paths import Model, table_model
from recalc.watching.triggers import Installed, Trigger, digest, everything

_INBOX_MIGRATION = "0003_inbox"


def before_migrating(using: str, plan: Any = None, **_: Any) -> None:
    if using != DEFAULT_DB_ALIAS or not plan:
        return
    if _inbox_migration(plan, backwards=True):
        uninstall()
        return
    names = {digest(name): name for name in jobs}
    for (job, table), old in _grouped(triggers.installed()).items():
        # A trigger that was disabled has missed writes, and so must not pass for a stand-in.
        signature = old[0].signature if all(each.enabled for each in old) else digest(None)
        stand_ins = triggers.for_migration(names[job], table) if job in names else []
        with transaction.atomic():
            _replace(
                old,
                {
                    f"recalc_{job}_{signature}_any{digest(table)}_{n}": each
                    for n, each in enumerate(stand_ins)
                },
            )


def after_migrating(using: str, plan: Any = None, **_: Any) -> None:
    if using == DEFAULT_DB_ALIAS and _is_migrated(rows_of("Change").model):
        # The ORM's writes were being marked by 0.1.0, which had no inbox.
        install(is_complete=_inbox_migration(plan or (), backwards=False))


def install(*, is_complete: bool = False) -> None:
    """`is_complete` if the jobs that have a model have missed no write, triggers or not."""
    triggers.prepare()
    found = _grouped(triggers.installed())
    ours = set(map(digest, jobs))
    _replace([each for (job, _), old in found.items() if job not in ours for each in old], {})
    for job in jobs.values():
        if all(map(_is_migrated, _models(job))):
            missed = _make_state_table(job)
            old = {table: each for (name, table), each in found.items() if name == digest(job.name)}
            _install_triggers(
                job, old, missed=missed, is_complete=is_complete and job.has_own_model
            )
    _forget_the_unwatched()


def uninstall() -> int:
    """Remove the triggers, and return how many there were. `migrate` puts them back."""
    found = triggers.installed()
    _replace(found, {})
    return len(found)


def out_of_date() -> list[str]:
    """The jobs whose triggers or state table are missing or differ from their declarations."""
    found, tables = triggers.installed(), connection.introspection.table_names()
    return [
        job.name
        for job in jobs.values()
        if {each.name for each in found if each.job == digest(job.name) and each.enabled}
        != _wanted(job)[1].keys()
        or job.model._meta.db_table not in tables
    ]


@cache
def trigger_patterns(job: RegisteredJob) -> tuple[str, str]:
    """For `LIKE`: the names of all of a job's triggers, and of those that this process declares."""
    prefix = f"recalc_{digest(job.name)}"
    return f"{prefix}%", f"{prefix}_{_wanted(job)[0]}%"


def _install_triggers(
    job: RegisteredJob, old: dict[str, list[Installed]], *, missed: bool, is_complete: bool
) -> None:
    signature, wanted = _wanted(job)
    for table in sorted({*old, *(trigger.table for trigger in wanted.values())}):
        before = old.get(table, [])
        new = {name: trigger for name, trigger in wanted.items() if trigger.table == table}
        live = {each.name for each in before if each.enabled}
        stood_in = bool(live) and all("_any" in name and signature in name for name in live)
        if live == new.keys() and not missed:
            continue
        # A table at a time, since locking several could deadlock with their writers.
        with transaction.atomic():
            _replace(before, new)
            if (missed or not (stood_in or is_complete)) and rows_of(job.rows.source).exists():
                record(everything(job.name), [""])


def _forget_the_unwatched() -> None:
    """Nothing would drain these. A job that watches otherwise now has every row recalculated."""
    names = [name for job in jobs.values() for name in (job.name, *far_watches(job))]
    for model in "Change", "Walk":
        rows_of(model).exclude(watch__in=names).delete()
    rows_of("Expiry").exclude(job__in=list(jobs)).delete()


def _wanted(job: RegisteredJob) -> tuple[str, dict[str, Trigger]]:
    """A digest of all that the job's triggers are made from, and the triggers by name."""
    wanted: list[Trigger] = []
    source = table_model(job.rows.source)
    for watch in sorted(
        job.watches,
        key=lambda each: (each.name, each.model._meta.db_table, [c.name for c in each.key]),
    ):
        is_source = watch.direct and watch.key == (source._meta.pk,)
        creates = job.model if is_source and job.has_own_model else None
        guards = job.model if watch.direct and job.definition.freezes else None
        wanted += triggers.for_watch(job.name, watch, creates=creates, guards=guards)
    # A new type can change a column's values with no write, and `creates` names the model's own.
    columns = [
        *job.model._meta.concrete_fields,
        *(c for w in job.watches for c in w.inputs | w.results),
    ]
    types = sorted((c.model._meta.db_table, c.column, str(c.db_type(connection))) for c in columns)
    signature = digest((wanted, types, job.definition.version))
    return signature, {
        f"recalc_{digest(job.name)}_{signature}_{n}": t for n, t in enumerate(wanted)
    }


def _make_state_table(job: RegisteredJob) -> bool:
    """Returns whether it was made now. It is made anew when the source's key changes its kind."""
    if job.has_own_model or _is_migrated(job.model):
        return False
    if job.model._meta.db_table in connection.introspection.table_names():
        with connection.schema_editor() as editor:
            editor.delete_model(job.model)
        rows_of("Change").filter(watch=job.name).delete()
        rows_of("Expiry").filter(job=job.name).delete()
    with connection.schema_editor() as editor:
        editor.create_model(job.model)
    return True


def _models(job: RegisteredJob) -> set[Model]:
    return {watch.model for watch in job.watches} | ({job.model} if job.has_own_model else set())


def _is_migrated(model: Model) -> bool:
    """False after a `migrate` that stopped short of the models."""
    table, wanted = model._meta.db_table, {f.column for f in model._meta.local_concrete_fields}
    return table in connection.introspection.table_names() and wanted <= {*stored_columns(table)}


def _inbox_migration(plan: Iterable[Any], *, backwards: bool) -> bool:
    return ("recalc", _INBOX_MIGRATION, backwards) in {(m.app_label, m.name, b) for m, b in plan}


def _grouped(found: Iterable[Installed]) -> dict[tuple[str, str], list[Installed]]:
    groups = defaultdict(list)
    for each in found:
        groups[each.job, each.table].append(each)
    return groups


def _replace(old: Iterable[Installed], new: dict[str, Trigger]) -> None:
    for each in old:
        triggers.drop(each.name)
    for name, trigger in new.items():
        triggers.create(name, trigger)
