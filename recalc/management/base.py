"""Gives every command one way to end when the database cannot serve it, or nobody reads on."""

import os
import sys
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

    def run_from_argv(self, argv: list[str]) -> None:
        try:
            super().run_from_argv(argv)
            sys.stdout.flush()
        except BrokenPipeError:  # the reader, such as `head`, has had enough
            discard_output()
            raise SystemExit(1) from None

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Error as error:
            fault = _FAULTS.get(database_state())
            if not fault and not is_outage(error):
                raise
            raise CommandError(fault or f"The database cannot be used: {error}") from error


def discard_output() -> None:
    """Once a write has failed. Python would otherwise fail again, as it flushes on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
