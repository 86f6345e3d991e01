"""Quick answers for probes and pages."""

import errno
from pathlib import Path
from tempfile import TemporaryFile

from django.db import DatabaseError, InterfaceError, connection
from django.db.migrations.executor import MigrationExecutor

from recalc.outages import leave_read_only_server
from recalc.schedule.state import read_fleet

ROOM_BYTES = 256 * 1024

# Reading the migrations is slow, and once they are all applied they stay so.
_migrated_databases: set[str] = set()


def workers_running() -> bool | None:
    """`None` while Redis is down. One quick call that never raises."""
    fleet = read_fleet()
    return None if fleet is None else fleet.workers > 0


def database_state() -> str:
    """Says `up` if an edit can be saved, else `down`, `read-only`, `full` or `not migrated`."""
    on_postgresql = connection.vendor == "postgresql"
    if not on_postgresql and _disk_is_full():
        return "full"
    try:
        with connection.cursor() as cursor:
            cursor.execute("SHOW transaction_read_only" if on_postgresql else "PRAGMA query_only")
            read_only = cursor.fetchone()[0] in ("on", 1)
        if read_only:
            if on_postgresql:
                leave_read_only_server()
            return "read-only"
        return "up" if _migrated() else "not migrated"
    except (DatabaseError, InterfaceError):
        return "down"


def _disk_is_full() -> bool:
    """Tries a write beside SQLite's file, which takes no lock and also meets any quota."""
    try:
        with TemporaryFile(dir=Path(connection.settings_dict["NAME"]).parent) as file:
            file.write(bytes(ROOM_BYTES))
    except OSError as error:
        return error.errno in {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
    return False


def _migrated() -> bool:
    name = connection.settings_dict["NAME"]
    if name not in _migrated_databases:
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return False
        _migrated_databases.add(name)
    return True
