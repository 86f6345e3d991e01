"""Calls a job's `on_delete` before the ORM deletes a source row."""

from typing import Any

from django.db import DEFAULT_DB_ALIAS, models
from django.db.models.fields.related import lazy_related_operation
from django.db.models.signals import class_prepared, pre_delete

from recalc.engine.registry import RegisteredJob, jobs


def report_deletions(job: RegisteredJob) -> None:
    def before_delete(instance: models.Model, using: str, **_: Any) -> None:
        if using != DEFAULT_DB_ALIAS or jobs.get(job.name) is not job:
            return
        rows = job.rows.lock([instance.pk])
        frozen = [row.key for row in rows if row.frozen]
        job.definition.on_delete([row.key for row in rows], frozen)
        if frozen:
            job.rows.delete(frozen)  # or the triggers would refuse to let its inputs go

    def listen(_: type[models.Model], source: type[models.Model]) -> None:
        def connect(sender: type[models.Model], **_: Any) -> None:
            # A proxy's deletions are sent in its own name.
            if sender._meta.concrete_model is source._meta.concrete_model:
                pre_delete.connect(before_delete, sender, weak=False)

        for model in source, *source.__subclasses__():
            connect(model)
        class_prepared.connect(connect, weak=False)

    lazy_related_operation(listen, job.model, job.model._meta.pk.remote_field.model)  # type: ignore[union-attr]
