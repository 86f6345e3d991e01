"""Django's `flush`, which tests run too, made to work with the triggers and the state tables."""

from typing import Any

from django.core.management.commands import flush
from django.db import DEFAULT_DB_ALIAS, connection

from recalc.engine.registry import jobs
from recalc.models import Change
from recalc.watching.inbox import ALL_JOBS, rows_of, unwatched


class Command(flush.Command):
    def handle(self, **options: Any) -> None:
        tables = connection.introspection.table_names()
        if options["database"] != DEFAULT_DB_ALIAS or Change._meta.db_table not in tables:
            super().handle(**options)
            return
        # Or the triggers would refuse to let frozen rows go, and would refill the inbox.
        with unwatched(ALL_JOBS):
            super().handle(**options)
            for job in jobs.values():
                if not job.has_own_model and job.model._meta.db_table in tables:
                    rows_of(job.model).delete()
