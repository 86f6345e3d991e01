"""Stops a command early, and with a remedy, where the database cannot serve it."""

from django.core.management.base import CommandError

from recalc.monitor import database_state

_FAULTS = {
    "down": "The database cannot be reached. Check that it is running, and DATABASE_URL.",
    "not migrated": "The database is not set up. Run the migrate command first.",
    "read-only": "The database is read-only.",
}


def require_database(*, writable: bool) -> None:
    state = database_state()
    if state in _FAULTS and (writable or state != "read-only"):
        raise CommandError(_FAULTS[state])
