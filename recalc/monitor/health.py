"""Quick answers for probes and pages."""

from django.db import DatabaseError, InterfaceError, connection
from django.db.migrations.executor import MigrationExecutor

from recalc.schedule.state import read_fleet

# Reading the migrations is slow, and once they are all applied they stay so.
_migrated_databases: set[str] = set()


def workers_running() -> bool | None:
    """`None` while Redis is down. One quick call that never raises."""
    fleet = read_fleet()
    return None if fleet is None else fleet.workers > 0


def database_state() -> str:
    """Says `up` if an edit can be saved, else `down`, `read-only` or `not migrated`."""
    on_postgresql = connection.vendor == "postgresql"
    try:
        with connection.cursor() as cursor:
            cursor.execute("SHOW transaction_read_only" if on_postgresql else "PRAGMA query_only")
            if cursor.fetchone()[0] in ("on", 1):
                return "read-only"
        return "up" if _migrated() else "not migrated"
    except (DatabaseError, InterfaceError):
        return "down"


def _migrated() -> bool:
    name = connection.settings_dict["NAME"]
    if name not in _migrated_databases:
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return False
        _migrated_databases.add(name)
    return True
