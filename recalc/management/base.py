"""Gives every command one way to say that the database cannot serve it."""

from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import Error

from recalc.monitor.health import database_state
from recalc.outages import is_outage

_FAULTS = {
    "down": "The database cannot be reached. Check that it is running, and its address.",
    "not migrated": "The database is not set up. Run the migrate command first.",
    "read-only": "The database is read-only.",
    "full": "The database's disk is full.",
}


class DatabaseCommand(BaseCommand):
    # The others would import every page and endpoint, which is a fifth of a command's start-up.
    requires_system_checks = ("recalc",)

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Error as error:
            fault = _FAULTS.get(database_state())
            if not fault and not is_outage(error):
                raise
            raise CommandError(fault or f"The database cannot be used: {error}") from error
